"""Takes a transaction through endorsement and ordering into a block, by whichever peers work."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fabric_protos.common.common_pb2 import Envelope
from fabric_protos.gateway.gateway_pb2 import CommitStatusResponse
from fabric_protos.peer.transaction_pb2 import MVCC_READ_CONFLICT, VALID, TxValidationCode

from yieldledger.ledger.fabric import failures
from yieldledger.ledger.fabric.failures import PeerError
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.replay import refused
from yieldledger_chaincode.context import Refusal
from yieldledger_chaincode.contract import Call

PATIENCE_SECONDS = 15.0
"""How long a stage is tried. It outlasts an election among Raft orderers."""
COMMIT_SECONDS = 10.0
_LOOKUP_SECONDS = 0.5


def commit(peers: Sequence[Connection], call: Call) -> int:
    """Return the number of the block in which a call counts."""
    for _ in _rounds():
        peer, id, envelope = _endorse(peers, call)
        status = land([peer, *(other for other in peers if other is not peer)], id, envelope)
        if status.result == VALID:
            return int(status.block_number)
        if status.result != MVCC_READ_CONFLICT:
            code = TxValidationCode.Name(status.result)
            raise failures.InvalidatedError(f"The peers found transaction {id} invalid: {code}.")
        # The same call again can't overwrite the winner: the contract finds that its work is
        # done already, or that the version it builds on is no longer the head.
    raise refused(Refusal("conflict", "what this transaction reads keeps changing"))


def land(peers: Sequence[Connection], id: str, envelope: Envelope) -> CommitStatusResponse:
    """Send a signed transaction until it is in a block. Only the first copy of it can count."""
    sent = acknowledged = False
    for _ in _rounds():
        errors = []
        for peer in peers:
            try:
                if sent:
                    with suppress(PeerError):
                        return peer.status(id, _LOOKUP_SECONDS)
                sent = True
                peer.order(id, envelope)
                acknowledged = True
                return peer.status(id, COMMIT_SECONDS)
            except PeerError as error:
                if refusal := failures.orderer_refusal(error):
                    raise refusal from error
                errors.append(error)
        if failures.is_hopeless(errors):
            break
    if acknowledged:
        problem = f"Transaction {id} was sent, but whether it counts is unknown"
        raise failures.explain(problem, errors, failures.UnknownOutcomeError)
    problem = "The ordering service didn't take the transaction"
    raise failures.explain(problem, errors, failures.OrderingError)


def _endorse(peers: Sequence[Connection], call: Call) -> tuple[Connection, str, Envelope]:
    """A refusal may be a stale peer's, so it takes two organisations to make it final."""
    for _ in _rounds():
        errors = []
        for peer in peers:
            try:
                return peer, *peer.endorse(call)
            except PeerError as error:
                errors.append(error)
        refusals = {e.peer.org: refusal for e in errors if (refusal := failures.refusal_in(e))}
        if len(refusals) >= 2:
            raise refused(next(iter(refusals.values())))
        if failures.is_hopeless(errors):
            break
    problem = "Too few organisations' peers endorsed the transaction"
    raise failures.explain(problem, errors, failures.EndorsementError)


def _rounds() -> Iterator[None]:
    """Yield at once, and then after growing pauses while patience lasts."""
    end, pause = time.monotonic() + PATIENCE_SECONDS, 0.05
    yield
    while True:
        time.sleep(pause)
        yield
        pause = min(2 * pause, 1.0)
        if time.monotonic() > end:
            return
