"""A record's canonical form: RFC 8785 JSON, built a column at a time (docs/formats.md)."""

import json
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import polars as pl

from yieldledger.records.table import ROW

FORMAT = 1

_string = json.JSONEncoder(ensure_ascii=False).encode


def canonical_form(dataset: str, zone: str, year: int | None, rows: Mapping[str, bytes]) -> bytes:
    """Put a record together from its `canonical_rows`."""
    cells = b",".join(sorted(rows.values()))  # A row starts with its period.
    name = f'"dataset":{_string(dataset)},"format":{FORMAT},"year":{year or "null"}'
    return b'{"cells":{%b},%b,"zone":%b}' % (cells, name.encode(), _string(zone).encode())


def canonical_rows(cells: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    """Yield the period and the canonical text of each row of a table's frame."""
    row = [pl.lit('"'), pl.col("period"), pl.lit('":{'), *_members(cells), pl.lit("}")]
    texts = cells.select(pl.concat_str(row, ignore_nulls=True).cast(pl.Binary)).to_series()
    return zip(cells["period"].to_list(), texts.to_list(), strict=True)


def formless(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that have no canonical form. A false period could spell other cells."""
    periods = cells["period"].unique()
    true = periods.filter(periods.str.contains(r"^([0-9]{2}(-[0-9]{2})?)?$")).to_list()
    false = ~pl.col("period").is_in(true).fill_null(False)
    return cells.filter(pl.any_horizontal(false, ~pl.col(pl.Float64).is_finite()))


def _members(cells: pl.DataFrame) -> Iterator[pl.Expr]:
    """Yield each attribute's name and value in turn, both null where the cell is absent."""
    follows = pl.repeat(False, len(cells), eager=True)
    for name in sorted(set(cells.columns) - set(ROW), key=lambda name: name.encode("utf-16-be")):
        present, key = cells[name].is_not_null(), f"{_string(name)}:"
        yield pl.when(present & follows).then(pl.lit(f",{key}")).when(present).then(pl.lit(key))
        yield pl.lit(_values(cells[name]))
        follows |= present


def _values(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return _spell_each(column, _string)
    # polars finds the shortest digits quickly, but where and how it writes an exponent or a
    # zero's sign changes between releases. Only its plain decimals are kept.
    text = column.cast(pl.String).str.strip_suffix(".0")
    ordinary = column.abs().is_between(1e-6, 1e20) | (text == "0")
    unusual = text.str.contains("e", literal=True) | ~ordinary
    places = unusual.arg_true()
    return (
        text.scatter(places, _spell_each(column.gather(places), _number)) if len(places) else text
    )


def _spell_each(column: pl.Series, spell: Callable[[Any], str]) -> pl.Series:
    distinct = column.drop_nulls().unique()
    spelt = pl.Series([spell(value) for value in distinct], dtype=pl.String)
    return column.replace_strict(distinct, spelt, default=None, return_dtype=pl.String)


def _number(number: float) -> str:
    """Write a number as ECMAScript does."""
    if number == 0:
        return "0"
    if 1e-6 <= abs(number) < 1e21:
        return f"{Decimal(repr(number)):f}".removesuffix(".0")
    digits, exponent = repr(number).split("e")
    return f"{digits}e{int(exponent):+d}"
