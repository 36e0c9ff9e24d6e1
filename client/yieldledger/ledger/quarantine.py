"""Writes that Fabric counts and that fail our replay. None of what they wrote enters the state."""

import re
from collections.abc import Iterable
from typing import Literal

import msgspec

from yieldledger.problems import Problem
from yieldledger_chaincode.context import Reader
from yieldledger_chaincode.messages import NAME, ORG

QUARANTINES = "fabric/quarantine:"
Kind = Literal["dataset", "model"]

_CONTENTS = re.compile(f"(?:latest/)?(version|page|summary|model)/({ORG}/{NAME}):")
"""The keys of what a dataset or a model consists of, which only its owner may write."""


class Quarantine(msgspec.Struct, frozen=True):
    """From its block on, nothing may rely on its subject."""

    kind: Kind | None
    subject: str | None
    """As `org/name`. None where the write, such as a dispute, is only left out."""
    org: str
    """Whose name is on the write."""
    block: int
    transaction: int
    cause: str
    """The code of a problem."""
    detail: Problem | None = None

    @property
    def problem(self) -> Problem:
        cause = Problem.of(self.cause, org=self.org, detail=self.detail)
        place = {"block": self.block, "transaction": self.transaction, "cause": cause}
        if self.kind is None:
            return Problem.of("write-left-out", **place)
        return Problem.of(f"{self.kind}-quarantined", **{self.kind: self.subject}, **place)


def quarantines(state: Reader) -> list[Quarantine]:
    """Return them in ledger order."""
    found = state.scan(QUARANTINES, "", 2**31)
    return [msgspec.json.decode(value, type=Quarantine) for _, value in found]


def quarantine_of(state: Reader, kind: str, subject: str) -> Quarantine | None:
    """Return the first quarantine of a `dataset` or a `model`."""
    return next((q for q in quarantines(state) if (q.kind, q.subject) == (kind, subject)), None)


def subjects(keys: Iterable[str]) -> list[tuple[Kind, str]]:
    """Return what a bad write to these keys quarantines.

    Any member may dispute another's dataset, or forecast with its model, and could spoil that write
    on purpose. So those quarantine nothing.
    """
    found = {
        ("model" if match[1] == "model" else "dataset", match[2])
        for match in map(_CONTENTS.match, keys)
        if match
    }
    return sorted(found)  # type: ignore[arg-type]
