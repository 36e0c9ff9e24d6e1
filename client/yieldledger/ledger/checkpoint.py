"""A ledger's id, a height, and the hash of the block at that height."""

import re
from dataclasses import dataclass

from yieldledger.errors import InputError


@dataclass(frozen=True)
class Checkpoint:
    ledger: str
    """The hash of the first block."""
    height: int
    """The number of blocks."""
    head: str
    """The hash of the last of them. On Fabric it also covers any rulings up to there."""

    def __str__(self) -> str:
        return f"{self.ledger}:{self.height}:{self.head}"

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        match = re.fullmatch("([0-9a-f]{64}):([1-9][0-9]{0,17}):([0-9a-f]{64})", text.strip())
        if match is None:
            raise InputError("not-a-checkpoint", text=text)
        return cls(match[1], int(match[2]), match[3])

    @classmethod
    def given(cls, text: str | None) -> "Checkpoint | None":
        """Parse an optional one. Empty text, as from a shell's unset variable, is an error."""
        return None if text is None else cls.parse(text)
