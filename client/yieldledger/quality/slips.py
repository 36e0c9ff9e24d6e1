"""Figures that are out by a power of ten."""

from collections.abc import Iterator, Mapping

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.quality.finding import Finding
from yieldledger.quality.series import Series, series_of
from yieldledger.records.table import Table, when

_FAR = 6
"""A slip of ten in an ordinary year lands at least this many times from the median."""
_ENOUGH_YEARS = 4
_NEARBY_YEARS = 31
"""Yields have grown tenfold in a century, so a figure is held to those of its own time."""
_NEW_UNIT = 50


def factor_of_ten(series: Series, names: Mapping[str, str]) -> Iterator[Finding]:
    """Find values far from their zone's median of nearby years, in a series that is steady."""
    values = series.cells["value"].filter(series.cells["value"] > 0)
    if values.is_empty() or not (values * _FAR <= values.max()).any():
        return
    value, own = pl.col("value"), ("zone", "period")
    cells = series.cells.filter(value > 0) if series.is_harvest else series.cells
    long = pl.len() >= _ENOUGH_YEARS
    median = value.rolling_median(_NEARBY_YEARS, min_samples=1, center=True)
    spread = value.quantile(0.75, "higher") / value.quantile(0.25, "lower")
    usual: pl.Expr
    if series.measures == "yield":
        # Yields are alike enough between zones to judge a short history by the others.
        overall = values.median() if len(values) >= _ENOUGH_YEARS else None
        usual = pl.when(long).then(median).otherwise(overall)
    else:
        steady = (spread < 2) if series.is_harvest else (spread < 1.5) & (value.min() > 0)
        usual = pl.when(long & steady).then(median)
    ratio = value / pl.col("usual")
    # Rain and indices do fall to next to nothing.
    far = (ratio >= _FAR) | ((ratio <= 1 / _FAR) & series.is_harvest)
    found = cells.with_columns(usual=usual.over(own, order_by="year")).filter("new", far)
    for zone, year, period, figure, _, typical in found.iter_rows():
        record, name = f"{names[zone]} {when(year, period)}", series.attribute
        problem = Problem.of(
            "found-factor-of-ten", record=record, name=name, value=figure, usual=typical
        )
        yield Finding.of("factor-of-ten", problem, zone, year, name, period)


def refuse_rescaled(table: Table, earlier: Table | None) -> None:
    """Stop harvest figures that have changed unit under the same header, as t/ha to kg/ha."""
    if earlier is None:
        return
    before = {series.attribute: series for series in series_of(earlier, None)}
    for series in series_of(table, None):
        if not series.is_harvest or series.attribute not in before:
            continue
        medians = _zone_medians(series).join(_zone_medians(before[series.attribute]), "zone")
        ratios = medians["value"] / medians["value_right"]
        if len(ratios) and ((ratios > _NEW_UNIT).all() or (ratios < 1 / _NEW_UNIT).all()):
            ratio = float(f"{ratios.quantile(0.5):.2g}")
            raise InputError("rescaled", name=series.attribute, ratio=ratio)


def _zone_medians(series: Series) -> pl.DataFrame:
    return series.cells.filter(pl.col("value") > 0).group_by("zone").agg(pl.col("value").median())
