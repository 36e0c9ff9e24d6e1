"""One interface over both ledgers."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.members import AddMember, Member, Revoke
from yieldledger.ledger.replay import BlockFormat
from yieldledger.ledger.view import View
from yieldledger.storage.files import write_file
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.entries import B
from yieldledger_chaincode.messages import Entry, Message, entry_id


class Backend(Protocol):
    """What differs between the embedded ledger and Fabric."""

    log: BlockLog
    journal: Journal

    @property
    def blocks(self) -> BlockFormat: ...

    def close(self) -> None:
        """Drop any connections."""

    def refresh(self) -> None:
        """Bring `log` up to the ledger's head. It then holds all that `submit` has sent."""

    def submit(self, calls: Sequence[Call]) -> None:
        """Commit calls that don't depend on each other, in any order.

        Raises `RefusedError` or `ConflictError` (see `refusals.refused`), or `UnreachableError`.
        """

    def change_membership(self, change: AddMember | Revoke, authority: Identity) -> None:
        """As this organisation's certificate authority, add a member or revoke a signer."""


class Ledger:
    """Writes through a backend, and reads only what it has checked itself.

    Threads may share it: they take turns at the backend.
    """

    def __init__(self, backend: Backend, org: str, checkpoint_file: Path) -> None:
        self.backend = backend
        self._org, self._checkpoint_file = org, checkpoint_file
        self._turn = threading.RLock()
        self._held: dict[int, View | None] = {}
        """The view of each thread that is `holding` one."""

    def close(self) -> None:
        with self._turn:
            self.backend.close()
            self.backend.journal.close()
            self.backend.log.close()

    def submit(self, *messages: Message) -> None:
        self.expire()
        with self._turn:
            self.backend.submit([Call.of(message) for message in messages])

    def change_membership(self, change: AddMember | Revoke, authority: Identity) -> None:
        self.expire()
        with self._turn:
            self.backend.change_membership(change, authority)

    def add(self, body: B, view: View) -> tuple[Entry[B], View]:
        """Put an entry on the ledger, unless `view` has it. Return it, and a view that has it."""
        id = entry_id(self._org, body)
        if view.find(id) is None:
            self.submit(body)
            view = self.view()
            if view.find(id) is None:  # That it was committed is only a peer's word.
                raise VerificationError("entry-not-committed", id=id)
        return view.get(type(body), id), view

    def view(self, height: int | None = None) -> View:
        """Check what is new, and that it extends what this workspace saw last."""
        thread = threading.get_ident()
        if held := self._held.get(thread):
            return held if height is None else held.at(height)
        with self._turn:
            seen = self._seen()
            self.backend.refresh()
            journal = self._follow(seen)
            if journal.height > seen.height:
                self._remember(journal)
            if thread in self._held:
                self._held[thread] = View(journal)
            return View(journal, height)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """In this block and its thread, one view serves until a write, or until `expire`."""
        self._held[threading.get_ident()] = None
        try:
            yield
        finally:
            self._held.pop(threading.get_ident(), None)

    def expire(self) -> None:
        """Make the next view a new one. After a long wait, a grant may have ended."""
        if (thread := threading.get_ident()) in self._held:
            self._held[thread] = None

    def local_view(self) -> View:
        """Check the blocks that are here already. It asks no peer, so it may be out of date."""
        with self._turn:
            return View(self._follow(self._seen()))

    def adopt(self, known: Checkpoint | None) -> None:
        """Start a workspace's memory of the ledger. Without `known`, trust what it shows now."""
        with self._turn:
            self.backend.refresh()
            self._remember(self._follow(known))

    def members(self, view: View) -> list[Member]:
        return self.backend.blocks.members(view.state)

    def _follow(self, known: Checkpoint | None) -> Journal:
        journal = self.backend.journal
        journal.follow(self.backend.blocks.apply)
        if known:
            journal.require(known)
        return journal

    def _remember(self, journal: Journal) -> None:
        write_file(self._checkpoint_file, f"{journal.checkpoint(journal.height)}\n".encode())

    def _seen(self) -> Checkpoint:
        try:
            return Checkpoint.parse(self._checkpoint_file.read_text())
        except (OSError, ValueError, InputError) as error:
            raise VerificationError(
                "checkpoint-file-damaged", file=self._checkpoint_file
            ) from error
