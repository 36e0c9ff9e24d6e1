"""Setting a file against what is certified, to see what certifying it would change."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.intake import with_mentioned_crop
from yieldledger.datasets.manifest import concerning
from yieldledger.datasets.redating import refuse_redated
from yieldledger.datasets.sealing import sealed
from yieldledger.datasets.snapshot import Snapshot
from yieldledger.datasets.submission import Contents, PackedBatch, Receipt, pack_pages
from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.quality import Finding, findings, refuse_rescaled
from yieldledger.reading import Reading
from yieldledger.records import cells
from yieldledger.records.cells import Change
from yieldledger.records.description import Description, unsaid
from yieldledger.records.table import IS_DAY, RECORD, Table
from yieldledger.storage.sealed import SealedStore
from yieldledger.trust.policy import quarantine_problems, require
from yieldledger_chaincode.messages import Scope

_CONTEXT_YEARS = 10


@dataclass(frozen=True)
class Preview:
    """What a file holds for one dataset, and what certifying it changes. Counts are of records."""

    dataset: str
    public: bool
    description: Description
    notes: list[Problem]
    zones: int
    years: tuple[int, int] | None
    new: int
    extended: int
    revised: int
    unchanged: int
    changes: list[Change]
    redescribed: list[Problem]
    """What the dataset's description would no longer say."""
    findings: list[Finding]
    sample: list[dict[str, Any]]
    """A few rows, as they will be signed."""
    guesses: list[Problem]
    """What the reader took for granted."""
    repaired: list[int] = field(default_factory=list)
    """The versions whose lost objects the file puts back. It then changes nothing else."""
    withdrawn: int = 0
    """The records that a public source has dropped, or dropped cells of."""
    receipt: Receipt | None = None
    """Set once the batch counts."""

    @property
    def needs_reason(self) -> bool:
        return bool(self.revised or self.redescribed)

    @property
    def changes_ledger(self) -> bool:
        return bool(self.new or self.extended or self.withdrawn or self.needs_reason)


@dataclass(frozen=True)
class BatchPlan:
    dataset: Dataset
    preview: Preview
    records: pl.DataFrame
    """The `kind` and `revision` that each touched record is about to get."""
    before: Snapshot
    """What is certified in the file's years, and in those that it is judged against."""
    delta: pl.DataFrame
    """The cells that the file adds or changes."""
    names: dict[str, str]

    @cached_property
    def after(self) -> pl.DataFrame:
        return cells.merge(self.before.frame, self.delta)

    def pack(self, reason: str | None, objects: SealedStore) -> PackedBatch:
        """Seal the records with the key of `objects`."""
        dataset, preview = self.dataset, self.preview
        set_aside = dataset.set_aside if dataset.head else {}
        with ThreadPoolExecutor(1) as thread:  # Sealing is partly Python, and leaves a core idle.
            packing = thread.submit(pack_pages, self.records, self.delta)
            seals = sealed(dataset.name, objects.key, self.after, self.records)
        records = seals.rename({"computed": "seal"})
        found = concerning(preview.findings, records)
        contents = Contents(
            records, self.delta, preview.description, self.names, found, reason, set_aside
        )
        return PackedBatch.of(dataset, objects, contents, packing.result())


def plan(dataset: Dataset, reading: Reading, public: bool, reason: str | None) -> BatchPlan:
    """Set one dataset's share of a file against that dataset."""
    require(quarantine_problems(dataset.view, "dataset", dataset.name))
    reading = with_mentioned_crop(dataset.name, reading)
    table = reading.table
    if dataset.head and public and dataset.head.body.heading.key:
        raise InputError("stays-private", dataset=dataset.name)
    manifest = dataset.manifest() if dataset.head else None
    snapshot = Snapshot.of(dataset, _context(table.frame))
    earlier = Table(snapshot.frame, manifest.names, manifest.description) if manifest else None
    refuse_redated(table, earlier)
    if reason is None:
        refuse_rescaled(table, earlier)

    sent, names = cells.records(table.frame), {**table.names, **(earlier.names if earlier else {})}
    in_periods = pl.col("period").is_in(table.frame["period"].unique().implode())
    before = cells.semi_join(snapshot.frame.filter(in_periods), sent) if earlier else cells.empty()
    difference = cells.compare(before, table.frame)
    delta = cells.merge(difference.added, difference.changed)
    records = _next_revisions(snapshot.last, delta, difference.changed)

    new, revised = len(records.filter(revision=1)), len(records.filter(kind="correct"))
    known = earlier.description if earlier else table.description
    notes, redescribed = _redescription(known, table.description, records, reason)
    preview = Preview(
        dataset=dataset.name,
        public=dataset.head.body.heading.key is None if dataset.head else public,
        description=table.description,
        notes=[*reading.notes, *notes],
        zones=sent["zone"].n_unique(),
        years=_years(sent),
        new=new,
        extended=len(records) - new - revised,
        revised=revised,
        unchanged=len(sent) - len(records),
        changes=cells.changes(before, difference.changed, names),
        redescribed=redescribed,
        findings=findings(table, earlier),
        sample=reading.sample,
        guesses=list(reading.guesses),
    )
    return BatchPlan(dataset, preview, records, snapshot, delta, names)


def _context(frame: pl.DataFrame) -> Scope:
    """Choose the years to read. Quality checks set harvests against other years, but not days."""
    dated = frame.select(IS_DAY.all()).item()
    years, margin = _years(frame), 0 if dated else _CONTEXT_YEARS
    return Scope(years[0] - margin, years[1] + margin) if years else Scope(1, 1)


def _next_revisions(last: pl.DataFrame, delta: pl.DataFrame, changed: pl.DataFrame) -> pl.DataFrame:
    """Return the `kind` and `revision` that each record of `delta` is about to get."""
    touched = cells.left_join(cells.records(delta), last)
    touched = cells.left_join(touched, cells.records(changed).with_columns(changed=True))
    corrected = pl.col("changed") | pl.col("withdrawn")
    return touched.select(
        *RECORD,
        kind=pl.when(corrected).then(pl.lit("correct")).otherwise(pl.lit("extend")),
        revision=pl.col("revision").fill_null(0) + 1,
    )


def _redescription(
    old: Description, new: Description, records: pl.DataFrame, reason: str | None
) -> tuple[list[Problem], list[Problem]]:
    """Return notes on a new description, and those of its changes that need a reason."""
    notes, changes = [], unsaid(old, new)
    if added := sorted(new.attributes.keys() - old.attributes.keys()):
        notes.append(Problem.of("attributes-added", attributes=added))
    if records.is_empty() and not changes and old != new:
        # The contract takes a batch with no records only with a reason.
        if reason:
            changes = [Problem.of("description-added-to")]
        else:
            notes.append(Problem.of("options-need-reason"))
    return notes, changes


def _years(frame: pl.DataFrame) -> tuple[int, int] | None:
    first, last = frame.select(first=pl.min("year"), last=pl.max("year")).row(0)
    return None if first is None else (first, last)
