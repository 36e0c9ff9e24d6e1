"""How far long work has got: told to a callback, or else shown as a bar at a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from operator import length_hint
from typing import TypeVar

from yieldledger.problems import Problem

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    task: Problem
    """What is being done. `str` words it."""
    done: int
    total: int | None


class CancelledError(Exception):
    """What a callback raises to stop the work. Nothing on the way up catches it."""


Callback = Callable[[Progress], None]

_callback: ContextVar[Callback | None] = ContextVar("progress", default=None)


@contextmanager
def watching(callback: Callback | None) -> Iterator[None]:
    """Report the work of this block and its thread to `callback`, which may raise to cancel it.

    Work that must not stop halfway runs under `watching(None)`.
    """
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


def track(
    steps: Iterable[T], task: Problem, total: int | None = None, *, least: int = 0
) -> Iterable[T]:
    """Yield `steps`, and report each. A bar is drawn only if there are at `least` so many."""
    total = total or length_hint(steps)
    if callback := _callback.get():
        return _reported(steps, task, total or None, callback)
    if total < least or not sys.stderr.isatty():
        return steps
    from rich import console, progress

    return progress.track(
        steps, str(task), total or None, console=console.Console(stderr=True), transient=True
    )


def _reported(
    steps: Iterable[T], task: Problem, total: int | None, callback: Callback
) -> Iterator[T]:
    callback(Progress(task, 0, total))
    for done, step in enumerate(steps, 1):
        yield step
        callback(Progress(task, done, total))
