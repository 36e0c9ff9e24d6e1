"""Asking several peers, so that a silent one holds nothing up for long."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from yieldledger.ledger.fabric.failures import PeerError

K = TypeVar("K")
T = TypeVar("T")

STALL_SECONDS = 3.0
"""How long a peer is waited for, where others can stand in for it."""
CONFIRM_SECONDS = 10.0
"""How long it is waited for, where none can."""
PATIENCE_SECONDS = 30.0
"""How long a stage of a write is tried. It outlasts an election among orderers."""


class Calls(Generic[K, T]):
    """Calls in flight. One that nobody waits for ends at its deadline, or with its connection."""

    def __init__(self, ask: Callable[[K], T]) -> None:
        self._ask = ask
        self._outcomes: SimpleQueue[tuple[K, T | Exception]] = SimpleQueue()
        self.pending: list[K] = []

    def start(self, *targets: K) -> None:
        for target in targets:
            self.pending.append(target)
            Thread(target=self._run, args=[target], daemon=True).start()

    def next(self, until: float | None = None) -> tuple[K, T | PeerError] | None:
        """Return the next call to end, unless there is none by `until` on the monotonic clock."""
        if self.pending:
            with suppress(Empty):
                seconds = None if until is None else max(0, until - time.monotonic())
                target, outcome = self._outcomes.get(timeout=seconds)
                self.pending.remove(target)
                if isinstance(outcome, Exception) and not isinstance(outcome, PeerError):
                    raise outcome
                return target, outcome
        return None

    def _run(self, target: K) -> None:
        try:
            self._outcomes.put((target, self._ask(target)))
        except Exception as error:
            self._outcomes.put((target, error))


def in_turn(
    ask: Callable[[K], T], targets: Sequence[K], stall: float, seconds: float
) -> Iterator[tuple[K, T | PeerError]]:
    """Yield outcomes for up to `seconds`, going round the targets while patience lasts.

    The next is asked once the last has failed or stalled. A stalled call runs on, since the link
    may only be slow.
    """
    calls, start, pause = Calls(ask), time.monotonic(), 0.05
    while time.monotonic() < start + PATIENCE_SECONDS:
        for target in targets:
            calls.start(target)
            until = min(time.monotonic() + stall, start + seconds)
            while target in calls.pending and (ended := calls.next(until)):
                yield ended
        time.sleep(pause)
        pause = min(2 * pause, 1.0)
    while ended := calls.next(start + seconds):
        yield ended
