"""Each zone's yields, areas and tonnes, year by year, as totals need them."""

from functools import cached_property

import numpy as np
import polars as pl
from scipy import special

from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.forecasters.history import normal

MEMORY = 0.9
"""The weight of a year's error against the next year's."""
LAPSED_YEARS = 5
"""A zone whose last area is older than this, against the other zones', has none."""

_SMOOTHINGS = np.array([1, 0.75, 0.5, 0.3])
"""The weights that an area's forecast may give to the last area."""
_UNTESTED_AREA_ERROR = 0.2
LARGEST_MISS = 5
"""An outcome counts as no more than this many times its forecast, and no less than that part."""
CHANCES = {"p_good": 1, "p_below_90": 0.9, "p_below_75": 0.75}


def area_forecasts(areas: Array) -> Array:
    """Each zone's area in each year, from earlier years alone, by exponential smoothing.

    The weight of the last area is the one that has missed the fewest hectares so far.
    """
    levels = np.full((len(_SMOOTHINGS), len(areas)), np.nan)
    missed, forecasts = np.zeros(len(_SMOOTHINGS)), np.empty_like(areas)
    for step, area in enumerate(areas.T):
        forecasts[:, step] = levels[missed.argmin()]
        missed += np.nansum(np.abs(area - levels), 1)
        levels = filled(filled(levels + _SMOOTHINGS[:, None] * (area - levels), levels), area)
    return forecasts


class ZoneSeries:
    """The zones that are forecast, as arrays of (zones, years) that end in the forecast's year."""

    def __init__(self, rows: pl.DataFrame, record: pl.DataFrame | None, panel: Panel) -> None:
        self._rows, self._panel, self.year = rows, panel, int(rows["year"][0])
        places = {zone: place for place, zone in enumerate(panel.zones)}
        self._places = np.array([places[zone] for zone in rows["zone"]])
        known = panel.known_in(self.year)
        self.years, self.yields = known.years, known.yields[self._places]
        self.forecasts = self._on_grid(record)
        self.forecasts[:, -1] = rows["forecast"].to_numpy()

        self.adds_up = panel.adds_up
        self.areas = known.area[self._places]
        if self.year in panel.years:
            self.areas[:, -1] = panel.area[self._places, self.year - panel.first_year]
        self.certified = ~np.isnan(self.areas[:, -1])
        # Earlier years are tried with the areas that this year has, and without those it lacks.
        expected = area_forecasts(self.areas)
        expected = np.where(self.certified[:, None], filled(self.areas, expected), expected)
        lately = self.areas[:, count(self.areas, 0) > 0][:, -LAPSED_YEARS:]
        self.area = np.where(count(lately, 1) > 0, expected[:, -1], np.nan)
        self.area_errors = log_ratio(self.areas, expected)

        harvested = count(self.yields, 1) > 0
        self.by_area = not self.adds_up and bool((self.area[harvested] > 0).any())
        self.counted = harvested & (~np.isnan(self.area) | (not self.by_area))
        self.in_hectares = panel.area_unit == "ha"
        weighable = self.adds_up or (self.by_area and self.in_hectares)
        self.tonnes = panel.in_tonnes if weighable and panel.in_tonnes else np.nan
        """What `size` times the target is multiplied by to give tonnes."""
        self.size = self.true_size = np.ones_like(self.yields)
        """What each zone weighs, as it would have been forecast and as it turned out."""
        if self.by_area:
            first = self.areas[np.arange(len(rows)), np.isnan(self.areas).argmin(1), None]
            self.size = filled(expected, first)
            self.true_size = filled(self.areas, self.size)
        self.amounts = self.true_size * self.yields

    def table(self, level: float) -> pl.DataFrame:
        rows, panel = self._rows, self._panel
        forecast, lower, upper = (rows[name].to_numpy() for name in ("forecast", "lower", "upper"))
        scale = np.where(np.isnan(self.area) & self.by_area, np.nan, self.size[:, -1]) * self.tonnes
        reach = special.ndtri((1 + level) / 2) * np.sqrt(self.area_variance)
        with np.errstate(divide="ignore", invalid="ignore"):
            down, up = (np.hypot(np.log(end / forecast), reach) for end in (lower, upper))
            low, high = filled(forecast * np.exp(-down)), filled(forecast * np.exp(up), upper)
        usual, last = normal(self.amounts) * self.tonnes, self.amounts[:, -2] * self.tonnes
        if self.by_area:
            last = np.where(np.isnan(self.areas[:, -2]), np.nan, last)
        columns = {
            "production_t": forecast * scale,
            "production_lower": low * scale,
            "production_upper": high * scale,
            "production_normal": usual,
            "production_last_year": last,
        }
        # A zone without any harvest is in no total, and rows must add up to theirs.
        tonnes = {name: np.where(self.counted, one, np.nan) for name, one in columns.items()}
        return rows.select(
            level=pl.lit("zone"),
            zone="name",
            code=self._labels(panel.codes),
            region=self._labels(panel.regions),
            zones=1,
            forecast="forecast",
            lower="lower",
            upper="upper",
            normal="last5",
            last_year=pl.Series(self.yields[:, -2]),
            **{name: name for name in CHANCES},
            area_ha=pl.Series(np.where(self.counted & self.in_hectares, self.area, np.nan)),
            area_certified=pl.Series(np.where(self.counted & self.by_area, self.certified, np.nan)),
            **{name: pl.Series(one) for name, one in tonnes.items()},
            vs_last_year=pl.Series(
                ratio(forecast, self.yields[:, -2]) - 1
                if np.isnan(self.tonnes)
                else ratio(tonnes["production_t"], last) - 1
            ),
        )

    @cached_property
    def area_variance(self) -> Array:
        """Of the log of each zone's area this year. All zones' errors count as three of its own."""
        squares = self.area_errors[:, :-1] ** 2
        weights = ~np.isnan(squares) * MEMORY ** np.arange(squares.shape[1])[::-1]
        usual = filled(mean(squares[~self.certified]), _UNTESTED_AREA_ERROR**2)
        own = (np.nansum(squares * weights, 1) + 3 * usual) / (weights.sum(1) + 3)
        return np.where(self.certified | (not self.by_area), 0, own)

    def history(self) -> pl.DataFrame:
        amounts = self.areas * self.yields if self.by_area else self.amounts
        amounts, sizes = amounts[self.counted, :-1], self.true_size[self.counted, :-1]
        usual = filled(mean(amounts, 1))[:, None]
        reporting = ratio((~np.isnan(amounts) * usual).sum(0), usual.sum())
        value = ratio(np.nansum(amounts, 0), reporting)
        if np.isnan(self.tonnes):
            value = value / (1 if self.adds_up else sizes.sum(0))
        columns = {"year": self.years[:-1], "value": value * filled(np.array(self.tonnes), 1)}
        return pl.DataFrame(columns | {"scaled": reporting < 0.999}).filter(reporting >= 0.5)

    def weights(self) -> Array:
        weights = np.zeros(len(self._panel.zones))
        sizes = self.forecasts if self.adds_up else self.size
        weights[self._places] = np.where(self.counted, sizes[:, -1], 0)
        return weights

    def _labels(self, labels: tuple[str | None, ...]) -> pl.Series:
        return pl.Series([labels[at] if labels else None for at in self._places], dtype=pl.String)

    def _on_grid(self, record: pl.DataFrame | None) -> Array:
        forecasts = np.full_like(self.yields, np.nan)
        if record is not None:
            tried = record.filter(pl.col("year") < self.year, pl.col("harvests") > 0)
            tried = tried.join(self._rows.select("zone").with_row_index("row"), "zone")
            tried = tried.filter(pl.col("year") >= self.years[0])
            forecasts[tried["row"], tried["year"] - self.years[0]] = tried["stack"]
        return np.asarray(forecasts)


def ratio(above: Array, below: Array | float) -> Array:
    return np.asarray(above / np.where(np.asarray(below) > 0, below, np.nan))


def log_ratio(outcome: Array, forecast: Array) -> Array:
    return np.asarray(np.log(ratio(outcome, forecast).clip(1 / LARGEST_MISS, LARGEST_MISS)))
