"""The ledger as it stood at one height."""

import re
import sys
from dataclasses import dataclass

from yieldledger.errors import InputError
from yieldledger.ledger.journal import Journal
from yieldledger_chaincode.entries import B, Entries, id_key, keys_subject, latest_prefix
from yieldledger_chaincode.messages import AnyBody, Entry, Input, Theft, Version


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
            raise InputError("no-such-height", last=journal.height, height=height)
        super().__init__(_Past(journal, height))
        self._journal = journal
        self.checkpoint = journal.checkpoint(height)

    def at(self, height: int) -> "View":
        return View(self._journal, height)

    def citing(self, cited: Input) -> "View":
        """Return the ledger as it stood when a cited version had just been added."""
        return self.at(self.height_of(self.get(Version, cited.batch)))

    def position(self, entry: Entry[AnyBody]) -> tuple[int, int]:
        """Return the block and the transaction that added an entry."""
        position = self._journal.position(id_key(entry.id))
        assert position is not None
        return position

    def height_of(self, entry: Entry[AnyBody]) -> int:
        """Return the least height at which the ledger holds an entry."""
        return self.position(entry)[0] + 1

    def is_stolen(self, entry: Entry[AnyBody]) -> bool:
        """Whether an entry's organisation has reported that a thief held the key that signed it."""
        return any(
            theft.body.signing_key == entry.signing_key
            and theft.body.height <= self.height_of(entry)
            for theft in self.all(Theft, keys_subject(entry.org))
        )

    def heads(self, kind: type[B], start: str = "") -> list[Entry[B]]:
        """Return each dataset's current version, each name's model, or the official forecasts.

        With `start`, only those whose name starts with it.
        """
        found = self.state.scan(latest_prefix(kind) + start, "", sys.maxsize)
        return [self.get(kind, id.decode()) for _, id in found]

    def resolve(self, id: str) -> Entry[AnyBody] | None:
        """Find an entry by its id, or by the first eight or more digits of it."""
        if not re.fullmatch("[0-9a-f]{8,64}", id):
            return None
        found = self.state.scan(id_key(id), "", 2)
        if len(found) > 1:
            raise InputError("ambiguous-digits", digits=id)
        return self.find(found[0][0].partition(":")[2]) if found else None

    def in_order(self, kind: type[B], subject: str | None = None) -> list[Entry[B]]:
        return sorted(self.all(kind, subject), key=self.position)
