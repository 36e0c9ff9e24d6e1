"""A real Dask scheduler and its workers, as processes on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
ROOT = Path(__file__).parents[2]


class Cluster(ExitStack):
    """It ends every process that it started."""

    def __init__(self, folder, protocol="tcp", env=None):
        super().__init__()
        self.folder, self.protocol, self.env = folder, protocol, env or {}
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self):
        """Without a nanny, so the process is the worker, and nothing restarts it."""
        return self._start("worker", self.address, "--no-nanny", "--nthreads", "1")

    def _start(self, *arguments):
        process = subprocess.Popen(
            [DASK, *arguments, "--protocol", self.protocol, *LOOPBACK],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(ROOT)} | self.env,
            stdout=self.enter_context((self.folder / "dask.log").open("a")),
            stderr=subprocess.STDOUT,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "the cluster never got there"
        time.sleep(0.02)
    return found
