"""How an attribute's periods combine, by its name, its unit and its first figures."""

import re
from itertools import pairwise

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.options import Choice
from yieldledger.reading.values.cells import Cells
from yieldledger.records.description import Aggregate
from yieldledger.records.vocabulary import Unit, parse_unit, quantity

_AVERAGED = {"avg", "mean", "average", "moyenne", "moy", "max", "min", "most", "index", "anomaly"}
_AMOUNTS = {"sum", "showers", "snowfall", "sunshine", "insolation", "runoff", "evaporation"}
_AMOUNTS |= {"evapotranspiration", "et0", "eto", "etp"}
_LEVELS = {"depth", "level", "height", "moisture", "soil", "niveau", "hauteur"}
_RUNNING = re.compile(
    r"(^|_)(a?c?cumul\w*|acc?um|acc|acumulad\w|cum|cumsum|running|ytd|since|depuis|to_date)(_|$)"
)
_SHORT_RAIN = re.compile(r"(p|pp|pr|rsk|pluvio|regen)_(0_1_)?mm")
_ENOUGH_STEPS, _MANY_RISES = 4, 9


def usual_aggregate(
    cells: Cells, unit: str | None, rows: pl.DataFrame, values: pl.Series, context: ReadContext
) -> Aggregate:
    """Amounts are summed, a running total takes its last figure, and the rest are averaged."""
    name, parsed = cells.name, parse_unit(unit or "")
    if of_export := cells.grid.export.aggregates.get(name):
        return of_export
    if "rolling" in name.split("_"):
        return "last"
    if _RUNNING.search(name):
        return _of_running_total(name, _steps(_first_record(rows, values)), context)
    if not _is_amount(name):
        if "clock" in rows:
            _check_not_a_depth(cells, parsed)
        return "mean"
    rate = parsed.symbol if parsed and parsed.is_rate and "/month" not in parsed.symbol else None
    if any(period for one in cells.slices for _, period in one.dates):
        return _of_dated_amount(name, rate, _first_record(rows, values), context)
    return "mean" if rate else "sum"


def _is_amount(name: str) -> bool:
    words = set(name.split("_"))
    named = quantity(name) in ("rain", "production") or _SHORT_RAIN.fullmatch(name)
    return bool(named or words & _AMOUNTS) and words.isdisjoint(_AVERAGED)


def _check_not_a_depth(cells: Cells, unit: Unit | None) -> None:
    """Hours are combined before they are signed, so a wrong guess could not be undone."""
    depth = unit and unit.measures == "depth" and not unit.is_rate
    if depth and (_AVERAGED | _LEVELS).isdisjoint(cells.name.split("_")):
        choices = [
            Choice("aggregates", how, cells.name, Problem(f"gives-daily-{how}"))
            for how in ("sum", "mean")
        ]
        place = cells.grid.place(header=cells.slices[0].header)
        raise InputError("sum-or-mean", **place, choices=choices)


def _of_running_total(name: str, steps: list[float], context: ReadContext) -> Aggregate:
    """`Cumul` may be each dekad's own. A running total falls only where it was corrected."""
    if len(steps) >= _ENOUGH_STEPS and sum(step < 0 for step in steps) > max(1, len(steps) / 10):
        context.guess(Problem.of("guess-not-running", name=name))
        return "sum"
    context.guess(Problem.of("guess-running-total", name=name))
    return "last"


def _of_dated_amount(
    name: str, rate: str | None, first: pl.DataFrame, context: ReadContext
) -> Aggregate:
    steps = _steps(first)
    rising = sum(step > 0 for step in steps) >= _MANY_RISES and min(steps) >= 0
    if rising and quantity(name) == "rain":
        return _of_running_total(name, steps, context)
    if not rate:
        return "sum"
    # A day's mm/day is that day's amount; a dekad's or a month's is a rate.
    days = first["period"].cast(pl.String).str.slice(3).cast(pl.Int8, strict=False).drop_nulls()
    daily = len(days) == 1 or (days.diff() == 1).any()
    return "sum" if daily and rate.endswith("/day") else "mean"


def _steps(record: pl.DataFrame) -> list[float]:
    """Give the changes between readings, but not across months, where a total may start anew."""
    pairs = list(pairwise(record.rows()))
    within = [(one, other) for one, other in pairs if one[0][:2] == other[0][:2]]
    return [other[1] - one[1] for one, other in within or pairs]


def _first_record(rows: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """Give the first zone's first year of periods and values, in order."""
    at = values.is_not_null().arg_max() or 0
    own = (rows["zone"] == rows["zone"][at]) & rows["year"].eq_missing(rows["year"][at])
    record = pl.DataFrame({"period": rows["period"], "value": values}).filter(own)
    return record.drop_nulls().sort("period", maintain_order=True)
