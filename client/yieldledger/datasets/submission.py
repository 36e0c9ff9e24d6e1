"""Sending a batch: the store first, then its pages, then the transaction that makes it count."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.manifest import Manifest, Text, pack
from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.progress import track, watching
from yieldledger.quality import Finding
from yieldledger.records import cells
from yieldledger.records.description import Description
from yieldledger.storage.files import write_file
from yieldledger.storage.sealed import SealedStore
from yieldledger.storage.stores import overlapping
from yieldledger.storage.windows import extended
from yieldledger.trust.policy import quarantine_problems, require
from yieldledger.workspace import Workspace
from yieldledger.workspace.objects import give_to_latecomers
from yieldledger_chaincode.messages import (
    AWAITED,
    BATCH_PAGES,
    LABEL,
    PAGE_RECORDS,
    Batch,
    Entry,
    Heading,
    Page,
    RecordSeal,
    Version,
    encode,
    hash_of,
)


@dataclass(frozen=True)
class Contents:
    """What a batch certifies."""

    records: pl.DataFrame
    """The `zone`, `year`, `kind` and `seal` of each new revision."""
    cells: pl.DataFrame
    """The cells that those revisions add or change."""
    description: Description
    names: dict[str, str]
    findings: list[Finding]
    reason: str | None
    set_aside: dict[int, int]
    """As `Dataset.set_aside` will give it."""


@dataclass(frozen=True)
class Receipt:
    """What a submitter keeps. Its checkpoint binds the ledger to this batch for good."""

    dataset: str
    version: int
    batch: str
    records: dict[str, int]
    """How many records it revised, by kind."""
    signature: Signature
    checkpoint: str
    format: Literal[1] = 1

    @classmethod
    def of(cls, view: View, entry: Entry[Version]) -> "Receipt":
        kinds, signature = entry.body.kinds, Signature.of(view, entry)
        checkpoint = str(view.at(signature.height).checkpoint)
        return cls(entry.subject, entry.body.number, entry.id, kinds, signature, checkpoint)


@dataclass(frozen=True)
class PackedBatch:
    """A batch as the store and the ledger will hold it. The same contents give the same bytes."""

    dataset: Dataset
    objects: SealedStore
    heading: Heading
    pages: list[list[RecordSeal]]
    stored: dict[str, bytes]
    """Its cells, its manifest and its reason, by their seals."""

    @classmethod
    def of(
        cls, dataset: Dataset, objects: SealedStore, contents: Contents, packed: list[bytes]
    ) -> "PackedBatch":
        """`packed` is what `pack_pages` makes of the contents."""
        if len(contents.records) > BATCH_PAGES * PAGE_RECORDS:
            raise InputError("batch-too-large", limit=BATCH_PAGES * PAGE_RECORDS)
        stored = {}

        def sealed(content: bytes) -> str:
            stored[seal := objects.key.seal_object(content)] = content
            return seal

        records = contents.records.select("zone", "year", "kind", "seal")
        pages = [[RecordSeal(*row) for row in page.rows()] for page in _pages(records)]
        seals = [sealed(page) for page in packed]
        set_aside = sorted(contents.set_aside.items()) or msgspec.UNSET
        manifest = Manifest(
            contents.description, contents.names, contents.findings, seals, set_aside
        )
        heading = Heading(
            ledger=dataset.view.checkpoint.ledger,
            dataset=dataset.name,
            parent=dataset.head.id if dataset.head else None,
            key=objects.key.fingerprint,
            manifest=sealed(encode(manifest)),
            reason=sealed(encode(Text(contents.reason))) if contents.reason else None,
            findings=dict(Counter(finding.code for finding in contents.findings)),
            awaited=_awaited(contents) or msgspec.UNSET,
        )
        return cls(dataset, objects, heading, pages, stored)

    def store(self) -> None:
        task = Problem.of("storing-dataset", dataset=self.dataset.name)
        with overlapping(lambda one: self.objects.keep(*one), self.stored.items()) as kept:
            list(track(kept, task, len(self.stored)))

    def sign(self) -> Receipt:
        """Make the stored batch count. Every step may be repeated, so a crash loses nothing."""
        workspace, name = self.dataset.workspace, self.dataset.name
        *staged, last = self.pages or [[]]
        head = self.dataset.head
        rules = 2 if head and head.body.heading.key != self.heading.key else 1
        with watching(None):
            workspace.ledger.submit(*(Page(name, records) for records in staged))
            workspace.ledger.submit(Batch(self.heading, self._hashes[:-1], last, rules=rules))
            view = workspace.ledger.view()
        if entry := self.find(view):  # That it was committed is only a peer's word.
            give_to_latecomers(workspace, self.dataset.view, view, name, self.objects)
            return keep_receipt(workspace, view, entry)
        raise VerificationError("batch-not-in-blocks", dataset=name, version=self._number)

    def find(self, view: View) -> Entry[Version] | None:
        """Return the version that this very batch became, if it has."""
        head = view.latest(Version, self.dataset.name)
        if head is None or head.body.number < self._number:
            return None
        entry = view.version(self.dataset.name, self._number)
        signed = entry.body.heading, [page.hash for page in entry.body.pages]
        return entry if signed == (self.heading, self._hashes) else None

    @property
    def _number(self) -> int:
        return self.dataset.head.body.number + 1 if self.dataset.head else 1

    @cached_property
    def _hashes(self) -> list[str]:
        return [hash_of(records) for records in self.pages]


def pack_pages(records: pl.DataFrame, frame: pl.DataFrame) -> list[bytes]:
    """Return the object that holds each page's cells."""
    placed = cells.left_join(records, cells.positions(frame))
    return [pack(cells.gather(frame, page["rows"])) for page in _pages(placed)]


def submit(dataset: Dataset, objects: SealedStore, contents: Contents) -> Receipt:
    """Make the next version of a dataset that exists, from records sealed for `objects`."""
    require(quarantine_problems(dataset.view, "dataset", dataset.name))
    batch = PackedBatch.of(dataset, objects, contents, pack_pages(contents.records, contents.cells))
    batch.store()
    return batch.sign()


def keep_receipt(workspace: Workspace, view: View, entry: Entry[Version]) -> Receipt:
    receipt = Receipt.of(view, entry)
    path = (
        extended(workspace.home)
        / "receipts"
        / f"{entry.subject.partition('/')[2]}.{receipt.version}.json"
    )
    if not path.exists():
        write_file(path, msgspec.json.format(msgspec.json.encode(receipt)) + b"\n")
    return receipt


def stated(reason: str | None) -> str | None:
    """Return a reason, unless it is blank."""
    return (reason or "").strip() or None


def require_reason(reason: str) -> str:
    if given := stated(reason):
        return given
    raise InputError("reason-needed")


def _pages(records: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return records.sort("year", "zone").iter_slices(PAGE_RECORDS)


def _awaited(contents: Contents) -> list[str]:
    """Let an auditor with no store tell a year's rain from its harvest. Fewer names is no lie."""
    last = contents.cells.filter(pl.col("year") == pl.max("year"))
    given = {name for name in cells.attributes(last) if last[name].count()}
    described = contents.description.attributes.items()
    yearly = {name for name, a in described if a.type == "number" and not a.static}
    fitting = (name for name in yearly - given if re.fullmatch(LABEL, name))
    return sorted(fitting)[:AWAITED] if given else []
