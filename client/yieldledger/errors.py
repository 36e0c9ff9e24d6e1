"""Every failure that a user can meet, under one root for each exit code."""

from typing import Any

from yieldledger.problems import Problem


class YieldLedgerError(Exception):
    """A failure with a cause that the user can act on. Give a problem, or its code and values."""

    exit_code: int

    def __init__(self, problem: Problem | str, /, **values: Any) -> None:
        self.problem = Problem.of(problem, **values) if isinstance(problem, str) else problem
        super().__init__(self.problem)

    @property
    def message(self) -> str:
        return self.problem.text

    @property
    def advice(self) -> str | None:
        return self.problem.advice

    def __str__(self) -> str:
        return f"{self.message}\n{self.advice}" if self.advice else self.message


class VerificationError(YieldLedgerError):
    """Something is not what was signed: data, a model's files or the ledger itself."""

    exit_code = 1


class DatasetKeyError(VerificationError):
    """A dataset's key is missing or wrong, so its seals say nothing either way."""


class NoGrantError(DatasetKeyError):
    """This member isn't meant to read something. Nothing is wrong with it."""

    exit_code = 2


class InputError(YieldLedgerError):
    """A file, an option or a request that can't be used as it is."""

    exit_code = 2


class UpgradeError(InputError):
    """A ledger or a file comes from a later release."""


class RefusedError(InputError):
    """The contract or the channel refused a transaction."""


class ConflictError(RefusedError):
    """Another submitter wrote first, and nothing of this submission counts."""


class UnreachableError(YieldLedgerError):
    """The ledger or the store can't be read or written now."""

    exit_code = 3
