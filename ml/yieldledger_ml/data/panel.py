"""Yields and predictors on one grid of zones and years."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from msgspec import Struct

from yieldledger.records.boundaries import Zone
from yieldledger.records.description import Aggregate
from yieldledger_ml.arrays import Array, count, spread
from yieldledger_ml.data.areas import HarvestMeasure
from yieldledger_ml.data.kinds import Kind, kind_of
from yieldledger_ml.data.season import Season
from yieldledger_ml.data.slips import gross_slips


def dated_name(variable: str, month: int | None) -> str:
    return f"{variable}_m{month:02}" if month else variable


class Predictor(Struct, frozen=True):
    """One figure for each zone and year, such as August's rain."""

    variable: str
    month: int | None = None
    """None where the figure has no date: it is yearly or static."""
    aggregate: Aggregate = "mean"
    unit: str | None = None
    column: str | None = None
    """The column that it comes from: `rain_mm` for the variable `rain_mm_dry_spell`."""

    @property
    def name(self) -> str:
        return dated_name(self.variable, self.month)

    @property
    def attribute(self) -> str:
        """The variable, without the dataset that tells it from another of its name."""
        return self.variable.rpartition(":")[2]

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.attribute)


@dataclass(frozen=True)
class Panel:
    """Arrays of shape (zones, years), with NaN for what is missing."""

    zones: tuple[str, ...]
    """Keys, in order."""
    names: tuple[str, ...]
    first_year: int
    unit: str | None
    reported: Array
    """Yields as certified, and those that a new zone inherits."""
    excluded: Array
    """True where an analyst keeps a yield out of training."""
    inherited: Array
    """True where a yield is another zone's. It shapes this zone's level, and is no new evidence."""
    area: Array
    """Free of slips, and in hectares where `area_unit` says so."""
    predictors: tuple[Predictor, ...]
    values: Array
    """Of shape (zones, years, predictors)."""
    season: Season
    trusted: frozenset[str] = frozenset()
    """Columns that the analyst vouches for, which the leak guards let through."""
    lifetimes: Mapping[str, Zone] = field(default_factory=dict)
    """The zones that a zone table lists, by key."""
    regions: tuple[str | None, ...] = ()
    """The name of each zone's region."""
    codes: tuple[str | None, ...] = ()
    region_codes: Mapping[str, str] = field(default_factory=dict)
    measures: HarvestMeasure | None = None
    """What the target is. Everything here calls it a yield."""
    in_tonnes: float | None = None
    """What one of the target's unit is in t/ha, or in tonnes for a production."""
    area_unit: str | None = None
    keeps_slips: bool = False

    @property
    def adds_up(self) -> bool:
        """Whether a region's figure is the sum of its zones', and not their mean."""
        return self.measures in ("production", "area")

    @property
    def aliases(self) -> tuple[tuple[str, ...], ...]:
        """The keys of each zone's other names and codes in the zone table."""
        listed = self.lifetimes
        return tuple(listed[zone].aliases if zone in listed else () for zone in self.zones)

    @property
    def years(self) -> Array:
        return self.first_year + np.arange(self.reported.shape[1])

    @cached_property
    def slips(self) -> Array:
        """True where a yield is a gross slip, as judged by the years that this panel holds."""
        if self.keeps_slips:
            return np.zeros(self.reported.shape, bool)
        return gross_slips(np.where(self.excluded, np.nan, self.reported), adds_up=self.adds_up)

    @property
    def yields(self) -> Array:
        """The yields that a model may learn from."""
        return np.where(self.excluded | self.slips, np.nan, self.reported)

    def with_slips(self) -> Self:
        """For a model of release 0.2.0, which was fitted with them."""
        return replace(self, keeps_slips=True)

    @property
    def observed(self) -> Array:
        """The yields that a forecast is scored against."""
        return np.where(self.inherited, np.nan, self.reported)

    @property
    def harvests(self) -> list[int]:
        """The years that have a yield to learn from."""
        usable = ~np.isnan(self.yields) & ~self.inherited
        return [int(year) for year in self.years[usable.any(0)]]

    @property
    def open_year(self) -> int | None:
        """The latest year after the last harvest that has predictors of its own.

        A season that has barely begun gives way to one that has twice its readings, or more.
        """
        varying = (spread(self.values, 1) > 0).any(0)
        readings = count(self.values[..., varying], (0, 2)) * (self.years > max(self.harvests))
        under_way = self.years[readings > readings.max() / 2]
        return int(under_way[-1]) if len(under_way) else None

    def exists_in(self, year: int) -> Array:
        """False for each zone that a zone table has not yet begun, or has ended."""
        listed = self.lifetimes
        return np.array([zone not in listed or listed[zone].exists_in(year) for zone in self.zones])

    def known_in(self, year: int) -> Self:
        """What a forecaster has in `year`: earlier harvests, and predictors up to that year's.

        Every fit and forecast starts here, which is why none can see its own future.
        """
        span = year - self.first_year

        def cut(array: Array, known: int, blank: float) -> Array:
            result = np.full((len(array), span + 1, *array.shape[2:]), blank, array.dtype)
            known = min(known, array.shape[1])
            result[:, :known] = array[:, :known]
            return result

        return replace(
            self,
            reported=cut(self.reported, span, np.nan),
            excluded=cut(self.excluded, span, False),
            inherited=cut(self.inherited, span, False),
            area=cut(self.area, span, np.nan),
            values=cut(self.values, span + 1, np.nan),
        )

    def among(self, kept: Array) -> Self:
        """With only the zones that `kept` marks."""
        labels = ("zones", "names", "regions", "codes")
        arrays = ("reported", "excluded", "inherited", "area", "values")
        changes: dict[str, Any] = {name: getattr(self, name)[kept] for name in arrays}
        changes |= {name: tuple(compress(getattr(self, name), kept)) for name in labels}
        return replace(self, **changes)

    def with_readings(self, affected: Array, value: Array | float = np.nan) -> Self:
        """Replace the last year's readings of the `affected` predictors, by default with gaps."""
        values = self.values.copy()
        values[:, -1] = np.where(affected, value, values[:, -1])
        return replace(self, values=values)

    def columns(self, predictors: tuple[Predictor, ...]) -> Array:
        """The values of `predictors`, all missing for any that this panel lacks."""
        place = {predictor.name: index for index, predictor in enumerate(self.predictors)}
        result = np.full((*self.reported.shape, len(predictors)), np.nan)
        for index, predictor in enumerate(predictors):
            if predictor.name in place:
                result[..., index] = self.values[..., place[predictor.name]]
        return result
