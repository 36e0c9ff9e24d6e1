"""Rebuilding records from the store, and checking every revision against its seal."""

from dataclasses import dataclass

import polars as pl

from yieldledger.canonical import formless
from yieldledger.datasets import cells
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.sealing import digests, with_seals
from yieldledger.errors import VerificationError
from yieldledger.progress import track
from yieldledger.table import RECORD, ROW

_STEP = "\0step"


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


def replay(dataset: Dataset, revisions: pl.DataFrame) -> Replay:
    """Replay revisions. The contract sees only seals, so what each kind may do is checked here."""
    # A withdrawal ends one life of a record, and nothing of that life carries over.
    withdrawals = (pl.col("kind") == "withdraw").cum_sum().over(RECORD)
    steps = revisions.sort(*RECORD, "revision").with_columns(life=withdrawals).with_row_index(_STEP)
    steps = steps.with_columns(last=pl.col("life") == pl.max("life").over(RECORD))
    deltas = _deltas(dataset, steps.filter(pl.col("kind") != "withdraw"))
    _refuse(dataset, formless(deltas), "hold a period or a number that no record may have")
    done = _laid_over(
        deltas.drop(_STEP), steps["revision", "version", "kind", "life", "last"][deltas[_STEP]]
    )

    brought = deltas.select(_STEP).with_row_index("rows").group_by(_STEP).agg("rows")
    steps = steps.join(brought, _STEP, "left", maintain_order="left")
    steps = steps.with_columns(digest=digests(dataset.name, done.rows, steps))

    before, after = done.replaced(pl.col("kind") == "extend")
    differs = (before[name] != after[name] for name in cells.attributes(after))
    changed = after.filter(pl.any_horizontal(False, *differs))
    was_withdrawn = (pl.col("revision") > 1) & pl.col("digest").shift().is_null()
    overreach = pl.concat([changed[RECORD], steps.filter(was_withdrawn, kind="extend")[RECORD]])
    _refuse(dataset, overreach, "were changed by a revision that claims only to add cells")
    meddled = steps.filter(pl.col("rows").is_not_null(), kind="reaffirm")
    _refuse(dataset, meddled, "were changed while reaffirmed")
    unsealed = with_seals(dataset.shelf.key, steps).filter(
        pl.col("seal").ne_missing(pl.col("computed"))
    )
    _refuse(dataset, unsealed, "don't match their seals on the ledger")
    return done


def _deltas(dataset: Dataset, steps: pl.DataFrame) -> pl.DataFrame:
    """Return the cells that each step brought, with a row's steps together and in order."""
    pages = steps.select(*RECORD, _STEP, "version", "page").partition_by(
        "version", "page", as_dict=True, include_key=False
    )
    frames = [
        cells.beside(dataset.page_cells(*page), wanted).drop_nulls(_STEP)
        for page, wanted in track(pages.items(), f"Reading {dataset.name}", least=20)
    ]
    return cells.stack([steps.select(_STEP).clear(), *frames]).sort(*ROW, _STEP)


def _laid_over(deltas: pl.DataFrame, by: pl.DataFrame) -> Replay:
    """Fill in what each delta leaves out of its row from the deltas before it."""
    same = (column.eq_missing(column.shift()) for column in (*deltas[ROW], by["life"]))
    follows = pl.select(pl.all_horizontal(same)).to_series()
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


def _refuse(dataset: Dataset, records: pl.DataFrame, problem: str) -> None:
    if not records.is_empty():
        named = cells.name_records(records, dataset.manifest().names)
        raise VerificationError(f"Records of {dataset.name} in the store {problem}: {named}.")
