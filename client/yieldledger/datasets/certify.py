"""Certifying a file: work out what it would change, show that, then sign exactly that."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.intake import read_for
from yieldledger.datasets.planning import BatchPlan, Preview, plan
from yieldledger.datasets.repair import Repair, find_repairs
from yieldledger.datasets.submission import PackedBatch, keep_receipt, stated
from yieldledger.errors import ConflictError, InputError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.progress import watching
from yieldledger.reading import ReadOptions, Source
from yieldledger.records.cells import record_name
from yieldledger.records.table import Table
from yieldledger.storage.sealed import ObjectError
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Version

_CHANGES_NAMED = 10


@dataclass(frozen=True)
class Certification:
    datasets: list[Preview]
    """One, unless the file was split."""
    checkpoint: str


@dataclass(frozen=True)
class PendingCertification:
    """What a file would change. It holds the cells, so `commit` never reads the file again."""

    workspace: Workspace = field(repr=False)
    plans: list[BatchPlan] = field(repr=False)
    repairs: list[Repair] = field(repr=False)
    reason: str | None
    checkpoint: str

    @property
    def datasets(self) -> list[Preview]:
        """One, unless the file was split."""
        return [each.preview for each in self.plans] + [each.preview for each in self.repairs]

    @property
    def tables(self) -> dict[str, Table]:
        """The cells that would be signed, by dataset: those that the file adds or changes."""
        return {
            each.preview.dataset: Table(each.delta, each.names, each.preview.description)
            for each in self.plans
        }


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
    pending = preview(
        source, dataset, reason=reason, public=public, options=options, workspace=workspace
    )
    if dry_run:
        return Certification(pending.datasets, pending.checkpoint)
    _require_reason(pending.datasets, pending.reason)
    if not approve(pending.datasets):
        raise InputError("called-off")
    return commit(pending)


def preview(
    source: Source,
    dataset: str,
    *,
    reason: str | None = None,
    public: bool = False,
    options: ReadOptions | None = None,
    workspace: Workspace | None = None,
) -> PendingCertification:
    """Work out what `certify` would do, and write nothing. `commit` takes the result."""
    workspace = workspace or Workspace.open()
    name, view, reason = workspace.own(dataset), workspace.ledger.view(), stated(reason)
    target, plans, repairs = Dataset(workspace, view, name), [], []
    try:
        if target.head:  # Or a lost manifest would show as a file that needs its options again.
            target.manifest()
        parts = read_for(workspace, view, name, source, options)
        plans = [plan(part, reading, public, reason) for part, reading in parts]
    except ObjectError as error:
        if not (repairs := find_repairs(target, source, options, reason)):
            raise ObjectError("cannot-repair", cause=error.problem, dataset=name) from error
    if reason and plans and not any(each.preview.changes_ledger for each in plans):
        repairs = find_repairs(target, source, options, reason)  # Planning reads no reason.
    plans = [] if repairs else plans
    return PendingCertification(workspace, plans, repairs, reason, str(view.checkpoint))


def commit(pending: PendingCertification, *, reason: str | None = None) -> Certification:
    """Sign what a preview showed, or raise `ConflictError` if one of its datasets has moved since.

    Committing it again signs nothing, and gives the same receipts.
    """
    workspace, reason = pending.workspace, stated(reason) or pending.reason
    _require_reason(pending.datasets, reason)
    view = workspace.ledger.view()
    batches = [_pack(view, each, reason) for each in pending.plans]
    work = list(zip(pending.plans, batches, strict=True))
    for planned, batch in work:
        _require_unmoved(view, planned.dataset, batch)

    for repair in pending.repairs:
        repair.store()
    for batch in filter(None, batches):
        batch.store()
    with watching(None):  # The parts of a split file must not be cancelled halfway.
        done = [_sign(view, planned, batch) for planned, batch in work]
        checkpoint = workspace.ledger.local_view().checkpoint
    return Certification(done + [each.preview for each in pending.repairs], str(checkpoint))


def _require_reason(previews: list[Preview], reason: str | None) -> None:
    shown = next((each for each in previews if each.needs_reason), None)
    if reason or shown is None:
        return
    changes = [
        Problem.of("record-changed", record=record_name(cell.zone, cell.year), change=str(cell))
        for cell in shown.changes[:_CHANGES_NAMED]
    ]
    raise InputError(
        "revision-needs-reason" if shown.revised else "redescription-needs-reason",
        dataset=shown.dataset,
        revised=shown.revised,
        changes=[*changes, *shown.redescribed],
    )


def _pack(view: View, planned: BatchPlan, reason: str | None) -> PackedBatch | None:
    dataset = planned.dataset
    if not planned.preview.changes_ledger:
        return None
    return planned.pack(reason, dataset.next_objects(view, planned.preview.public))


def _require_unmoved(view: View, shown: Dataset, batch: PackedBatch | None) -> None:
    head = view.latest(Version, shown.name)
    if head and head != shown.head and not (batch and batch.find(view)):
        raise ConflictError("dataset-moved", dataset=shown.name, version=head.body.number)


def _sign(view: View, planned: BatchPlan, batch: PackedBatch | None) -> Preview:
    workspace, head = planned.dataset.workspace, planned.dataset.head
    if batch is None:
        if head:  # An earlier run may have stopped between its batch and its receipt.
            keep_receipt(workspace, view, head)
        return planned.preview
    signed = batch.find(view)
    receipt = keep_receipt(workspace, view, signed) if signed else batch.sign()
    planned.before.keep_after(batch, receipt.batch, planned.records, planned.after)
    return replace(planned.preview, receipt=receipt)
