"""The harvest figures that a forecast is judged by: as first certified, and as they stand."""

from functools import cache

import polars as pl

from yieldledger import (
    Dataset,
    VerificationError,
    View,
    Workspace,
    fetch,
    fetch_cited,
    first_figures,
)
from yieldledger.records.boundaries import Boundaries, is_zone_table
from yieldledger_chaincode.messages import Entry, Forecast, Input, Target, Version

NORMAL_YEARS = 5


class Harvests:
    """Verifies each dataset once, however many forecasts ask for it."""

    def __init__(self, workspace: Workspace, view: View) -> None:
        self._workspace, self._view = workspace, view
        self.dataset = cache(lambda name: Dataset.existing(workspace, view, name))
        self._first = cache(first_figures)
        self._fetched = cache(self._fetch)
        self._latest = cache(lambda target, zone_table: _keyed(self._fetched(target), zone_table))
        self._zone_table = cache(self._boundaries)

    def of(self, target: Target, forecast: Forecast) -> tuple[Entry[Version] | None, pl.DataFrame]:
        """Return the batch with the year's first figure, and `zone, against, harvest, normal`."""
        zone_table = next(filter(None, map(self._zone_table, forecast.inputs)), None)
        latest = self._latest(target, zone_table)
        first = self._first(self.dataset(target.dataset), target.attribute, forecast.year)
        earliest = _keyed(first.sort("version").with_columns(year=forecast.year), zone_table)
        normals = (
            latest.filter(pl.col("year") < forecast.year)
            .group_by("zone")
            .agg(normal=pl.col("value").top_k_by("year", NORMAL_YEARS).mean())
        )
        figures = pl.concat(
            rows.select("zone", against=pl.lit(against), harvest="value")
            for against, rows in (
                ("first", earliest),
                ("latest", latest.filter(year=forecast.year)),
            )
        )
        batch = self._view.version(target.dataset, min(first["version"])) if len(first) else None
        return batch, figures.join(normals, "zone", "left")

    def _fetch(self, target: Target) -> pl.DataFrame:
        height = self._view.checkpoint.height
        frame = fetch(target.dataset, as_of=height, workspace=self._workspace).table.frame
        if frame.schema.get(target.attribute) != pl.Float64:
            raise VerificationError(
                "harvest-column-gone", dataset=target.dataset, column=target.attribute
            )
        return frame.filter(period="").select("zone", "year", value=target.attribute).drop_nulls()

    def _boundaries(self, cited: Input) -> Boundaries | None:
        """The ledger shows which inputs are static, so no key to the weather is needed."""
        pages = self._view.version(cited.dataset, cited.version).body.pages
        if any(year for page in pages for year, _ in (page.first, page.last)):
            return None
        [fetched] = fetch_cited([cited], self._workspace)
        return Boundaries(fetched.table) if is_zone_table(fetched.table) else None


def _keyed(figures: pl.DataFrame, zone_table: Boundaries | None) -> pl.DataFrame:
    """Name zones as the forecast did."""
    if zone_table is None:
        return figures
    keys = [zone_table.resolve(*record) for record in figures.select("zone", "year").iter_rows()]
    renamed = figures.with_columns(zone=pl.Series(keys, dtype=pl.String))
    return renamed.unique(["zone", "year"], keep="first", maintain_order=True)
