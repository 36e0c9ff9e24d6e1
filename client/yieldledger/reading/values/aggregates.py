"""How an attribute's periods combine, by its name, its unit and its first figures."""

import re
from itertools import pairwise
from typing import Literal

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.context import ReadContext
from yieldledger.reading.options import Choice
from yieldledger.reading.times import NEXT_YEARS_WEEK
from yieldledger.reading.values.cells import Cells
from yieldledger.records.description import Aggregate, Attribute
from yieldledger.records.table import ROW
from yieldledger.records.vocabulary import is_derived, parse_unit, quantity, slug, words_of

OfDay = Aggregate | Literal["direction"]

_AVERAGED = {"avg", "mean", "average", "moyenne", "moy", "most", "index", "anomaly"}
_AMOUNTS = {"sum", "showers", "snowfall", "sunshine", "insolation", "runoff", "evaporation"}
_AMOUNTS |= {"evapotranspiration", "et0", "eto", "etp"}
_SHORT_EVAPORATION = re.compile(r"(evap|etr|etm|pet|aet)(_mm(_\w+)?)?")
"""With other words or units, these are ratios such as `P/PET`, radiation or temperatures."""
_STATE = re.compile(
    r"depth|level|height|moisture|soil|niveau|hauteur|wind|vento?|viento|speed|vitesse|[wr][sh]"
    r"|(ws|rh|qv)\d+m|h?umid\w+|humedad|pres+(ure|ion|ao)|ps|dew\w*|clouds?\w*|visibility"
)
"""Words for what is so at a moment, and doesn't add up."""
_ENERGY = re.compile(r"(^|_)([km]?j|k?wh|cal)_c?m_?2$")
_HIGHEST = re.compile(r"(^|_)(t?maxi?|maxim\w+|gusts?|rafales?|rajada|racha)(_|$)")
_LOWEST = re.compile(r"(^|_)(t?mini?|minim\w+)(_|$)")
_MINUTES = re.compile(r"(^|_)(\d+|sunshine|insolation|duration|duree)_min(?![^_])")
_DIRECTION = re.compile(
    r"(^|_)(w(ind)?_?dir(ection)?|wd(\d+m)?|dire(ction|cao|ccion)|dir_(du_)?v[ei]\w+)(_|$)|^dir$"
)
_RUNNING = re.compile(
    r"(^|_)(a?c?cumul\w*|acc?um|acc|acumulad\w|cum|cumsum|running|ytd|since|depuis|to_date)(_|$)"
)
_BARE_AVERAGE = re.compile(r"(long_term_)?(avg|mean|average|moyenne|moy)_mm")
"""It doesn't say of what, and is often the normal rain."""
_SHORT_RAIN = re.compile(r"(p|pp|pr|rsk|pluvio|regen)_(0_1_)?mm")
_LEVELS = ("cm", "m")
"""Units of snow, plants and water tables, where rain is in millimetres."""
_ENOUGH_STEPS, _MANY_RISES, _RISES_TO_A_FALL = 4, 9, 20
_ENOUGH_FIGURES, _MANY_VALUES = 24, 9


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
    dated = any(period for one in cells.slices for _, period in one.dates)
    if not _is_amount(name):
        if not _is_state(name, unit or ""):
            if "clock" in rows and rows.select(ROW).is_duplicated().any():
                raise _sum_or_mean("daily", cells)
            if dated and _may_add_up(name, unit, rows, values):
                raise _sum_or_mean("season", cells)
        return "mean"
    rate = parsed.symbol if parsed and parsed.is_rate and "/month" not in parsed.symbol else None
    if dated:
        return _of_dated_amount(name, rate, _first_record(rows, values), context)
    return "mean" if rate else "sum"


def of_day(name: str, attribute: Attribute) -> OfDay:
    """Say how the readings within a day combine. A month's `tmax` is the mean of days' maxima."""
    how, unit = attribute.aggregate, parse_unit(attribute.unit or "")
    if how == "mean":
        return _instead_of_mean(name) or how
    return "mean" if how == "sum" and unit and unit.is_rate else how


def _instead_of_mean(name: str) -> OfDay | None:
    name = _MINUTES.sub("", "_".join(words_of(name)))
    if _DIRECTION.search(name):
        return "direction"
    return "max" if _HIGHEST.search(name) else "min" if _LOWEST.search(name) else None


def _is_amount(name: str) -> bool:
    words = set(words_of(name))
    named = quantity(name) in ("rain", "production") or _SHORT_RAIN.fullmatch(name)
    named = named or _SHORT_EVAPORATION.fullmatch(name)
    averaged = words & _AVERAGED or _instead_of_mean(name)
    return bool(named or words & _AMOUNTS) and not averaged


def _sum_or_mean(span: Literal["daily", "season"], cells: Cells) -> InputError:
    """Ask of hours, which are combined for good, and of what may be rain in another language."""
    code = "sum-or-mean" if span == "daily" else "amount-or-level"
    other = _instead_of_mean(cells.name) if span == "daily" else None
    choices = [
        Choice("aggregates", how, cells.name, Problem(f"gives-{span}-{how}"))
        for how in ("sum", other or "mean")
    ]
    place = cells.grid.place(header=cells.slices[0].header)
    return InputError(code, **place, name=cells.name, choices=choices)


def _is_state(name: str, unit: str) -> bool:
    words, parsed = words_of(name), parse_unit(unit)
    averaged = not _AVERAGED.isdisjoint(words) and not _BARE_AVERAGE.fullmatch(name)
    # `wetness_min` may count minutes, so a minimum has to be a state's.
    if _instead_of_mean(name) in ("max", "direction") or averaged:
        return True
    if _ENERGY.search(slug(unit) or name):
        return False
    if parsed and parsed.measures in ("temperature", "radiation", "share", "pressure"):
        return True
    is_rate = re.search(r"/ ?(s|h|hr|hour|day)$", unit)
    return bool(is_rate or quantity(name) or any(map(_STATE.fullmatch, words)))


def _may_add_up(name: str, unit: str | None, rows: pl.DataFrame, values: pl.Series) -> bool:
    """Go by the unit. With none, rain keeps going back to zero, and has more values than a flag."""
    if parsed := parse_unit(unit or ""):
        return parsed.measures in ("depth", "mass") and unit not in _LEVELS
    if is_derived(name) or values.min() != 0:
        return False
    figures = pl.concat(_first_zone(rows, values))["value"]
    if len(figures) < _ENOUGH_FIGURES or figures.n_unique() < _MANY_VALUES:
        return False
    dry = figures == 0
    return (dry != dry.shift()).sum() > len(figures) / 10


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
    rises, falls = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    rising = rises >= _MANY_RISES and falls <= rises // _RISES_TO_A_FALL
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
    pairs = list(pairwise(row for row in record.rows() if row[0] < NEXT_YEARS_WEEK))
    within = [(one, other) for one, other in pairs if one[0][:2] == other[0][:2]]
    return [other[1] - one[1] for one, other in within or pairs]


def _first_record(rows: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """Give the first zone's first year, but not one that holds only the next year's first week."""
    years = _first_zone(rows, values)
    stub = len(years[0]) == 1 and years[0]["period"][0] >= NEXT_YEARS_WEEK
    return years[1] if stub and len(years) > 1 else years[0]


def _first_zone(rows: pl.DataFrame, values: pl.Series) -> list[pl.DataFrame]:
    """Give each year of the first zone, as its periods and values in order."""
    at = values.is_not_null().arg_max() or 0
    own = rows.select("year", "period", value=values).filter(rows["zone"] == rows["zone"][at])
    years = own.drop_nulls(["period", "value"]).partition_by("year", include_key=False)
    return [one.sort("period", maintain_order=True) for one in years]
