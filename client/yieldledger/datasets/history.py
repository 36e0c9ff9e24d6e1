"""What has happened to a dataset, or to some of its records."""

from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.disputes import DisputeRecord, disputes_of
from yieldledger.datasets.fetch import scope_of
from yieldledger.datasets.rebuild import replay
from yieldledger.errors import DatasetKeyError, InputError
from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.records import cells
from yieldledger.records.cells import Change
from yieldledger.records.table import RECORD
from yieldledger.trust.entries import suspect_versions
from yieldledger.trust.policy import data_problems, is_withheld
from yieldledger.trust.revisions import revisions as revisions_in
from yieldledger.workspace import Workspace
from yieldledger.workspace.grants import GrantRecord, grant_history
from yieldledger_chaincode.messages import Version


@dataclass(frozen=True)
class VersionRecord:
    version: int
    batch: str
    records: dict[str, int]
    reason: str | None
    findings: dict[str, int]
    signature: Signature
    stolen_key: bool
    set_aside_by: int | None
    """The later version that does without this one's cells."""


@dataclass(frozen=True)
class Revision:
    zone: str
    year: int | None
    revision: int
    kind: str
    version: int
    seal: str | None
    changes: list[Change]
    """The values that a correction replaced."""


@dataclass(frozen=True)
class DatasetHistory:
    dataset: str
    versions: list[VersionRecord]
    revisions: list[Revision]
    disputes: list[DisputeRecord]
    grants: list[GrantRecord]
    """Who was let read it, and when that ended, in the ledger's order."""
    seals_only: bool
    """True for a member without the dataset's key, who sees no reason and no value."""
    problems: list[Problem]
    """Why the dataset can't be relied on as it stands."""
    checkpoint: str


def history(
    dataset: str,
    *,
    zone: str | None = None,
    year: int | None = None,
    workspace: Workspace | None = None,
) -> DatasetHistory:
    """Return a dataset's versions and disputes, and the revisions of the chosen records.

    With no zone or year, those are the records that were ever corrected, withdrawn or reaffirmed.
    """
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    found = Dataset.existing(workspace, view, dataset)
    versions, disputes = (
        list(view.all(Version, found.name)),
        disputes_of(workspace, view, found.name),
    )
    if zone is None and year is None:
        revisions = found.revisions()
        revisions = cells.semi_join(revisions, revisions.filter(pl.col("kind") != "extend"))
    else:
        revisions = named_revisions(view, found.name, zone, year)
        chosen, numbers = set(revisions.select(RECORD).iter_rows()), set(revisions["version"])
        versions = [entry for entry in versions if entry.body.number in numbers]
        disputes = [dispute for dispute in disputes if (dispute.zone, dispute.year) in chosen]

    problems = data_problems(view, found.cited(), found.names)
    try:
        names, set_aside, seals_only = found.manifest().names, found.set_aside, False
    except DatasetKeyError as error:
        names, set_aside, seals_only = {}, {}, True
        if not is_withheld(error, found.version.org, workspace):
            problems.append(error.problem)
    stolen = suspect_versions(view, found.name)
    described = [
        VersionRecord(
            entry.body.number,
            entry.id,
            entry.body.kinds,
            None if seals_only or entry.body.number in set_aside else found.reason(entry.body),
            entry.body.heading.findings,
            Signature.of(view, entry),
            entry.body.number in stolen,
            set_aside.get(entry.body.number),
        )
        for entry in versions
    ]
    listed = _listed(revisions, names, {} if seals_only else _corrections(found, revisions))
    grants = grant_history(view, "dataset", found.name)
    return DatasetHistory(
        found.name, described, listed, disputes, grants, seals_only, problems, str(view.checkpoint)
    )


def named_revisions(view: View, dataset: str, zone: str | None, year: int | None) -> pl.DataFrame:
    """Return the revisions in a zone, a year or both, as a person names them. None is an error."""
    found = revisions_in(view, dataset, scope_of(year, year, None if zone is None else [zone]))
    found = found if year is None else found.filter(year=year)
    if found.is_empty():
        raise InputError("no-record-for", dataset=dataset, records=chosen_records(zone, year))
    return found


def chosen_records(zone: str | None, year: int | None) -> Problem:
    """Name a zone, a year or both."""
    return Problem.of(
        "zone-in-year", zone=zone or Problem.of("every-zone"), year=year or Problem.of("every-year")
    )


_Corrections = dict[tuple[str, int | None, int], list[Change]]


def _corrections(dataset: Dataset, revisions: pl.DataFrame) -> _Corrections:
    """Return what each correction changed, by the zone's name, the year and the revision."""
    found: _Corrections = defaultdict(list)
    corrections = revisions.filter(kind="correct")
    done = replay(dataset, cells.semi_join(revisions, corrections))
    for number in corrections["revision"].unique():
        before, after = done.replaced(pl.col("revision") == number)
        changed = cells.compare(before, after).changed
        for change in cells.changes(before, changed, dataset.manifest().names):
            found[change.zone, change.year, number].append(change)
    return found


def _listed(
    revisions: pl.DataFrame, names: dict[str, str], corrections: _Corrections
) -> list[Revision]:
    rows = revisions.select(*RECORD, "revision", "kind", "version", "seal").sort(
        *RECORD, "revision"
    )
    listed = []
    for key, year, revision, kind, version, seal in rows.iter_rows():
        zone = names.get(key, key)
        changes = corrections.get((zone, year, revision), [])
        listed.append(Revision(zone, year, revision, kind, version, seal, changes))
    return listed
