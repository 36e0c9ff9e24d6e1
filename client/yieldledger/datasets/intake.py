"""Reading a file for the datasets that it is meant for, with what those remember."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from yieldledger.datasets.dataset import Dataset
from yieldledger.description import Description
from yieldledger.ledger.view import View
from yieldledger.reading import Reading, ReadOptions, Source, read
from yieldledger.shelf import ObjectError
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
