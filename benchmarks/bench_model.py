"""Evaluating, training and forecasting, beside the paper's recipe."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PYTHON, YIELDLEDGER, print_table, timed
from benchmarks.panels import RECIPE, TARGET, certified, evaluate

TEST_YEARS = {"burkina_millet": 4, "senegal_maize": 5, "us_maize_counties": 1}
"""The recipe takes minutes for each year of the US panel, so that one gets a single year."""

API = """
import sys, time
from yieldledger_ml import evaluate
start = time.perf_counter()
evaluate(sys.argv[1], "yield_t_ha", test_years=int(sys.argv[2]))
print(time.perf_counter() - start)
"""


def main(scratch: Path) -> None:
    if files := certified(scratch):
        header = ["panel", "test years", "evaluate", "Python call", "paper's recipe", "speed-up"]
        print_table("The model", [*header, "train", "forecast"], rows(scratch, files))


def rows(scratch: Path, files: dict[str, Path]) -> Iterator[list[object]]:
    for name, years in TEST_YEARS.items():
        if name not in files:
            continue
        ours = evaluate(scratch, name, years)
        call = float(timed(scratch, PYTHON, "-c", API, name, years).output)
        recipe = timed(scratch, *RECIPE, files[name], years, "recipe.csv")
        model = ("--model", name)
        train = timed(
            scratch, YIELDLEDGER, "train", "--dataset", name, *TARGET, *model, "--through", 2014
        )
        forecast = timed(scratch, YIELDLEDGER, "forecast", *model, "--year", 2015, "--out", "f.csv")
        speed_up = f"{recipe.seconds / ours.seconds:.1f}x"
        yield [name, years, ours, f"{call:.2f} s", recipe, speed_up, train, forecast]
