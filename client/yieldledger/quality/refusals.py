"""Files that can't be right beside what their dataset holds."""

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.quality.series import Series, number_columns, series_of
from yieldledger.reading import Choice
from yieldledger.records.table import IS_DAY, Table

_NEW_UNIT = 50

_MONTH_ENDS = {28, 29, 30, 31}
_DEKAD_DAYS = {"first": {1, 11, 21}, "last": {10, 20, *_MONTH_ENDS}}
_DATINGS = (
    *_DEKAD_DAYS.values(),
    {5, 6, 15, 16, 25, 26},  # Dekads or months by their middle.
    {1, 6, 11, 16, 21, 26},
    {5, 10, 15, 20, 25, *_MONTH_ENDS},
)
"""The days of the month by which agencies date months, dekads and pentads."""
_ENOUGH_DATES, _MOST_DATES = 4, 100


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


def refuse_redated(table: Table, earlier: Table | None) -> None:
    """Stop dekads or months that are dated by another of their days than the dataset's are."""
    if earlier is None:
        return
    for name in filter(earlier.frame.__contains__, number_columns(table)):
        if table.frame["period"].filter(table.frame[name].is_not_null()).n_unique() > _MOST_DATES:
            continue
        new = _dates(table.frame, name)
        old = _dates(earlier.frame, name).join(new, "zone", "semi")
        days, held = (set(dates["day"].unique()) for dates in (new, old))
        enough = new["period"].n_unique() + old["period"].n_unique() >= _ENOUGH_DATES
        own, its = ({at for at, way in enumerate(_DATINGS) if d <= way} for d in (days, held))
        if enough and days and held and own and its and own.isdisjoint(its):
            are_dekads = (days | held) & {10, 11, 20, 21}
            choices = [
                Choice("dekad_day", day, gives=Problem.of("gives-dekads", days=sorted(held)))
                for day, way in _DEKAD_DAYS.items()
                if are_dekads and held <= way and any(days <= one for one in _DEKAD_DAYS.values())
            ]
            raise InputError(
                "dated-two-ways", name=name, days=sorted(days), held=sorted(held), choices=choices
            )


def _dates(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    dated = (
        frame.lazy().filter(IS_DAY, pl.col(name).is_not_null()).select("zone", "period").unique()
    )
    return dated.with_columns(day=pl.col("period").str.slice(3).cast(pl.Int8)).collect()
