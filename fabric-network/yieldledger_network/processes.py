"""Starting and stopping processes that outlive the command.

A process inherits a lock on the file that holds its id, so the lock is held for exactly as long as
it lives. A stale id, which another program may have by now, is never signalled.
"""

import fcntl
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import IO, NamedTuple, NoReturn

from yieldledger_network.programs import environment

_STOP_SECONDS = 10


class Launch(NamedTuple):
    command: list[str]
    settings: dict[str, str]
    stamp: str
    """A hash of all that the process reads only as it starts."""


def start(folder: Path, launch: Launch) -> None:
    with _claimed(folder, launch, supervised=False) as record, log_of(folder).open("ab") as log:
        process = subprocess.Popen(
            launch.command,
            cwd=folder,
            env=environment(launch.settings),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[record.fileno()],
            start_new_session=True,
        )
        record.write(str(process.pid))
    Thread(target=process.wait, daemon=True).start()  # A program that stays on leaves no zombies.


def become(folder: Path, launch: Launch) -> NoReturn:
    """Turn into the process, for a supervisor that starts it again whenever it ends."""
    with _claimed(folder, launch, supervised=True) as record:
        print(os.getpid(), end="", file=record, flush=True)
        os.set_inheritable(record.fileno(), True)
        os.chdir(folder)
        os.execve(launch.command[0], launch.command, environment(launch.settings))


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Wait for the sole right to start a process, and keep it for the block."""
    with (folder / "hold").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def log_of(folder: Path) -> Path:
    return folder / "node.log"


def running(folder: Path) -> int | None:
    """Return the id of a process that is running."""
    with suppress(FileNotFoundError, ValueError), (folder / "pid").open() as record:
        if not try_lock(record, fcntl.LOCK_SH):
            return int(record.read())
    return None


def is_supervised(folder: Path) -> bool:
    return bool(running(folder)) and _notes(folder)[1:] == ["supervised"]


def is_outdated(folder: Path, launch: Launch) -> bool:
    return _notes(folder)[:1] != [launch.stamp]


def stop(folders: Iterable[Path], first: signal.Signals = signal.SIGTERM) -> None:
    """End the processes that are running now. A supervisor may soon start others."""
    pids = {folder: pid for folder in folders if (pid := running(folder))}

    def left() -> list[int]:
        return [pid for folder, pid in pids.items() if running(folder) == pid]

    for sent in (first, signal.SIGKILL):
        for pid in left():
            with suppress(ProcessLookupError):
                os.kill(pid, sent)
                os.kill(pid, signal.SIGCONT)
        if wait(lambda: not left(), _STOP_SECONDS):
            return


def wait(condition: Callable[[], bool], seconds: float) -> bool:
    """Ask often at first, and then about once a second."""
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        time.sleep(min(0.05 + waited / 10, 1))
    return True


def try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port)).close()
    except OSError:
        return False
    return True


def is_listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host.replace("0.0.0.0", "127.0.0.1"), port)) == 0


@contextmanager
def _claimed(folder: Path, launch: Launch, *, supervised: bool) -> Iterator[IO[str]]:
    with (folder / "pid").open("w") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        (folder / "started").write_text(launch.stamp + " supervised" * supervised)
        yield record


def _notes(folder: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return (folder / "started").read_text().split()
    return []
