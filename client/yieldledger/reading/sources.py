"""A file, a folder or a frame into grids. A file's format goes by its contents."""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import polars as pl

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.delimited import read_delimited
from yieldledger.reading.frames import read_pandas, read_parquet, read_polars
from yieldledger.reading.grid import Grid
from yieldledger.reading.options import Context

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


class Upload(NamedTuple):
    """A file that is not on the disk."""

    name: str
    content: bytes


Source = str | os.PathLike[str] | Upload | pl.DataFrame | PandasFrame


def open_source(source: Source, context: Context) -> list[Grid]:
    if isinstance(source, pl.DataFrame):
        return [read_polars(source)]
    if isinstance(source, Upload):
        return _open_file(source, context)
    if isinstance(source, str | os.PathLike):
        try:
            return [
                grid for path in _files(Path(source)) for grid in _open_file(_loaded(path), context)
            ]
        except OSError as error:
            raise InputError(f"Can't read {error.filename or source}: {error.strerror}.") from error
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return [read_pandas(source)]
    raise InputError(f"Can't read a {type(source).__name__}: give a path or a data frame.")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith((".", "~$"))
    ]
    if not files:
        raise InputError(f"The folder {path} holds no {', '.join(_SUFFIXES)} file.")
    return files


def _loaded(path: Path) -> Upload:
    limits.FILE_BYTES.check(path.stat().st_size, path.name)
    return Upload(path.name, path.read_bytes())


def _open_file(upload: Upload, context: Context) -> list[Grid]:
    source, start = upload
    limits.FILE_BYTES.check(len(start), source)
    with io.BytesIO(start) as file:
        if start.startswith(_OLD_EXCEL):
            raise InputError(
                f"{source} is an .xls workbook, or one with a password.",
                "Save it as .xlsx, without a password.",
            )
        if start.startswith(b"PK\x03\x04"):
            from yieldledger.reading.workbook import read_workbook  # It is slow to import.

            grids = read_workbook(file.read(), source, context)
        elif start.startswith(b"PAR1"):
            grids = [read_parquet(file.read(), source)]
        else:
            grids = [read_delimited(file, source, context)]
    return [replace(grid, stem=Path(source).stem) for grid in grids]
