"""How the CPU time of `evaluate` grows with zones and with predictors, on synthetic panels."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import yieldledger
import yieldledger_ml
from benchmarks.harness import print_table
from benchmarks.panels import TARGET

YEARS, TEST_YEARS = 20, 5
SIZES = {"base": (40, 60), "ten times the zones": (400, 60), "ten times the predictors": (40, 600)}
FORECASTERS = ("pool", "last")
"""Repeating the last harvest costs nothing, so its time is that of everything but the members."""


def main(scratch: Path) -> None:
    header = ["panel", "zones", "predictors", *FORECASTERS]
    print_table(f"CPU time of `evaluate --test-years {TEST_YEARS}`", header, rows(scratch))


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
