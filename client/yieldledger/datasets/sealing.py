"""Computing records' seals from their cells."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice

import polars as pl

from yieldledger.records import cells
from yieldledger.records.canonical import canonical_form, canonical_rows
from yieldledger.records.seals import SealKey, seal
from yieldledger.records.table import RECORD

Keying = SealKey | Callable[[int], SealKey]
"""One key for all records, or the key of each `version`."""


def sealed(dataset: str, key: Keying, frame: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    """Give each `wanted` record the seal, as `computed`, of its cells at its `revision`."""
    records = cells.semi_join(cells.positions(frame), wanted).with_row_index("life")
    found = records.select(*RECORD, digest=digests(dataset, frame, records))
    return with_seals(key, cells.left_join(wanted, found))


def with_seals(key: Keying, revisions: pl.DataFrame) -> pl.DataFrame:
    """Replace the `digest` of each `revision` by its seal, as `computed`."""
    versions = pl.lit(0) if isinstance(key, SealKey) else pl.col("version")
    key_of = (lambda _: key) if isinstance(key, SealKey) else key
    digested = revisions.select(*RECORD, "revision", "digest", version=versions).iter_rows()
    seals = [
        digest and seal(digest, key_of(version).record_key(zone, year, number))
        for zone, year, number, digest, version in digested
    ]
    return revisions.drop("digest").with_columns(computed=pl.Series(seals, dtype=pl.String))


def digests(dataset: str, frame: pl.DataFrame, steps: pl.DataFrame) -> pl.Series:
    """Return a record's digest after each step, or null where it has no cells.

    A step lays some `rows` of the frame over those of the earlier steps in its `life`, which is a
    number for a record until it is withdrawn. A life's steps come together and in order. So each
    row is spelt once, however many revisions it stands in.
    """

    def hashed(some: pl.DataFrame) -> list[bytes | None]:
        return [form and hashlib.sha256(form).digest() for form in _forms(dataset, frame, some)]

    # Text takes several times the room of numbers, so only some records are spelt at a time.
    steps = steps.select(*RECORD, "life", "rows", count=pl.col("rows").list.len().fill_null(0))
    steps = steps.with_columns(share=pl.col("count").cum_sum() // _rows_at_once(frame))
    shares = steps.with_columns(pl.max("share").over("life")).partition_by("share")
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        found = [digest for some in threads.map(hashed, shares) for digest in some]
    return pl.Series(found, dtype=pl.Binary)


def _rows_at_once(frame: pl.DataFrame) -> int:
    """Each column has a fixed cost, which a wide table must spread over enough rows."""
    return max(400_000 // frame.width, 1000)


def _forms(dataset: str, frame: pl.DataFrame, steps: pl.DataFrame) -> Iterator[bytes | None]:
    rows = canonical_rows(cells.gather(frame, steps["rows"]))
    counted = steps.select(*RECORD, "life", "count").iter_rows()
    for (zone, year, _), life in groupby(counted, lambda step: step[:-1]):
        standing: dict[str, bytes] = {}
        for *_, count in life:
            standing.update(islice(rows, count))
            yield canonical_form(dataset, zone, year, standing) if standing else None
