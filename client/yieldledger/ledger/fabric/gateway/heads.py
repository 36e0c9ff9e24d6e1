"""Finds a channel's head, as two organisations confirm it.

A stale peer keeps answering, and nothing in a block says that it is the last. So the head is the
highest block that any peer names, and a second organisation must have the same one. A claim that
nobody confirms within seconds is passed over, if two other organisations agree on a head.
"""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from yieldledger.errors import UnreachableError, VerificationError
from yieldledger.ledger.fabric.failures import PeerError, explain
from yieldledger.ledger.fabric.gateway import calls
from yieldledger.ledger.fabric.gateway.connection import Connection, Tip
from yieldledger.problems import Problem

_GRACE_SECONDS = 1.0
"""How long the remaining peers get, once two organisations have answered."""

_Claims = dict[Connection, Tip]


def find_head(peers: Sequence[Connection], least: int) -> Tip:
    """Return the newest block, which is block `least` or a later one."""
    claims, errors = _poll(peers, lambda peer: peer.newest(calls.CONFIRM_SECONDS), _two_orgs, True)
    number = max([least, *(tip.number for tip in claims.values())])
    for peer in (each for each in peers if each.standing != "false"):
        tip = claims.get(peer)
        peer.standing = "silent" if not tip else "current" if tip.number == number else "behind"
    if not _two_orgs(claims):
        raise explain(Problem.of("too-few-answer"), errors)
    highest = {peer: tip for peer, tip in claims.items() if tip.number == number}
    if _confirmed(highest):
        return _settle(highest)

    others = [peer for peer in peers if peer not in highest]
    if number > least and _two_orgs(others):
        if any(peer.standing != "false" for peer in highest):
            with suppress(UnreachableError):
                return await_block(peers, number, calls.STALL_SECONDS)
        with suppress(UnreachableError):
            head = find_head(others, least)
            if head.number < number:
                _pass_over(highest, "unconfirmed-block-claimed")
            return head
    return await_block(peers, number)


def await_block(peers: Sequence[Connection], number: int, seconds: float | None = None) -> Tip:
    """Wait until two organisations hold the same block."""
    wait = seconds or calls.CONFIRM_SECONDS
    claims, errors = _poll(peers, lambda peer: peer.await_block(number, wait), _confirmed, False)
    if not _two_orgs(claims):
        behind = sorted({error.peer.org for error in errors})
        raise UnreachableError("head-unconfirmed", block=number, behind=behind)
    return _settle(claims)


def warn(peer: Connection, what: Problem) -> None:
    org, address = peer.peer.org, peer.peer.address
    problem = Problem.of("peer-passed-over", org=org, address=address, what=what)
    logging.getLogger("yieldledger").warning("%s", problem)


def _settle(claims: _Claims) -> Tip:
    """Return the block that two organisations hold, of several claims to one number."""
    confirmed = _confirmed(claims)
    if len(confirmed) != 1:
        orgs, number = sorted({each.peer.org for each in claims}), min(claims.values()).number
        raise VerificationError("peers-forked", block=number, orgs=orgs)
    _pass_over({p: tip for p, tip in claims.items() if tip not in confirmed}, "other-block-claimed")
    for peer, tip in claims.items():
        if tip in confirmed:
            peer.standing = "current"
    return confirmed.pop()


def _pass_over(claims: _Claims, code: str) -> None:
    for peer, tip in claims.items():
        if peer.standing != "false":
            warn(peer, Problem.of(code, block=tip.number))
        peer.standing = "false"


def _confirmed(claims: _Claims) -> set[Tip]:
    return {tip for tip in claims.values() if _two_orgs(p for p in claims if claims[p] == tip)}


def _two_orgs(peers: Iterable[Connection]) -> bool:
    return len({each.peer.org for each in peers}) >= 2


def _poll(
    peers: Sequence[Connection],
    ask: Callable[[Connection], Tip],
    enough: Callable[[_Claims], object],
    grace: bool,
) -> tuple[_Claims, list[PeerError]]:
    """Ask every peer at once. Only one that answered last time is worth a `grace`."""
    claims: _Claims = {}
    errors: list[PeerError] = []
    asked, until = calls.Calls(ask), None
    asked.start(*peers)
    while ended := asked.next(until):
        peer, outcome = ended
        if isinstance(outcome, PeerError):
            errors.append(outcome)
        else:
            claims[peer] = outcome
        if enough(claims):
            expected = grace and any(p.standing in ("current", "behind") for p in asked.pending)
            until = (until or time.monotonic() + _GRACE_SECONDS) if expected else 0
    return claims, errors
