"""The studies beside `evaluate`, `describe` beside pandas, and a cluster beside local cores."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PYTHON, YIELDLEDGER, Timing, print_table, timed
from benchmarks.panels import TARGET, TEST_YEARS, certified
from tests.ml.dask_cluster import Cluster

STUDIED = ("spain_wheat", "us_maize_counties")
STUDIES = {"ablate": (), "prune": (), "stress": (), "tune": ("--trials", 8)}

PANDAS = """
import sys, pandas
frame = pandas.read_csv(sys.argv[1])
gaps = frame.set_index(["zone", "year"]).isna()
print(frame.describe(), gaps.groupby("year").mean(), gaps.groupby("zone").mean())
print(frame.drop(columns="zone").groupby("year").agg(["mean", "std"]))
"""


def main(scratch: Path) -> None:
    files = {name: file for name, file in certified(scratch).items() if name in STUDIED}
    if not files:
        return
    header = ["panel", "describe", "pandas, unverified", "train", "reproduce"]
    print_table("Describing and reproducing", header, checks(scratch, files))

    name = next(iter(files))
    alone = {"evaluate": study(scratch, "evaluate", name)}
    alone |= {command: study(scratch, command, name, *more) for command, more in STUDIES.items()}
    print_table(f"The studies on {name}", ["command", "time"], alone.items())
    header = ["command", "local cores", "two workers on this machine", "same scores"]
    print_table(f"A cluster on {name}", header, clustered(scratch, name, alone))


def study(scratch: Path, command: str, name: str, *options: object) -> Timing:
    data = ("--dataset", name, *TARGET, "--test-years", TEST_YEARS[name])
    return timed(scratch, YIELDLEDGER, command, *data, *options, "--json")


def checks(scratch: Path, files: dict[str, Path]) -> Iterator[list[object]]:
    for name, file in files.items():
        yield [
            name,
            timed(scratch, YIELDLEDGER, "describe", "--dataset", name),
            timed(scratch, PYTHON, "-c", PANDAS, file),
            timed(scratch, YIELDLEDGER, "train", "--dataset", name, *TARGET, "--model", name),
            timed(scratch, YIELDLEDGER, "reproduce", "--model", name),
        ]


def clustered(scratch: Path, name: str, alone: dict[str, Timing]) -> Iterator[list[object]]:
    with Cluster(scratch) as cluster:
        for _ in range(2):
            cluster.add_worker()
        address = ("--cluster", cluster.address)
        study(scratch, "evaluate", name, *address)  # Workers import their libraries once.
        for command, scores in (("evaluate", "overall"), ("ablate", "scores")):
            runs = alone[command], study(scratch, command, name, *address)
            here, there = (json.loads(run.output)[scores] for run in runs)
            yield [command, *runs, here == there]
