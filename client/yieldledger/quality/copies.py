"""Runs of years in which one zone has another's figures."""

import math
from collections.abc import Iterator, Mapping

import polars as pl

from yieldledger.problems import Problem
from yieldledger.quality.finding import Finding
from yieldledger.quality.series import Series

_SHORTEST_RUN = 3
_LONGEST_RUN = 8
_FALSE_ALARMS = 0.1


def copied_runs(series: Series, names: Mapping[str, str]) -> Iterator[Finding]:
    """Give one finding for each zone and the zone that it repeats."""
    cells = series.cells.filter(pl.col("period") == "", pl.col("value") > 0).sort("zone", "year")
    if cells.is_empty():
        return
    length = _telling_length(cells)
    years, values = (
        [pl.col(column).shift(-step).alias(f"{column}{step}") for step in range(length)]
        for column in ("year", "value")
    )
    run = [f"{column}{step}" for column in ("year", "value") for step in range(length)]
    whole = pl.col("zone") == pl.col("zone").shift(1 - length)
    runs = cells.select("zone", *years, *values).filter(cells.select(whole).to_series())
    zone = pl.col("zone")
    other = pl.when(zone == zone.min()).then(zone.max()).otherwise(zone.min())
    shared = runs.filter(pl.len().over(run) > 1).with_columns(other=other.over(run))
    copied = (
        shared.unpivot(run[:length], index=["zone", "other"], value_name="year")
        .join(cells.select("zone", "year", "new"), ["zone", "year"])
        .group_by("zone", "other")
        .agg(
            pl.col("new").any(),
            count=pl.col("year").n_unique(),
            first=pl.min("year"),
            last=pl.max("year"),
        )
    )
    for key, source, _, count, first, last in copied.filter("new").iter_rows():
        problem = Problem.of(
            "found-copied-run",
            zone=names[key],
            other=names[source],
            name=series.attribute,
            count=count,
            first=first,
            last=last,
        )
        yield Finding.of("copied-run", problem, key, attribute=series.attribute)


def _telling_length(cells: pl.DataFrame) -> int:
    """Give the length of run that chance is unlikely to bring about anywhere in this table."""
    pairs, alike = (
        cells.group_by(keys).len().select((pl.col("len") * (pl.col("len") - 1.0) / 2).sum()).item()
        for keys in (["year"], ["value"])
    )
    # Values match by chance about as often within a year as they do across the years.
    chance = alike / max(math.comb(cells.height, 2), 1)
    lengths = range(_SHORTEST_RUN, _LONGEST_RUN)
    return next((n for n in lengths if pairs * chance**n < _FALSE_ALARMS), _LONGEST_RUN)
