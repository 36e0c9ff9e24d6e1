"""Reading a dataset back, verified. This is the only way that data reaches a model."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.disputes import DisputeRecord, open_disputes
from yieldledger.datasets.manifest import concerning, schema
from yieldledger.datasets.rebuild import rebuild_head, rebuilding_once
from yieldledger.errors import InputError
from yieldledger.ledger.view import View
from yieldledger.quality import Finding
from yieldledger.records.csv import table_csv, table_frame
from yieldledger.records.table import RECORD, Table
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import write_file
from yieldledger.trust.policy import data_problems, require
from yieldledger.trust.revisions import EVERYTHING, REPLACING, current
from yieldledger.workspace import Workspace
from yieldledger.workspace.grants import may_publish
from yieldledger_chaincode.messages import Input, Scope


@dataclass(frozen=True)
class VerifiedTable:
    """Every current record in a scope, checked in memory against the ledger, and no other."""

    table: Table
    input: Input
    """How a model or a forecast cites it."""
    records: int
    findings: list[Finding]
    """What certifying found odd in these records, unless they were corrected since."""
    disputes: list[DisputeRecord]
    """Disputes on these records that are unanswered, or accepted and not yet acted on."""
    publishable: bool
    """Whether its raw values may be shown: it is public, ours, or shared as publishable."""
    checkpoint: str

    @property
    def frame(self) -> pl.DataFrame:
        """The data as `fetch` writes it: a row for each zone and year, or date."""
        return table_frame(self.table)


def scope_of(
    first_year: int | None = None, last_year: int | None = None, zones: Iterable[str] | None = None
) -> Scope:
    keys = None if zones is None else tuple(sorted({zone_key(zone) for zone in zones}))
    return Scope(first_year, last_year, keys)


def fetch(
    dataset: str,
    *,
    out: str | Path | None = None,
    scope: Scope = EVERYTHING,
    as_of: int | None = None,
    workspace: Workspace | None = None,
) -> VerifiedTable:
    """Return a dataset as it stands, or stood at height `as_of`, and write it to `out` as CSV."""
    [fetched] = fetch_together([dataset], scope=scope, as_of=as_of, workspace=workspace)
    if out is not None:
        _write(fetched, Path(out))
    return fetched


def _write(fetched: VerifiedTable, out: Path) -> None:
    """Write no file that would mislead: by its name, or by lacking what was asked for."""
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv", ".json"):
        raise InputError("fetch-writes-csv", file=out)
    cited = fetched.input
    lacking = sorted(set(cited.scope.zones or ()) - fetched.table.names.keys())
    if lacking:
        raise InputError("no-record-of-zones", dataset=cited.dataset, zones=lacking)
    if not fetched.records:
        raise InputError("no-record-in-scope", dataset=cited.dataset)
    write_file(out, table_csv(fetched.table))


def fetch_together(
    datasets: Iterable[str],
    *,
    scope: Scope = EVERYTHING,
    as_of: int | None = None,
    workspace: Workspace | None = None,
) -> list[VerifiedTable]:
    """Fetch several datasets at one height. One that is named twice comes once."""
    workspace = workspace or Workspace.open()
    now = workspace.ledger.view()
    view = now if as_of is None else now.at(as_of)
    names = dict.fromkeys(map(workspace.qualify, datasets))
    return [_verified(workspace, now, view, name, scope) for name in names]


def fetch_cited(inputs: Iterable[Input], workspace: Workspace) -> list[VerifiedTable]:
    """Fetch exactly what a logged model or forecast read."""
    now = workspace.ledger.view()
    return [
        _verified(workspace, now, now.citing(cited), cited.dataset, cited.scope) for cited in inputs
    ]


@contextmanager
def verifying_once(workspace: Workspace) -> Iterator[None]:
    """For the steps of one run, in one thread: rebuild a version once, and share each view.

    A later fetch takes its cells from those that were checked in memory, and makes every other
    check again. The ledger is read anew after each write, and after `Ledger.expire`.
    """
    with rebuilding_once(), workspace.ledger.holding():
        yield


def _verified(
    workspace: Workspace, now: View, view: View, name: str, scope: Scope
) -> VerifiedTable:
    """The checks before any use of data:

    1. The ledger's blocks are signed, and extend this workspace's checkpoint (`Ledger.view`).
    2. The trust policy finds nothing against these records, such as a stolen key.
    3. The dataset's key is the one that the ledger names, and its manifest is the sealed one.
    4. The ledger, not the store, says which records there are, so none can be left out.
    5. Each revision of each record matches its seal, and did only what its kind allows.
    """
    dataset = Dataset.existing(workspace, view, name)
    cited = dataset.cited(scope)
    require(data_problems(now, cited, dataset.names))  # 2
    manifest = dataset.manifest()  # 3
    revisions = dataset.revisions(scope)  # 4
    frame = rebuild_head(dataset, revisions)  # 5

    columns = schema(manifest.description)
    frame = pl.concat([pl.DataFrame(schema=columns), frame], how="diagonal")
    live = set(current(revisions).drop_nulls("seal").select(RECORD).iter_rows())
    names = {zone: manifest.names.get(zone, zone) for zone in sorted({zone for zone, _ in live})}
    return VerifiedTable(
        Table(frame, names, manifest.description),
        cited,
        len(live),
        _standing_findings(dataset, revisions),
        [d for d in open_disputes(workspace, now, name) if (d.zone, d.year) in live],
        may_publish(now, workspace.org, name),
        str(view.checkpoint),
    )


def _standing_findings(dataset: Dataset, revisions: pl.DataFrame) -> list[Finding]:
    """Return the findings of each version on its records that weren't replaced since."""
    replaced = pl.col("version").filter(pl.col("kind").is_in(REPLACING)).max()
    standing = revisions.filter(pl.col("version") >= replaced.over(RECORD).fill_null(0))
    found = (
        finding
        for (version,), records in sorted(standing.partition_by("version", as_dict=True).items())
        for finding in concerning(dataset.manifest(version).findings, records)
    )
    return list(dict.fromkeys(found))
