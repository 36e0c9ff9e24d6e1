"""Reporting that a thief held one of an organisation's keys."""

from dataclasses import dataclass
from pathlib import Path

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.notes import write_note
from yieldledger.errors import InputError
from yieldledger.ledger.lookup import entries_signed
from yieldledger.ledger.view import View
from yieldledger.membership.keys import organisation_key
from yieldledger.trust.entries import SignedEntry
from yieldledger.workspace import Workspace, announcements
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import Theft


@dataclass(frozen=True)
class TheftReport:
    id: str
    signing_key: str
    from_height: int
    suspect: list[SignedEntry]
    """What the key has signed from that height on."""
    in_use: bool
    """Whether this workspace still signs with it, or with an earlier key that it replaced."""
    checkpoint: str


def report_stolen(
    key: str | Path,
    reason: str,
    *,
    from_height: int | None = None,
    dataset: str | None = None,
    from_version: int | None = None,
    workspace: Workspace | None = None,
) -> TheftReport:
    """Disown all that a key signs, in any dataset, from a height or from a dataset's version on.

    Runs refuse those records until `reaffirm` vouches for them. A report can't be taken back.
    """
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    name = organisation_key(workspace, view, key)
    if from_height is not None and dataset is None and from_version is None:
        height = _checked(view, from_height)
    elif from_height is None and dataset is not None and from_version is not None:
        height = _height(Dataset.existing(workspace, view, workspace.own(dataset)), from_version)
    else:
        raise InputError("theft-needs-start")
    # Other members must learn which earlier encryption keys were stolen with it.
    stored = announcements.in_store(workspace, view, workspace.org)
    rotated = [a for a in stored if a.earlier_keys and announcements.signing_key(a) == name]
    announcements.relay(workspace, view, rotated)
    note = write_note(workspace, view, keys_subject(workspace.org), workspace.org, reason)
    report, view = workspace.ledger.add(Theft(name, height, note), view)
    signed = (SignedEntry.of(view, entry) for entry in entries_signed(view, name))
    suspect = [
        each for each in signed if each.stolen_key and each.kind not in ("theft", "announcement")
    ]
    in_use = announcements.is_own_key_stolen(workspace, view)
    return TheftReport(report.id, name, height, suspect, in_use, str(view.checkpoint))


def _checked(view: View, height: int) -> int:
    """A report that starts in the future would leave the thief a window."""
    following = view.checkpoint.height + 1
    if not 1 <= height <= following:
        raise InputError("theft-height", last=following, height=height)
    return height


def _height(dataset: Dataset, version: int) -> int:
    newest = dataset.version.body.number
    if not 1 <= version <= newest:
        raise InputError("theft-version", dataset=dataset.name, last=newest, version=version)
    return dataset.view.height_of(dataset.view.version(dataset.name, version))
