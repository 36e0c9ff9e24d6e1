"""Timing whole commands, and printing what was measured as Markdown."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

PYTHON = Path(sys.executable)
YIELDLEDGER = PYTHON.with_name("yieldledger")
HERE = Path(__file__).parent

# A child's peak memory starts from its parent's, so a small process starts each command.
_STOPWATCH = """
import os, resource, subprocess, sys, time
os.environ.pop("_RJEM_MALLOC_CONF", None)  # Importing polars set it here. No user's shell has it.
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.STDOUT, check=True)
seconds = time.perf_counter() - start
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""

# Importing the function comes before the clock starts, as a program pays for it once.
_CALL = """
import pkgutil, sys, time
from pathlib import Path
import yieldledger as yl

package, _, call = sys.argv[1].partition(".")
name, _, arguments = call.partition("(")
packages = {"yl": "yieldledger", "ml": "yieldledger_ml", "network": "yieldledger_network"}
function = pkgutil.resolve_name(f"{packages[package]}.{name}")
start = time.perf_counter()
eval(f"function({arguments}")
print(f"\\n{time.perf_counter() - start}")
"""


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def timed(folder: Path, *command: object) -> Timing:
    """Run a command to its end, start-up included. It must succeed."""
    done = subprocess.run(
        [PYTHON, "-c", _STOPWATCH, *map(str, command)],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    seconds, peak = map(float, done.stderr.split())
    return Timing(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout)


def called(folder: Path, call: str) -> Timing:
    """Time a call such as `yl.fetch('millet')` in a new process, whose peak memory is given."""
    whole = timed(folder, PYTHON, "-c", _CALL, call)
    return replace(whole, seconds=float(whole.output.split()[-1]))


def median(timings: Iterable[Timing]) -> Timing:
    ordered = sorted(timings)
    return ordered[len(ordered) // 2]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
