"""Computing records' seals from their cells."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice

import polars as pl

from yieldledger.records import cells
from yieldledger.records.canonical import canonical_form, canonical_rows
from yieldledger.records.seals import SealKey, seal
from yieldledger.records.table import RECORD, STARTS_RECORD

Keying = SealKey | Callable[[int], SealKey]
"""One key for all records, or the key of each `version`."""

_SHARES_AHEAD = 2


def sealed(dataset: str, key: Keying, frame: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    """Give each `wanted` record the seal, as `computed`, of its cells at its `revision`."""
    wanted = wanted.sort(RECORD, maintain_order=True)
    steps = cells.left_join(wanted, cells.positions(frame)).with_columns(
        life=STARTS_RECORD.cum_sum(), rows=pl.when(STARTS_RECORD).then("rows")
    )
    return wanted.with_columns(computed=seals_after(dataset, key, frame, steps))


def seals_after(dataset: str, key: Keying, frame: pl.DataFrame, steps: pl.DataFrame) -> pl.Series:
    """Return the seal of a record's `revision` after each step, or null where it has no cells.

    A step lays some `rows` of the frame over those of the earlier steps in its `life`, which is a
    number for a record until it is withdrawn. A life's steps come together and in order. So each
    row is spelt once, however many revisions it stands in.
    """
    key_of = (lambda _: key) if isinstance(key, SealKey) else key
    steps = steps.select(
        *RECORD,
        "life",
        "revision",
        version=pl.lit(0) if isinstance(key, SealKey) else "version",
        rows="rows",
        count=pl.col("rows").list.len().fill_null(0),
        alone=pl.col("life").is_unique(),
    )
    texts = pl.when("alone").then(pl.col("count").clip(0, 1)).otherwise("count")
    rows, seals = _spelt(frame, steps), list[str | None]()
    counted = steps.select(*RECORD, "life", "revision", "version", texts).iter_rows()
    for (zone, year, _), life in groupby(counted, lambda step: step[:3]):
        standing: dict[str, bytes] = {}
        for _, _, _, revision, version, count in life:
            standing.update(islice(rows, count))
            if standing:
                digest = hashlib.sha256(canonical_form(dataset, zone, year, standing)).digest()
                seals.append(seal(digest, key_of(version).record_key(zone, year, revision)))
            else:
                seals.append(None)
    return pl.Series(seals, dtype=pl.String)


def _spelt(frame: pl.DataFrame, steps: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    """Yield the steps' canonical rows. Those of a step that is `alone` in its life come as one.

    Text takes several times the room of numbers, so threads spell only a few shares ahead.
    """
    frame = frame.drop(RECORD)

    def spell(share: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
        at = share.explode("rows").drop_nulls()
        at = at.with_columns(frame["period"][at["rows"]]).sort("step", "period")
        runs = (~at["alone"] | at["step"].ne_missing(at["step"].shift())).cum_sum()
        return canonical_rows(frame[at["rows"]], runs)

    share = pl.col("count").cum_sum() // _rows_at_once(frame)
    shares = steps.select("rows", "alone", share=share).with_row_index("step").partition_by("share")
    with ThreadPoolExecutor(_SHARES_AHEAD) as threads:
        ahead = deque(threads.submit(spell, share) for share in shares[:_SHARES_AHEAD])
        for following in shares[_SHARES_AHEAD:]:
            ahead.append(threads.submit(spell, following))
            yield from ahead.popleft().result()
        for spelling in ahead:
            yield from spelling.result()


def _rows_at_once(frame: pl.DataFrame) -> int:
    """Each column has a fixed cost, which a wide table must spread over enough rows."""
    return max(250_000 // frame.width, 1000)
