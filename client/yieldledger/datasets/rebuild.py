"""Rebuilding records from the store, and checking every revision against its seal."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.sealing import seals_after
from yieldledger.errors import VerificationError
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.records import cells
from yieldledger.records.canonical import formless
from yieldledger.records.table import RECORD, ROW, STARTS_RECORD
from yieldledger.storage.stores import overlapping
from yieldledger.trust.revisions import REPLACING

_STEP = "\0step"

_rebuilt: ContextVar[dict[str, tuple[pl.DataFrame, pl.DataFrame]]] = ContextVar("rebuilt")
"""The revisions that were last rebuilt of each version, by its id, and their cells."""


@dataclass(frozen=True)
class Replay:
    """Some records' rows as each revision that brought them cells left them, in order of `ROW`."""

    rows: pl.DataFrame
    by: pl.DataFrame
    """For each of those, its `revision`, `version` and `kind`; whether it `follows` an earlier
    state of its row, which is then the one above; and whether it `stands` in the end."""

    def replaced(self, which: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the rows that some revisions wrote over, and what they made of them."""
        places = self.by.select(which & pl.col("follows")).to_series().arg_true()
        return self.rows[places - 1], self.rows[places]


def rebuild(dataset: Dataset, revisions: pl.DataFrame) -> pl.DataFrame:
    """Return the checked cells of the records in `revisions`, as the last of those leaves them."""
    done = replay(dataset, revisions)
    return done.rows.filter(done.by["stands"])


def rebuild_head(dataset: Dataset, revisions: pl.DataFrame) -> pl.DataFrame:
    """As `rebuild`, given every revision of those records up to the dataset's head."""
    known, batch = _rebuilt.get({}), dataset.version.id
    if batch in known:
        records, frame = known[batch]
        if cells.anti_join(revisions, records).is_empty():
            return cells.semi_join(frame, revisions)
    known[batch] = revisions, (frame := rebuild(dataset, revisions))
    return frame


@contextmanager
def rebuilding_once() -> Iterator[None]:
    """In this block and its thread, `rebuild_head` gives again the cells that it has checked."""
    token = _rebuilt.set({})
    try:
        yield
    finally:
        _rebuilt.reset(token)


def replay(dataset: Dataset, revisions: pl.DataFrame) -> Replay:
    """Replay revisions. The contract sees only seals, so what each kind may do is checked here."""
    steps = _steps(in_force(dataset, revisions))
    done, step = _lay_out(dataset, steps)

    brought = step.to_frame().with_row_index("rows").group_by(_STEP).agg("rows")
    steps = steps.join(brought, _STEP, "left", maintain_order="left")
    steps = steps.with_columns(computed=seals_after(dataset.name, dataset.key, done.rows, steps))

    _refuse(dataset, _overreach(done, steps), "extension-changed-cells")
    meddled = steps.filter(pl.col("rows").is_not_null(), kind="reaffirm")
    _refuse(dataset, meddled, "reaffirmation-changed-cells")
    _refuse(dataset, steps.filter(pl.col("seal").ne_missing(pl.col("computed"))), "seals-differ")
    return done


def rebuild_without(
    dataset: Dataset, revisions: pl.DataFrame, versions: Collection[int]
) -> pl.DataFrame:
    """Return the cells that records would have, had some versions brought none.

    A seal covers all of a record's cells, so none from those versions on can be checked.
    """
    replay(dataset, revisions.filter(pl.col("version") < min(versions)))
    kept = ~pl.col("version").is_in(versions) | (pl.col("kind") == "withdraw")
    done, _ = _lay_out(dataset, _steps(in_force(dataset, revisions).filter(kept)))
    return done.rows.filter(done.by["stands"])


def in_force(dataset: Dataset, revisions: pl.DataFrame) -> pl.DataFrame:
    """Drop each record's revisions from a version that was set aside to the one that did it.

    That one `restates` the record whole, as a correction or a withdrawal.
    """
    earliest = {by: number for number, by in sorted(dataset.set_aside.items(), reverse=True)}
    if not earliest:
        return revisions.with_columns(restates=False)
    version, replacing = pl.col("version"), pl.col("kind").is_in(REPLACING)
    since = pl.when(replacing).then(version.replace_strict(earliest, default=None))
    void_from = since.shift(-1).fill_null(sys.maxsize).cum_min(reverse=True).over(RECORD)
    return revisions.with_columns(restates=since.is_not_null()).filter(version < void_from)


def _steps(revisions: pl.DataFrame) -> pl.DataFrame:
    """Number revisions a record at a time. Nothing carries over from one `life` to the next."""
    life = (STARTS_RECORD | pl.col("restates") | (pl.col("kind") == "withdraw")).cum_sum()
    steps = revisions.sort(*RECORD, "revision").with_row_index(_STEP).with_columns(life=life)
    return steps.with_columns(last=pl.col("life") == pl.max("life").over(RECORD))


def _lay_out(dataset: Dataset, steps: pl.DataFrame) -> tuple[Replay, pl.Series]:
    """Return the rows as each step left them, and each row's step."""
    deltas, step = _deltas(dataset, steps)
    _refuse(dataset, formless(deltas), "cells-without-form")
    done = _laid_over(deltas, steps["revision", "version", "kind", "life", "last"][step])
    _refuse(dataset, deltas.filter(done.by["follows"] & (step == step.shift())), "row-twice")
    return done, step


def _deltas(dataset: Dataset, steps: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Return the rows that steps brought, and each one's step. A row's steps come in order."""
    bringing = steps.filter(pl.col("kind") != "withdraw").select(*RECORD, _STEP, "version", "page")
    pages = bringing.partition_by("version", "page", as_dict=True, include_key=False)
    task = Problem.of("reading-dataset", dataset=dataset.name)

    def wanted_of(page: tuple[int, int]) -> pl.DataFrame:
        return cells.left_join(dataset.page_cells(*page), pages[page]).drop_nulls(_STEP)

    if pages:
        dataset.manifest()  # Every page needs it.
    with overlapping(wanted_of, pages) as read:
        frames = list(track(read, task, len(pages), least=20))
    found = cells.stack([steps.select(_STEP).clear(), *frames])
    # Lives are in the order of their records, and numbers sort much faster than names.
    periods = pl.Enum(found["period"].unique().drop_nulls().sort())
    order = pl.arg_sort_by(
        steps["life"].gather(found[_STEP]), pl.col("period").cast(periods), _STEP
    )
    found = found[found.select(order).to_series()]
    return found.drop(_STEP), found[_STEP]


def _laid_over(deltas: pl.DataFrame, by: pl.DataFrame) -> Replay:
    """Fill in what each delta leaves out of its row from the deltas before it."""
    same_life, same_period = (c.eq_missing(c.shift()) for c in (by["life"], deltas["period"]))
    follows = same_life & same_period
    if follows.any():
        row = (~follows).cum_sum()
        deltas = deltas.with_columns(
            pl.when(pl.when(cell.is_not_null()).then(row).forward_fill() == row)
            .then(cell.forward_fill())
            .alias(cell.name)
            for cell in deltas.drop(ROW)
        )
    stands = by["last"] & ~follows.shift(-1, fill_value=False)
    return Replay(deltas, by.select("revision", "version", "kind", follows=follows, stands=stands))


def _overreach(done: Replay, steps: pl.DataFrame) -> pl.DataFrame:
    """Return the records in which an extension changed a cell, or undid a withdrawal."""
    before, after = done.replaced(pl.col("kind") == "extend")
    differs = (before[name] != after[name] for name in cells.attributes(after))
    changed = after.filter(pl.any_horizontal(False, *differs))
    was_withdrawn = (pl.col("revision") > 1) & pl.col("computed").shift().is_null()
    return pl.concat([changed[RECORD], steps.filter(was_withdrawn, kind="extend")[RECORD]])


def _refuse(dataset: Dataset, records: pl.DataFrame, code: str) -> None:
    if not records.is_empty():
        named = cells.name_records(records, dataset.manifest().names)
        raise VerificationError(code, dataset=dataset.name, records=named)
