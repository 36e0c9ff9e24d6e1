"""A study's tables as files."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from yieldledger.files import write_file
from yieldledger.writing import frame_csv


def save(out: str | Path, tables: Mapping[str, pl.DataFrame]) -> list[Path]:
    """Write each table to `out` as NAME.csv."""
    paths = {Path(out, f"{name}.csv"): table for name, table in tables.items()}
    for path, table in paths.items():
        write_file(path, frame_csv(table))
    return list(paths)
