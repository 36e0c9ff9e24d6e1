"""Every failure that a user can meet, under one root for each exit code."""


class YieldLedgerError(Exception):
    """A failure with a cause that the user can act on. The message names it."""

    exit_code: int

    def __init__(self, message: str, advice: str | None = None) -> None:
        super().__init__(message, advice)
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.message}\n{self.advice}" if self.advice else self.message


class VerificationError(YieldLedgerError):
    """Something is not what was signed: data, a model's files or the ledger itself."""

    exit_code = 1


class DatasetKeyError(VerificationError):
    """A dataset's key is missing or wrong, so its seals say nothing either way."""


class InputError(YieldLedgerError):
    """A file, an option or a request that can't be used as it is."""

    exit_code = 2


class RefusedError(InputError):
    """The contract or the channel refused a transaction."""


class ConflictError(RefusedError):
    """Another submitter wrote first, and nothing of this submission counts."""


class UnreachableError(YieldLedgerError):
    """The ledger or the store can't be read or written now."""

    exit_code = 3
