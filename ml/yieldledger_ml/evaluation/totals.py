"""Regions and the nation: production, and ranges from the errors that zones made together."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl
from msgspec import Struct
from scipy import special

from yieldledger.records.zones import zone_key
from yieldledger_ml.arrays import Array, count, filled, latest, mean
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.forecasters.history import normal

NATION = "Total"
"""The `zone` of the row that adds up every zone."""
MEMORY = 0.9
"""The weight of a year's error against the next year's."""
WARM_UP_YEARS = 3
"""The record's first years only give the errors that later ranges are made from."""
LAPSED_YEARS = 5
"""A zone whose last area is older than this, against the other zones', has none."""

_SMOOTHINGS = np.array([1, 0.75, 0.5, 0.3])
"""The weights that an area's forecast may give to the last area."""
_UNTESTED_AREA_ERROR = 0.2
_LARGEST_MISS = 5
"""An outcome counts as no more than this many times its forecast, and no less than that part."""
_CHANCES = {"p_good": 1, "p_below_90": 0.9, "p_below_75": 0.75}


class National(Struct, frozen=True):
    """The zones together: their mean yield, or their sum where the target is a production."""

    forecast: float
    lower: float
    upper: float
    normal: float
    zones: int
    weighted_by_area: bool
    production_t: float | None
    production_lower: float | None
    production_upper: float | None


class Totals:
    """Of one year's calibrated `rows`, given the walk-forward `record` before them."""

    def __init__(
        self, rows: pl.DataFrame, record: pl.DataFrame, panel: Panel, level: float
    ) -> None:
        self._zones, self._panel, self._level = _Zones(rows, record, panel), panel, level
        self._own = self._zones.table(level)
        self._nation = _Groups(self._zones, np.where(self._zones.counted, 0, -1), level)
        self._whole = self._nation.table(self._own).fill_nan(None)

    @cached_property
    def national(self) -> National:
        whole = self._whole.row(0, named=True) | {"weighted_by_area": self._zones.by_area}
        return National(**{name: whole[name] for name in National.__struct_fields__})

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for the nation, then each region, then each zone in the order of `rows`."""
        zones, own, panel = self._zones, self._own, self._panel
        parts = [self._whole.with_columns(level=pl.lit("nation"), zone=pl.lit(NATION))]
        if names := sorted(
            set(own.filter(zones.counted)["region"].drop_nulls()), key=_alphabetical
        ):
            places = {name: place for place, name in enumerate(names)}
            within = np.array([places.get(region, -1) for region in own["region"]])
            regions = _Groups(zones, np.where(zones.counted, within, -1), self._level).table(own)
            codes = pl.Series([panel.region_codes.get(name) for name in names], dtype=pl.String)
            parts.append(
                regions.hstack(pl.DataFrame({"level": "region", "zone": names, "code": codes}))
            )
        table = pl.concat([own.clear(), *parts, own], how="diagonal_relaxed").fill_nan(None)
        return table.with_columns(year=pl.lit(zones.year), unit=pl.lit(panel.unit, pl.String))

    @cached_property
    def backtest(self) -> pl.DataFrame:
        """The nation in each year of the record, over the zones that reported.

        It is in tonnes where those are known. A year's range comes from the years before it.
        """
        return self._nation.backtest()

    @property
    def history(self) -> pl.DataFrame:
        """Each earlier year's national `value`, scaled up for the zones that didn't report."""
        return self._zones.history()

    @property
    def uncounted(self) -> list[str]:
        """Zones that are forecast and in no total, for want of a harvest or an area."""
        return self._own.filter(~self._zones.counted)["zone"].to_list()

    @property
    def weights(self) -> Array:
        """What each of the panel's zones weighs in the nation."""
        return self._zones.weights()

    @property
    def in_tonnes(self) -> bool:
        return self.national.production_t is not None


def national_figure(rows: pl.DataFrame, panel: Panel, in_tonnes: bool) -> float:
    """The total of one year's point forecasts. It is NaN where tonnes can't be known."""
    zones = _Zones(rows, None, panel)
    size = zones.size[zones.counted, -1]
    amount = size @ zones.forecasts[zones.counted, -1]
    return float(amount * zones.tonnes if in_tonnes else amount / (zones.adds_up or size.sum()))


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


class _Zones:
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
        self.area_errors = _log_ratio(self.areas, expected)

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
            **{name: name for name in _CHANCES},
            area_ha=pl.Series(np.where(self.counted & self.in_hectares, self.area, np.nan)),
            area_certified=pl.Series(np.where(self.counted & self.by_area, self.certified, np.nan)),
            **{name: pl.Series(one) for name, one in tonnes.items()},
            vs_last_year=pl.Series(
                _ratio(forecast, self.yields[:, -2]) - 1
                if np.isnan(self.tonnes)
                else _ratio(tonnes["production_t"], last) - 1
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
        amounts, sizes = self.amounts[self.counted, :-1], self.true_size[self.counted, :-1]
        usual = mean(amounts, 1)[:, None]
        reporting = _ratio((~np.isnan(amounts) * usual).sum(0), usual.sum())
        value = _ratio(np.nansum(amounts, 0), reporting)
        if np.isnan(self.tonnes):
            value = value / (1 if self.adds_up else sizes.sum(0))
        columns = {"year": self.years[:-1], "value": value * filled(np.array(self.tonnes), 1)}
        return pl.DataFrame(columns).filter(reporting >= 0.5)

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
        return forecasts


class _Groups:
    """Totals of zones. Zones miss together, so each earlier year gives a total one error."""

    def __init__(self, zones: _Zones, group: Array, level: float) -> None:
        """`group` numbers each zone's total, and is -1 for a zone in none."""
        self._zones, self._group, self._tail = zones, group, (1 + level) / 2
        self._tried = ~np.isnan(zones.forecasts) & ~np.isnan(zones.yields)
        self._expected = zones.size * zones.forecasts

    def table(self, own: pl.DataFrame) -> pl.DataFrame:
        zones = self._zones
        size = zones.size[:, -1]
        per = 1 if zones.adds_up else self._sum(size)

        def combined(name: str) -> Array:
            return _ratio(self._sum(size * own[name].to_numpy()), per)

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
                for name, share in _CHANCES.items()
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
            "area_certified": _ratio(self._sum(size * own["area_certified"].to_numpy()), per),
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
            return _ratio(amount, self._sum(tried * size)[0])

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
        return np.sqrt(_ratio(squares, total)), _ratio(total**2, (weights**2).sum(1))

    def _implied(self, own: pl.DataFrame, lower: str, upper: str, forecast: str) -> Array:
        """The variance that the zones' own ranges give, if half of each zone's is shared."""
        size = 1 if forecast == "production_t" else self._zones.size[:, -1]
        sigmas = size * (own[upper] - own[lower]).to_numpy() / 2 / special.ndtri(self._tail)
        variance = (self._sum(sigmas) ** 2 + self._sum(sigmas**2)) / 2
        relative = _ratio(variance, self._sum(size * own[forecast].to_numpy()) ** 2)
        return relative.clip(0, np.log(_LARGEST_MISS) ** 2)

    @cached_property
    def _errors(self) -> dict[bool, tuple[Array, Array, Array]]:
        """By total and year: its squared error, that of independent zones, and the share tried."""
        zones, tried = self._zones, self._tried
        expected = np.where(tried, self._expected, 0)
        total, now = self._sum(expected), self._expected[:, -1:]
        share = filled(_ratio(expected, total[self._group]))
        coverage = filled(_ratio(self._sum(tried * now), self._sum(now))) * (total > 0)

        amounts = _log_ratio(self._sum(np.where(tried, zones.amounts, 0)), total)
        sizes = _log_ratio(self._sum(tried * zones.true_size), self._sum(tried * zones.size))
        yields = filled(amounts - sizes) ** 2
        apart = self._sum((share * filled(_ratio(zones.yields, zones.forecasts) - 1)) ** 2)
        # An area that was never reported has shown no error, and is no more certain for that.
        untested = np.isnan(zones.area_errors) * np.sqrt(zones.area_variance)[:, None]
        tonnes = filled(amounts) ** 2 + self._sum(share * untested) ** 2
        apart = apart.clip(0, np.log(_LARGEST_MISS) ** 2)
        return {False: (yields, apart, coverage), True: (tonnes, apart, coverage)}

    def _last_yield(self) -> Array:
        zones = self._zones
        per = 1 if zones.adds_up else self._sum(zones.true_size[:, -2])
        return _ratio(self._sum(zones.amounts[:, -2]), per)

    def _against_last_year(self, changes: Array) -> Array:
        """Like for like, over the zones that reported, if those make up half of the total."""
        zones, now = self._zones, self._expected[:, -1]
        in_tonnes = not np.isnan(zones.tonnes)
        then = zones.amounts[:, -2] if in_tonnes else zones.size[:, -1] * zones.yields[:, -2]
        reported = ~np.isnan(changes) | (then == 0)
        comparable = self._sum(np.where(reported, now, 0))
        change = _ratio(comparable, self._sum(np.where(reported, then, 0))) - 1
        return np.where(comparable >= self._sum(now) / 2, change, np.nan)

    def _sum(self, values: Array) -> Array:
        """Missing wherever one of a total's zones is."""
        inside = self._group >= 0
        sums = np.zeros((self._group.max() + 1, *values.shape[1:]))
        np.add.at(sums, self._group[inside], values[inside])
        return sums


def _alphabetical(name: str) -> tuple[str, str]:
    return zone_key(name), name


def _ratio(above: Array, below: Array | float) -> Array:
    return np.asarray(above / np.where(np.asarray(below) > 0, below, np.nan))


def _log_ratio(outcome: Array, forecast: Array) -> Array:
    return np.asarray(np.log(_ratio(outcome, forecast).clip(1 / _LARGEST_MISS, _LARGEST_MISS)))
