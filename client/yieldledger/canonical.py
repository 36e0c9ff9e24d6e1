"""A record's canonical form: RFC 8785 JSON, built a column at a time (docs/formats.md)."""

import hashlib
import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import polars as pl

from yieldledger.table import RECORD, ROW

FORMAT = 1


def canonical_forms(dataset: str, cells: pl.DataFrame) -> pl.DataFrame:
    """Return the `zone`, `year` and canonical `text` of each record in a table's frame."""
    row = [pl.lit('"'), pl.col("period"), pl.lit('":{'), *_members(cells), pl.lit("}")]
    rows = cells.select(*RECORD, text=pl.concat_str(row, ignore_nulls=True))
    records = rows.group_by(RECORD).agg("text")
    text = pl.concat_str(
        pl.lit('{"cells":{'),
        pl.col("text").list.sort().list.join(","),  # A row starts with its period.
        pl.lit(f'}},"dataset":{_string(dataset)},"format":{FORMAT},"year":'),
        pl.col("year").cast(pl.String).fill_null("null"),
        pl.lit(',"zone":'),
        pl.lit(_values(records["zone"])),
        pl.lit("}"),
    )
    return records.select(*RECORD, text=text)


def digests(dataset: str, cells: pl.DataFrame) -> pl.DataFrame:
    """Return the `zone`, `year` and SHA-256 `digest` of each record."""
    forms = canonical_forms(dataset, cells)
    hashed = [hashlib.sha256(text).digest() for text in forms["text"].cast(pl.Binary)]
    return forms.select(*RECORD, digest=pl.Series(hashed, dtype=pl.Binary))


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


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _number(number: float) -> str:
    """Write a number as ECMAScript does."""
    if number == 0:
        return "0"
    if 1e-6 <= abs(number) < 1e21:
        return f"{Decimal(repr(number)):f}".removesuffix(".0")
    digits, exponent = repr(number).split("e")
    return f"{digits}e{int(exponent):+d}"
