"""Reading the stores during a trace, which must go on whatever they lack or hold."""

from collections.abc import Callable
from typing import TypeVar

from yieldledger.audit.evidence import AuditSource
from yieldledger.datasets.dataset import Dataset
from yieldledger.errors import DatasetKeyError, UnreachableError, VerificationError
from yieldledger.storage.sealed import MissingObjectError
from yieldledger.workspace import Workspace

T = TypeVar("T")


class Stores:
    """Tells what couldn't be read, which proves nothing, from what isn't as it was signed."""

    def __init__(self, found: AuditSource) -> None:
        self._found = found
        self.unread: dict[str, str] = {}
        """Why each thing couldn't be read."""
        self.problems: list[str] = []

    def attempt(self, what: str, read: Callable[[Workspace], T]) -> T | None:
        try:
            if self._found.workspace is not None:
                return read(self._found.workspace)
        except (DatasetKeyError, MissingObjectError, UnreachableError) as error:
            self.unread.setdefault(what, error.message)
        except VerificationError as error:
            self.problems.append(error.message)
        return None

    def read(self, dataset: str, read: Callable[[Dataset], T]) -> T | None:
        """Read from a dataset as it stands now."""
        view = self._found.view
        return self.attempt(dataset, lambda workspace: read(Dataset(workspace, view, dataset)))
