"""SHAP beside KernelSHAP on the paper's recipe, and the `explain` and `report` commands."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import shap  # noqa: F401  The baseline's time leaves out this import, and so must ours.

from benchmarks.harness import HERE, PYTHON, YIELDLEDGER, print_table, timed
from benchmarks.panels import TARGET, certified
from yieldledger.workspace import Workspace
from yieldledger_ml.explaining.drivers import Drivers
from yieldledger_ml.explaining.methods import shapley
from yieldledger_ml.forecasting import open_model

WITH_BASELINE = {"senegal_millet": True, "spain_wheat": False, "us_maize_counties": False}
"""The baseline takes a minute on the smallest of them, and far more on the US panel."""
CHECKED_ZONES, CONVERGED = 100, 1000
"""The reference draws this many coalitions for each driver, under another seed, on small panels."""


def main(scratch: Path) -> None:
    files = {name: file for name, file in certified(scratch).items() if name in WITH_BASELINE}
    years = {name: pl.read_csv(file)["year"].max() for name, file in files.items()}
    for name, year in years.items():
        options = ("--dataset", name, *TARGET, "--model", name, "--through", year - 1)
        timed(scratch, YIELDLEDGER, "train", *options)
    header = ["panel", "zones", "a zone", "KernelSHAP on the recipe", "speed-up", "mean error"]
    rows = (shap_row(scratch, name, files[name], year) for name, year in years.items())
    print_table("SHAP", [*header, "worst zone"], rows)
    print_table("Commands", ["panel", "explain", "report", "its size"], commands(scratch, years))


def shap_row(scratch: Path, name: str, file: Path, year: int) -> list[object]:
    _, model, data = open_model(name, year, Workspace.open(scratch))
    prediction = model.predict(data.panel, year)
    zones = prediction.zones["zone"].to_list()
    start = time.perf_counter()
    ours = shapley(Drivers.of(prediction.ensemble, zones)).values
    seconds = (time.perf_counter() - start) / len(zones)

    accuracy = ["", ""]
    if len(zones) <= CHECKED_ZONES:
        drivers = Drivers.of(prediction.ensemble, zones)
        reference = shapley(drivers, seed=1, per_driver=CONVERGED).values
        errors = np.abs(ours - reference).sum(1) / np.abs(reference).sum(1)
        accuracy = [f"{errors.mean():.1%}", f"{errors.max():.1%}"]

    beside = ["", ""]
    if WITH_BASELINE[name]:
        output = timed(scratch, PYTHON, HERE / "baselines" / "kernel_shap.py", file).output
        theirs = float(output.split()[-1])
        beside = [f"{theirs:.1f} s", f"{theirs / seconds:.0f}x"]
    return [name, len(zones), f"{1000 * seconds:.0f} ms", *beside, *accuracy]


def commands(scratch: Path, years: dict[str, int]) -> Iterator[list[object]]:
    for name, year in years.items():
        options = ("--model", name, "--year", year, "--out")
        explain = timed(scratch, YIELDLEDGER, "explain", *options, "explained")
        report = timed(scratch, YIELDLEDGER, "report", *options, "report.html")
        yield [name, explain, report, f"{(scratch / 'report.html').stat().st_size / 1e6:.2f} MB"]
