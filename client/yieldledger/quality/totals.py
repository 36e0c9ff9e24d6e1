"""Totals that stand among their own parts."""

from collections.abc import Iterator, Mapping

import polars as pl

from yieldledger.problems import Problem
from yieldledger.quality.finding import Finding
from yieldledger.quality.series import Series, series_of
from yieldledger.records.table import Table
from yieldledger.records.vocabulary import totals_by_name

_FEWEST_PARTS = 3
_ROUNDING = 0.001


def totals(
    own: Mapping[str, str], names: Mapping[str, str], series: list[Series]
) -> Iterator[Finding]:
    """Find, among a file's `own` zones, those that are totals by their name or by their figures."""
    by_name = totals_by_name(names.keys())
    summed = {
        zone: one.attribute
        for one in series
        if one.measures in ("area", "production")
        for zone in _sums(one)
    }
    for zone in (summed.keys() | by_name) & own.keys():
        code = "found-total-by-sum" if zone in summed else "found-total-by-name"
        yield Finding.of(
            "total-with-parts", Problem.of(code, zone=names[zone], name=summed.get(zone)), zone
        )


def total_zones(table: Table) -> set[str]:
    """The keys of the zones that would be counted twice if all of a table's were added up."""
    found = totals(table.names, table.names, series_of(table, None))
    wider = {*table.description.within.values(), *(finding.zone for finding in found)}
    return {zone for zone in table.names if zone in wider}


def _sums(series: Series) -> list[str]:
    """Find a zone that equals all the others together, or each of two levels of them."""
    value = pl.col("value")
    times = value.sum() / value.max()
    years = (
        series.cells.filter(value > 0)
        .group_by("year", "period")
        .agg(
            pl.col("zone").get(value.arg_max()),
            is_sum=((times - times.round()).abs() < _ROUNDING)
            & times.round().is_in([2.0, 3.0])
            & (pl.len() > _FEWEST_PARTS * (times.round() - 1)),
        )
    )
    return years.filter(pl.col("is_sum").mean().over("zone") >= 0.5)["zone"].unique().to_list()
