"""The ledger as it stood at one height."""

from dataclasses import dataclass

from yieldledger.errors import InputError
from yieldledger.ledger.journal import Journal
from yieldledger_chaincode.entries import B, Entries, id_key
from yieldledger_chaincode.messages import AnyBody, Entry


@dataclass(frozen=True)
class _Past:
    journal: Journal
    height: int

    def get(self, key: str) -> bytes | None:
        return self.journal.get(key, self.height)

    def scan(self, prefix: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        return self.journal.scan(prefix, after, limit, self.height)


class View(Entries):
    """Checked entries, and their order, which is the only proof of "before"."""

    def __init__(self, journal: Journal, height: int | None = None) -> None:
        height = journal.height if height is None else height
        if not 1 <= height <= journal.height:
            raise InputError(f"The ledger has heights 1 to {journal.height}, not {height}.")
        super().__init__(_Past(journal, height))
        self._journal = journal
        self.checkpoint = journal.checkpoint(height)

    def at(self, height: int) -> "View":
        return View(self._journal, height)

    def position(self, entry: Entry[AnyBody]) -> tuple[int, int]:
        """Return the block and the transaction that added an entry."""
        position = self._journal.position(id_key(entry.id))
        assert position is not None
        return position

    def height_of(self, entry: Entry[AnyBody]) -> int:
        """Return the least height at which the ledger holds an entry."""
        return self.position(entry)[0] + 1

    def in_order(self, kind: type[B], subject: str | None = None) -> list[Entry[B]]:
        return sorted(self.all(kind, subject), key=self.position)
