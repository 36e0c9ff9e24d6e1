"""The one door through which data reaches a model: verified tables, joined into a panel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from yieldledger import (
    EVERYTHING,
    DisputeRecord,
    Finding,
    InputError,
    VerifiedTable,
    Workspace,
    fetch_together,
)
from yieldledger.records.description import Description
from yieldledger.records.zones import zone_key
from yieldledger_chaincode.messages import Input, Scope
from yieldledger_ml.data.assembly import Cache, Joining, assemble
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.data.task import Task, several


class Provenance(Struct, frozen=True):
    """What a run read, and what is known against it."""

    inputs: list[Input]
    records: int
    findings: list[Finding]
    disputes: list[DisputeRecord]
    joining: Joining


@dataclass(frozen=True)
class Verified:
    task: Task
    tables: list[VerifiedTable]
    panel: Panel
    provenance: Provenance
    checkpoint: str

    @property
    def synthetic(self) -> bool:
        return self.provenance.joining.synthetic

    @property
    def withheld(self) -> list[str]:
        """The datasets whose raw values may not be published."""
        return [table.input.dataset for table in self.tables if not table.publishable]

    @property
    def withheld_target(self) -> str | None:
        target = self.provenance.joining.target.dataset
        return target if target in self.withheld else None

    @property
    def description(self) -> Description:
        """Of the target's dataset."""
        target = self.provenance.joining.target.dataset
        return next(one.table.description for one in self.tables if one.input.dataset == target)

    @property
    def crop(self) -> str:
        """Where the target's dataset names none, its own name stands in."""
        return self.description.crop or self.provenance.joining.target.dataset.partition("/")[2]

    def may_show(self, predictor: Predictor) -> bool:
        """Whether its readings may be published."""
        column = self.provenance.joining.columns[predictor.column or predictor.variable]
        return column.dataset not in self.withheld

    def check_exclusions(self) -> None:
        panel = self.panel
        matched = {
            (panel.zones[z], panel.years[y]) for z, y in zip(*panel.excluded.nonzero(), strict=True)
        }
        for zone, year, _ in self.task.exclusions:
            if (zone_key(zone), year) not in matched:
                raise InputError("nothing-to-exclude", zone=zone, year=year)

    @classmethod
    def of(
        cls, tables: Sequence[VerifiedTable], task: Task, cache: Cache | None = None
    ) -> "Verified":
        """Tasks that read the same tables, as several crops do, save time by sharing a `cache`."""
        tables = sorted(tables, key=lambda table: table.input.dataset)
        named = {table.input.dataset: table.table for table in tables}
        task = task.in_season_of(named)
        panel, joining = assemble(named, task, cache)
        provenance = Provenance(
            inputs=[table.input for table in tables],
            records=sum(table.records for table in tables),
            findings=[finding for table in tables for finding in table.findings],
            disputes=[dispute for table in tables for dispute in table.disputes],
            joining=joining,
        )
        return cls(task, tables, panel, provenance, tables[0].checkpoint)


def verified(
    datasets: str | Iterable[str],
    task: Task,
    workspace: Workspace | None,
    *,
    scope: Scope = EVERYTHING,
    as_of: int | None = None,
) -> Verified:
    """Verify the datasets of a new task, and refuse an exclusion that names no yield."""
    workspace, names = workspace or Workspace.open(), several(datasets)
    if not names:
        raise InputError("no-dataset-named")
    if task.zone_table:
        names.append(workspace.qualify(task.zone_table))
        task = replace(task, zone_table=names[-1])
    data = Verified.of(fetch_together(names, scope=scope, as_of=as_of, workspace=workspace), task)
    data.check_exclusions()
    return data
