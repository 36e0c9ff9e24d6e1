"""One interface over both ledgers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from yieldledger.errors import InputError, VerificationError
from yieldledger.files import write_file
from yieldledger.identity import Identity
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.embedded.membership import AddMember, Revoke
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.replay import BlockFormat
from yieldledger.ledger.view import View
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Message


class Backend(Protocol):
    """What differs between the embedded ledger and Fabric."""

    log: BlockLog
    journal: Journal

    @property
    def blocks(self) -> BlockFormat: ...

    def refresh(self) -> None:
        """Bring `log` up to the ledger's head. It then holds all that `submit` has sent."""

    def submit(self, calls: Sequence[Call]) -> None:
        """Commit calls that don't depend on each other, in any order.

        Raises `RefusedError` or `ConflictError` (see `replay.refused`), or `UnreachableError`.
        """

    def change_membership(self, change: AddMember | Revoke, authority: Identity) -> None:
        """As this organisation's certificate authority, add a member or revoke a signer."""


class Ledger:
    """Writes through a backend, and reads only what it has checked itself."""

    def __init__(self, backend: Backend, checkpoint_file: Path) -> None:
        self.backend = backend
        self._checkpoint_file = checkpoint_file

    def submit(self, *messages: Message) -> None:
        self.backend.submit([Call.of(message) for message in messages])

    def view(self, height: int | None = None) -> View:
        """Check what is new, and that it extends what this workspace saw last."""
        seen = self.seen()
        journal = self._follow(seen)
        if journal.height > seen.height:
            self._remember(journal)
        return View(journal, height)

    def adopt(self, known: Checkpoint | None) -> None:
        """Start a workspace's memory of the ledger. Without `known`, trust what it shows now."""
        self._remember(self._follow(known))

    def _follow(self, known: Checkpoint | None) -> Journal:
        self.backend.refresh()
        journal = self.backend.journal
        journal.follow(self.backend.blocks.apply)
        if known:
            journal.require(known)
        return journal

    def _remember(self, journal: Journal) -> None:
        write_file(self._checkpoint_file, f"{journal.checkpoint(journal.height)}\n".encode())

    def seen(self) -> Checkpoint:
        try:
            return Checkpoint.parse(self._checkpoint_file.read_text())
        except (OSError, ValueError, InputError) as error:
            raise VerificationError(
                f"{self._checkpoint_file} is missing or damaged.",
                "Put the checkpoint from your latest receipt in it.",
            ) from error
