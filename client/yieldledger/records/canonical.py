"""A record's canonical form: RFC 8785 JSON, built a column at a time (docs/formats.md)."""

import json
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import polars as pl

from yieldledger.records.table import ROW

FORMAT = 1

_EXACT = 2.0**53
"""Below it, the shortest digits of a whole number are all of its digits."""
_string = json.JSONEncoder(ensure_ascii=False).encode


def canonical_form(dataset: str, zone: str, year: int | None, rows: Mapping[str, bytes]) -> bytes:
    """Put a record together from its `canonical_rows`."""
    cells = b",".join(sorted(rows.values()))  # A row starts with its period.
    name = f'"dataset":{_string(dataset)},"format":{FORMAT},"year":{year or "null"}'
    return b'{"cells":{%b},%b,"zone":%b}' % (cells, name.encode(), _string(zone).encode())


def canonical_rows(
    cells: pl.DataFrame, runs: pl.Series | None = None
) -> Iterator[tuple[str, bytes]]:
    """Yield the period and the canonical text of each row of a table's frame.

    Rows that have the same number in `runs` come as one text, under the period of the first. They
    must be neighbours in their record, and in order.
    """
    row = [pl.lit('"'), pl.col("period"), pl.lit('":{'), *_members(cells), pl.lit("}")]
    rows = cells.select("period", text=pl.concat_str(row, ignore_nulls=True))
    if runs is not None:
        rows = rows.group_by(run=runs, maintain_order=True).agg(pl.first("period"), "text")
        rows = rows.with_columns(pl.col("text").list.join(","))
    return zip(rows["period"].to_list(), rows["text"].cast(pl.Binary).to_list(), strict=True)


def formless(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that have no canonical form. A false period could spell other cells."""
    periods = cells["period"].unique()
    true = periods.filter(periods.str.contains(r"^([0-9]{2}(-[0-9]{2})?)?$")).to_list()
    false = ~pl.col("period").is_in(true).fill_null(False)
    return cells.filter(pl.any_horizontal(false, ~pl.col(pl.Float64).is_finite()))


def _members(cells: pl.DataFrame) -> Iterator[pl.Expr]:
    """Yield each attribute's name and value in turn, both null where the cell is absent."""
    follows = pl.Series([False])  # A series of one stands for every row.
    for name in sorted(set(cells.columns) - set(ROW), key=lambda name: name.encode("utf-16-be")):
        column, key = cells[name], f"{_string(name)}:"
        if column.has_nulls():
            present = column.is_not_null()
            yield pl.when(present & follows).then(pl.lit(f",{key}")).when(present).then(pl.lit(key))
            follows |= present
        else:
            yield pl.when(follows).then(pl.lit(f",{key}")).otherwise(pl.lit(key))
            follows = pl.Series([True])
        yield pl.lit(_values(column))


def _values(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return _spell_each(column, _string)
    # polars finds the shortest digits quickly, but where and how it writes an exponent or a
    # zero's sign changes between releases. Only its integers and plain decimals are kept.
    text, size = column.cast(pl.String), column.abs()
    whole = (column.floor() == column) & (size < _EXACT)
    unusual = ~size.is_between(1e-6, _EXACT, "left")
    if "e" in text.str.join().item():
        unusual |= text.str.contains("e", literal=True)
    if len(places := whole.arg_true()):
        text.scatter(places, column.gather(places).cast(pl.Int64).cast(pl.String))
    if len(places := (unusual & ~whole).arg_true()):
        text.scatter(places, _spell_each(column.gather(places), _number))
    return text


def _spell_each(column: pl.Series, spell: Callable[[Any], str]) -> pl.Series:
    distinct = column.drop_nulls().unique()
    spelt = pl.Series([spell(value) for value in distinct], dtype=pl.String)
    return column.replace_strict(distinct, spelt, default=None, return_dtype=pl.String)


def _number(number: float) -> str:
    """Write a number other than zero as ECMAScript does."""
    if 1e-6 <= abs(number) < 1e21:
        return f"{Decimal(repr(number)):f}".removesuffix(".0")
    digits, exponent = repr(number).split("e")
    return f"{digits}e{int(exponent):+d}"
