"""Mending a dataset: putting lost objects back from the original file, or doing without them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import msgspec
import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.intake import read_for
from yieldledger.datasets.manifest import Manifest
from yieldledger.datasets.planning import Preview, plan
from yieldledger.datasets.rebuild import rebuild_without, replay
from yieldledger.datasets.sealing import sealed
from yieldledger.datasets.submission import Contents, Receipt, require_reason, submit
from yieldledger.errors import DatasetKeyError, InputError, NoGrantError, VerificationError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.reading import Reading, ReadOptions, Source
from yieldledger.records import cells
from yieldledger.records.description import Description
from yieldledger.records.table import RECORD
from yieldledger.storage.sealed import ObjectError, SealedStore
from yieldledger.trust.revisions import current
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Version


@dataclass(frozen=True)
class Repair:
    """Lost objects, made again. Their seals are on the ledger already, so nothing is signed."""

    preview: Preview
    objects: SealedStore
    contents: list[bytes]

    def store(self) -> None:
        for content in self.contents:
            self.objects.put(content)


def find_repairs(
    named: Dataset, source: Source, options: ReadOptions | None, reason: str | None
) -> list[Repair]:
    """Return what a file gives back to a dataset, or to those that it is split into."""
    workspace, view = named.workspace, named.view

    @cache
    def readings(seen: View) -> dict[str, Reading]:
        with suppress(InputError):
            parts = read_for(workspace, seen, named.name, source, options)
            return {dataset.name: reading for dataset, reading in parts}
        return {}

    names = (head.subject for head in view.heads(Version, named.name))
    datasets = (Dataset(workspace, view, n) for n in names if f"{n}-".startswith(f"{named.name}-"))
    repairs = (_repair(dataset, readings, reason) for dataset in datasets)
    return [repair for repair in repairs if repair]


def _repair(
    dataset: Dataset, readings: Callable[[View], dict[str, Reading]], reason: str | None
) -> Repair | None:
    """Certify the file again as each damaged version was, until the bytes have the lost seals."""
    damaged = dataset.damage()
    for number in damaged:
        height = dataset.view.height_of(dataset.view.version(dataset.name, number))
        earlier = Dataset(dataset.workspace, dataset.view.at(height - 1), dataset.name)
        for view in (dataset.view, earlier.view):  # Each remembers its own reading options.
            with suppress(InputError, ObjectError):
                reading = readings(view).get(dataset.name)
                if reading and (repair := _remade(dataset, number, earlier, reading, reason)):
                    if rest := [other for other in damaged if other != number]:
                        repair.preview.notes.append(Problem.of("still-damaged", versions=rest))
                    return repair
    return None


def _remade(
    dataset: Dataset, number: int, earlier: Dataset, reading: Reading, reason: str | None
) -> Repair | None:
    heading = dataset.view.version(dataset.name, number).body.heading
    planned = plan(earlier, reading, heading.key is None, reason or "It was accepted then.")
    objects = dataset.objects(number)
    remade = planned.pack(reason, objects).stored
    if heading.manifest in remade:
        manifest = msgspec.json.decode(remade[heading.manifest], type=Manifest)
    else:
        manifest = dataset.manifest(number)
    named = [*manifest.cells, heading.manifest, *filter(None, [heading.reason])]
    lost = [remade[seal] for seal in named if seal in remade and _is_lost(objects, seal)]
    if not lost:
        return None
    shown = planned.preview
    records = shown.new + shown.extended + shown.revised + shown.unchanged
    shown = replace(shown, new=0, extended=0, revised=0, unchanged=records, repaired=[number])
    return Repair(replace(shown, changes=[], redescribed=[], findings=[]), objects, lost)


def _is_lost(objects: SealedStore, seal: str) -> bool:
    try:
        objects.get(seal, Problem.of("an-object"))
    except ObjectError:
        return True
    return False


def set_aside(
    dataset: str, versions: Iterable[int], reason: str, *, workspace: Workspace | None = None
) -> Receipt:
    """Go on without the cells of versions whose objects are missing or false.

    Each record that they touched is signed again with the cells that other versions gave it, or
    is withdrawn if there are none. To the ledger these are ordinary corrections and withdrawals.
    """
    workspace, reason = workspace or Workspace.open(), require_reason(reason)
    found = Dataset.existing(workspace, workspace.ledger.view(), workspace.own(dataset))
    numbers, head = sorted(set(versions)), found.version.body.number
    if not numbers or not 1 <= numbers[0] <= numbers[-1] <= head:
        raise InputError("which-versions", dataset=found.name, newest=head)
    kept = next((found.at(n) for n in range(head, 0, -1) if n not in numbers), None)
    manifest = kept.manifest() if kept else _first_manifest(found)
    earlier = dict(manifest.set_aside or ())
    for number in numbers:
        if number in earlier:
            raise InputError("already-set-aside", dataset=found.name, version=number)
        if _is_sound(found.at(number)):
            raise InputError("version-is-sound", dataset=found.name, version=number)

    history = found.revisions()
    history = cells.semi_join(history, history.filter(pl.col("version").is_in(numbers)))
    frame = rebuild_without(kept, history, numbers) if kept else cells.empty()
    following = current(history).select(*RECORD, revision=pl.col("revision") + 1)
    kind = pl.when(pl.col("computed").is_null()).then(pl.lit("withdraw"))
    objects = found.next_objects(found.view)
    records = sealed(found.name, objects.key, frame, following).select(
        *RECORD, kind=kind.otherwise(pl.lit("correct")), seal="computed"
    )
    aside = earlier | dict.fromkeys(numbers, head + 1)
    contents = Contents(records, frame, manifest.description, manifest.names, [], reason, aside)
    return submit(found, objects, contents)


def _first_manifest(dataset: Dataset) -> Manifest:
    """With no version left, keep the first one's description if that can still be read."""
    try:
        return dataset.at(1).manifest()
    except DatasetKeyError:
        raise
    except VerificationError:
        return Manifest(Description({}), {}, [], [])


def _is_sound(dataset: Dataset) -> bool:
    """Whether the newest version's objects are all there, and say what was signed."""
    history, version = dataset.revisions(), dataset.version.body
    try:
        dataset.reason(version)
        replay(dataset, cells.semi_join(history, history.filter(version=version.number)))
    except NoGrantError:
        raise
    except VerificationError:
        return False
    return True
