"""What encryption costs `certify` and `fetch`, and whether `encrypt` outlives being killed.

The baseline is a public dataset. That also spares it the keyed seals, which private datasets had
before they were encrypted, so the cost shown is an upper bound.
"""

import random
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import yieldledger as yl
from benchmarks.harness import HERE, print_table
from benchmarks.tables import write_dekads

ROUNDS = {1: 41, 100: 9}
"""By the number of zones, each with 40 years of dekads."""
KILLS = 50
RELEASE = HERE.parent / "tests" / "releases" / "synthetic-0.2.0.zip"

# It is killed just before its nth call of the file system, which is chosen at random.
_KILLED = """
import itertools, os, sys
from yieldledger import encrypt

calls, last = itertools.count(), int(sys.argv[1])

def watch(event, arguments):
    if event in ("open", "os.rename", "os.remove") and "/store/" in str(arguments[0]):
        if next(calls) == last:
            os.kill(os.getpid(), 9)

sys.addaudithook(watch)
encrypt()
"""


def main(scratch: Path) -> None:
    header = ["zones", "job", "public", "encrypted", "cost"]
    print_table("Median CPU time of a call", header, costs(scratch))
    print_table("Kills during `encrypt`", ["kills", "workspaces", "losses"], [kills(scratch)])


def costs(scratch: Path) -> Iterator[list[object]]:
    for zones, rounds in ROUNDS.items():
        table, times = write_dekads(scratch / f"{zones}.csv", zones), defaultdict(list)
        for turn in range(rounds):
            workspace = yl.init("weather", scratch / f"{zones}-{turn}")
            for public in (True, False) if turn % 2 else (False, True):
                name, start = "open" if public else "private", time.process_time()
                yl.certify(table, name, public=public, workspace=workspace)
                times["certify", public].append((middle := time.process_time()) - start)
                yl.fetch(name, workspace=workspace)
                times["fetch", public].append(time.process_time() - middle)
        for job in ("certify", "fetch"):
            clear, encrypted = (statistics.median(times[job, public]) for public in (True, False))
            shown = (f"{seconds * 1000:.1f} ms" for seconds in (clear, encrypted))
            yield [zones, f"`{job}`", *shown, f"{encrypted / clear - 1:+.1%}"]


def kills(scratch: Path) -> list[int]:
    """Kill it, read everything, and go on. A workspace that is finished makes way for a new one."""
    chance, killed, workspaces, losses = random.Random(0), 0, 0, 0
    while killed < KILLS:
        shutil.rmtree(folder := scratch / "old", ignore_errors=True)
        with zipfile.ZipFile(RELEASE) as archive:
            archive.extractall(folder)
        before, workspaces = everything(folder), workspaces + 1
        while (
            killed < KILLS
            and subprocess.run(
                [sys.executable, "-c", _KILLED, str(chance.randrange(80))], cwd=folder, check=False
            ).returncode
            == -9
        ):
            killed += 1
            losses += everything(folder) != before
        with yl.Workspace.open(folder) as workspace:
            yl.encrypt(workspace=workspace)
            losses += everything(folder) != before or yl.status(workspace).in_the_clear != []
    return [killed, workspaces, losses]


def everything(folder: Path) -> object:
    with yl.Workspace.open(folder) as workspace:
        rows = [yl.fetch(name, workspace=workspace).frame.rows() for name in ("millet", "soil")]
        return rows, yl.history("millet", workspace=workspace), yl.load_model(workspace, "millet")
