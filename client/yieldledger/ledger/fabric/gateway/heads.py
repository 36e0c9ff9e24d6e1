"""Finds a channel's head, as two organisations confirm it.

A stale peer keeps answering, and nothing in a block says that it is the last. So the head is the
highest that any peer names, and a second organisation must have the same block.
"""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import NamedTuple

from fabric_protos.common.common_pb2 import BlockHeader

from yieldledger.errors import UnreachableError, VerificationError
from yieldledger.ledger.fabric.failures import PeerError, explain
from yieldledger.ledger.fabric.gateway.connection import Connection

CONFIRM_SECONDS = 10.0
_GRACE_SECONDS = 1.0
"""How long the remaining peers get, once two organisations have answered."""

Answers = dict[Connection, BlockHeader]


class Head(NamedTuple):
    header: BlockHeader
    witnesses: list[Connection]


def find_head(peers: Sequence[Connection], least: int) -> Head:
    """Return the newest block, which is block `least` or a later one."""
    newest, errors = _poll(peers, None, _GRACE_SECONDS)
    if not _two_orgs(newest):
        raise explain("Fewer than two organisations' peers answer", errors)
    number = max(least, *(header.number for header in newest.values()))
    highest = {peer: header for peer, header in newest.items() if header.number == number}
    return _agreed(highest) if _two_orgs(highest) else await_block(list(newest), number)


def await_block(peers: Sequence[Connection], number: int) -> Head:
    """Wait until two organisations hold a block."""
    headers, errors = _poll(peers, number, 0)
    if not _two_orgs(headers):
        behind = ", ".join(sorted({error.peer.org for error in errors}))
        raise UnreachableError(
            f"No two organisations confirm block {number}. Stale or down: {behind}.",
            "Try again when they have caught up.",
        )
    return _agreed(headers)


def _agreed(headers: Answers) -> Head:
    first, *others = headers.values()
    if any(header != first for header in others):
        orgs = " and ".join(sorted({each.peer.org for each in headers}))
        raise VerificationError(
            f"The ledger's history has forked: {orgs} differ on block {first.number}."
        )
    return Head(first, list(headers))


def _two_orgs(answers: Answers) -> bool:
    return len({each.peer.org for each in answers}) >= 2


def _poll(
    peers: Sequence[Connection], number: int | None, grace: float
) -> tuple[Answers, list[PeerError]]:
    """Ask every peer at once for a block's header, or for the newest."""
    answers: Answers = {}
    errors: list[PeerError] = []
    with ThreadPoolExecutor(len(peers)) as pool, ExitStack() as unanswered:
        waiting = {}
        for peer in peers:
            asked = peer.ask_header(number, CONFIRM_SECONDS)
            unanswered.callback(asked.cancel)
            waiting[pool.submit(asked.header)] = peer
        while done := wait(waiting, grace if _two_orgs(answers) else None, FIRST_COMPLETED).done:
            for reply in done:
                peer = waiting.pop(reply)
                try:
                    answers[peer] = reply.result()
                except PeerError as error:
                    errors.append(error)
    return {peer: answers[peer] for peer in peers if peer in answers}, errors
