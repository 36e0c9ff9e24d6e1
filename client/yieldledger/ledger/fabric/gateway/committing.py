"""Takes transactions through endorsement and ordering into blocks, by whichever peers work."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from fabric_protos.common.common_pb2 import CONFIG_UPDATE, Envelope
from fabric_protos.gateway.gateway_pb2 import CommitStatusResponse
from fabric_protos.peer.transaction_pb2 import MVCC_READ_CONFLICT, VALID, TxValidationCode

from yieldledger.errors import YieldLedgerError
from yieldledger.ledger.fabric import failures
from yieldledger.ledger.fabric.failures import PeerError
from yieldledger.ledger.fabric.gateway import calls
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.refusals import refused
from yieldledger.problems import Problem
from yieldledger_chaincode.context import Refusal
from yieldledger_chaincode.contract import Call

T = TypeVar("T")

_LOOKUP_SECONDS = 0.5
_USUAL_UPLINK, _SLOWEST_UPLINK = 500_000, 10_000
"""In bytes a second."""


class _Route(NamedTuple):
    gateway: Connection
    endorsers: tuple[str, ...]
    """Left to itself, a gateway may wait long for an organisation that has gone silent."""


class Committer:
    """Commits calls from several threads, which share what they learn of the peers."""

    def __init__(
        self, peers: Sequence[Connection], suffice: Callable[[Sequence[str]], bool], load: int
    ) -> None:
        """`suffice` asks the endorsement policy about organisations. `load` is bytes in flight."""
        self._peers = peers
        current = [peer for peer in peers if peer.standing == "current"]
        named = _routes(current, suffice) + _routes(peers, suffice)
        self._routes = list(dict.fromkeys([*named, *(_Route(peer, ()) for peer in peers)]))
        self._pace = calls.Pace(
            stall=calls.STALL_SECONDS + load / _USUAL_UPLINK,
            seconds=calls.PATIENCE_SECONDS + load / _SLOWEST_UPLINK,
        )

    def commit(self, call: Call) -> int:
        """Return the number of the block in which a call counts."""
        end = time.monotonic() + calls.PATIENCE_SECONDS
        while True:
            gateway, id, envelope = self._endorse(call)
            status = self._land(gateway, id, envelope)
            if status.result == VALID:
                return int(status.block_number)
            if status.result != MVCC_READ_CONFLICT:
                names = {number: name for name, number in TxValidationCode.items()}
                code = names.get(status.result, status.result)
                raise failures.InvalidatedError("transaction-invalidated", id=id, verdict=code)
            # The same call again can't overwrite the winner: the contract finds that its work is
            # done already, or that the version it builds on is no longer the head.
            if time.monotonic() > end:
                raise refused(Refusal.of("contended"))

    def _endorse(self, call: Call) -> tuple[Connection, str, Envelope]:
        """A refusal may be a stale peer's, so it takes two organisations to make it final."""

        def ask(route: _Route) -> tuple[str, Envelope]:
            return route.gateway.endorse(call, route.endorsers, self._pace.seconds)

        errors: dict[Connection, PeerError] = {}
        refusals: dict[str, Refusal] = {}
        for route, outcome in self._pace.in_turn(ask, self._routes):
            if not isinstance(outcome, PeerError):
                self._routes = [route, *(other for other in self._routes if other != route)]
                return route.gateway, *outcome
            errors[route.gateway] = outcome
            refusals.pop(outcome.peer.org, None)
            if refusal := failures.contract_refusal(outcome):
                refusals[outcome.peer.org] = refusal
            if len(refusals) >= 2:
                raise refused(next(iter(refusals.values())))
            if len(errors) == len(self._peers) and failures.is_hopeless(errors.values()):
                break
        problem = Problem.of("too-few-endorsed")
        raise failures.explain(problem, errors.values(), failures.EndorsementError)

    def _land(self, first: Connection, id: str, envelope: Envelope) -> CommitStatusResponse:
        """Send a signed transaction until it is in a block. Only the first copy of it can count."""
        sent = acknowledged = False

        def ask(peer: Connection) -> CommitStatusResponse:
            nonlocal sent, acknowledged
            if sent:
                with suppress(PeerError):
                    return peer.status(id, _LOOKUP_SECONDS)
            sent = True
            peer.order(id, envelope, self._pace.seconds)
            acknowledged = True
            return peer.status(id, self._pace.seconds)

        def failure(errors: Collection[PeerError]) -> YieldLedgerError:
            if acknowledged:
                problem = Problem.of("outcome-unknown", id=id)
                return failures.explain(problem, errors, failures.UnknownOutcomeError)
            return failures.explain(Problem.of("not-ordered"), errors, failures.OrderingError)

        peers = sorted(self._peers, key=lambda peer: peer is not first)
        return _through_orderers(ask, peers, failure, self._pace)


def send_update(peers: Sequence[Connection], update: bytes) -> None:
    """Hand an update to the ordering service. Its versions make a second copy harmless."""

    def ask(peer: Connection) -> None:
        id, header = peer.client.header(CONFIG_UPDATE)
        peer.order(id, peer.client.envelope(header, update))

    def failure(errors: Collection[PeerError]) -> YieldLedgerError:
        return failures.explain(Problem.of("update-not-ordered"), errors, failures.OrderingError)

    # A second copy is refused once the first is in force, so the first is given longer.
    _through_orderers(
        ask, peers, failure, calls.Pace(calls.CONFIRM_SECONDS, calls.PATIENCE_SECONDS)
    )


def _through_orderers(
    ask: Callable[[Connection], T],
    peers: Sequence[Connection],
    failure: Callable[[Collection[PeerError]], YieldLedgerError],
    pace: calls.Pace,
) -> T:
    errors: dict[Connection, PeerError] = {}
    for peer, outcome in pace.in_turn(ask, peers):
        if not isinstance(outcome, PeerError):
            return outcome
        if refusal := failures.orderer_refusal(outcome):
            raise refusal from outcome
        errors[peer] = outcome
        if len(errors) == len(peers) and failures.is_hopeless(errors.values()):
            break
    raise failure(errors.values())


def _routes(peers: Sequence[Connection], suffice: Callable[[Sequence[str]], bool]) -> list[_Route]:
    """Have each peer ask as few of those after it as will do. One route then avoids any one."""
    routes = []
    for start, gateway in enumerate(peers):
        orgs = tuple(dict.fromkeys(each.peer.org for each in [*peers[start:], *peers[:start]]))
        choices = (orgs[:count] for count in range(1, len(orgs) + 1))
        routes.append(_Route(gateway, next(filter(suffice, choices), ())))
    return routes
