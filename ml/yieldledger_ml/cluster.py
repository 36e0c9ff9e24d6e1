"""A `parallel.Mapper` on a Dask cluster. docs/studies.md says what a cluster is trusted with."""

import hashlib
import pickle
import pkgutil
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from threadpoolctl import threadpool_limits

from yieldledger import InputError, UnreachableError, VerificationError
from yieldledger_ml.libraries import libraries
from yieldledger_ml.parallel import Mapper, R, T

_ADDRESS = re.compile(r"(tls|tcp)://([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}")


@dataclass(frozen=True)
class Parcel:
    """A value in transit, with the SHA-256 that it had when it left."""

    content: bytes
    digest: str

    @classmethod
    def of(cls, value: object) -> Self:
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        return cls(content, hashlib.sha256(content).hexdigest())

    def open(self, what: str) -> Any:
        """`what` is `data`, `task` or `result`."""
        if hashlib.sha256(self.content).hexdigest() != self.digest:
            raise VerificationError(f"cluster-{what}-changed")
        return pickle.loads(self.content)


@contextmanager
def on_cluster(address: str, *, patience: float = 30) -> Iterator[Mapper]:
    """Connect to a Dask scheduler, and give the `mapper` that functions which fit models take.

    `patience` is how many seconds to wait for the scheduler, or for it to have a worker.
    """
    if not _ADDRESS.fullmatch(address):
        raise InputError("not-a-scheduler-address", address=address)
    with _connect(address, patience) as client:
        yield partial(_map, client, patience)


def _connect(address: str, patience: float) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise InputError("dask-missing") from error

    class ClosingClient(Client):
        """Dask leaves a client that failed to start to the garbage collector, which deadlocks
        if it closes that client while the next one is starting."""

        def start(self, **options: Any) -> None:
            try:
                super().start(**options)  # type: ignore[no-untyped-call]
            except BaseException:
                self.close()  # type: ignore[no-untyped-call]
                raise

    try:
        return ClosingClient(address, timeout=patience, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, TypeError, ValueError) as error:  # The last two: no TLS settings, a bad port.
        raise UnreachableError(
            "scheduler-unreachable", address=address, reason=str(error)
        ) from error


def work(task: Parcel, function: Parcel, versions: dict[str, str]) -> Parcel:
    """Run one task on a worker, if it would compute what the sender would."""
    for library, version in _versions().items():
        if (ours := versions.get(library)) != version:
            raise InputError("worker-versions-differ", library=library, theirs=version, ours=ours)
    threadpool_limits(1)  # Not undone, since the worker's other threads run tasks too.
    run, argument = function.open("data"), task.open("task")
    try:
        return Parcel.of(run(argument))
    except Exception as error:  # Sent as a result, so that it can't pass for a fault of Dask's.
        return Parcel.of(_Raised(error))


@dataclass(frozen=True)
class _Raised:
    error: Exception


def _map(
    client: Any, patience: float, function: Callable[[T], R], tasks: Sequence[T], /
) -> Iterator[R]:
    futures = []
    try:
        # The function holds the panel, so it goes once. Scattered data would die with its worker;
        # as the result of a task, the scheduler can give it out again.
        with _dask_failures(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            _check_workers(client, patience)
            shared = client.submit(_kept, Parcel.of(function), pure=False)
            parcels = [Parcel.of(task) for task in tasks]
            futures = client.map(work, parcels, function=shared, versions=_versions(), pure=False)
        for future in futures:
            with _dask_failures():
                parcel = _result(client, future, patience)
            if isinstance(result := parcel.open("result"), _Raised):
                raise result.error
            yield result
    finally:  # After an error or a cancellation, the scheduler drops what is left.
        for future in futures:
            future.release()


@contextmanager
def _dask_failures() -> Iterator[None]:
    from distributed import CancelledError, KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise UnreachableError("task-kills-workers") from error
    except (CancelledError, OSError) as error:
        raise UnreachableError("scheduler-lost") from error
    except (RuntimeError, ImportError) as error:  # Dask couldn't unpickle what it was sent.
        raise InputError("cluster-lacks-package", reason=str(error.__cause__ or error)) from error


def _check_workers(client: Any, patience: float) -> None:
    """A worker that can't import a task would only die of it, and say why in its own log."""
    try:
        client.wait_for_workers(1, timeout=patience)
    except TimeoutError as error:
        raise UnreachableError("no-worker", seconds=patience) from error
    for answer in client.run(
        pkgutil.resolve_name, f"{__name__}:__name__", on_error="return"
    ).values():
        if isinstance(answer, ImportError):
            raise answer


def _result(client: Any, future: Any, patience: float) -> Any:
    """Wait for as long as there is a worker. Dask would wait for ever without one."""
    staffed = time.monotonic()
    while time.monotonic() - staffed < patience:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            if client.nthreads():
                staffed = time.monotonic()
    raise UnreachableError("no-worker", seconds=patience)


def _kept(parcel: Parcel) -> Parcel:
    return parcel


def _versions() -> dict[str, str]:
    """A laptop may drive a cluster of servers, so neither the machine nor a build's tag counts."""
    return {name: v.partition("+")[0] for name, v in libraries().items() if name != "machine"}
