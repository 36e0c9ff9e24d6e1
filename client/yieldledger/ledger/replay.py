"""Running the contract outside a peer, and what each kind of ledger must say about its blocks."""

from dataclasses import dataclass, field
from typing import Protocol

from cryptography import x509

from yieldledger.ledger.journal import Journal
from yieldledger.ledger.members import Member
from yieldledger_chaincode.context import Caller, Context, Reader
from yieldledger_chaincode.contract import Call, invoke


class BlockFormat(Protocol):
    """The checks of one kind of ledger. They touch neither network nor clock. A module fits."""

    def apply(self, content: bytes, journal: Journal) -> str:
        """Check block number `journal.height`, replay it into the journal, and return its hash.

        Raises `VerificationError`, naming the block and the cause, for any bytes that don't pass.
        """

    def members(self, state: Reader) -> list[Member]: ...

    def recognises(self, state: Reader, org: str, certificate: x509.Certificate) -> bool:
        """Whether a member's authority stands behind a certificate."""


@dataclass
class Draft:
    """One transaction's state: it reads what came before, and collects its writes."""

    before: Reader
    writes: dict[str, bytes] = field(default_factory=dict)

    def get(self, key: str) -> bytes | None:
        return self.before.get(key)

    def scan(self, prefix: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        return self.before.scan(prefix, after, limit)

    def put(self, key: str, value: bytes) -> None:
        self.writes[key] = value


def execute(state: Reader, caller: Caller, time: int, call: Call) -> dict[str, bytes]:
    """Return what a call writes, or raise the contract's `Refusal`."""
    draft = Draft(state)
    invoke(Context(draft, caller, time), *call)
    return draft.writes
