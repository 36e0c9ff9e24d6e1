"""Where a majority of a Fabric channel's organisations overruled our own check of a block."""

import msgspec

from yieldledger.problems import Problem
from yieldledger_chaincode.context import Reader

RULINGS = "fabric/ruling:"


class Ruling(msgspec.Struct, frozen=True):
    block: int
    transaction: int | None
    """None where it concerns the orderers' signatures, of which each peer may hold its own."""
    valid: bool
    """What the majority decided."""
    orgs: list[str]
    """Whose peers signed for it."""
    objection: Problem | None
    """Why we found it invalid, if we did."""

    @property
    def problem(self) -> Problem:
        place = {"block": self.block, "transaction": self.transaction, "orgs": self.orgs}
        if self.transaction is None:
            return Problem.of("ruled-ordered", **place)
        if self.valid:
            return Problem.of("ruled-valid", objection=self.objection, **place)
        return Problem.of("ruled-invalid", **place)


def rulings(state: Reader) -> list[Ruling]:
    """Return them in ledger order."""
    return [msgspec.json.decode(value, type=Ruling) for _, value in state.scan(RULINGS, "", 2**31)]
