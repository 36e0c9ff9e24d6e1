"""Reading a file for the datasets that it is meant for, with what those remember."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

import polars as pl
from msgspec import structs

from yieldledger.datasets.dataset import Dataset
from yieldledger.errors import InputError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.reading import Choice, Reading, ReadOptions, Source, read
from yieldledger.records.description import Description
from yieldledger.records.table import IS_DAY, Table
from yieldledger.records.vocabulary import are_other_crops
from yieldledger.storage.sealed import ObjectError
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Version

_MONTH_ENDS = {28, 29, 30, 31}
_DEKAD_DAYS = {"first": {1, 11, 21}, "last": {10, 20, *_MONTH_ENDS}}
_DATINGS = (
    *_DEKAD_DAYS.values(),
    {5, 6, 15, 16, 25, 26},  # Dekads or months by their middle.
    {1, 6, 11, 16, 21, 26},
    {5, 10, 15, 20, 25, *_MONTH_ENDS},
)
"""The days of the month by which agencies date months, dekads and pentads."""
_ENOUGH_DATES, _MOST_DATES = 4, 100


def read_for(
    workspace: Workspace, view: View, name: str, source: Source, options: ReadOptions | None
) -> list[tuple[Dataset, Reading]]:
    """Pair each part of a file with its dataset: `name`, or `name-part` if the file is split."""
    name = workspace.qualify(name)
    prefix = f"{name}-"

    @cache
    def dataset(part: str) -> Dataset:
        return Dataset(workspace, view, workspace.qualify(prefix + part) if part else name)

    def known(part: str) -> Description | None:
        with suppress(ObjectError):  # The key alone is enough to check seals.
            return dataset(part).manifest().description if dataset(part).head else None
        return None

    def parts() -> Iterator[str]:
        for head in view.heads(Version, prefix):
            yield head.subject.removeprefix(prefix)

    return [(dataset(found.part), found) for found in read(source, options, known, parts())]


def crop_doubt(dataset: str, reading: Reading) -> Problem | None:
    guess, crop = reading.mentioned_crop, reading.table.description.crop
    if not (guess and crop and are_other_crops(guess, crop)):
        return None
    choices = [Choice("crop", crop)]
    return Problem.of(
        "other-crop-mentioned", dataset=dataset, guess=guess, crop=crop, choices=choices
    )


def with_mentioned_crop(dataset: str, reading: Reading) -> Reading:
    """Let a guessed crop name a dataset's, or stop a file. Stating the crop overrules it."""
    guess, description = reading.mentioned_crop, reading.table.description
    if doubt := crop_doubt(dataset, reading):
        raise InputError(doubt)
    if guess is None or description.crop:
        return reading
    layout = description.layout | {"guessed": "crop"}
    description = structs.replace(description, crop=guess, layout=layout)
    guesses = (*reading.guesses, Problem.of("guess-crop", crop=guess))
    return replace(reading, table=replace(reading.table, description=description), guesses=guesses)


def refuse_redated(table: Table, earlier: Table | None) -> None:
    """Stop dekads or months that are dated by another of their days than the dataset's are."""
    if earlier is None:
        return
    for name in filter(earlier.frame.__contains__, table.frame.select(pl.col(pl.Float64)).columns):
        rows = _dated_rows(table.frame, name)
        new = rows["period"].unique()
        if len(new) > _MOST_DATES or not (own := _datings(days := _days(new))):
            continue
        same_zones = pl.col("zone").is_in(rows["zone"].unique().implode())
        old = _dated_rows(earlier.frame, name).filter(same_zones)["period"].unique()
        its = _datings(held := _days(old))
        if len(new) + len(old) >= _ENOUGH_DATES and its and own.isdisjoint(its):
            are_dekads = (days | held) & {10, 11, 20, 21}
            choices = [
                Choice("dekad_day", day, gives=Problem.of("gives-dekads", days=sorted(held)))
                for day, way in _DEKAD_DAYS.items()
                if are_dekads and held <= way and any(days <= one for one in _DEKAD_DAYS.values())
            ]
            raise InputError(
                "dated-two-ways", name=name, days=sorted(days), held=sorted(held), choices=choices
            )


def _dated_rows(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return frame["zone", "period"].filter(IS_DAY, frame[name].is_not_null())


def _days(periods: pl.Series) -> set[int]:
    return {int(period[3:]) for period in periods}


def _datings(days: set[int]) -> set[int]:
    """Return the ways of dating that some days of the month fit."""
    return {at for at, way in enumerate(_DATINGS) if days and days <= way}
