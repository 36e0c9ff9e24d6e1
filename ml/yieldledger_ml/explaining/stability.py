"""Whether the same drivers lead in other years, and under other seeds."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from yieldledger_ml.data.panel import Panel
from yieldledger_ml.explaining.drivers import Breakdown
from yieldledger_ml.explaining.shapley import shapley
from yieldledger_ml.modelling.base import fit_base
from yieldledger_ml.modelling.model import Model
from yieldledger_ml.modelling.stack import MODELS, Stack
from yieldledger_ml.modelling.walk import behind, fit_bases, fit_fold, testable_years, walk
from yieldledger_ml.parallel import on_local_cores

YEARS = 4
SEEDS = 3
ZONES = 40
"""More zones than this change a mean little, so a large panel is sampled evenly."""

_TRIAL = ("model", "change", "value")


def trials(model: Model, panel: Panel, year: int, zones: pl.Series) -> pl.DataFrame:
    """Each driver's mean SHAP size: as published (`change` is "none"), then in each refit."""
    sample = zones.gather_every(-(-len(zones) // ZONES)).to_list()
    rows = []
    for change, value, stack, explained in _refits(model, panel, year):
        breakdown = Breakdown.of(stack, panel, explained, sample)
        sizes = np.abs(shapley(stack.predict_both, breakdown).values).mean(0)
        for label, own in zip(MODELS, sizes.T, strict=True):
            named = zip(breakdown.drivers, own, strict=True)
            rows += [(label, change, value, driver.name, size) for driver, size in named]
    return pl.DataFrame(rows, [*_TRIAL, "driver", "shap"], orient="row")


def stability(trials: pl.DataFrame) -> pl.DataFrame:
    """Each refit's ranking of the drivers against the published one."""
    published = trials.filter(change="none").select("model", "driver", published="shap")
    refits = trials.filter(pl.col("change") != "none")
    ranks = pl.col("shap").rank("ordinal", descending=True)
    published_ranks = pl.col("published").rank("ordinal", descending=True)
    return (
        refits.join(published, ["model", "driver"], maintain_order="left")
        .group_by(_TRIAL, maintain_order=True)
        .agg(
            rank_correlation=pl.corr("shap", "published", method="spearman").fill_nan(None),
            first_three_kept=((ranks <= 3) & (published_ranks <= 3)).sum(),
            first_driver=pl.col("driver").get(pl.col("shap").arg_max()),
        )
    )


def _refits(model: Model, panel: Panel, year: int) -> Iterator[tuple[str, int, Stack, int]]:
    """What is changed and to what, the stack that results, and the year that it explains."""
    yield "none", year, model.stack, year
    settings, fitted_for = model.settings, model.through + 1
    # Not the years of the model's record, some of which may have been withdrawn since.
    years = [one for one in testable_years(panel) if one < fitted_for][-YEARS:]
    if not years:
        return
    bases = fit_bases(panel, years, settings.seed)
    for fold in walk(panel, years, settings, bases=bases):
        yield "year", fold.year, fold.stack, fold.year

    def reseeded(seed: int) -> Stack:
        # Earlier years' trees only supply training examples, so they serve every seed.
        own = behind(panel, bases | {fitted_for: fit_base(panel, fitted_for, seed)}, fitted_for)
        return fit_fold(panel, replace(settings, seed=seed), own).stack

    seeds = [seed for seed in range(SEEDS + 1) if seed != settings.seed][:SEEDS]
    for seed, stack in zip(seeds, list(on_local_cores(reseeded, seeds)), strict=True):
        yield "seed", seed, stack, year
