"""The one seam through which independent fits run, on local cores or on a cluster."""

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Protocol, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from yieldledger import Problem
from yieldledger.progress import track

T = TypeVar("T")
R = TypeVar("R")


class Mapper(Protocol):
    """Like `map`: results come in the order of `tasks`.

    Each task is seeded, uses one thread and can be pickled, so no result depends on the workers.
    """

    def __call__(self, function: Callable[[T], R], tasks: Sequence[T], /) -> Iterator[R]: ...


def one_thread(api: str | None = None) -> AbstractContextManager[object]:
    """Hold BLAS and OpenMP, or just `api`, to one thread for the length of a `with` block."""
    limit: AbstractContextManager[object] = _pools(len(sys.modules)).limit(limits=1, user_api=api)
    return limit


@lru_cache(1)
def _pools(modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, and only an import can load another."""
    return ThreadpoolController()


def on_local_cores(function: Callable[[T], R], tasks: Sequence[T], /) -> Iterator[R]:
    """Threads, since the libraries release the interpreter and take seconds to import again."""
    with one_thread(), ThreadPoolExecutor(min(cpu_count(), 8)) as pool:
        yield from pool.map(function, tasks)


def run_all(
    mapper: Mapper, function: Callable[[T], R], tasks: Sequence[T], doing: Problem
) -> list[R]:
    """Report progress on the way. If that cancels the work, tasks that haven't begun never do."""
    results = mapper(function, tasks)
    try:
        with one_thread():  # For a mapper such as `map`, which runs them in this thread.
            return list(track(results, doing, len(tasks), least=2))
    finally:
        if isinstance(results, Generator):
            results.close()
