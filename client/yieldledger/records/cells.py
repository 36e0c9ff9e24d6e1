"""Arithmetic on frames of cells, shaped as `Table.frame`: merging, comparing and counting."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from yieldledger.problems import Problem, words
from yieldledger.problems.wording import quoted
from yieldledger.records.table import RECORD, ROW, ROW_SCHEMA, STARTS_RECORD

Value = float | str | None

_OLD = "\0old"
_NAMED = 10


@dataclass(frozen=True)
class Change:
    """One cell that isn't as it was certified. `before` is None where it wasn't certified."""

    zone: str
    year: int | None
    period: str
    attribute: str
    before: Value
    after: Value

    def __str__(self) -> str:
        cell = f"{self.attribute} ({self.period})" if self.period else self.attribute
        return words("cell-changed", cell=cell, before=spelt(self.before), after=spelt(self.after))


@dataclass(frozen=True)
class Difference:
    """The cells of one frame that another lacks, and those for which it has another value."""

    added: pl.DataFrame
    changed: pl.DataFrame


def spelt(value: Value) -> str:
    """Write a cell for a person: a number with all its digits, or text between quotes."""
    if value is None:
        return words("no-value")
    return quoted(value) if isinstance(value, str) else words("exact-number", number=value)


def label(zone: str, year: int | None) -> str:
    """Name a record to a person."""
    return record_name(zone, year).text


def record_name(zone: str, year: int | None) -> Problem:
    if year is None:
        return Problem.of("static-record", zone=zone)
    return Problem.of("yearly-record", zone=zone, year=year)


def name_some(records: Sequence[tuple[str, int | None]]) -> Problem:
    """Name the first few of some zones and years, and count the rest."""
    named = [record_name(*record) for record in records[:_NAMED]]
    if len(records) > _NAMED:
        return Problem.of("some-records", records=named, more=len(records) - _NAMED)
    return Problem.of("all-records", records=named)


def name_records(frame: pl.DataFrame, names: Mapping[str, str]) -> Problem:
    found = records(frame).sort(RECORD).iter_rows()
    return name_some([(names.get(zone, zone), year) for zone, year in found])


def empty() -> pl.DataFrame:
    return pl.DataFrame(schema=ROW_SCHEMA)


def attributes(cells: pl.DataFrame) -> list[str]:
    return [name for name in cells.columns if name not in ROW]


def counts(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the `count` of each record's cells."""
    filled = pl.sum_horizontal(0, *(cells[name].is_not_null() for name in attributes(cells)))
    return cells.select(*RECORD, count=filled).group_by(RECORD).agg(pl.sum("count"))


def records(cells: pl.DataFrame) -> pl.DataFrame:
    # A record's rows mostly come together, and comparing neighbours is quicker than hashing.
    return cells.select(RECORD).filter(STARTS_RECORD).unique()


def positions(cells: pl.DataFrame) -> pl.DataFrame:
    """Return where each record's `rows` are."""
    numbered = cells.select(RECORD).with_row_index("rows")
    firsts = numbered.filter(STARTS_RECORD)
    if len(firsts) * 2 < len(cells) and len(firsts) == firsts.n_unique(RECORD):
        # Each record's rows come together, so they need no hashing.
        ends = pl.col("rows").shift(-1, fill_value=len(cells))
        return firsts.select(*RECORD, rows=pl.int_ranges("rows", ends, dtype=pl.UInt32))
    return numbered.group_by(RECORD, maintain_order=True).agg("rows")


def gather(cells: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Return the rows at some `positions`, of which a null has none."""
    return cells[rows.explode().drop_nulls()]


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Put together frames that share no row."""
    return pl.concat([empty(), *frames], how="diagonal")


def semi_join(frame: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `frame` whose record is in `others`."""
    return _join(frame, others.select(RECORD), RECORD, "semi") if len(others) else frame.clear()


def anti_join(frame: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `frame` whose record isn't in `others`."""
    return _join(frame, others.select(RECORD), RECORD, "anti")


def left_join(frame: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Give each row of `frame` the other columns of its record in `others`, or nulls."""
    return _join(frame, others, RECORD, "left")


def merge(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Lay `new` over `old`, cell by cell. What it leaves out stays."""
    if old.is_empty() or new.is_empty():
        return new if old.is_empty() else old
    both = _join(new, old, ROW, "full")
    shared = [name for name in attributes(new) if name in old.columns]
    merged = [both[name].fill_null(both[name + _OLD]) for name in shared]
    return both.with_columns(merged).drop(name + _OLD for name in shared)


def compare(old: pl.DataFrame, new: pl.DataFrame) -> Difference:
    if old.is_empty():
        return Difference(new, empty())
    rows, pairs = _pairs(old, new)
    added = [pl.when(before.is_null()).then(after).alias(after.name) for before, after in pairs]
    changed = [pl.when(before != after).then(after).alias(after.name) for before, after in pairs]
    return Difference(_filled(rows.with_columns(added)), _filled(rows.with_columns(changed)))


def changes(old: pl.DataFrame, new: pl.DataFrame, names: Mapping[str, str]) -> list[Change]:
    """List the cells of `new` that differ from those of `old`, with zones as they are written."""
    if new.is_empty():
        return []
    rows, pairs = _pairs(old, new)
    found = [
        Change(names.get(zone, zone), year, period, after.name, was, now)
        for before, after in pairs
        for zone, year, period, was, now in rows.with_columns(before=before, after=after)
        .filter(after.is_not_null() & after.ne_missing(before))
        .iter_rows()
    ]
    return sorted(found, key=lambda cell: (cell.zone, cell.year or 0, cell.period, cell.attribute))


def _pairs(
    old: pl.DataFrame, new: pl.DataFrame
) -> tuple[pl.DataFrame, list[tuple[pl.Series, pl.Series]]]:
    """Return the rows of `new`, and each attribute's old and new values in those rows."""
    names = attributes(new)
    absent = [pl.lit(None, new.schema[name]).alias(name) for name in names if name not in old]
    both = _join(new, old.with_columns(absent), ROW, "left")
    return both.select(ROW), [(both[name + _OLD], both[name]) for name in names]


def _filled(cells: pl.DataFrame) -> pl.DataFrame:
    filled = (cells[name].is_not_null() for name in attributes(cells))
    return cells.filter(pl.any_horizontal(False, *filled))


def _join(
    left: pl.DataFrame,
    right: pl.DataFrame,
    on: tuple[str, ...],
    how: Literal["semi", "anti", "left", "full"],
) -> pl.DataFrame:
    # Static records have a null year, and must match each other. Order is kept so that sending a
    # file again stores the same bytes.
    return left.join(
        right, on, how, suffix=_OLD, nulls_equal=True, coalesce=True, maintain_order="left_right"
    )
