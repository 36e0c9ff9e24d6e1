"""Reading the stores during a trace, which goes on whatever other members' stores lack or hold."""

from collections.abc import Callable
from typing import TypeVar

from yieldledger.audit.chain import Chain
from yieldledger.audit.evidence import AuditEvidence
from yieldledger.datasets.dataset import Dataset
from yieldledger.errors import UnreachableError, VerificationError
from yieldledger.problems import Problem
from yieldledger.storage.stores import DeniedError
from yieldledger.trust.policy import is_withheld
from yieldledger.workspace import Workspace

T = TypeVar("T")


class StoreChecks:
    """Tells what couldn't be read, which proves nothing, from what is lost or altered."""

    def __init__(self, found: AuditEvidence, chain: Chain) -> None:
        self._found = found
        self._readers = (
            set() if chain.outside else {r.org for r in (chain.model, chain.forecast) if r}
        )
        own = {each.dataset for r in (chain.model, chain.forecast) if r for each in r.body.inputs}
        self._read_by_others = chain.citations().keys() - own
        """The datasets of a federation's other members, which the runs' authors never saw."""
        self.unread: dict[str, Problem] = {}
        """What couldn't be read, and why, once for each thing."""
        self.out_of_reach = False
        self.problems: list[Problem] = []

    def attempt(self, owner: str, what: Problem | str, read: Callable[[Workspace], T]) -> T | None:
        workspace = self._found.workspace
        if workspace is None:
            return None
        try:
            return read(workspace)
        except VerificationError as error:
            read_before = workspace.org in self._readers and str(what) not in self._read_by_others
            if not is_withheld(error, owner, workspace, read_before):
                self.problems.append(error.problem)
                return None
            cause = error.problem
        except UnreachableError as error:
            if owner == workspace.org:
                raise
            self.out_of_reach |= not isinstance(error, DeniedError)
            cause = error.problem
        self.unread.setdefault(str(what), Problem.of("gap-unread", what=what, cause=cause))
        return None

    def read(self, dataset: str, read: Callable[[Dataset], T]) -> T | None:
        """Read from a dataset as it stands now."""
        owner, view = dataset.partition("/")[0], self._found.view
        return self.attempt(owner, dataset, lambda at: read(Dataset(at, view, dataset)))
