"""An error for each stage of a transaction, and what Fabric's own messages mean for a user."""

import re
from collections.abc import Sequence
from typing import cast

from yieldledger.errors import InputError, RefusedError, UnreachableError, YieldLedgerError
from yieldledger.ledger.config import Peer
from yieldledger_chaincode.context import Code, Refusal

_AGAIN = "Run the same command again when the network is back: nothing is lost or doubled."
_DENIALS = re.compile("FORBIDDEN|access denied|identity expired|failed evaluating policy")
_CLOCK = "incorrect timestamp|BAD_REQUEST$"


class PeerError(Exception):
    """A peer didn't do as asked."""

    def __init__(self, peer: Peer, summary: str, causes: list[str] | None = None) -> None:
        self.peer, self.summary = peer, summary
        self.causes = causes or [summary]
        """What each endorser or orderer said, where the peer asked others."""
        super().__init__(f"{peer.org} at {peer.address}: {'; '.join(dict.fromkeys(self.causes))}")


class PeerDownError(PeerError):
    """No connection, so the peer has said nothing."""


class EndorsementError(UnreachableError):
    """Too few peers endorsed a transaction, so it was never sent."""


class OrderingError(UnreachableError):
    """The ordering service didn't acknowledge a transaction."""


class UnknownOutcomeError(UnreachableError):
    """A transaction was acknowledged, and no peer has seen it in a block yet."""


class InvalidatedError(RefusedError):
    """A transaction reached a block, and counts for nothing there."""


def explain(
    problem: str, errors: Sequence[PeerError], stage: type[UnreachableError] = UnreachableError
) -> YieldLedgerError:
    """Return the error for something that no peer would do."""
    answers = [error for error in errors if not isinstance(error, PeerDownError)]
    if answers and is_hopeless(answers):
        return RefusedError(
            f"The channel refuses this identity ({answers[0]}).",
            "Its certificate is revoked, has expired, or isn't from a member's authority.",
        )
    if answers and all(error.summary == "NOT_FOUND" for error in answers):
        return InputError("The peers have no such channel.", "Check its name.")
    late = answers and all(re.search(_CLOCK, str(error)) for error in answers)
    advice = "Check this machine's clock: peers allow it 15 minutes' error." if late else _AGAIN
    return stage("\n  ".join([f"{problem}.", *map(str, errors)]), advice)


def is_hopeless(errors: Sequence[PeerError]) -> bool:
    """Whether every peer is down or has turned the signer away, so that waiting won't help."""
    return all(isinstance(error, PeerDownError) or _DENIALS.search(str(error)) for error in errors)


def refusal_in(error: PeerError) -> Refusal | None:
    """Return the contract's refusal, where the peer that was asked ran it and was refused."""
    match = re.fullmatch(r"chaincode response 400, (\w+): (.*)", error.causes[0], re.DOTALL)
    endorsed_there = error.summary.startswith("failed to collect enough")
    return None if match is None or endorsed_there else Refusal(cast(Code, match[1]), match[2])


def orderer_refusal(error: PeerError) -> RefusedError | None:
    match = re.search(r"from orderer: status=(\w+), info=(.*)", error.summary, re.DOTALL)
    if match is None:
        return None
    if match[1] == "FORBIDDEN":
        return RefusedError(
            "The channel refuses this write: the signer isn't among its writers.",
            "The organisation may only read, or the certificate is revoked.",
        )
    return RefusedError(f"The ordering service refused this: {match[2]}.")
