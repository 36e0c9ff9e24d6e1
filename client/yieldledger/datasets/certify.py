"""Certifying a file: work out what it would change, show that, then submit it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from yieldledger.datasets import cells
from yieldledger.datasets.cells import Change
from yieldledger.datasets.dataset import Dataset, current
from yieldledger.datasets.intake import read_for, with_mentioned_crop
from yieldledger.datasets.manifest import concerning
from yieldledger.datasets.rebuild import rebuild
from yieldledger.datasets.sealing import sealed
from yieldledger.datasets.submission import Contents, Receipt, keep_receipt, stated, submit
from yieldledger.description import Description, unsaid
from yieldledger.errors import InputError
from yieldledger.quality import Finding, findings, refuse_rescaled
from yieldledger.reading import Reading, ReadOptions, Source
from yieldledger.shelf import Shelf
from yieldledger.table import RECORD, Table
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Scope

_CONTEXT_YEARS = 10
_CHANGES_NAMED = 10


@dataclass(frozen=True)
class Preview:
    """What a file holds for one dataset, and what certifying it changes. Counts are of records."""

    dataset: str
    public: bool
    description: Description
    notes: list[str]
    zones: int
    years: tuple[int, int] | None
    new: int
    extended: int
    revised: int
    unchanged: int
    changes: list[Change]
    redescribed: list[str]
    """What the dataset's description would no longer say."""
    findings: list[Finding]
    receipt: Receipt | None = None
    """Set once the batch counts."""

    @property
    def needs_reason(self) -> bool:
        return bool(self.revised or self.redescribed)

    @property
    def changes_ledger(self) -> bool:
        return bool(self.new or self.extended or self.needs_reason)


@dataclass(frozen=True)
class Certification:
    datasets: list[Preview]
    """One, unless the file was split."""
    checkpoint: str


def certify(
    source: Source,
    dataset: str,
    *,
    reason: str | None = None,
    public: bool = False,
    dry_run: bool = False,
    options: ReadOptions | None = None,
    approve: Callable[[list[Preview]], bool] = lambda previews: True,
    workspace: Workspace | None = None,
) -> Certification:
    """Merge a file or frame into a dataset, cell by cell, and put the seals on the ledger.

    Changing a certified value needs a `reason`. `approve` sees what would change before anything
    is written, and may call it off.
    """
    workspace = workspace or Workspace.open()
    name, view, reason = workspace.own(dataset), workspace.ledger.view(), stated(reason)
    parts = read_for(workspace, view, name, source, options)
    plans = [_Plan(target, reading, public, reason) for target, reading in parts]
    previews = [plan.preview for plan in plans]
    if dry_run:
        return Certification(previews, str(view.checkpoint))
    if reason is None:
        for preview in previews:
            _refuse_revision(preview)
    if not approve(previews):
        raise InputError("Called off: nothing was certified.")
    done = [plan.carry_out(workspace) for plan in plans]
    return Certification(done, str(workspace.ledger.view().checkpoint))


def _context(frame: pl.DataFrame) -> Scope:
    """Choose the years to read. Quality checks set harvests against other years, but not days."""
    dated = (frame["period"].str.len_bytes() > len("MM")).all()
    years, margin = _years(frame), 0 if dated else _CONTEXT_YEARS
    return Scope(years[0] - margin, years[1] + margin) if years else Scope(1, 1)


class _Plan:
    """One dataset's share of a file, set against what is certified."""

    def __init__(
        self, dataset: Dataset, reading: Reading, public: bool, reason: str | None
    ) -> None:
        reading = with_mentioned_crop(dataset.name, reading)
        table = reading.table
        if dataset.head and public and dataset.head.body.heading.key:
            raise InputError(f"{dataset.name} is private, and stays so.", "Use a new name.")
        revisions = dataset.revisions(_context(table.frame))
        earlier = None
        if dataset.head:
            manifest = dataset.manifest()
            earlier = Table(rebuild(dataset, revisions), manifest.names, manifest.description)
        if reason is None:
            refuse_rescaled(table, earlier)

        self._dataset, self._reason = dataset, reason
        self._names = {**table.names, **(earlier.names if earlier else {})}
        sent = cells.records(table.frame)
        self._before = cells.within(earlier.frame, sent) if earlier else cells.nothing()
        difference = cells.compare(self._before, table.frame)
        self._delta = cells.merge(difference.added, difference.changed)
        self._records = _next_revisions(current(revisions), self._delta, difference.changed)

        revised = len(self._records.filter(kind="correct"))
        new = len(self._records.filter(revision=1))
        notes = list(reading.notes)
        redescribed = unsaid(earlier.description, table.description) if earlier else []
        if earlier:
            known = earlier.description
            if added := sorted(table.description.attributes.keys() - known.attributes.keys()):
                notes.append(f"New to this dataset: {', '.join(added)}.")
            if self._records.is_empty() and not redescribed and known != table.description:
                # The contract takes a batch with no records only with a reason.
                if reason:
                    redescribed = ["The description or the reading options are added to."]
                else:
                    notes.append("With no new value, new options are kept only with --reason.")
        self.preview = Preview(
            dataset=dataset.name,
            public=dataset.head.body.heading.key is None if dataset.head else public,
            description=table.description,
            notes=notes,
            zones=sent["zone"].n_unique(),
            years=_years(sent),
            new=new,
            extended=len(self._records) - new - revised,
            revised=revised,
            unchanged=len(sent) - len(self._records),
            changes=cells.changes(self._before, difference.changed, self._names),
            redescribed=redescribed,
            findings=findings(table, earlier),
        )

    def carry_out(self, workspace: Workspace) -> Preview:
        dataset, preview = self._dataset, self.preview
        if not preview.changes_ledger:
            if dataset.head:  # An earlier run may have stopped between its batch and its receipt.
                keep_receipt(workspace, dataset.view, dataset.head)
            return preview
        shelf = self._shelf()
        after = cells.merge(cells.within(self._before, self._records), self._delta)
        records = sealed(dataset.name, shelf.key, after, self._records).rename({"computed": "seal"})
        found = concerning(preview.findings, records)
        contents = Contents(
            records, self._delta, preview.description, self._names, found, self._reason
        )
        return replace(preview, receipt=submit(workspace, dataset, shelf, contents))

    def _shelf(self) -> Shelf:
        dataset = self._dataset
        if dataset.head:
            return dataset.shelf
        if self.preview.public:
            return Shelf(dataset.store, dataset.prefix)
        return Shelf.keyed(dataset.store, dataset.prefix)


def _next_revisions(last: pl.DataFrame, delta: pl.DataFrame, changed: pl.DataFrame) -> pl.DataFrame:
    """Return the `kind` and `revision` that each record of `delta` is about to get."""
    touched = cells.beside(cells.records(delta), last)
    touched = cells.beside(touched, cells.records(changed).with_columns(changed=True))
    withdrawn = pl.col("revision").is_not_null() & pl.col("seal").is_null()
    corrected = pl.col("changed").fill_null(False) | withdrawn
    return touched.select(
        *RECORD,
        kind=pl.when(corrected).then(pl.lit("correct")).otherwise(pl.lit("extend")),
        revision=pl.col("revision").fill_null(0) + 1,
    )


def _refuse_revision(preview: Preview) -> None:
    if not preview.needs_reason:
        return
    named = [f"{cells.label(c.zone, c.year)}, {c}" for c in preview.changes[:_CHANGES_NAMED]]
    listed = "".join(f"\n  {line}" for line in [*named, *preview.redescribed])
    records = f"{preview.revised:,} of the certified or withdrawn records"
    raise InputError(
        f"This would revise {records if preview.revised else 'the description'} of"
        f" {preview.dataset}, so nothing was certified.{listed}",
        "Say why with --reason, or see every change with --dry-run.",
    )


def _years(frame: pl.DataFrame) -> tuple[int, int] | None:
    first, last = frame.select(first=pl.min("year"), last=pl.max("year")).row(0)
    return None if first is None else (first, last)
