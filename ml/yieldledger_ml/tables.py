"""Results' tables as files."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from yieldledger.records.csv import frame_csv
from yieldledger.storage.files import write_file


def save(out: str | Path, tables: Mapping[str, pl.DataFrame]) -> list[Path]:
    """Write each table to `out` as NAME.csv."""
    paths = {Path(out, f"{name}.csv"): table for name, table in tables.items()}
    for path, table in paths.items():
        write_file(path, frame_csv(table))
    return list(paths)
