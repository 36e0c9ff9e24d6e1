"""Rules for certifying: pages are staged, then one small transaction makes them a version."""

import hashlib
import operator
from collections import Counter
from itertools import pairwise

from yieldledger_chaincode.context import Context, Refusal
from yieldledger_chaincode.entries import (
    Entries,
    add,
    advance,
    latest_key,
    page_key,
    require_owner,
    summary_key,
    version_key,
)
from yieldledger_chaincode.messages import (
    Batch,
    Entry,
    Heading,
    Page,
    PageSummary,
    RecordSeal,
    Version,
    encode,
    place,
)


def stage_page(context: Context, page: Page) -> PageSummary:
    """Keep a page under its hash. Staging it again changes nothing."""
    require_owner(context, page.dataset)
    _check_records(page.records)
    content = encode(page.records)
    first, last = page.records[0], page.records[-1]
    summary = PageSummary(
        hash=hashlib.sha256(content).hexdigest(),
        first=place(first.zone, first.year),
        last=place(last.zone, last.year),
        kinds=dict(Counter([record.kind for record in page.records])),
    )
    if context.state.get(summary_key(page.dataset, summary.hash)) is None:
        context.state.put(page_key(page.dataset, summary.hash), content)
        context.state.put(summary_key(page.dataset, summary.hash), encode(summary))
    return summary


def commit_batch(context: Context, batch: Batch) -> Entry[Version]:
    """Make a batch the dataset's next version."""
    heading, entries = batch.heading, Entries(context.state)
    dataset = heading.dataset
    require_owner(context, dataset)

    pages = [entries.summary(dataset, hash) for hash in batch.staged]
    if batch.records:
        pages.append(stage_page(context, Page(dataset, batch.records)))
    if any(before.last >= after.first for before, after in pairwise(pages)):
        raise Refusal.of("page-order")
    if heading.reason is None and {kind for page in pages for kind in page.kinds} != {"extend"}:
        raise Refusal.of("no-reason")

    parent = entries.get(Version, heading.parent).body if heading.parent else None
    if parent:
        _check_succession(parent.heading, heading, batch.rules)
    number = parent.number + 1 if parent else 1
    version = Version(heading, number, pages, rules=batch.rules)
    entry = add(context, dataset, version, version_key(dataset, number))
    advance(context, latest_key(Version, dataset), heading.parent, entry)
    return entry


def _check_succession(parent: Heading, heading: Heading, rules: int) -> None:
    """From version 2 of the rules a private dataset may change its key, to shut a reader out."""
    if parent.ledger != heading.ledger or (rules < 2 and parent.key != heading.key):
        raise Refusal.of("other-key")
    if (parent.key is None) != (heading.key is None):
        raise Refusal.of("privacy")


def _check_records(records: list[RecordSeal]) -> None:
    if not records:
        raise Refusal.of("empty-page")
    places = [place(record.zone, record.year) for record in records]
    if any(map(operator.ge, places, places[1:])):
        raise Refusal.of("record-order")
    for record in records:
        # Reaffirming repeats a record as it stands, withdrawn or not.
        if record.kind != "reaffirm" and (record.seal is None) != (record.kind == "withdraw"):
            raise Refusal.of("no-seal", record=f"{record.zone} {record.year}")
