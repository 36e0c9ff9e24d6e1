"""Working on a column's distinct values, of which there are far fewer than rows."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from yieldledger.errors import InputError


def map_distinct(
    cells: pl.DataFrame,
    convert: Callable[..., Iterable[Any]],
    schema: pl.Schema,
    place: Callable[[int], str],
) -> pl.DataFrame:
    """Call `convert` once for each distinct row, and give its results for every row.

    An InputError from `convert` gains the place of the first row that caused it.
    """
    rows = cells.lazy()
    distinct = rows.unique(maintain_order=True).collect(engine="streaming")
    lookup = distinct.lazy().with_row_index("number")
    matched = rows.join(lookup, cells.columns, "left", nulls_equal=True, maintain_order="left")
    numbers = matched.select("number").collect(engine="streaming").to_series()
    results = []
    for number, row in enumerate(distinct.iter_rows()):
        try:
            results.append(tuple(convert(*row)))
        except InputError as error:
            first = (numbers == number).arg_true()[0]
            raise InputError(f"{place(first)}: {error.message}", error.advice) from error
    return pl.DataFrame(results, schema, orient="row")[numbers]
