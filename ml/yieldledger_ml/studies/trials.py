"""What the studies share: many networks on one set of first stages, and telling them from noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec.structs import replace
from scipy import special

from yieldledger.errors import InputError
from yieldledger.progress import track
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.verified import Provenance, Verified
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.settings import Settings
from yieldledger_ml.modelling.walk import behind, fit_bases
from yieldledger_ml.parallel import Mapper, R
from yieldledger_ml.scoring.scores import comparable, rmse, score
from yieldledger_ml.scoring.verdict import compare

MAX_SEEDS = 50

Fit = Callable[[Panel, Settings, Sequence[Base]], R]
"""Like `walk.fit_fold`: it forecasts the year of the last first stage."""


@dataclass(frozen=True)
class Study:
    """The part that every study's result has."""

    years: list[int]
    """Those that were forecast and scored, each from the years before it."""
    unit: str | None
    sentences: list[str]
    """What the figures show, and what they don't."""
    files: list[Path]
    provenance: Provenance
    checkpoint: str

    @staticmethod
    def of(data: Verified, years: list[int], sentences: list[str], files: list[Path]) -> "Study":
        return Study(years, data.panel.unit, sentences, files, data.provenance, data.checkpoint)


@dataclass(frozen=True)
class Trials:
    """A panel whose trees are fitted, so that each further network costs only its own training."""

    panel: Panel
    bases: dict[int, Base]
    mapper: Mapper

    @classmethod
    def on(cls, panel: Panel, years: Sequence[int], seed: int, mapper: Mapper) -> Self:
        return cls(panel, fit_bases(panel, years, seed, mapper), mapper)

    def run(self, fit: Fit[R], variants: Sequence[Settings], years: Sequence[int]) -> list[list[R]]:
        """For each variant, what `fit` gives for each year. All of them run side by side."""
        tasks = [(settings, year) for settings in variants for year in years]
        done = self.mapper(partial(_fit, fit, self.panel, self.bases), tasks)
        results = list(track(done, "Training the networks", len(tasks)))
        return [results[start : start + len(years)] for start in range(0, len(tasks), len(years))]


def seeded(settings: Settings, seeds: int) -> list[Settings]:
    if not 2 <= seeds <= MAX_SEEDS:
        raise InputError(f"Give 2 to {MAX_SEEDS} seeds, not {seeds}: one can't show the noise.")
    return [replace(settings, seed=settings.seed + step) for step in range(seeds)]


def scored(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The rows of several folds that can be scored against the naive forecasts."""
    rows = comparable(pl.concat(frames).drop_nulls("observed"))
    if rows.is_empty():
        raise InputError("No zone has both a yield in the test years and an earlier one.")
    return rows.rechunk()  # Sums go by chunk, and a frame from a worker has other chunks.


def contrast(record: pl.DataFrame, part: str, rival: str) -> dict[str, Any]:
    """A part's scores over the record's seeds, and its yearly RMSE minus `rival`'s.

    The difference has a 95% interval that allows for other years and for other seeds.
    """
    gaps = record.group_by("year", "seed").agg(gap=rmse(part) - rmse(rival)).sort("year", "seed")
    grid = gaps["gap"].to_numpy().reshape(gaps["year"].n_unique(), -1)
    difference, reach = float(grid.mean()), _reach(grid)
    outcome = compare(record, rival, part).outcome
    if outcome in ("better", "worse") and abs(difference) <= (reach or 0):
        outcome = "no clear difference"
    by_seed = record.group_by("seed").agg(rmse=rmse(part))["rmse"]
    return score(record, parts=[part]).drop("model", "rows").row(0, named=True) | {
        "seed_range": float(np.ptp(by_seed.to_numpy())),
        "difference": difference,
        "lower": reach and difference - reach,
        "upper": reach and difference + reach,
        "outcome": None if part == rival else outcome,
    }


def _reach(grid: Array) -> float | None:
    """Half the interval of the mean of (years, seeds), with Satterthwaite's degrees of freedom."""
    if len(grid) < 2 or not np.ptp(grid):
        return None
    variances = np.array([means.var(ddof=1) / len(means) for means in (grid.mean(1), grid.mean(0))])
    freedom = variances.sum() ** 2 / (variances**2 / (np.array(grid.shape) - 1)).sum()
    return float(special.stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))


def _fit(fit: Fit[R], panel: Panel, bases: Mapping[int, Base], task: tuple[Settings, int]) -> R:
    settings, year = task
    return fit(panel, settings, behind(panel, bases, year))
