"""Whether the same drivers lead in other years, and under other seeds."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from yieldledger_ml.data.panel import Panel
from yieldledger_ml.evaluation.walk import Fold, Walk, testable_years
from yieldledger_ml.explaining.drivers import Drivers
from yieldledger_ml.explaining.methods import shapley
from yieldledger_ml.forecasters.ensemble import Ensemble
from yieldledger_ml.model import FORMAT, TrainedModel

YEARS = 4
SEEDS = 3
ZONES = 40
"""More zones than this change a mean little, so a large panel is sampled evenly."""
COALITIONS_PER_DRIVER = 6
"""Enough to rank the drivers."""

_TRIAL = {"change": str, "value": int}


def trials(model: TrainedModel, panel: Panel, year: int, zones: Sequence[str]) -> pl.DataFrame:
    """Each driver's mean SHAP size: as published (`change` is "none"), then in each refit."""
    sample, rows = zones[:: -(-len(zones) // ZONES)], []
    for change, value, ensemble in _refits(model, panel, year):
        values = shapley(Drivers.of(ensemble, sample), per_driver=COALITIONS_PER_DRIVER).values
        sizes = zip(ensemble.predictors, np.abs(values).mean(0), strict=True)
        rows += [(change, value, driver.name, size) for driver, size in sizes]
    return pl.DataFrame(rows, _TRIAL | {"driver": str, "shap": float}, orient="row")


def stability(trials: pl.DataFrame) -> pl.DataFrame:
    """Each refit's ranking of the drivers against the published one."""
    published = trials.filter(change="none").select("driver", published="shap")
    refits = trials.filter(pl.col("change") != "none")
    ranks = pl.col("shap").rank("ordinal", descending=True)
    published_ranks = pl.col("published").rank("ordinal", descending=True)
    return (
        refits.join(published, "driver", maintain_order="left")
        .group_by(*_TRIAL, maintain_order=True)
        .agg(
            rank_correlation=pl.corr("shap", "published", method="spearman").fill_nan(None),
            first_three_kept=((ranks <= 3) & (published_ranks <= 3)).sum(),
            first_driver=pl.col("driver").get(pl.col("shap").arg_max()),
        )
    )


def _refits(model: TrainedModel, panel: Panel, year: int) -> Iterator[tuple[str, int, Ensemble]]:
    """What is changed and to what, and the fit that results."""
    yield "none", year, model.ensemble(panel, year)
    # Not the years of the model's record, some of which may have been withdrawn since.
    years = [one for one in testable_years(panel) if one <= model.through][-YEARS:]
    if not years or not model.selection.varying or model.format < FORMAT:
        return
    walk = Walk(panel)
    for ensemble in walk.run([model.forecaster], years, _ensemble)[0]:
        yield "year", ensemble.data.year, ensemble

    seeds = [seed for seed in range(SEEDS + 1) if seed != model.settings.seed][:SEEDS]
    reseeded = [model.reseeded(seed) for seed in seeds]
    fits = walk.run(reseeded, [model.through + 1], _ensemble)
    for seed, forecaster, [fit] in zip(seeds, reseeded, fits, strict=True):
        files, selection = fit.to_files(), fit.data.selection
        yield "seed", seed, Ensemble.from_files(forecaster, files, selection, panel, year)


def _ensemble(fold: Fold) -> Ensemble:
    return fold.ensemble
