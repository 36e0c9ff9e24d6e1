"""The state that replaying a log's checked blocks gives, with every past value.

The journal spares a run from checking the whole history again, but a run doesn't take its word.
Each topic has a running digest of its writes, and one digest covers all topics. A read checks its
topic against that, its value against the topic, and the block that wrote it against the log.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from yieldledger.errors import UpgradeError, VerificationError, YieldLedgerError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.database import Database
from yieldledger.ledger.log import BlockLog
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger_chaincode.context import UnknownRules

P = ParamSpec("P")
T = TypeVar("T")

_SCHEMA = [
    "TABLE IF NOT EXISTS writes (topic TEXT, key TEXT, block INT, tx INT, hash TEXT, value BLOB)",
    "INDEX IF NOT EXISTS by_topic ON writes (topic)",
    "TABLE IF NOT EXISTS topics (topic TEXT PRIMARY KEY, digest TEXT)",
    "TABLE IF NOT EXISTS root (height INT, digest TEXT)",
]

Apply = Callable[[bytes, "Journal"], str]
"""Checks a ledger's next block, puts its writes in the journal, and returns its hash."""


class _Write(NamedTuple):
    key: str
    block: int
    tx: int
    hash: str
    row: int


def _exclusive(
    method: Callable[Concatenate["Journal", P], T],
) -> Callable[Concatenate["Journal", P], T]:
    """Let one thread in at a time. The log's own mutex serves, so no two locks can deadlock."""

    @wraps(method)
    def alone(self: "Journal", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._log.mutex:
            return method(self, *args, **kwargs)

    return alone


class Journal:
    def __init__(self, path: Path, log: BlockLog) -> None:
        self._db = Database(path, _SCHEMA, "journal-damaged")
        self._log = log
        self.height = 0
        """The number of blocks applied, and so the number of the one being applied."""
        self._digests: dict[str, str] = {}
        self._topics: dict[str, dict[str, list[_Write]]] = {}
        self._intact: set[int] = set()

    def close(self) -> None:
        """Close it, and its log."""
        self._db.close()
        self._log.close()

    @_exclusive
    def follow(self, apply: Apply, until: int | None = None) -> None:
        """Catch up with the log, or with a height of it, keeping all of the new blocks or none."""
        try:
            with self._db.locked():
                self._apply(apply, until)
        except BaseException:
            with suppress(YieldLedgerError):
                self._open()  # Views that are in use must not see what was rolled back.
            raise

    def kept(self) -> int:
        """Return how many blocks the file holds as checked, even after `follow` has failed."""
        return int(self._db.execute("SELECT coalesce(max(height), 0) FROM root")[0][0])

    @property
    def head(self) -> str | None:
        """The hash of the last block applied."""
        return self._block(self.height - 1)[0] if self.height else None

    @_exclusive
    def checkpoint(self, height: int) -> Checkpoint:
        return Checkpoint(self._block(0)[0], height, self._block(height - 1)[0])

    @_exclusive
    def require(self, known: Checkpoint) -> None:
        """Refuse a chain that doesn't extend a checkpoint."""
        checkpoint = str(known)
        if self.height and (ledger := self._block(0)[0]) != known.ledger:
            raise VerificationError(
                "another-ledger", ledger=ledger, known=known.ledger, checkpoint=checkpoint
            )
        if self.height < known.height:
            raise VerificationError(
                "ledger-cut-off", height=self.height, known=known.height, checkpoint=checkpoint
            )
        if self.checkpoint(known.height) != known:
            raise VerificationError("ledger-forked", known=known.height, checkpoint=checkpoint)

    @_exclusive
    def check_block(self, number: int) -> None:
        """Refuse a block whose bytes in the log aren't those that were checked."""
        if number not in self._intact:
            if _sha(self._log.block(number)) != self._block(number)[1]:
                raise self._log.damaged(Problem.of("log-block-changed", block=number))
            self._intact.add(number)

    @_exclusive
    def get(self, key: str, height: int | None = None) -> bytes | None:
        write = self._last(key, height)
        if write is None:
            return None
        self.check_block(write.block)
        return self._value(write)

    @_exclusive
    def scan(
        self, prefix: str, after: str, limit: int, height: int | None = None
    ) -> list[tuple[str, bytes]]:
        if ":" in prefix:
            topics = [_topic(prefix)]
        else:
            topics = [topic for topic in self._digests if topic.startswith(prefix)]
        keys = (key for topic in topics for key in self._index(topic) if key.startswith(prefix))
        wanted = sorted(key for key in keys if key > after and self._last(key, height))[:limit]
        return [(key, self.get(key, height) or b"") for key in wanted]

    @_exclusive
    def position(self, key: str) -> tuple[int, int] | None:
        """Return the block and transaction that last wrote a key."""
        write = self._last(key, None)
        return (write.block, write.tx) if write else None

    def put(self, key: str, value: bytes, tx: int = 0) -> None:
        """Write as transaction `tx` of the block being applied."""
        topic, fields = _topic(key), (key, self.height, tx, _sha(value))
        index = self._index(topic)
        statement = "INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?) RETURNING rowid"
        write = _Write(*fields, self._db.execute(statement, topic, *fields, value)[0][0])
        self._digests[topic] = _extend(self._digests.get(topic, ""), write)
        index.setdefault(key, []).append(write)
        self._db.execute("REPLACE INTO topics VALUES (?, ?)", topic, self._digests[topic])

    def _apply(self, apply: Apply, until: int | None) -> None:
        self._open()
        start, end = self.height, self._log.height()
        if end < start:
            raise self._log.damaged(Problem.of("log-cut-off", height=end, known=start))
        if start:
            self.check_block(0)
            self.check_block(start - 1)
        new = range(start, end if until is None else min(end, until))
        for number in track(new, Problem.of("checking-blocks"), least=50):
            content = self._log.block(number)
            self._intact.add(number)
            try:
                hash = apply(content, self)
            except UnknownRules as newer:
                raise UpgradeError("newer-rules", block=number, rules=newer.rules) from newer
            self.put(_block_key(number), f"{hash} {_sha(content)}".encode())
            self.height += 1
        if new:
            self._db.execute("DELETE FROM root")
            self._db.execute("INSERT INTO root VALUES (?, ?)", self.height, self._root())

    def _open(self) -> None:
        digests = dict(self._db.execute("SELECT topic, digest FROM topics"))
        # An index that has been checked holds for as long as its topic's digest does.
        self._topics = {
            topic: index
            for topic, index in self._topics.items()
            if digests.get(topic) == self._digests.get(topic)
        }
        self._digests, self._intact = digests, set()
        rows = self._db.execute("SELECT height, digest FROM root")
        self.height = rows[0][0] if rows else 0
        if (rows or self._digests) and rows != [(self.height, self._root())]:
            raise self._db.damaged(Problem.of("journal-differs"))

    def _root(self) -> str:
        topics = sorted(f"{topic} {digest}" for topic, digest in self._digests.items())
        return _sha("\n".join([str(self.height), *topics]).encode())

    def _index(self, topic: str) -> dict[str, list[_Write]]:
        if topic not in self._topics:
            # Another process may have followed further since: its blocks aren't ours yet.
            rows = self._db.execute(
                "SELECT key, block, tx, hash, rowid FROM writes"
                " WHERE topic = ? AND block < ? ORDER BY rowid",
                topic,
                self.height,
            )
            index: dict[str, list[_Write]] = {}
            digest = ""
            for write in map(_Write._make, rows):
                index.setdefault(write.key, []).append(write)
                digest = _extend(digest, write)
            if digest != self._digests.get(topic, ""):
                raise self._db.damaged(Problem.of("journal-key-differs", key=topic))
            self._topics[topic] = index
        return self._topics[topic]

    def _last(self, key: str, height: int | None) -> _Write | None:
        writes = reversed(self._index(_topic(key)).get(key, []))
        return next((write for write in writes if height is None or write.block < height), None)

    def _value(self, write: _Write) -> bytes:
        rows = self._db.execute("SELECT CAST(value AS BLOB) FROM writes WHERE rowid = ?", write.row)
        if not rows or _sha(rows[0][0] or b"") != write.hash:
            raise self._db.damaged(Problem.of("journal-key-differs", key=write.key))
        return bytes(rows[0][0])

    def _block(self, number: int) -> list[str]:
        """Return a block's hash in the chain, and the SHA-256 of its bytes."""
        key = _block_key(number)
        return self._value(self._index(_topic(key))[key][0]).decode().split()


def _block_key(number: int) -> str:
    return f"block/{number // 256}:{number}"


def _topic(key: str) -> str:
    return key.partition(":")[0]


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _extend(digest: str, write: _Write) -> str:
    return _sha(f"{digest} {write.block} {write.tx} {write.hash} {write.key}".encode())
