"""A ledger's blocks, as bytes that nobody has checked yet."""

from pathlib import Path

from yieldledger.ledger.database import Database
from yieldledger.problems import Problem

_SCHEMA = ["TABLE IF NOT EXISTS blocks (number INTEGER PRIMARY KEY, content BLOB NOT NULL)"]


class BlockLog(Database):
    """The embedded ledger itself, or a workspace's mirror of a Fabric channel."""

    def __init__(self, path: Path, damaged: str = "ledger-damaged") -> None:
        super().__init__(path, _SCHEMA, damaged)

    def height(self) -> int:
        return int(self.execute("SELECT coalesce(max(number) + 1, 0) FROM blocks")[0][0])

    def block(self, number: int) -> bytes:
        rows = self.execute("SELECT CAST(content AS BLOB) FROM blocks WHERE number = ?", number)
        if not rows:
            raise self.damaged(Problem.of("log-lacks-block", block=number))
        return bytes(rows[0][0])

    def append(self, content: bytes) -> None:
        """Add the next block. Call it inside `locked()`."""
        self.execute("INSERT INTO blocks VALUES (?, ?)", self.height(), content)

    def replace(self, number: int, content: bytes) -> None:
        """Put another copy in place of a block that is still unchecked."""
        self.execute("UPDATE blocks SET content = ? WHERE number = ?", content, number)

    def cut(self, height: int) -> bool:
        """Drop the blocks past a height, and return whether there were any."""
        return bool(self.execute("DELETE FROM blocks WHERE number >= ? RETURNING number", height))
