"""Reading a file for the datasets that it is meant for, with what those remember."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

import polars as pl
from msgspec import structs

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import rebuild
from yieldledger.description import Description
from yieldledger.errors import InputError
from yieldledger.ledger.view import View
from yieldledger.reading import Reading, ReadOptions, Source, read
from yieldledger.reading.vocabulary import are_other_crops
from yieldledger.shelf import ObjectError
from yieldledger.table import IS_DAY, ROW
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Version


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

    options = options or ReadOptions()
    readings = read(source, options, known, parts())
    if any(one.dates_as_shown and _holds_as_days(dataset(one.part), one) for one in readings):
        readings = read(source, structs.replace(options, exact_dates=True), known, parts())
        note = "Dates that are shown without their day are read as days, as the dataset has them."
        readings = [replace(one, notes=(*one.notes, note)) for one in readings]
    return [(dataset(reading.part), reading) for reading in readings]


def _holds_as_days(dataset: Dataset, reading: Reading) -> bool:
    """Say whether a dataset dates these figures by one day of each month, such as the first.

    The workbook's dates are then days too, or each figure would be certified twice.
    """
    if not dataset.head:
        return False
    try:
        held = rebuild(dataset, dataset.revisions())
    except ObjectError:
        return False
    undated = reading.table.frame.filter(~IS_DAY).drop(ROW)
    shared = [column.name for column in undated if column.count() and column.name in held]
    days = held.filter(IS_DAY, pl.any_horizontal(False, pl.col(shared).is_not_null()))
    days = days.select("zone", "year", month=pl.col("period").str.head(len("MM")))
    return not days.is_empty() and days.is_unique().all()


def crop_doubt(dataset: str, reading: Reading) -> str | None:
    guess, crop = reading.mentioned_crop, reading.table.description.crop
    if guess and crop and are_other_crops(guess, crop):
        return f"By its name, title or headers the file holds {guess}, but {dataset} holds {crop}."
    return None


def with_mentioned_crop(dataset: str, reading: Reading) -> Reading:
    """Let a guessed crop name a dataset's, or stop a file. `--crop` overrules it, now or later."""
    guess, description = reading.mentioned_crop, reading.table.description
    if doubt := crop_doubt(dataset, reading):
        crop = repr(description.crop)
        raise InputError(
            doubt, f"Certify it as another dataset, or if it is {crop}, give --crop {crop}."
        )
    if guess is None or description.crop:
        return reading
    layout = description.layout | {"guessed": "crop"}
    description = structs.replace(description, crop=guess, layout=layout)
    note = f"The crop is {guess} by the file's name, title or headers; --crop names another."
    table = replace(reading.table, description=description)
    return replace(reading, table=table, notes=(*reading.notes, note))
