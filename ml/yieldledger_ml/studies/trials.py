"""What the studies share: many networks on one set of tree models, and telling them from noise."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl
from msgspec import structs
from scipy import special

from yieldledger import InputError
from yieldledger.problems import words
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.verified import Provenance, Verified
from yieldledger_ml.evaluation.experiment import Experiment, ExperimentOptions
from yieldledger_ml.evaluation.scores import comparable, rmse, score
from yieldledger_ml.evaluation.verdict import compare
from yieldledger_ml.evaluation.walk import Fold, Walk
from yieldledger_ml.forecasters.base import Forecaster
from yieldledger_ml.forecasters.registry import named
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.parallel import R

MAX_SEEDS = 50

IN_PRODUCT, ALONE = "in the product", "on its own"
"""The roles in which a study scores a network: stacked on the tree models, and without them."""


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


def on_paper(
    datasets: Experiment | str | Iterable[str],
    target: str | None,
    **options: Unpack[ExperimentOptions],
) -> Experiment:
    """The experiment of a study of the paper's network."""
    if not isinstance(datasets, Experiment):
        options["forecaster"] = options.get("forecaster") or "paper"
    experiment = Experiment.of(datasets, target, **options)
    if experiment.forecaster.name != "paper":
        raise InputError("study-needs-paper", name=experiment.forecaster.name)
    return experiment


@dataclass(frozen=True)
class Trials:
    """The tree models are fitted once, with `seed`, so a network costs only its own training."""

    walk: Walk
    seed: int

    def run(
        self, variants: Sequence[Settings], years: Sequence[int], then: Callable[[Fold], R]
    ) -> list[list[R]]:
        """For each variant, what `then` makes of each year's fold."""
        return self.walk.run([*map(self.forecaster, variants)], years, then)

    def records(self, variants: Sequence[Settings], years: Sequence[int]) -> list[pl.DataFrame]:
        """For each variant, its scored rows, with its `seed`."""
        runs = zip(variants, self.run(variants, years, _rows), strict=True)
        return [scored(rows).with_columns(seed=settings.seed) for settings, rows in runs]

    def forecaster(self, settings: Settings) -> Forecaster:
        members = named("paper", structs.replace(settings, seed=self.seed)).members
        return replace(named("paper", settings), members=members)


def seeded(settings: Settings, seeds: int) -> list[Settings]:
    if not 2 <= seeds <= MAX_SEEDS:
        raise InputError("seeds-out-of-range", seeds=seeds, most=MAX_SEEDS)
    return [structs.replace(settings, seed=settings.seed + step) for step in range(seeds)]


def scored(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The rows of several folds that can be scored against the naive forecasts."""
    rows = comparable(pl.concat(frames).drop_nulls("observed"))
    if rows.is_empty():
        raise InputError("no-zone-to-score")
    return rows.rechunk()  # Sums go by chunk, and a frame from a worker has other chunks.


def outcome_words(outcome: str) -> str:
    return words(f"outcome-{outcome.replace(' ', '-')}")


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
    return score(record, [part]).drop("model", "rows").row(0, named=True) | {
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


def _rows(fold: Fold) -> pl.DataFrame:
    return fold.rows
