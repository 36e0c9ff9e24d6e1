"""What the store holds for a batch: its manifest, and a Parquet object of cells for each page."""

import io
from typing import Literal

import polars as pl
from msgspec import UNSET, Struct, UnsetType

from yieldledger.errors import VerificationError
from yieldledger.problems import Problem
from yieldledger.quality import Finding
from yieldledger.records import cells
from yieldledger.records.description import Description
from yieldledger.records.table import RECORD, ROW, ROW_SCHEMA


class Manifest(Struct, frozen=True):
    description: Description
    names: dict[str, str]
    """Every zone of the dataset so far, as its owner first wrote it, by key."""
    findings: list[Finding]
    cells: list[str]
    """For each page, the seal of the cells that the batch adds or changes in its records."""
    set_aside: list[tuple[int, int]] | UnsetType = UNSET
    """Each version that was set aside so far, with the later one that did it."""
    format: Literal[1] = 1


class Text(Struct, frozen=True):
    """A reason, a dispute or an answer."""

    text: str
    format: Literal[1] = 1


def concerning(findings: list[Finding], records: pl.DataFrame) -> list[Finding]:
    """Keep the findings on some records: on one of them, on its zone, or on a whole file."""
    if not findings:
        return []
    zones = list({f.zone for f in findings if f.zone is not None})
    named = set(records.select(RECORD).filter(pl.col("zone").is_in(zones)).iter_rows())
    named |= {(zone, None) for zone, _ in named}
    return [f for f in findings if (f.zone, f.year) in named or (len(records) and f.zone is None)]


def pack(frame: pl.DataFrame) -> bytes:
    used = sorted(name for name in cells.attributes(frame) if frame[name].count())
    content = io.BytesIO()
    frame[[*ROW, *used]].rechunk().write_parquet(
        content, compression="zstd", compression_level=1, statistics=False
    )
    return content.getvalue()


def unpack(content: bytes, description: Description, what: Problem) -> pl.DataFrame:
    try:
        frame = pl.read_parquet(content)
    except pl.exceptions.PolarsError as error:
        raise VerificationError("sealed-unreadable", what=what) from error
    if not ROW_SCHEMA.items() <= frame.schema.items() <= schema(description).items():
        raise VerificationError("columns-undescribed", what=what)
    return frame


def schema(description: Description) -> dict[str, pl.DataType]:
    types = {"number": pl.Float64(), "text": pl.String()}
    described = sorted(description.attributes.items())
    return dict(ROW_SCHEMA) | {name: types[attribute.type] for name, attribute in described}
