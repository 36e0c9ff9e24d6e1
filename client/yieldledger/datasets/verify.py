"""Checking a file against the ledger, and saying exactly where it differs."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.intake import crop_doubt, read_for
from yieldledger.datasets.rebuild import rebuild
from yieldledger.datasets.sealing import sealed
from yieldledger.errors import InputError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.reading import Reading, ReadOptions, Source
from yieldledger.records import cells
from yieldledger.records.cells import Change
from yieldledger.records.table import RECORD
from yieldledger.storage.sealed import ObjectError
from yieldledger.trust.policy import quarantine_problems, require, version_problems
from yieldledger.trust.revisions import current
from yieldledger.trust.thefts import suspect_records
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Input, Version

Cause = Literal["changed", "superseded", "uncertified", "withdrawn", "stolen-key"]


@dataclass(frozen=True)
class FailedRecord:
    """A record of the file that the ledger doesn't vouch for."""

    zone: str
    year: int | None
    problem: Cause
    cells: list[Change]
    """The cells that differ, where the store has the originals."""


@dataclass(frozen=True)
class OmittedRecord:
    """A current record that the file lacks, whole or in part."""

    zone: str
    year: int | None
    cells: int | None
    """How many of its cells the file lacks, where it has the others."""


@dataclass(frozen=True)
class DatasetVerification:
    dataset: str
    version: int
    """0 for a part of a split file that was never certified."""
    verified: int
    failures: list[FailedRecord]
    left_out: list[OmittedRecord]
    notes: list[Problem]
    problems: list[Problem]
    """What spoils the dataset as a whole, whatever the file holds."""


@dataclass(frozen=True)
class Verification:
    ok: bool
    datasets: list[DatasetVerification]
    """One, unless the file was split."""
    checkpoint: str

    def __bool__(self) -> bool:
        return self.ok


def verify(
    source: Source,
    dataset: str,
    *,
    as_of: int | None = None,
    options: ReadOptions | None = None,
    workspace: Workspace | None = None,
) -> Verification:
    """Check that every cell of a file or frame is certified and current, at height `as_of`."""
    workspace = workspace or Workspace.open()
    now = workspace.ledger.view()
    view = now if as_of is None else now.at(as_of)
    name = workspace.qualify(dataset)
    if not any(view.heads(Version, name)):  # Or the file would be blamed for a mistyped name.
        Dataset.existing(workspace, view, name)
    try:
        parts = read_for(workspace, view, name, source, options)
    except InputError:  # The file is read by the dataset's units, which a thief may have chosen.
        if head := view.latest(Version, name):
            require(version_problems(now, Input(name, head.body.number, head.id)))
        raise
    if not any(target.head for target, _ in parts):
        Dataset.existing(workspace, view, parts[0][0].name)
    outcomes = [
        _check(now, target, reading) if target.head else _uncertified(now, target, reading)
        for target, reading in parts
    ]
    ok = not any(outcome.failures or outcome.problems for outcome in outcomes)
    return Verification(ok, outcomes, str(view.checkpoint))


@dataclass(frozen=True)
class _Inspection:
    """What the store's originals say of the records whose seals don't match."""

    changed: pl.DataFrame
    changes: list[Change] = field(default_factory=list)
    lacking: list[tuple[str, int | None, int]] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)


def _uncertified(now: View, dataset: Dataset, reading: Reading) -> DatasetVerification:
    table = reading.table
    failures = _failures({"uncertified": cells.records(table.frame)}, [], dict(table.names))
    problems = quarantine_problems(now, "dataset", dataset.name)
    return DatasetVerification(dataset.name, 0, 0, failures, [], list(reading.notes), problems)


def _check(now: View, dataset: Dataset, reading: Reading) -> DatasetVerification:
    table = reading.table
    key, names = dataset.key, {**table.names, **dataset.names()}
    revisions, sent = dataset.revisions(), cells.records(table.frame)
    last = current(revisions)
    live = last.drop_nulls("seal")

    # 1. A record whose seal matches is whole and current.
    seals = sealed(dataset.name, key, table.frame, cells.semi_join(live, sent))
    unmatched = seals.filter(pl.col("seal") != pl.col("computed"))
    frame = cells.semi_join(table.frame, unmatched)

    # 2. Any other is a part of its record, or differs from it. Revised records are rebuilt too,
    #    since only that shows a change that was passed off as an extension.
    revised = seals.filter(pl.col("revision") > 1)
    found = _inspect(
        dataset, cells.semi_join(revisions, pl.concat([unmatched, revised])), frame, names
    )

    # 3. A record that differs may be an old revision, passed off as the current one.
    old = sealed(dataset.name, key, frame, cells.semi_join(revisions, found.changed))
    superseded = cells.records(old.filter(pl.col("seal") == pl.col("computed")))

    # 4. A matching seal is worth nothing if a thief made it, or chose the units.
    stolen = cells.semi_join(suspect_records(now, dataset.cited()), seals)

    problems = version_problems(now, dataset.cited())

    causes: dict[Cause, pl.DataFrame] = {
        "changed": cells.anti_join(found.changed, superseded),
        "superseded": superseded,
        "uncertified": cells.anti_join(sent, last),
        "withdrawn": cells.semi_join(cells.anti_join(last, live), sent),
        "stolen-key": cells.anti_join(stolen, found.changed),
    }
    failures = _failures(causes, found.changes, names)
    absent = cells.anti_join(live, sent).select(*RECORD, count=None).rows()
    left_out = [OmittedRecord(names.get(z, z), year, n) for z, year, n in [*absent, *found.lacking]]
    left_out.sort(key=lambda record: (record.zone, record.year or 0))
    version, verified = dataset.version.body.number, len(sent) - len(failures)
    notes = [*reading.notes, *reading.guesses, *found.notes]
    notes += filter(None, [crop_doubt(dataset.name, reading)])
    return DatasetVerification(dataset.name, version, verified, failures, left_out, notes, problems)


def _inspect(
    dataset: Dataset, revisions: pl.DataFrame, frame: pl.DataFrame, names: dict[str, str]
) -> _Inspection:
    if revisions.is_empty():
        return _Inspection(cells.records(frame))
    try:
        originals = cells.semi_join(rebuild(dataset, revisions), frame)
    except ObjectError as error:
        note = Problem.of("only-seals-compared", cause=error.problem)
        return _Inspection(cells.records(frame), notes=[note])
    difference = cells.compare(originals, frame)
    changed = cells.records(cells.stack([difference.added, difference.changed]))
    lacking = cells.anti_join(cells.compare(frame, originals).added, changed)
    changes = cells.changes(originals, cells.semi_join(frame, changed), names)
    return _Inspection(changed, changes, cells.counts(lacking).rows())


def _failures(
    causes: dict[Cause, pl.DataFrame], changes: list[Change], names: dict[str, str]
) -> list[FailedRecord]:
    by_record = defaultdict(list)
    for change in changes:
        by_record[change.zone, change.year].append(change)
    return [
        FailedRecord(names[zone], year, problem, by_record[names[zone], year])
        for problem, records in causes.items()
        for zone, year in records.select(RECORD).sort(RECORD).iter_rows()
    ]
