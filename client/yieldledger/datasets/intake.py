"""Reading a file for the datasets that it is meant for, with what those remember."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from msgspec import structs

from yieldledger.datasets.dataset import Dataset
from yieldledger.errors import InputError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.reading import Choice, Reading, ReadOptions, Source, read
from yieldledger.records.description import Description
from yieldledger.records.vocabulary import are_other_crops
from yieldledger.storage.sealed import ObjectError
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
