"""Starting and stopping nodes that outlive the command.

A node inherits a lock on the file that holds its process id, so the lock is held for exactly as
long as the node lives. A stale id, which another program may have by now, is never signalled.
"""

import fcntl
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import IO

from yieldledger_network.layout import HOST
from yieldledger_network.programs import environment

_STOP_SECONDS = 10


def start(folder: Path, command: list[str], settings: dict[str, str]) -> None:
    with (folder / "pid").open("w") as record, log_of(folder).open("ab") as log:
        fcntl.flock(record, fcntl.LOCK_EX)
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment(settings),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[record.fileno()],
            start_new_session=True,
        )
        record.write(str(process.pid))
    Thread(target=process.wait, daemon=True).start()  # A program that stays on leaves no zombies.


def log_of(folder: Path) -> Path:
    return folder / "node.log"


def running(folder: Path) -> int | None:
    """Return the process id of a node that is running."""
    with suppress(FileNotFoundError, ValueError), (folder / "pid").open() as record:
        if not try_lock(record, fcntl.LOCK_SH):
            return int(record.read())
    return None


def stop(folders: Iterable[Path], first: signal.Signals = signal.SIGTERM) -> None:
    nodes = list(folders)
    for sent in (first, signal.SIGKILL):
        for pid in filter(None, map(running, nodes)):
            with suppress(ProcessLookupError):
                os.killpg(pid, sent)
        if wait(lambda: not any(map(running, nodes)), _STOP_SECONDS):
            return


def wait(condition: Callable[[], bool], seconds: float) -> bool:
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.05)
    return True


def try_lock(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
