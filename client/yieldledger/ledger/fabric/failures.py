"""An error for each stage of a transaction, and what Fabric's own messages mean for a user."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

from yieldledger.errors import InputError, RefusedError, UnreachableError, YieldLedgerError
from yieldledger.ledger.config import Peer
from yieldledger.problems import Problem
from yieldledger_chaincode.context import Code, Refusal

_DENIALS = re.compile("FORBIDDEN|access denied|identity expired|failed evaluating policy")
_CLOCK = re.compile("incorrect timestamp|BAD_REQUEST$")
_CONTRACT_REFUSAL = re.compile(r"chaincode response 400, (\w+): (.*)", re.DOTALL)
_ORDERER_REFUSAL = re.compile(
    "from orderer: status=(BAD_REQUEST|FORBIDDEN|REQUEST_ENTITY_TOO_LARGE), info=(.*)", re.DOTALL
)


class EndorsementError(UnreachableError):
    """Too few peers endorsed a transaction, so it was never sent."""


class OrderingError(UnreachableError):
    """The ordering service didn't acknowledge a transaction."""


class UnknownOutcomeError(UnreachableError):
    """A transaction was acknowledged, and no peer has seen it in a block yet."""


class InvalidatedError(RefusedError):
    """A transaction reached a block, and counts for nothing there."""


class Cause(NamedTuple):
    """What an endorser or an orderer told the peer that asked it."""

    org: str
    message: str


class PeerError(Exception):
    """A peer didn't do as asked. `summary` is its own message, or what we found."""

    def __init__(self, peer: Peer, summary: str | Problem, causes: Sequence[Cause] = ()) -> None:
        self.peer, self.summary, self.causes = peer, summary, causes
        said = "; ".join(dict.fromkeys(cause.message for cause in causes)) or summary
        self.said = said if isinstance(said, str) else ""
        self.code = summary.code if isinstance(summary, Problem) else None
        self.problem = Problem.of("peer-said", org=peer.org, address=peer.address, said=said)
        super().__init__(self.problem)


class PeerDownError(PeerError):
    """No connection, so the peer has said nothing."""


class PeerSilentError(PeerError):
    """The peer didn't answer in time."""


def explain(
    problem: Problem,
    errors: Collection[PeerError],
    stage: type[UnreachableError] = UnreachableError,
) -> YieldLedgerError:
    """Return the error for something that no peer would do."""
    answers = [error for error in errors if error.said]
    if answers and is_hopeless(answers):
        return RefusedError("identity-refused", answer=answers[0].problem)
    if answers and all(error.said == "NOT_FOUND" for error in answers):
        return InputError("no-such-channel")
    code = "peers-failed"
    if answers and all(_CLOCK.search(error.said) for error in answers):
        code = "peers-failed-by-clock"
    elif not answers and any(error.code == "peer-hung-up" for error in errors):
        code = "peers-failed-by-tls"
    return stage(code, what=problem, answers=[error.problem for error in errors])


def is_hopeless(errors: Collection[PeerError]) -> bool:
    """Whether every peer is down or has turned the signer away, so that waiting won't help."""
    return all(isinstance(error, PeerDownError) or _DENIALS.search(error.said) for error in errors)


def contract_refusal(error: PeerError) -> Refusal | None:
    """Return the contract's refusal, where the peer that was asked ran it and was refused."""
    asked_others = str(error.summary).startswith("failed to collect enough")
    own = (cause for cause in error.causes if cause.org == error.peer.org or not asked_others)
    match = next(filter(None, (_CONTRACT_REFUSAL.fullmatch(cause.message) for cause in own)), None)
    return Refusal(cast(Code, match[1]), match[2]) if match else None


def orderer_refusal(error: PeerError) -> RefusedError | None:
    """Under Raft, the one orderer's refusal is the summary. Under BFT, each gives a cause."""
    messages = [cause.message for cause in error.causes] or [error.said]
    found = [match for message in messages if (match := _ORDERER_REFUSAL.search(message))]
    if 2 * len(found) <= len(messages):
        return None
    if found[0][1] == "FORBIDDEN":
        return RefusedError("not-a-writer")
    return RefusedError("orderer-refused", reason=found[0][2])
