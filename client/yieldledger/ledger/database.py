"""A versioned SQLite file whose failures are told apart: out of reach, or damaged."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from yieldledger.errors import InputError, UnreachableError, UpgradeError, VerificationError
from yieldledger.problems import Problem

_FORMAT = 1
_WAIT_SECONDS = 120
_OUT_OF_REACH = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


class Database:
    def __init__(self, path: Path, schema: list[str], damaged: str) -> None:
        """Open `path`, making it if need be. `damaged` is the problem's code if it is."""
        self.path, self._damaged = path, damaged
        self.mutex = threading.RLock()
        """Threads share one connection, so they take turns at it."""
        with self._explained():
            self._connection = sqlite3.connect(
                path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        self._finalizer = weakref.finalize(self, self._connection.close)
        if self._format() == 0:
            with self.locked():
                for statement in schema:
                    self.execute(f"CREATE {statement}")
                self.execute(f"PRAGMA user_version = {_FORMAT}")
        if self._format() != _FORMAT:
            raise UpgradeError("newer-format", file=path, format=self._format())

    def close(self) -> None:
        with self.mutex:
            self._finalizer()

    def execute(self, statement: str, *parameters: object) -> list[Any]:
        with self.mutex, self._explained():
            if not self._finalizer.alive:
                raise InputError("workspace-closed", file=self.path)
            return self._connection.execute(statement, parameters).fetchall()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, and commit all that the block does or none of it."""
        with self.mutex:
            self.execute("BEGIN IMMEDIATE")
            with self._explained(), self._connection:
                yield

    def damaged(self, how: Problem | str) -> VerificationError:
        return VerificationError(self._damaged, file=self.path, how=how)

    def _format(self) -> int:
        return int(self.execute("PRAGMA user_version")[0][0])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUT_OF_REACH:
                raise UnreachableError("cannot-use", file=self.path, reason=str(error)) from error
            raise self.damaged(str(error)) from error
