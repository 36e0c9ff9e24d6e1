"""Sending a batch: the store first, then its pages, then the transaction that makes it count."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import msgspec
import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.manifest import Manifest, Text, pack
from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.progress import track
from yieldledger.quality import Finding
from yieldledger.records import cells
from yieldledger.records.description import Description
from yieldledger.storage.files import write_file
from yieldledger.storage.sealed import SealedStore
from yieldledger.workspace import Workspace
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


def submit(
    workspace: Workspace, dataset: Dataset, objects: SealedStore, contents: Contents
) -> Receipt:
    """Make the dataset's next version. Every step may be repeated, so a crash loses nothing."""
    if len(contents.records) > BATCH_PAGES * PAGE_RECORDS:
        raise InputError(f"A batch holds {BATCH_PAGES * PAGE_RECORDS:,} records at most.")
    ordered = contents.records.sort("year", "zone").select("zone", "year", "kind", "seal")
    pages = [
        [RecordSeal(*row) for row in page.rows()] for page in ordered.iter_slices(PAGE_RECORDS)
    ]
    placed = cells.left_join(ordered, cells.positions(contents.cells)).iter_slices(PAGE_RECORDS)
    stored = [
        objects.put(pack(cells.gather(contents.cells, page["rows"])))
        for page in track(placed, "Storing", len(pages))
    ]
    manifest = Manifest(contents.description, contents.names, contents.findings, stored)
    heading = Heading(
        ledger=dataset.view.checkpoint.ledger,
        dataset=dataset.name,
        parent=dataset.head.id if dataset.head else None,
        key=objects.key.fingerprint,
        manifest=objects.put(encode(manifest)),
        reason=objects.put(encode(Text(contents.reason))) if contents.reason else None,
        findings=dict(Counter(finding.code for finding in contents.findings)),
        awaited=_awaited(contents) or msgspec.UNSET,
    )

    hashes = [hash_of(records) for records in pages]
    *staged, last = pages or [[]]
    workspace.ledger.submit(*(Page(dataset.name, records) for records in staged))
    workspace.ledger.submit(Batch(heading, hashes[:-1], last))

    view = workspace.ledger.view()
    number = dataset.head.body.number + 1 if dataset.head else 1
    return keep_receipt(workspace, view, _committed(view, heading, number, hashes))


def keep_receipt(workspace: Workspace, view: View, entry: Entry[Version]) -> Receipt:
    receipt = Receipt.of(view, entry)
    path = workspace.home / "receipts" / f"{entry.subject.partition('/')[2]}.{receipt.version}.json"
    if not path.exists():
        write_file(path, msgspec.json.format(msgspec.json.encode(receipt)) + b"\n")
    return receipt


def stated(reason: str | None) -> str | None:
    """Return a reason, unless it is blank."""
    return (reason or "").strip() or None


def require_reason(reason: str) -> str:
    if given := stated(reason):
        return given
    raise InputError("Give a reason.")


def _awaited(contents: Contents) -> list[str]:
    """Let an auditor with no store tell a year's rain from its harvest. Fewer names is no lie."""
    last = contents.cells.filter(pl.col("year") == pl.max("year"))
    given = {name for name in cells.attributes(last) if last[name].count()}
    described = contents.description.attributes.items()
    yearly = {name for name, a in described if a.type == "number" and not a.static}
    fitting = (name for name in yearly - given if re.fullmatch(LABEL, name))
    return sorted(fitting)[:AWAITED] if given else []


def _committed(view: View, heading: Heading, number: int, hashes: list[str]) -> Entry[Version]:
    """Find the batch in checked blocks: that it was committed is only a peer's word."""
    head = view.latest(Version, heading.dataset)
    if head and head.body.number >= number:
        entry = view.version(heading.dataset, number)
        if (entry.body.heading, [page.hash for page in entry.body.pages]) == (heading, hashes):
            return entry
    raise VerificationError(
        f"The ledger acknowledged version {number} of {heading.dataset}, but its blocks lack it."
    )
