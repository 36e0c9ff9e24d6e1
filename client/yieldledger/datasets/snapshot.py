"""What a writer has checked of its dataset, kept so that the next send needn't replay it all.

Replaying a version's history always gives the same cells, since its id pins every seal and object.
So a snapshot is encrypted with the signer's secret for one version and scope, and opens for no
other. What can change is the store: a send lists it, and reads against its seal each object whose
ETag isn't the one that it had when it was last read.
"""

import io
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import in_force, rebuild_head
from yieldledger.datasets.submission import PackedBatch
from yieldledger.errors import InputError, VerificationError
from yieldledger.problems import Problem
from yieldledger.records import cells
from yieldledger.records.seals import SealKey
from yieldledger.records.table import RECORD
from yieldledger.storage.encryption import decrypt_object, encrypt_object
from yieldledger.storage.files import PRIVATE, read_file, write_file
from yieldledger.storage.stores import overlapping
from yieldledger.storage.windows import extended
from yieldledger.trust.revisions import current
from yieldledger.workspace.announcements import current_key
from yieldledger.workspace.config import SNAPSHOTS
from yieldledger_chaincode.messages import Scope, hash_of

_FORMAT = 2
_FEWEST_OBJECTS = 16
"""A shorter history is replayed about as quickly as a snapshot is kept."""


class _Object(msgspec.Struct, frozen=True, array_like=True):
    key: str | None
    """The fingerprint of its key."""
    etag: str | None = None
    """As it was just before the object was last read, if that is known."""


@dataclass(frozen=True)
class Snapshot:
    """The checked records of a scope, at a dataset's head."""

    scope: Scope
    frame: pl.DataFrame
    last: pl.DataFrame
    """Each record's last `revision`, and whether it is `withdrawn`."""
    objects: dict[str, _Object]
    """The manifests and the pages of cells that `frame` rests on, by their seals."""

    @classmethod
    def of(cls, dataset: Dataset, scope: Scope) -> "Snapshot":
        with suppress(InputError, VerificationError):  # If anything is wrong, the replay says so.
            if kept := _kept(dataset, scope):
                return replace(kept, objects=_checked(dataset, kept.objects))
        return _replayed(dataset, scope)

    def keep_after(
        self, batch: PackedBatch, id: str, records: pl.DataFrame, frame: pl.DataFrame
    ) -> None:
        """Keep what a batch made of it: version `id`, with new `records`, and `frame` in all."""
        heading, dataset = batch.heading, batch.dataset
        seals = (seal for seal in batch.stored if seal != heading.reason)
        objects = self.objects | dict.fromkeys(seals, _Object(heading.key))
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
        return Snapshot(scope, cells.empty(), last, {})
    frame, objects = rebuild_head(dataset, revisions), dict[str, _Object]()
    pages = in_force(dataset, revisions).filter(pl.col("kind") != "withdraw")["version", "page"]
    for number, page in pages.unique().iter_rows():
        heading, seals = dataset.body(number).heading, dataset.manifest(number).cells
        objects |= dict.fromkeys([heading.manifest, seals[page]], _Object(heading.key))
    return Snapshot(scope, frame, last, objects)


def _kept(dataset: Dataset, scope: Scope) -> Snapshot | None:
    if dataset.head is None or not (path := _path(dataset)).exists():
        return None
    content = decrypt_object(_key(dataset), _label(dataset.head.id, scope), read_file(path))
    if content is None:
        return None
    parts = tuple[bytes, bytes, dict[str, _Object]]
    frame, last, objects = msgspec.msgpack.decode(content, type=parts)
    return Snapshot(scope, pl.read_ipc(frame), pl.read_ipc(last), objects)


def _checked(dataset: Dataset, objects: dict[str, _Object]) -> dict[str, _Object]:
    """Refuse an object or a key that is missing or altered, and give each object its ETag."""
    stores = {key: dataset.objects_under(key) for key in {one.key for one in objects.values()}}
    etags = dataset.etags()
    doubted = [seal for seal, one in objects.items() if not one.etag or one.etag != etags.get(seal)]

    def read(seal: str) -> tuple[str, _Object]:
        key = objects[seal].key
        stores[key].get(seal, Problem("an-object"))
        return seal, _Object(key, etags.get(seal))

    with overlapping(read, doubted) as found:
        return objects | dict(found)


def _path(dataset: Dataset) -> Path:
    return extended(dataset.workspace.home) / SNAPSHOTS / f"{dataset.name.partition('/')[2]}.enc"


def _key(dataset: Dataset) -> SealKey:
    return current_key(dataset.workspace).new_key(b"snapshot")


def _label(id: str, scope: Scope) -> str:
    return f"snapshot {_FORMAT} {id} {hash_of(scope)}"


def _ipc(frame: pl.DataFrame) -> bytes:
    frame.write_ipc(content := io.BytesIO())
    return content.getvalue()
