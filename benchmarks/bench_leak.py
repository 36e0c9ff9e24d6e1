"""The paper's kind of score, with a leaked signal and a random split, beside the honest one."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.harness import print_table, timed
from benchmarks.panels import RECIPE, TEST_YEARS, certified, evaluate

PANEL = "senegal_millet"
WAYS = {
    "recipe, leaked signal, random split": ("--leak", "--random-split"),
    "recipe, random split": ("--random-split",),
    "recipe, year by year": (),
}


def main(scratch: Path) -> None:
    if file := certified(scratch).get(PANEL):
        print_table(f"Scores on {PANEL}", ["method", "R²", "MAE", "RMSE"], rows(scratch, file))


def rows(scratch: Path, file: Path) -> Iterator[list[str]]:
    for way, flags in WAYS.items():
        timed(scratch, *RECIPE, file, TEST_YEARS[PANEL], "predictions.csv", *flags)
        yield [way, *figures(scratch / "predictions.csv")]
    evaluate(scratch, PANEL, TEST_YEARS[PANEL])
    yield ["yieldledger, year by year", *figures(scratch / "predictions.csv")]


def figures(file: Path) -> list[str]:
    table = pd.read_csv(file)
    errors = table["forecast"] - table["observed"]
    mse = (errors**2).mean()
    scores = 1 - mse / table["observed"].var(ddof=0), errors.abs().mean(), mse**0.5
    return [f"{score:.3f}" for score in scores]
