"""What an audit reads: a workspace's ledger, or an audit file replayed from its first block."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from yieldledger.audit.file import Kind, read_blocks
from yieldledger.errors import InputError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.embedded import blocks as embedded
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.replay import BlockFormat
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.storage.files import reading
from yieldledger.workspace import Workspace

Pinning = Literal["pinned", "partly-pinned", "unpinned"]


@dataclass(frozen=True)
class AuditEvidence:
    view: View
    pinned_height: int
    """How many of its blocks a checkpoint covers: the auditor's, or else the workspace's own."""
    workspace: Workspace | None
    """The way to the stores. An audit file comes without."""

    @property
    def pinning(self) -> Pinning:
        if self.pinned_height == self.view.checkpoint.height:
            return "pinned"
        return "partly-pinned" if self.pinned_height else "unpinned"

    @property
    def not_established(self) -> list[Problem]:
        if self.pinning == "partly-pinned":
            first, last = self.pinned_height + 1, self.view.checkpoint.height
            return [Problem.of("gap-past-checkpoint", first=first, last=last)]
        if self.pinning == "unpinned":
            return [Problem.of("gap-which-ledger"), Problem.of("gap-whole-ledger")]
        return []


@contextmanager
def evidence(
    audit: str | Path | None, checkpoint: str | None, workspace: Workspace | None
) -> Iterator[AuditEvidence]:
    """Open an audit file if one is named, and otherwise the workspace."""
    if audit is not None:
        with offline(Path(audit), checkpoint) as (_, found):
            yield found
        return
    workspace = workspace or Workspace.find()
    if workspace is None:
        raise InputError("no-workspace-or-audit")
    view = workspace.ledger.view()
    pinned = _pin(workspace.ledger.backend.journal, Checkpoint.given(checkpoint))
    yield AuditEvidence(view, pinned or view.checkpoint.height, workspace)


@contextmanager
def offline(path: Path, checkpoint: str | None) -> Iterator[tuple[Kind, AuditEvidence]]:
    """Replay an audit file in a scratch folder, so that memory doesn't grow with it."""
    known = Checkpoint.given(checkpoint)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with reading(path) as file:
            kind, journal = replay(file, path, Path(scratch, "blocks.db"))
        yield kind, AuditEvidence(View(journal), _pin(journal, known), None)


def replay(file: IO[bytes], name: object, log_path: Path) -> tuple[Kind, Journal]:
    """Check every block of an audit file, as a workspace does, into a new log and its journal."""
    log = BlockLog(log_path)
    kind = read_blocks(file, name, log)
    journal = Journal(log_path.with_name("journal.db"), log)
    journal.follow(block_format(kind).apply)
    return kind, journal


def block_format(kind: Kind) -> BlockFormat:
    if kind == "embedded":
        return embedded
    from yieldledger.ledger.fabric.verification import blocks

    return blocks


def _pin(journal: Journal, known: Checkpoint | None) -> int:
    if known is None:
        return 0
    journal.require(known)
    return known.height
