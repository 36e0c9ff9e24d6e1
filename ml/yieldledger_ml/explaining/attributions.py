"""The three methods side by side, for the stack and for the network alone, as tables."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.drivers import Breakdown
from yieldledger_ml.explaining.saliency import saliency
from yieldledger_ml.explaining.shapley import shapley
from yieldledger_ml.explaining.surrogate import surrogate
from yieldledger_ml.modelling.inputs import LAST_YIELD
from yieldledger_ml.modelling.stack import MODELS, Stack

METHODS = ("shap", "lime", "gradient")


@dataclass(frozen=True)
class Attributions:
    """Each table has a `model` column. Effects are in the yield's unit."""

    zones: pl.DataFrame
    """Each zone's `base`, its `forecast`, and how well LIME's line fits there."""
    effects: pl.DataFrame
    """A row for each zone and driver, and a column for each of `METHODS`."""
    saliency: pl.DataFrame
    """The mean size of the gradient for each feature and each year of the sequence."""

    @property
    def importance(self) -> pl.DataFrame:
        """The mean size of each driver's effect, greatest first."""
        return _mean_sizes(self.effects, "driver", "variable", "month")

    @property
    def variables(self) -> pl.DataFrame:
        """The same for each variable, with its months added up within a zone."""
        keys = ("model", "zone", "variable")
        totals = self.effects.group_by(keys, maintain_order=True).agg(pl.col(METHODS).sum())
        return _mean_sizes(totals, "variable")

    @property
    def agreement(self) -> pl.DataFrame:
        """Each pair of methods on each model, then SHAP on the two models."""
        stack, network = (self.effects.filter(model=name) for name in MODELS)
        rows = [
            _agreement(effects, first, second, model=effects["model"][0])
            for effects in (stack, network)
            for first, second in combinations(METHODS, 2)
        ]
        both = stack.with_columns(stack="shap", network=network["shap"])
        return pl.concat([*rows, _agreement(both, "stack", "network", model="both")])


def attribute(stack: Stack, breakdown: Breakdown, names: pl.Series, year: int) -> Attributions:
    """Explain the zones of `breakdown`, which are called `names`."""
    shap, lime = shapley(stack.predict_both, breakdown), surrogate(stack.predict_both, breakdown)
    forecasts = stack.predict_both(breakdown.inputs.values)[breakdown.zones]
    zones = pl.DataFrame({"zone": names})
    drivers = _drivers(breakdown, zones)

    def of(model: int) -> list[pl.DataFrame]:
        slopes = saliency(stack, breakdown, model)
        totals = zones.with_columns(
            base=shap.bases[:, model], forecast=forecasts[:, model], lime_r2=lime.fits[:, model]
        )
        effects = drivers.with_columns(
            shap=shap.values[..., model].ravel(),
            lime=lime.values[..., model].ravel(),
            gradient=slopes.values.ravel(),
        )
        tables = totals, effects.fill_nan(None), _by_feature(breakdown, slopes.gradients, year)
        return [table.select(pl.lit(MODELS[model]).alias("model"), pl.all()) for table in tables]

    return Attributions(*map(pl.concat, zip(*map(of, range(len(MODELS))), strict=True)))


def _drivers(breakdown: Breakdown, zones: pl.DataFrame) -> pl.DataFrame:
    """A row for each zone and driver, with its departure from normal."""
    drivers = breakdown.drivers
    schema = {"driver": pl.String, "variable": pl.String, "month": pl.Int64}
    listed = pl.DataFrame([(d.name, d.variable, d.month) for d in drivers], schema, orient="row")
    return zones.join(listed, how="cross", maintain_order="left_right").with_columns(
        departure=np.column_stack([breakdown.reading(driver)[1] for driver in drivers]).ravel()
    )


def _by_feature(breakdown: Breakdown, gradients: Array, year: int) -> pl.DataFrame:
    sizes = np.abs(gradients).mean(0, float)
    cells = [
        (feature.name, year + 1 + step - len(sizes), sizes[step, column])
        for column, feature in enumerate(breakdown.inputs.features[LAST_YIELD:], LAST_YIELD)
        for step in range(len(sizes))
    ]
    table = pl.DataFrame(cells, ["feature", "year", "saliency"], orient="row")
    return table.sort("saliency", descending=True)


def _mean_sizes(effects: pl.DataFrame, *keys: str) -> pl.DataFrame:
    sizes = effects.group_by("model", *keys, maintain_order=True).agg(pl.col(METHODS).abs().mean())
    return sizes.sort("model", "shap", descending=True, maintain_order=True)


def _agreement(effects: pl.DataFrame, first: str, second: str, model: str) -> pl.DataFrame:
    one, other = pl.col(first).abs(), pl.col(second).abs()
    by_driver = effects.group_by("driver", maintain_order=True).agg(one.mean(), other.mean())
    by_zone = effects.group_by("zone").agg(same=one.arg_max() == other.arg_max())
    return effects.select(
        model=pl.lit(model),
        first=pl.lit(first),
        second=pl.lit(second),
        correlation=pl.corr(first, second),
        rank_correlation=by_driver.select(pl.corr(first, second, method="spearman")).to_series(),
        same_first_driver=by_zone["same"].mean(),
    ).fill_nan(None)
