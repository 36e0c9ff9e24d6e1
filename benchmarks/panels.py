"""The real yield panels, which docs/accuracy.md lists. They are not part of this repository."""

import os
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import HERE, PYTHON, YIELDLEDGER, Timing, timed

FOLDER = Path(os.environ.get("YIELDLEDGER_PANELS", HERE.parents[1] / "shared/data/panels"))
TARGET = ("--target", "yield_t_ha")
RECIPE = (PYTHON, HERE / "baselines" / "paper_recipe.py")

DEVELOPMENT = {
    "senegal_millet": 10,
    "senegal_maize": 5,
    "burkina_millet": 4,
    "spain_wheat": 8,
    "netherlands_wheat": 8,
    "us_maize_counties": 5,
    "malawi_maize": 8,
    "nigeria_maize": 8,
    "argentina_wheat": 8,
    "mexico_maize": 6,
    "australia_argentina_wheat": 12,
    "china_maize": 12,
}
"""The panels that shaped the model, each with its number of test years."""
SET_ASIDE = {
    "us_cornbelt_thompson": 10,
    "nigeria_millet": 8,
    "nepal_maize": 8,
    "us_winter_wheat": 12,
    "india_sorghum": 5,
    "germany_silage_maize": 6,
}
TEST_YEARS = DEVELOPMENT | SET_ASIDE
OVER_NEW_YEAR = {"malawi_maize", "us_winter_wheat"}


def certified(scratch: Path, names: Iterable[str] = DEVELOPMENT) -> dict[str, Path]:
    """Certify each panel that is at hand in a new workspace, and return its file by name."""
    files = {name: (FOLDER / f"{name}.csv").absolute() for name in names}
    files = {name: file for name, file in files.items() if file.is_file()}
    if not files:
        print("\nSkipped: set YIELDLEDGER_PANELS to a folder with the panels of docs/accuracy.md.")
    timed(scratch, YIELDLEDGER, "init", "--org", "research")
    for name, file in files.items():
        season = ("--year-is", "harvest") if name in OVER_NEW_YEAR else ()
        timed(scratch, YIELDLEDGER, "certify", file, "--dataset", name, *season)
    return files


def evaluate(scratch: Path, name: str, years: int) -> Timing:
    """It leaves its forecasts in `predictions.csv`."""
    options = ("--test-years", years, "--predictions", "predictions.csv", "--json")
    return timed(scratch, YIELDLEDGER, "evaluate", "--dataset", name, *TARGET, *options)
