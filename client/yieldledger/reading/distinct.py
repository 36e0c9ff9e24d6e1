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
    numbered = cells.with_row_index("first")
    distinct = numbered.group_by(cells.columns).agg(pl.col("first").min()).sort("first")
    results = []
    for *row, first in distinct.iter_rows():
        try:
            results.append(tuple(convert(*row)))
        except InputError as error:
            raise InputError(f"{place(first)}: {error.message}", error.advice) from error
    lookup = distinct.drop("first").with_row_index("result")
    matched = cells.join(lookup, cells.columns, "left", nulls_equal=True, maintain_order="left")
    return pl.DataFrame(results, schema, orient="row")[matched["result"]]
