"""A file, a folder, an upload or a frame into grids. A file's format goes by its contents."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Protocol

import polars as pl

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.formats.frames import read_pandas, read_parquet, read_polars
from yieldledger.reading.formats.text import read_text
from yieldledger.reading.grid import TextGrid, in_file

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".wth")
"""Not `.ods`, which is often kept beside the CSV that was saved from it."""
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_UNREAD = {
    suffix: name
    for name, suffixes in {
        "Stata": ".dta",
        "SPSS": ".sav .zsav",
        "SAS": ".sas7bdat .xpt",
        "R": ".rds .rda .rdata",
        "OpenDocument Text": ".odt",
        "Excel Binary": ".xlsb",
        "Numbers": ".numbers",
        "Access": ".mdb .accdb",
        "dBase": ".dbf",
        "Shapefile": ".shp",
        "NetCDF": ".nc .nc4",
        "HDF": ".h5 .hdf .hdf5",
        "GeoTIFF": ".tif .tiff",
        "PDF": ".pdf",
        "Word": ".doc .docx",
        "JSON": ".json .geojson",
        "HTML": ".html .htm",
    }.items()
    for suffix in suffixes.split()
}
_ARCHIVES = (".zip", ".gz", ".7z", ".rar", ".bz2", ".xz", ".tgz")


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


class Upload(NamedTuple):
    """A file that is not on the disk. A list of them is read as a folder is."""

    name: str
    content: bytes


Source = str | os.PathLike[str] | Upload | list[Upload] | pl.DataFrame | PandasFrame


def open_source(source: Source, context: ReadContext) -> list[TextGrid]:
    if isinstance(source, pl.DataFrame):
        return [read_polars(source)]
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return [read_pandas(source)]
    return [grid for file in _files(source, context) for grid in _open_file(file, context)]


def _files(source: object, context: ReadContext) -> Iterator[Upload]:
    if isinstance(source, Upload):
        yield source
    elif source and isinstance(source, list) and all(isinstance(one, Upload) for one in source):
        yield from source
    elif isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            for file in _in_folder(path, context) if path.is_dir() else [path]:
                limits.FILE_BYTES.check(file.stat().st_size, in_file(file.name))
                yield Upload(file.name, file.read_bytes())
        except OSError as error:
            named = str(error.filename or path)
            raise InputError("cannot-read", file=named, reason=error.strerror) from error
    else:
        raise InputError("not-a-source", kind=type(source).__name__)


def _in_folder(folder: Path, context: ReadContext) -> list[Path]:
    visible = [file for file in sorted(folder.iterdir()) if not file.name.startswith((".", "~$"))]
    tables = [file for file in visible if file.suffix.lower() in _SUFFIXES]
    if not tables:
        raise InputError("folder-without-tables", file=str(folder), suffixes=_SUFFIXES)
    if others := [file.name for file in visible if file.suffix.lower() not in _SUFFIXES]:
        context.note(Problem.of("left-out-files", count=len(others), names=others[:5]))
    return tables


def _open_file(file: Upload, context: ReadContext) -> list[TextGrid]:
    name, content = file
    limits.FILE_BYTES.check(len(content), in_file(name))
    _check_format(file)
    if content.startswith((_ZIP, _OLD_OFFICE)):
        from yieldledger.reading.formats.workbooks import read_workbook  # It is slow to import.

        grids = read_workbook(content, name, context)
    elif content.startswith(b"PAR1"):
        grids = [read_parquet(content, name)]
    else:
        grids = [read_text(content, name, context)]
    return [replace(grid, stem=PurePath(name).stem) for grid in grids]


def _check_format(file: Upload) -> None:
    """Say what a file is, where it is of a kind that isn't read."""
    suffix, start = PurePath(file.name).suffix.lower(), file.content[:200].lstrip().lower()
    if start.startswith((b"<!doctype html", b"<html", b"<table")):  # Portals save these as .xls.
        suffix = ".html"
    elif b"application/vnd.oasis.opendocument.text" in start:
        suffix = ".odt"
    if suffix in _ARCHIVES:
        raise InputError("file-is-archive", file=file.name)
    if suffix in _UNREAD:
        raise InputError("unread-format", file=file.name, format=_UNREAD[suffix])
