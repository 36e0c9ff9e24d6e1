"""How a daily send's cost grows over a year, and that of `evaluate` with zones and predictors."""

import statistics
import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import yieldledger
import yieldledger_ml
from benchmarks.harness import YIELDLEDGER, Timing, called, median, print_table, timed
from benchmarks.panels import TARGET
from benchmarks.tables import write_days

DAILY_ZONES, ROUNDS = (45, 200), 5
YEARS, TEST_YEARS = 20, 5
SIZES = {"base": (40, 60), "ten times the zones": (400, 60), "ten times the predictors": (40, 600)}
FORECASTERS = ("pool", "last")
"""Repeating the last harvest costs nothing, so its time is that of everything but the members."""


def main(scratch: Path) -> None:
    header = ["zones", "measure", "first", "last", "ratio"]
    sends = (row for zones in DAILY_ZONES for row in daily_sends(scratch / str(zones), zones))
    print_table("Five synthetic figures, sent daily for 365 days", header, sends)
    header = ["panel", "zones", "predictors", *FORECASTERS]
    print_table(f"CPU time of `evaluate --test-years {TEST_YEARS}`", header, rows(scratch))


def daily_sends(folder: Path, zones: int) -> Iterator[list[object]]:
    """Send a year in one process. Then time its last sends, each beside a new workspace's first."""
    folder.mkdir()
    year = write_days(folder / "year.csv", zones, date(2021, 1, 1), date(2021, 12, 31))
    files = []
    for number, day in enumerate(pl.read_csv(year).partition_by("date"), 1):
        files.append(folder / f"{number}.csv")
        day.write_csv(files[-1])

    def command(home: Path, file: Path) -> Timing:
        return timed(home, YIELDLEDGER, "certify", file, "--dataset", "daily")

    def call(home: Path, file: Path) -> Timing:
        return called(home, f"yl.certify({str(file)!r}, 'daily')")

    for measure, send in (("command", command), ("Python call", call)):
        pairs, late = [], folder / measure
        seconds = sent_in_one_process(late, files[:-ROUNDS])
        for number, file in enumerate(files[-ROUNDS:]):
            sent_in_one_process(new := folder / f"{measure} {number}", [])
            pairs.append((send(new, files[0]), send(late, file)))
        first, last = map(median, zip(*pairs, strict=True))
        yield [zones, measure, first, last, f"{last.seconds / first.seconds:.2f}x"]
    first, last = (statistics.median(some) for some in (seconds[:ROUNDS], seconds[-ROUNDS:]))
    yield [zones, "calls in one process", f"{first:.3f} s", f"{last:.3f} s", f"{last / first:.2f}x"]
    early, whole = sum(seconds[:36]), sum(seconds)
    measure = f"36 and {len(seconds)} calls in one process"
    yield [zones, measure, f"{early:.1f} s", f"{whole:.1f} s", f"{whole / early:.1f}x"]


def sent_in_one_process(folder: Path, files: list[Path]) -> list[float]:
    seconds = []
    with yieldledger.init("weather", folder) as workspace:
        for file in files:
            start = time.perf_counter()
            yieldledger.certify(file, "daily", workspace=workspace)
            seconds.append(time.perf_counter() - start)
    return seconds


def rows(scratch: Path) -> Iterator[list[object]]:
    workspace, base = yieldledger.init("research", scratch), {}

    def cost(dataset: str, forecaster: str) -> float:
        start = time.process_time()
        yieldledger_ml.evaluate(
            dataset, TARGET[1], forecaster=forecaster, test_years=TEST_YEARS, workspace=workspace
        )
        return time.process_time() - start

    yieldledger.certify(synthetic(8, 12), "small", workspace=workspace)
    cost("small", "pool")  # Imports are paid for once, and don't grow.
    for label, (zones, predictors) in SIZES.items():
        name = f"z{zones}_p{predictors}"
        yieldledger.certify(synthetic(zones, predictors), name, workspace=workspace)
        seconds = {forecaster: cost(name, forecaster) for forecaster in FORECASTERS}
        base = base or seconds
        costs = [f"{seconds[one]:.1f} s ({seconds[one] / base[one]:.1f}x)" for one in FORECASTERS]
        yield [label, zones, predictors, *costs]


def synthetic(zones: int, predictors: int) -> pl.DataFrame:
    """Each variable has twelve months, half shared by all zones. Yields follow one of them."""
    random = np.random.default_rng(0)
    readings = random.normal(size=(predictors, 1, YEARS)) + random.normal(
        size=(predictors, zones, YEARS)
    )
    yields = random.uniform(2, 4, (zones, 1)) + 0.15 * (
        readings[7] + random.normal(size=(zones, YEARS))
    )
    zone, year = np.indices((zones, YEARS)).reshape(2, -1)
    columns = {"zone": [f"zone {number}" for number in zone], "year": 2001 + year}
    columns[TARGET[1]] = yields.round(3).ravel()
    for place, values in enumerate(readings):
        columns[f"signal{place // 12}_m{place % 12 + 1:02}"] = (50 + values).round(2).ravel()
    return pl.DataFrame(columns)
