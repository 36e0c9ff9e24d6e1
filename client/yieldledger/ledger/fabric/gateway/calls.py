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


class Pace:
    """How long to wait, for calls that share a network and so queue behind each other."""

    def __init__(self, stall: float, seconds: float) -> None:
        self.stall, self.seconds = stall, seconds
        """The wait before another peer is asked, and that for any answer at all."""
        self._last_success = 0.0

    def in_turn(
        self, ask: Callable[[K], T], targets: Sequence[K]
    ) -> Iterator[tuple[K, T | PeerError]]:
        """Yield outcomes, going round the targets while patience lasts.

        The next is asked once the last has failed or stalled. A stalled call runs on, since the
        link may only be slow. While other calls succeed none is stalled: copies would add to the
        queue that it waits in.
        """
        calls, start, pause = Calls(ask), time.monotonic(), 0.05
        while time.monotonic() < max(start, self._last_success) + PATIENCE_SECONDS:
            for target in targets:
                calls.start(target)
                yield from self._outcomes(calls, time.monotonic(), self.stall, target)
            time.sleep(pause)
            pause = min(2 * pause, 1.0)
        while calls.pending and time.monotonic() < max(start, self._last_success) + self.seconds:
            yield from self._outcomes(calls, start, self.seconds, calls.pending[-1])

    def _outcomes(
        self, calls: Calls[K, T], since: float, seconds: float, awaited: K
    ) -> Iterator[tuple[K, T | PeerError]]:
        while awaited in calls.pending:
            if time.monotonic() >= (until := max(since, self._last_success) + seconds):
                return
            if ended := calls.next(until):
                if not isinstance(ended[1], PeerError):
                    self._last_success = time.monotonic()
                yield ended
