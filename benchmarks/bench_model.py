"""Evaluating and training, beside the paper's recipe."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.harness import YIELDLEDGER, Timing, called, print_table, timed
from benchmarks.panels import RECIPE, TARGET, certified, evaluate

TEST_YEARS = {"burkina_millet": 4, "senegal_maize": 5, "us_maize_counties": 1}
"""The recipe takes minutes for each year of the US panel, so that one gets a single year."""


def main(scratch: Path) -> None:
    files = {name: file for name, file in certified(scratch).items() if name in TEST_YEARS}
    if files:
        header = ["panel", "job", "command", "Python call", "paper's recipe", "speed-up"]
        rows = (row for name, file in files.items() for row in compare(scratch, name, file))
        print_table("The model", header, rows)


def compare(scratch: Path, name: str, file: Path) -> Iterator[list[object]]:
    """With one test year the recipe trains once, which is what `train` is set against."""

    @cache
    def recipe(years: int) -> Timing:
        return timed(scratch, *RECIPE, file, years, "recipe.csv")

    def row(job: str, ours: Timing, call: str, theirs: Timing) -> list[object]:
        speed_up = f"{theirs.seconds / ours.seconds:.1f}x"
        return [name, job, ours, called(scratch, call), theirs, speed_up]

    years, data = TEST_YEARS[name], f"'{name}', '{TARGET[1]}'"
    ours, call = evaluate(scratch, name, years), f"ml.evaluate({data}, test_years={years})"
    yield row(f"`evaluate --test-years {years}`", ours, call, recipe(years))
    ours = timed(scratch, YIELDLEDGER, "train", "--dataset", name, *TARGET, "--model", name)
    yield row("`train`", ours, f"ml.train({data}, 'by-api')", recipe(1))
