"""Daily, dekadal and monthly readings, brought to one figure for each month of the season."""

from collections.abc import Iterator

import polars as pl

from yieldledger.records.description import Aggregate, Attribute
from yieldledger.records.vocabulary import quantity
from yieldledger_ml.data.areas import size_of
from yieldledger_ml.data.season import Season, days_in

DRY_DAY_MM = 1.0
HEAT_CELSIUS = (30, 35)
"""Where temperate and tropical cereals begin to suffer."""

AS_TOTAL = "_in_month"
"""Ends the name of a rate's monthly total. New models read it in place of the rates' plain sum."""

_DEKAD_ENDS = [10, 20, 28, 29, 30, 31]
"""Some agencies date a dekad by its last day."""
_MONTH = ("zone", "year", "month")
_VALUE = pl.col("value")


def dated(frame: pl.DataFrame, season: Season) -> pl.DataFrame:
    """The dated rows of a table in the season's order, under their harvest's year."""
    period, month = pl.col("period"), pl.col("month")
    next_harvest = (month >= season.first) & (season.first > season.last)
    return (
        frame.filter(period != "", pl.col("year").is_not_null())
        .select(
            "zone",
            "year",
            month=period.str.head(2).cast(pl.Int32),
            day=period.str.slice(3).cast(pl.Int32, strict=False),
            cells=pl.struct(pl.all()),
        )
        .with_columns(
            year=pl.col("year") + next_harvest.cast(pl.Int32), step=(month - season.first) % 12
        )
        .sort("zone", "year", "step", "day")
    )


def in_season(rows: pl.DataFrame, name: str, season: Season) -> pl.DataFrame | None:
    """An attribute's readings that are known by the cut-off, from rows that `dated` gave."""
    readings = rows.select(*_MONTH, "step", "day", value=pl.col("cells").struct.field(name))
    readings = _with_cadence(readings.drop_nulls("value"))
    parts = readings.filter(pl.col("month").is_in(season.months)).partition_by("cadence")
    if not parts:
        return None
    readings = pl.concat([_known(part, season) for part in parts], how="vertical_relaxed")
    return readings.with_columns(
        followed=pl.col("step") < pl.col("step").max().over("zone", "year")
    )


def daily(readings: pl.DataFrame) -> pl.DataFrame:
    return readings.filter(cadence=1).drop_nulls("day")


def celsius(unit: str | None) -> pl.Expr:
    if unit == "°F":
        return (_VALUE - 32) / 1.8
    # No air on Earth is 150 °C or 150 K, so a figure in kelvins shows its own scale.
    return pl.when(_VALUE > 150).then(_VALUE - 273.15).otherwise(_VALUE)


def millimetres(unit: str | None) -> pl.Expr:
    return _VALUE * (size_of(unit) or 1)


def by_month(
    readings: pl.DataFrame, name: str, attribute: Attribute
) -> Iterator[tuple[str, Attribute, pl.DataFrame]]:
    """Yield an attribute's `zone, year, month, value`, and the same for what its days imply.

    `readings` come from `in_season`. A month that is unfinished or has wide gaps gets no row.
    """
    yield name, attribute, combine(readings, attribute.aggregate)
    days = daily(readings)
    is_rate = attribute.aggregate == "sum" and (attribute.unit or "").endswith("/day")
    if is_rate and size_of(attribute.unit) and len(days) < len(readings):
        totals = combine(readings.with_columns(millimetres(attribute.unit) * pl.col("days")), "sum")
        yield name + AS_TOTAL, Attribute("number", "mm", "sum"), totals
    if attribute.aggregate == "sum" and quantity(name) == "rain":
        spell = Attribute("number", "days", "max")
        dry_day = DRY_DAY_MM / (size_of(attribute.unit) or 1)
        yield f"{name}_dry_spell", spell, combine(_dry_spells(days, dry_day), "max")
    if quantity(name) == "tmax":
        for limit in HEAT_CELSIUS:
            hot = days.with_columns(value=(celsius(attribute.unit) > limit).cast(pl.Float64))
            yield (
                f"{name}_days_over_{limit}",
                Attribute("number", "days", "sum"),
                combine(hot, "sum"),
            )


def _with_cadence(readings: pl.DataFrame) -> pl.DataFrame:
    """Add the number of days from one reading to the next: 10 for dekads, 31 for months.

    A source may move from dekads to days, so each month that shows its own cadence has it.
    One with too few readings to tell has its zone's latest, or else the dataset's usual one.
    """
    if not readings["day"].count():
        return readings.with_columns(cadence=31)
    gap, count = pl.col("gap"), pl.col("day").count()
    readings = readings.with_columns(gap=pl.col("day").diff().over(_MONTH))
    usual = readings["gap"].drop_nulls().mode().min() or 31
    even = (gap.min() >= 5) & (gap.max() - gap.min() <= 1) & (count * gap.min() >= 28)
    months = readings.group_by(_MONTH, maintain_order=True).agg(
        cadence=pl.when(count >= 3, even | (gap.median() == 1)).then(gap.min())
    )
    cadence = pl.col("cadence").forward_fill().over("zone").fill_null(usual)
    return readings.join(months.with_columns(cadence), _MONTH, maintain_order="left")


def _known(readings: pl.DataFrame, season: Season) -> pl.DataFrame:
    """Of one cadence's readings, those that end by the cut-off, with the days that they span."""
    month, day, end = pl.col("month"), pl.col("day"), pl.col("end")
    cadence: int = readings["cadence"][0]
    if cadence == 10:
        dated_last = day.is_in(_DEKAD_ENDS).all().over(_MONTH)
        first_day = (day.clip(None, 30) - 1) // 10 * 10 + 1
        readings = readings.with_columns(day=pl.when(dated_last).then(first_day).otherwise(day))
    length = month.replace_strict({m: days_in(m) for m in season.months}, return_dtype=pl.Int32)
    window = month.replace_strict(
        {m: season.last_day(m) for m in season.months}, return_dtype=pl.Int32
    )
    whole_month = day.is_null() | (cadence == 31)
    start = pl.when(whole_month).then(1).otherwise(day)
    stop, slack = start + cadence - 1, cadence - 1
    if 30 % cadence == 0:  # Days, pentads and dekads tile a month; the last one takes what is left.
        last = start >= (31 - cadence if cadence > 1 else length)
        stop, slack = pl.when(last).then(length).otherwise(stop), 0
        ended = window if cadence == 1 else window.clip(None, 29) // cadence * cadence
        window = pl.when(window == length).then(length).otherwise(ended)
    readings = readings.with_columns(
        end=pl.when(whole_month).then(length).otherwise(stop),
        window=window,
        slack=pl.when(whole_month).then(0).otherwise(slack),
    )
    if season.until:  # A composite can run over a month's end, and so over the cut-off.
        to_cut_off = {
            m: sum(map(season.last_day, season.months[step:]))
            for step, m in enumerate(season.months)
        }
        readings = readings.filter(end <= month.replace_strict(to_cut_off, return_dtype=pl.Int32))
    return readings.with_columns(days=(end - start + 1).clip(1))


def combine(readings: pl.DataFrame, aggregate: Aggregate) -> pl.DataFrame:
    if not readings["day"].count():
        return readings.select(*_MONTH, "value")
    covered, window, slack = pl.col("days").sum(), pl.first("window"), pl.max("slack")
    value = {
        "sum": _VALUE.sum() * window / covered,
        "mean": _VALUE.mean(),
        "min": _VALUE.min(),
        "max": _VALUE.max(),
        "last": _VALUE.last(),
    }[aggregate]
    # Half a month gives a fair mean. One lost storm spoils a total or an extreme.
    needed = 0.5 if aggregate == "mean" else 0.9
    finished = pl.first("followed") | (pl.max("end") + slack >= window)
    return (
        readings.group_by(_MONTH)
        .agg(value=value, whole=finished & (covered + slack >= needed * window))
        .filter("whole")
        .drop("whole")
    )


def _dry_spells(days: pl.DataFrame, dry_day: float) -> pl.DataFrame:
    """Give each day the length of the month's run of dry days that ends on it."""
    day = pl.col("day")
    last_wet = pl.when(dry_day <= _VALUE).then(day).otherwise(0).cum_max().over(_MONTH)
    return days.with_columns(value=(day - last_wet).cast(pl.Float64))
