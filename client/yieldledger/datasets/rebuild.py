"""Rebuilding records from the store, a revision at a time, against the seals on the ledger."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from yieldledger.canonical import digests
from yieldledger.datasets import cells
from yieldledger.datasets.dataset import Dataset
from yieldledger.errors import VerificationError
from yieldledger.progress import track
from yieldledger.seals import SealKey, seal
from yieldledger.table import RECORD

_NAMED = 10


@dataclass(frozen=True)
class Step:
    """The n-th revision of every record that has one, and those records' cells around it."""

    revisions: pl.DataFrame
    before: pl.DataFrame
    after: pl.DataFrame


def sealed(dataset: str, key: SealKey, frame: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    """Give each `wanted` record the seal, as `computed`, of its cells at its `revision`."""
    found = cells.beside(wanted, digests(dataset, frame))
    seals = [
        digest and seal(digest, key.record_key(zone, year, revision))
        for zone, year, revision, digest in found.select(*RECORD, "revision", "digest").iter_rows()
    ]
    return found.drop("digest").with_columns(computed=pl.Series(seals, dtype=pl.String))


def rebuild(dataset: Dataset, revisions: pl.DataFrame) -> pl.DataFrame:
    """Return the checked cells of the records in `revisions`, as the last of those leaves them."""
    finished, latest = [], cells.nothing()
    for step in steps(dataset, revisions):
        finished.append(cells.without(latest, step.revisions))
        latest = step.after
    return cells.stack([*finished, latest])


def steps(dataset: Dataset, revisions: pl.DataFrame) -> Iterator[Step]:
    """Replay revisions. The contract sees only seals, so what each kind may do is checked here."""
    deltas = _deltas(dataset, revisions)
    after = cells.nothing()
    for (number,), step in sorted(revisions.partition_by("revision", as_dict=True).items()):
        before, delta = cells.within(after, step), deltas.get((number,), cells.nothing())
        kinds = {kind: step.filter(kind=kind) for kind in ("extend", "withdraw", "reaffirm")}

        if number > 1:
            changed = cells.compare(before, delta).changed
            revived = cells.without(kinds["extend"], before)
            overreach = pl.concat([cells.within(kinds["extend"], changed), revived])
            _refuse(dataset, overreach, "were changed by a revision that claims only to add cells")
        _refuse(dataset, cells.within(kinds["reaffirm"], delta), "were changed while reaffirmed")

        after = cells.without(cells.merge(before, delta), kinds["withdraw"])
        seals = sealed(dataset.name, dataset.shelf.key, after, step)
        unsealed = seals.filter(pl.col("seal").ne_missing(pl.col("computed")))
        _refuse(dataset, unsealed, "don't match their seals on the ledger")
        yield Step(step, before, after)


def name_records(records: pl.DataFrame, names: dict[str, str]) -> str:
    """Name the first few records of a frame, and count the rest."""
    first = records.select(RECORD).sort(RECORD).head(_NAMED).iter_rows()
    listed = ", ".join(cells.label(names.get(zone, zone), year) for zone, year in first)
    return listed + (f" and {len(records) - _NAMED} more" if len(records) > _NAMED else "")


def _deltas(dataset: Dataset, revisions: pl.DataFrame) -> dict[tuple[int, ...], pl.DataFrame]:
    """Return the cells that the revisions brought, by revision number."""
    pages = list(revisions.partition_by("version", "page", as_dict=True).items())
    found: dict[tuple[int, ...], list[pl.DataFrame]] = {}
    for (version, page), records in track(pages, f"Reading {dataset.name}", least=20):
        frame = dataset.page_cells(version, page)
        for number, wanted in records.partition_by("revision", as_dict=True).items():
            found.setdefault(number, []).append(cells.within(frame, wanted))
    return {number: cells.stack(frames) for number, frames in found.items()}


def _refuse(dataset: Dataset, records: pl.DataFrame, problem: str) -> None:
    if not records.is_empty():
        named = name_records(records, dataset.manifest().names)
        raise VerificationError(f"Records of {dataset.name} in the store {problem}: {named}.")
