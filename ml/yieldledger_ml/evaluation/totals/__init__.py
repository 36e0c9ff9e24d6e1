"""Regions and the nation: yields, production, and their ranges."""

from functools import cached_property

import numpy as np
import polars as pl
from msgspec import Struct

from yieldledger.records.zones import zone_key
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.evaluation.totals.groups import ZoneGroups
from yieldledger_ml.evaluation.totals.zones import ZoneSeries

NATION = "Total"
"""The `zone` of the row that adds up every zone."""


class National(Struct, frozen=True):
    """The zones together: their mean yield, or their sum where the target is a production."""

    forecast: float
    lower: float
    upper: float
    normal: float
    zones: int
    weighted_by_area: bool
    summed: bool
    production_t: float | None
    production_lower: float | None
    production_upper: float | None


class Totals:
    """Of one year's calibrated `rows`, given the walk-forward `record` before them."""

    def __init__(
        self, rows: pl.DataFrame, record: pl.DataFrame, panel: Panel, level: float
    ) -> None:
        self._zones, self._panel, self._level = ZoneSeries(rows, record, panel), panel, level
        self._own = self._zones.table(level)
        self._nation = ZoneGroups(self._zones, np.where(self._zones.counted, 0, -1), level)
        self._whole = self._nation.table(self._own).fill_nan(None)

    @cached_property
    def national(self) -> National:
        whole = self._whole.row(0, named=True) | {
            "weighted_by_area": self._zones.by_area,
            "summed": self._zones.adds_up,
        }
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
            regions = ZoneGroups(zones, np.where(zones.counted, within, -1), self._level).table(own)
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
        """Each earlier year's national `value`, `scaled` up where some zones didn't report."""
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
    zones = ZoneSeries(rows, None, panel)
    size = zones.size[zones.counted, -1]
    amount = size @ zones.forecasts[zones.counted, -1]
    return float(amount * zones.tonnes if in_tonnes else amount / (zones.adds_up or size.sum()))


def _alphabetical(name: str) -> tuple[str, str]:
    return zone_key(name), name
