"""Certifying a file: work out what it would change, show that, then submit it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.intake import read_for
from yieldledger.datasets.manifest import concerning
from yieldledger.datasets.planning import BatchPlan, Preview, plan
from yieldledger.datasets.sealing import sealed
from yieldledger.datasets.submission import Contents, keep_receipt, stated, submit
from yieldledger.errors import InputError
from yieldledger.reading import ReadOptions, Source
from yieldledger.records import cells
from yieldledger.storage.sealed import SealedStore
from yieldledger.workspace import Workspace

_CHANGES_NAMED = 10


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
    plans = [plan(target, reading, public, reason) for target, reading in parts]
    previews = [planned.preview for planned in plans]
    if dry_run:
        return Certification(previews, str(view.checkpoint))
    if reason is None:
        for preview in previews:
            _refuse_revision(preview)
    if not approve(previews):
        raise InputError("Called off: nothing was certified.")
    done = [_carry_out(planned, workspace, reason) for planned in plans]
    return Certification(done, str(workspace.ledger.local_view().checkpoint))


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


def _carry_out(planned: BatchPlan, workspace: Workspace, reason: str | None) -> Preview:
    dataset, preview, delta = planned.dataset, planned.preview, planned.delta
    if not preview.changes_ledger:
        if dataset.head:  # An earlier run may have stopped between its batch and its receipt.
            keep_receipt(workspace, dataset.view, dataset.head)
        return preview
    objects = _objects(dataset, preview.public)
    after = cells.merge(cells.semi_join(planned.before, planned.records), delta)
    records = sealed(dataset.name, objects.key, after, planned.records).rename({"computed": "seal"})
    found = concerning(preview.findings, records)
    contents = Contents(records, delta, preview.description, planned.names, found, reason)
    return replace(preview, receipt=submit(workspace, dataset, objects, contents))


def _objects(dataset: Dataset, public: bool) -> SealedStore:
    if dataset.head:
        return dataset.objects
    return (SealedStore if public else SealedStore.keyed)(dataset.store, dataset.prefix)
