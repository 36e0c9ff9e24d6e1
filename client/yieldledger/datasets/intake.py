"""Reading a file for the datasets that it is meant for, with what those remember."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from msgspec import structs

from yieldledger.datasets.dataset import Dataset
from yieldledger.errors import InputError
from yieldledger.ledger.view import View
from yieldledger.reading import Reading, ReadOptions, Source, read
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
