"""Parquet files, and pandas and polars frames."""

import io
from typing import Any

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.grid import TextGrid, in_file

FRAME = "DataFrame"


def read_parquet(content: bytes, source: str) -> TextGrid:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        limits.check_shape(
            scan.select(pl.len()).collect().item(), len(scan.collect_schema()), in_file(source)
        )
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError("damaged-parquet", file=source) from error
    return read_polars(frame.drop("__index_level_0__", strict=False), source)


def read_polars(frame: pl.DataFrame, source: str = FRAME) -> TextGrid:
    return _grid(frame.columns, frame.get_columns(), source)


def read_pandas(frame: Any) -> TextGrid:
    """Take each column through Python's own values, since pyarrow may not be installed."""
    limits.check_shape(len(frame), len(frame.columns), in_file(FRAME))
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = [" ".join(map(str, name if isinstance(name, tuple) else [name])) for name in frame]
    return _grid(header, [_from_pandas(column) for _, column in frame.items()], FRAME)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(f"f{column.dtype.itemsize}", na_value=float("nan")))
    positions, values = column.factorize()
    texts = pl.Series([*map(str, values), None], dtype=pl.String)
    return texts.gather(pl.Series(positions))  # A missing value is at -1.


def _grid(header: list[str], columns: list[pl.Series], source: str) -> TextGrid:
    if not columns:
        raise InputError("empty-file", file=source)
    limits.check_shape(len(columns[0]), len(columns), in_file(source))
    cells = pl.DataFrame({str(at): _spell(column, source) for at, column in enumerate(columns)})
    return TextGrid(source, header, cells, pl.int_range(1, cells.height + 1, eager=True))


def _spell(column: pl.Series, source: str) -> pl.Series:
    if column.dtype.is_float():
        return spell_floats(column)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise InputError(
            "column-of-objects", file=source, column=column.name, kind=str(column.dtype)
        )
    return column.cast(pl.String)


def spell_floats(column: pl.Series) -> pl.Series:
    """Give the shortest text that names each number, so that a Float32 0.85 stays 0.85."""
    return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
