"""What a writer has checked of its dataset, kept so that the next send needn't replay it all.

Replaying a version's history always gives the same cells, since its id pins every seal and object.
So a snapshot is encrypted with the signer's secret for one version and scope, and opens for no
other. What can change is the store: each send still reads every object against its seal.
"""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import READS_AT_ONCE, in_force, rebuild_head
from yieldledger.datasets.submission import PackedBatch
from yieldledger.errors import InputError, VerificationError
from yieldledger.problems import Problem
from yieldledger.records import cells
from yieldledger.records.seals import SealKey
from yieldledger.records.table import RECORD
from yieldledger.storage.encryption import decrypt_object, encrypt_object
from yieldledger.storage.files import PRIVATE, read_file, write_file
from yieldledger.storage.windows import extended
from yieldledger.trust.revisions import current
from yieldledger.workspace.announcements import current_key
from yieldledger.workspace.config import SNAPSHOTS
from yieldledger_chaincode.messages import Scope, hash_of

_FORMAT = 1
_FEWEST_OBJECTS = 16
"""A shorter history is replayed about as quickly as a snapshot is kept."""

_Object = tuple[str | None, str]
"""A stored object: the fingerprint of its key, and its seal."""


@dataclass(frozen=True)
class Snapshot:
    """The checked records of a scope, at a dataset's head."""

    scope: Scope
    frame: pl.DataFrame
    last: pl.DataFrame
    """Each record's last `revision`, and whether it is `withdrawn`."""
    objects: list[_Object]
    """The manifests and the pages of cells that `frame` rests on."""

    @classmethod
    def of(cls, dataset: Dataset, scope: Scope) -> "Snapshot":
        with suppress(InputError, VerificationError):  # If anything is wrong, the replay says so.
            if kept := _kept(dataset, scope):
                _read_objects(dataset, kept.objects)
                return kept
        return _replayed(dataset, scope)

    def keep_after(
        self, batch: PackedBatch, id: str, records: pl.DataFrame, frame: pl.DataFrame
    ) -> None:
        """Keep what a batch made of it: version `id`, with new `records`, and `frame` in all."""
        heading, dataset = batch.heading, batch.dataset
        seals = (seal for seal in batch.stored if seal != heading.reason)
        objects = [*self.objects, *((heading.key, seal) for seal in seals)]
        if len(objects) < _FEWEST_OBJECTS or not self.objects:
            return
        last = current(pl.concat([self.last, records.select(*RECORD, "revision", withdrawn=False)]))
        content = msgspec.msgpack.encode((_ipc(frame), _ipc(last), objects))
        with suppress(InputError):  # The batch counts, and the next send can do without this.
            content = encrypt_object(_key(dataset), _label(id, self.scope), content)
            write_file(_path(dataset), content, PRIVATE)


def _replayed(dataset: Dataset, scope: Scope) -> Snapshot:
    revisions = dataset.revisions(scope)
    last = current(revisions).select(*RECORD, "revision", withdrawn=pl.col("seal").is_null())
    if dataset.head is None:
        return Snapshot(scope, cells.empty(), last, [])
    frame, objects = rebuild_head(dataset, revisions), []
    pages = in_force(dataset, revisions).filter(pl.col("kind") != "withdraw")["version", "page"]
    for number, page in pages.unique().iter_rows():
        heading, seals = dataset.body(number).heading, dataset.manifest(number).cells
        objects += [(heading.key, heading.manifest), (heading.key, seals[page])]
    return Snapshot(scope, frame, last, [*set(objects)])


def _kept(dataset: Dataset, scope: Scope) -> Snapshot | None:
    if dataset.head is None or not (path := _path(dataset)).exists():
        return None
    content = decrypt_object(_key(dataset), _label(dataset.head.id, scope), read_file(path))
    if content is None:
        return None
    frame, last, objects = msgspec.msgpack.decode(content, type=tuple[bytes, bytes, list[_Object]])
    return Snapshot(scope, pl.read_ipc(frame), pl.read_ipc(last), objects)


def _read_objects(dataset: Dataset, objects: list[_Object]) -> None:
    """Refuse an object that is missing or altered."""
    stores = {key: dataset.objects_under(key) for key in {key for key, _ in objects}}

    def read(first: int) -> None:
        for key, seal in objects[first::READS_AT_ONCE]:
            stores[key].get(seal, Problem("an-object"))

    with ThreadPoolExecutor(READS_AT_ONCE) as threads:
        list(threads.map(read, range(READS_AT_ONCE)))


def _path(dataset: Dataset) -> Path:
    return extended(dataset.workspace.home) / SNAPSHOTS / f"{dataset.name.partition('/')[2]}.enc"


def _key(dataset: Dataset) -> SealKey:
    return current_key(dataset.workspace).new_key(b"snapshot")


def _label(id: str, scope: Scope) -> str:
    return f"snapshot {_FORMAT} {id} {hash_of(scope)}"


def _ipc(frame: pl.DataFrame) -> bytes:
    frame.write_ipc(content := io.BytesIO())
    return content.getvalue()
