"""Totals of zones, with ranges from the errors that their zones made together."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl
from scipy import special

from yieldledger_ml.arrays import Array, filled, latest
from yieldledger_ml.evaluation.totals.zones import (
    CHANCES,
    LARGEST_MISS,
    MEMORY,
    ZoneSeries,
    log_ratio,
    ratio,
)
from yieldledger_ml.forecasters.history import normal

WARM_UP_YEARS = 3
"""The record's first years only give the errors that later ranges are made from."""


class ZoneGroups:
    """Totals of zones. Zones miss together, so each earlier year gives a total one error."""

    def __init__(self, zones: ZoneSeries, group: Array, level: float) -> None:
        """`group` numbers each zone's total, and is -1 for a zone in none."""
        self._zones, self._group, self._tail = zones, group, (1 + level) / 2
        self._tried = ~np.isnan(zones.forecasts) & ~np.isnan(zones.yields)
        self._expected = zones.size * zones.forecasts

    def table(self, own: pl.DataFrame) -> pl.DataFrame:
        zones = self._zones
        size = zones.size[:, -1]
        per = 1 if zones.adds_up else self._sum(size)

        def combined(name: str) -> Array:
            return ratio(self._sum(size * own[name].to_numpy()), per)

        def added(name: str) -> Array:
            return self._sum(own[name].to_numpy())

        forecast, usual, tonnes = combined("forecast"), combined("normal"), added("production_t")
        sigma, years = self._spread(-1, False, self._implied(own, "lower", "upper", "forecast"))
        implied = self._implied(own, "production_lower", "production_upper", "production_t")
        sigma_t, years_t = self._spread(-1, True, implied)
        reach = np.exp(special.stdtrit(years, self._tail) * sigma)
        reach_t = np.exp(special.stdtrit(years_t, self._tail) * sigma_t)
        with np.errstate(divide="ignore", invalid="ignore"):
            below = {
                name: special.stdtr(years, np.log(share * usual / forecast) / sigma)
                for name, share in CHANCES.items()
            }
        columns = {
            "zones": self._sum(np.ones_like(size)).astype(np.int32),
            "forecast": forecast,
            # Nothing times a factor is nothing, so a total of zero takes its zones' ranges.
            "lower": filled(forecast / reach, combined("lower")),
            "upper": filled(forecast * reach, combined("upper")),
            "normal": usual,
            "last_year": self._last_yield(),
            **below | {"p_good": 1 - below["p_good"]},
            "area_ha": added("area_ha"),
            "area_certified": ratio(self._sum(size * own["area_certified"].to_numpy()), per),
            "production_t": tonnes,
            "production_lower": filled(tonnes / reach_t, added("production_lower")),
            "production_upper": filled(tonnes * reach_t, added("production_upper")),
            "production_normal": added("production_normal"),
            "production_last_year": added("production_last_year"),
            "vs_last_year": self._against_last_year(own["vs_last_year"].to_numpy()),
        }
        # A total of one zone is that zone.
        alone = columns["zones"] == 1
        return pl.DataFrame(
            {
                name: np.where(alone, added(name), one).astype(one.dtype)
                for name, one in columns.items()
            }
        )

    def backtest(self) -> pl.DataFrame:
        """Of the first total."""
        zones, tried = self._zones, self._tried
        in_tonnes, tested = not np.isnan(zones.tonnes), np.flatnonzero(self._sum(tried)[0])

        def figure(yields: Array, size: Array) -> Array:
            amount = self._sum(np.where(tried, yields * size, 0))[0]
            if in_tonnes or zones.adds_up:
                return np.asarray(amount * filled(np.array(zones.tonnes), 1))
            return ratio(amount, self._sum(tried * size)[0])

        def naive(rule: Callable[[Array], Array]) -> Array:
            earlier = zones.amounts if in_tonnes else zones.yields
            made = np.zeros_like(earlier)
            for step in tested:
                made[:, step] = rule(earlier[:, :step])
            return figure(made, np.ones_like(made) if in_tonnes else zones.size)

        reach = np.full(len(zones.years), np.nan)
        for step in tested[WARM_UP_YEARS:]:
            sigma, years = self._spread(step, in_tonnes)
            reach[step] = np.exp(special.stdtrit(years, self._tail) * sigma)[0]
        forecast = figure(zones.forecasts, zones.size)
        columns = {
            "year": zones.years,
            "observed": figure(zones.yields, zones.true_size),
            "forecast": forecast,
            "lower": forecast / reach,
            "upper": forecast * reach,
            "normal": naive(normal),
            "last_year": naive(latest),
        }
        return pl.DataFrame(columns, nan_to_null=True)[tested]

    def _spread(
        self, step: int, in_tonnes: bool, prior: Array | None = None
    ) -> tuple[Array, Array]:
        """The usual size of the log errors before a year, and the years of evidence behind it.

        A year or two can be hit by luck, so a `prior` variance counts as one more, the oldest.
        """
        joint, apart, coverage = (one[:, :step] for one in self._errors[in_tonnes])
        weights = coverage * MEMORY ** np.cumsum(coverage[:, ::-1] > 0, 1)[:, ::-1]
        # Errors can cancel out by luck too, but zones miss no less than if each missed alone.
        squares = np.maximum((joint * weights).sum(1), (apart * weights).sum(1))
        if prior is not None:
            oldest = MEMORY ** (1 + (coverage > 0).sum(1))
            squares, weights = squares + oldest * prior, np.column_stack([weights, oldest])
        total = weights.sum(1)
        return np.sqrt(ratio(squares, total)), ratio(total**2, (weights**2).sum(1))

    def _implied(self, own: pl.DataFrame, lower: str, upper: str, forecast: str) -> Array:
        """The variance that the zones' own ranges give, if half of each zone's is shared."""
        size = 1 if forecast == "production_t" else self._zones.size[:, -1]
        sigmas = size * (own[upper] - own[lower]).to_numpy() / 2 / special.ndtri(self._tail)
        variance = (self._sum(sigmas) ** 2 + self._sum(sigmas**2)) / 2
        relative = ratio(variance, self._sum(size * own[forecast].to_numpy()) ** 2)
        return relative.clip(0, np.log(LARGEST_MISS) ** 2)

    @cached_property
    def _errors(self) -> dict[bool, tuple[Array, Array, Array]]:
        """By total and year: its squared error, that of independent zones, and the share tried."""
        zones, tried = self._zones, self._tried
        expected = np.where(tried, self._expected, 0)
        total, now = self._sum(expected), self._expected[:, -1:]
        share = filled(ratio(expected, total[self._group]))
        coverage = filled(ratio(self._sum(tried * now), self._sum(now))) * (total > 0)

        amounts = log_ratio(self._sum(np.where(tried, zones.amounts, 0)), total)
        sizes = log_ratio(self._sum(tried * zones.true_size), self._sum(tried * zones.size))
        yields = filled(amounts - sizes) ** 2
        apart = self._sum((share * filled(ratio(zones.yields, zones.forecasts) - 1)) ** 2)
        # An area that was never reported has shown no error, and is no more certain for that.
        untested = np.isnan(zones.area_errors) * np.sqrt(zones.area_variance)[:, None]
        tonnes = filled(amounts) ** 2 + self._sum(share * untested) ** 2
        apart = apart.clip(0, np.log(LARGEST_MISS) ** 2)
        return {False: (yields, apart, coverage), True: (tonnes, apart, coverage)}

    def _last_yield(self) -> Array:
        zones = self._zones
        per = 1 if zones.adds_up else self._sum(zones.true_size[:, -2])
        return ratio(self._sum(zones.amounts[:, -2]), per)

    def _against_last_year(self, changes: Array) -> Array:
        """Like for like, over the zones that reported, if those make up half of the total."""
        zones, now = self._zones, self._expected[:, -1]
        in_tonnes = not np.isnan(zones.tonnes)
        then = zones.amounts[:, -2] if in_tonnes else zones.size[:, -1] * zones.yields[:, -2]
        reported = ~np.isnan(changes) | (then == 0)
        comparable = self._sum(np.where(reported, now, 0))
        change = ratio(comparable, self._sum(np.where(reported, then, 0))) - 1
        return np.where(comparable >= self._sum(now) / 2, change, np.nan)

    def _sum(self, values: Array) -> Array:
        """Missing wherever one of a total's zones is."""
        inside = self._group >= 0
        sums = np.zeros((self._group.max() + 1, *values.shape[1:]))
        np.add.at(sums, self._group[inside], values[inside])
        return sums
