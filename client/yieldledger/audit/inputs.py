"""One dataset in a trace: who signed it, what runs read and left out, and what changed since."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from yieldledger.audit.chain import Citation
from yieldledger.audit.evidence import AuditEvidence
from yieldledger.audit.stores import StoreChecks
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.disputes import DisputeRecord, disputes_of
from yieldledger.datasets.rebuild import rebuild
from yieldledger.problems import Problem
from yieldledger.records import cells
from yieldledger.records.cells import Change
from yieldledger.records.description import Origin, unsaid
from yieldledger.records.table import RECORD
from yieldledger.trust.entries import SignedEntry
from yieldledger.trust.policy import data_problems
from yieldledger.trust.revisions import REPLACING, current, in_scope, revisions
from yieldledger.trust.thefts import suspect_records
from yieldledger.workspace.grants import GrantRecord, grant_history
from yieldledger_chaincode.messages import Entry, Input, Scope, Version, kind_of

Cause = Literal["scope", "old-version", "withdrawn"]
_Changes = Mapping[tuple[str, int | None], list[Change]]


@dataclass(frozen=True)
class ZoneYear:
    zone: str
    """Its name where the store gives it, and otherwise its key."""
    year: int | None


@dataclass(frozen=True)
class UnreadRecord(ZoneYear):
    """A record that was on the ledger when a run was logged, and that the run didn't read."""

    cause: Cause


@dataclass(frozen=True)
class RevisedRecord(ZoneYear):
    """A record that a run read, and that a later version corrected or withdrew."""

    kind: str
    version: int
    changes: list[Change] | None
    """From what the run read to what stands now. None without the store."""
    used: bool
    """Whether the run used a changed cell. Without the store, whether it may have."""


@dataclass(frozen=True)
class DatasetRead:
    by: str
    """The kind of entry that cites the dataset."""
    version: int
    newest_then: int
    """The version that was current when that entry was logged."""
    scope: Scope
    records: int
    left_out: list[UnreadRecord]
    revised: list[RevisedRecord]
    extended: int
    """How many of its records have gained cells since."""
    redescribed: list[Problem]
    """What the dataset's description said then and says no longer, such as a unit."""
    suspect: list[ZoneYear]
    """Signed with a key reported stolen, and not reaffirmed."""


@dataclass(frozen=True)
class BatchTrace:
    version: int
    signed: SignedEntry
    records: dict[str, int]
    findings: dict[str, int]
    reason: str | None
    set_aside_by: int | None
    """Known only with the store."""


@dataclass(frozen=True)
class DatasetTrace:
    dataset: str
    batches: list[BatchTrace]
    """All of them, those after the runs too."""
    reads: list[DatasetRead]
    disputes: list[DisputeRecord]
    """On the records that were read, settled or not."""
    grants: list[GrantRecord]
    """Who was let read it, and when that ended, in the ledger's order."""
    values_checked: bool
    """Whether every revision of those records was rebuilt from the store and matched its seal."""
    origins: list[Origin]
    """The public files that its signer fetched it from. Known only with the store."""

    def changed_records(self) -> list[tuple[str, int | None]]:
        """Return the records in which a cell that was used has changed, or may have."""
        revised = (record for read in self.reads for record in read.revised if record.used)
        return list(dict.fromkeys((record.zone, record.year) for record in revised))


def trace_dataset(
    found: AuditEvidence, stores: StoreChecks, name: str, citations: Sequence[Citation]
) -> DatasetTrace:
    view = found.view
    versions = list(view.all(Version, name))
    history = revisions(view, name)
    read = cells.records(pl.concat(_cited(history, each.input) for each in citations))
    now = stores.read(name, lambda dataset: rebuild(dataset, cells.semi_join(history, read)))
    set_aside = stores.read(name, lambda dataset: dataset.set_aside) or {}
    past = _DatasetTracer(
        found, stores, name, history, now, stores.read(name, Dataset.names) or {}, set_aside
    )
    for citation in citations:
        stores.problems += data_problems(view, citation.input, lambda: past.names)
    keys = set(read.iter_rows())
    return DatasetTrace(
        dataset=name,
        batches=[past.batch(entry) for entry in versions],
        reads=[past.read(citation) for citation in citations],
        disputes=[d for d in disputes_of(found.workspace, view, name) if (d.zone, d.year) in keys],
        grants=grant_history(view, "dataset", name),
        values_checked=now is not None,
        origins=stores.read(name, lambda dataset: _origins(dataset, citations)) or [],
    )


def _cited(history: pl.DataFrame, cited: Input) -> pl.DataFrame:
    return history.filter(pl.col("version") <= cited.version, in_scope(cited.scope))


def _origins(dataset: Dataset, citations: Sequence[Citation]) -> list[Origin]:
    described = (dataset.manifest(each.input.version).description for each in citations)
    return list({repr(origin): origin for each in described for origin in each.origins}.values())


def _redescribed(dataset: Dataset, cited: Input) -> list[Problem]:
    return unsaid(dataset.manifest(cited.version).description, dataset.manifest().description)


@dataclass(frozen=True)
class _DatasetTracer:
    found: AuditEvidence
    stores: StoreChecks
    dataset: str
    history: pl.DataFrame
    now: pl.DataFrame | None
    """The current cells of every record that was read, if the store gave them."""
    names: dict[str, str]
    set_aside: dict[int, int]

    def batch(self, entry: Entry[Version]) -> BatchTrace:
        view, body = self.found.view, entry.body
        reason, by = None, self.set_aside.get(body.number)
        if body.heading.reason and not by:
            reason = self.stores.read(self.dataset, lambda dataset: dataset.reason(body))
        return BatchTrace(
            body.number, SignedEntry.of(view, entry), body.kinds, body.heading.findings, reason, by
        )

    def read(self, citation: Citation) -> DatasetRead:
        view, cited = self.found.view, citation.input
        then = view.at(view.height_of(citation.entry)).latest(Version, self.dataset)
        assert then is not None
        live = current(_cited(self.history, cited)).drop_nulls("seal")
        later = cells.semi_join(self.history.filter(pl.col("version") > cited.version), live)
        replaced = current(later.filter(pl.col("kind").is_in(REPLACING)))
        return DatasetRead(
            by=kind_of(type(citation.entry.body)),
            version=cited.version,
            newest_then=then.body.number,
            scope=cited.scope,
            records=len(live),
            left_out=self._left_out(cited, live, then.body.number),
            revised=self._revised(citation, replaced),
            extended=len(cells.records(later.filter(kind="extend"))),
            redescribed=self.stores.read(self.dataset, lambda d: _redescribed(d, cited)) or [],
            suspect=[ZoneYear(*row) for row in self._named(suspect_records(view, cited))],
        )

    def _left_out(self, cited: Input, live: pl.DataFrame, newest: int) -> list[UnreadRecord]:
        unread = cells.anti_join(current(self.history.filter(pl.col("version") <= newest)), live)
        cause = (
            pl.when(pl.col("seal").is_null())
            .then(pl.lit("withdrawn"))
            .when(in_scope(cited.scope))
            .then(pl.lit("old-version"))
            .otherwise(pl.lit("scope"))
        )
        return [
            UnreadRecord(*row) for row in self._named(unread.with_columns(cause=cause), "cause")
        ]

    def _revised(self, citation: Citation, replaced: pl.DataFrame) -> list[RevisedRecord]:
        changes, usage = self._changes(citation.input, replaced), citation.usage
        rows = replaced.select(*RECORD, "kind", "version").sort(RECORD).iter_rows()
        revised = []
        for zone, year, kind, version in rows:
            name = self.names.get(zone, zone)
            if changes is None:
                shown, used = None, usage is None or usage.has_year(year)
            else:
                shown = [replace(cell, zone=name) for cell in changes[zone, year]]
                used = any(
                    not usage or usage.has_cell(self.dataset, c) for c in changes[zone, year]
                )
            revised.append(RevisedRecord(name, year, kind, version, shown, used))
        return revised

    def _changes(self, cited: Input, replaced: pl.DataFrame) -> _Changes | None:
        """Return the cells that were read and no longer stand, by record."""
        wanted = cells.semi_join(_cited(self.history, cited), replaced)
        then = self.stores.read(self.dataset, lambda dataset: rebuild(dataset, wanted))
        if then is None or self.now is None:
            return None
        found = defaultdict(list)
        # Compared backwards, so that cells which have gone show, and cells which came don't.
        for cell in cells.changes(self.now, then, {}):
            found[cell.zone, cell.year].append(replace(cell, before=cell.after, after=cell.before))
        return found

    def _named(self, records: pl.DataFrame, *columns: str) -> list[tuple[Any, ...]]:
        rows = records.select(*RECORD, *columns).sort(RECORD).iter_rows()
        return [(self.names.get(zone, zone), *rest) for zone, *rest in rows]
