"""Progress bars, shown only to someone at a terminal."""

import sys
from collections.abc import Iterable
from operator import length_hint
from typing import TypeVar

T = TypeVar("T")


def track(
    steps: Iterable[T], description: str, total: int | None = None, *, least: int = 0
) -> Iterable[T]:
    """Yield `steps`, with a bar on standard error if there are at `least` so many."""
    total = total or length_hint(steps)
    if total < least or not sys.stderr.isatty():
        return steps
    from rich import console, progress

    return progress.track(
        steps, description, total or None, console=console.Console(stderr=True), transient=True
    )
