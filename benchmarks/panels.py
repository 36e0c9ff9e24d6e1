"""The real yield panels, which docs/accuracy.md lists. They are not part of this repository."""

import os
from pathlib import Path

from benchmarks.harness import HERE, PYTHON, YIELDLEDGER, Timing, timed

FOLDER = Path(os.environ.get("YIELDLEDGER_PANELS", HERE.parents[1] / "shared/data/panels"))
TARGET = ("--target", "yield_t_ha")
RECIPE = (PYTHON, HERE / "baselines" / "paper_recipe.py")

TEST_YEARS = {
    "senegal_millet": 10,
    "senegal_maize": 5,
    "burkina_millet": 4,
    "spain_wheat": 8,
    "netherlands_wheat": 8,
    "us_maize_counties": 5,
}


def certified(scratch: Path) -> dict[str, Path]:
    """Certify each panel that is at hand in a new workspace, and return its file by name."""
    files = {name: (FOLDER / f"{name}.csv").absolute() for name in TEST_YEARS}
    files = {name: file for name, file in files.items() if file.is_file()}
    if not files:
        print("\nSkipped: set YIELDLEDGER_PANELS to a folder with the panels of docs/accuracy.md.")
    timed(scratch, YIELDLEDGER, "init", "--org", "research")
    for name, file in files.items():
        timed(scratch, YIELDLEDGER, "certify", file, "--dataset", name)
    return files


def evaluate(scratch: Path, name: str, years: int) -> Timing:
    """It leaves its forecasts in `predictions.csv`."""
    options = ("--test-years", years, "--predictions", "predictions.csv", "--json")
    return timed(scratch, YIELDLEDGER, "evaluate", "--dataset", name, *TARGET, *options)
