"""Revisions that bring no cells: withdrawing records, and reaffirming them."""

from collections.abc import Iterable

import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import rebuild
from yieldledger.datasets.sealing import sealed
from yieldledger.datasets.submission import Contents, Receipt, require_reason, submit
from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.records import cells
from yieldledger.records.table import RECORD, ROW_SCHEMA
from yieldledger.records.zones import zone_key
from yieldledger.storage.sealed import SealedStore
from yieldledger.trust.policy import data_problems
from yieldledger.trust.revisions import current
from yieldledger.trust.thefts import suspect_records
from yieldledger.workspace import Workspace


def withdraw(
    dataset: str,
    reason: str,
    *,
    zones: Iterable[str] = (),
    years: Iterable[int] = (),
    records: Iterable[tuple[str, int | None]] = (),
    workspace: Workspace | None = None,
) -> Receipt:
    """Take the records of some zones, some years, or both, out of use. Their history stays.

    `records` narrows the choice to some pairs of a zone and a year.
    """
    workspace = workspace or Workspace.open()
    zones, years = list(zones), list(years)
    pairs = [(zone_key(zone), year, "") for zone, year in records]
    if not (zones or years or pairs):
        raise InputError("which-records")
    found = Dataset.existing(workspace, workspace.ledger.view(), workspace.own(dataset))
    chosen = _choose(found, current(found.revisions()).drop_nulls("seal"), zones, years)
    if pairs:
        chosen = cells.semi_join(chosen, pl.DataFrame(pairs, ROW_SCHEMA, orient="row"))
        if chosen.is_empty():
            raise InputError("which-records")
    ended = chosen.select(*RECORD, kind=pl.lit("withdraw"), seal=pl.lit(None, pl.String))
    return _submit(found, found.next_objects(found.view), ended, reason)


def reaffirm(
    dataset: str,
    reason: str,
    *,
    zones: Iterable[str] = (),
    years: Iterable[int] = (),
    workspace: Workspace | None = None,
) -> Receipt:
    """Sign records again as they stand. By default, those that rest on a stolen key."""
    workspace = workspace or Workspace.open()
    zones, years = list(zones), list(years)
    found = Dataset.existing(workspace, workspace.ledger.view(), workspace.own(dataset))
    revisions = found.revisions()
    chosen = _choose(found, current(revisions), zones, years)
    if not zones and not years:
        chosen = cells.semi_join(chosen, suspect_records(found.view, found.cited()))
        if not data_problems(found.view, found.cited()):
            raise InputError("nothing-stolen", dataset=found.name)
    frame = rebuild(found, cells.semi_join(revisions, chosen))
    following = chosen.select(*RECORD, revision=pl.col("revision") + 1)
    objects = found.next_objects(found.view)
    seals = sealed(found.name, objects.key, frame, following)
    records = seals.select(*RECORD, kind=pl.lit("reaffirm"), seal="computed")
    return _submit(found, objects, records, reason)


def _choose(
    dataset: Dataset, records: pl.DataFrame, zones: list[str], years: list[int]
) -> pl.DataFrame:
    """Pick records. A zone or year that picks none is a slip, so it stops everything."""
    if zones:
        records = records.filter(pl.col("zone").is_in([zone_key(zone) for zone in zones]))
    if years:
        records = records.filter(pl.col("year").is_in(years))
    unmatched = [
        *(Problem.of("the-zone", zone=z) for z in zones if zone_key(z) not in records["zone"]),
        *(Problem.of("the-year", year=year) for year in years if year not in records["year"]),
    ]
    if unmatched:
        raise InputError("no-record-matches", dataset=dataset.name, unmatched=unmatched)
    return records


def _submit(dataset: Dataset, objects: SealedStore, records: pl.DataFrame, reason: str) -> Receipt:
    manifest, reason = dataset.manifest(), require_reason(reason)
    contents = Contents(
        records, cells.empty(), manifest.description, manifest.names, [], reason, dataset.set_aside
    )
    return submit(dataset, objects, contents)
