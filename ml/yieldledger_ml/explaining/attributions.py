"""The three methods side by side, as tables."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from yieldledger_ml.arrays import mean
from yieldledger_ml.explaining.drivers import Drivers
from yieldledger_ml.explaining.methods import shapley, slopes, surrogate

METHODS = ("shap", "lime", "gradient")


@dataclass(frozen=True)
class Attributions:
    """Effects are in the yield's unit."""

    zones: pl.DataFrame
    """Each zone's `base`, its `forecast`, and how well LIME's line fits there."""
    effects: pl.DataFrame
    """A row for each zone and driver, and a column for each of `METHODS`."""
    saliency: pl.DataFrame
    """The mean size of the gradient for each feature, in each year that the forecaster reads."""

    @property
    def importance(self) -> pl.DataFrame:
        """The mean size of each driver's effect, greatest first."""
        return _mean_sizes(self.effects, "driver", "variable", "month")

    @property
    def variables(self) -> pl.DataFrame:
        """The same for each variable, with its months added up within a zone."""
        by_zone = self.effects.group_by("zone", "variable", maintain_order=True)
        return _mean_sizes(by_zone.agg(pl.col(METHODS).sum()), "variable")

    @property
    def agreement(self) -> pl.DataFrame:
        return pl.concat(_agreement(self.effects, *pair) for pair in combinations(METHODS, 2))


def attribute(drivers: Drivers, names: pl.Series) -> Attributions:
    """Explain the zones of `drivers`, which are called `names`."""
    shap, lime, zones = shapley(drivers), surrogate(drivers), pl.DataFrame({"zone": names})
    schema = {"driver": pl.String, "variable": pl.String, "month": pl.Int64}
    listed = [(one.name, one.variable, one.month) for one in drivers.predictors]
    pairs = zones.join(
        pl.DataFrame(listed, schema, orient="row"), how="cross", maintain_order="left_right"
    )
    effects = pairs.with_columns(
        departure=drivers.departures.ravel(),
        shap=shap.values.ravel(),
        lime=lime.values.ravel(),
        gradient=slopes(drivers, drivers.gaps).ravel(),
    )
    forecasts = drivers.ensemble.forecast()[drivers.zones]
    totals = zones.with_columns(base=shap.bases, forecast=forecasts, lime_r2=lime.fits)
    return Attributions(totals, effects.fill_nan(None), _saliency(drivers))


def _saliency(drivers: Drivers) -> pl.DataFrame:
    """The paper's network has gradients for four years. Of others, this year's can be measured."""
    ensemble, data = drivers.ensemble, drivers.ensemble.data
    if exact := getattr(ensemble.parts[ensemble.name], "gradients", None):
        readings = ensemble.readings[None]
        members = {k: v[:, data.present] for k, v in ensemble.predict_members(readings).items()}
        gradients = data.for_all_zones(exact(readings[:, data.present], members), 0)[drivers.zones]
        names = ["last_yield", *(feature.name for feature in data.anomalies.features)]
    else:
        earlier = ensemble.known.columns(drivers.predictors)[:, :-1]
        spreads = np.sqrt(mean((earlier - mean(earlier, 1)[:, None]) ** 2, 1))
        gradients = slopes(drivers, spreads)[:, None]
        names = [predictor.name for predictor in drivers.predictors]
    sizes = np.abs(gradients).mean(0, float)
    cells = [
        (name, data.year + 1 + step - len(sizes), size)
        for step, own in enumerate(sizes)
        for name, size in zip(names, own, strict=True)
    ]
    table = pl.DataFrame(cells, {"feature": str, "year": int, "saliency": float}, orient="row")
    return table.sort("saliency", descending=True, maintain_order=True)


def _mean_sizes(effects: pl.DataFrame, *keys: str) -> pl.DataFrame:
    sizes = effects.group_by(keys, maintain_order=True).agg(pl.col(METHODS).abs().mean())
    return sizes.sort("shap", descending=True, maintain_order=True)


def _agreement(effects: pl.DataFrame, first: str, second: str) -> pl.DataFrame:
    one, other = pl.col(first).abs(), pl.col(second).abs()
    by_driver = effects.group_by("driver", maintain_order=True).agg(one.mean(), other.mean())
    by_zone = effects.group_by("zone").agg(same=one.arg_max() == other.arg_max())
    return effects.select(
        first=pl.lit(first),
        second=pl.lit(second),
        correlation=pl.corr(first, second),
        rank_correlation=by_driver.select(pl.corr(first, second, method="spearman")).to_series(),
        same_first_driver=pl.lit(by_zone["same"].mean(), pl.Float64),
    ).fill_nan(None)
