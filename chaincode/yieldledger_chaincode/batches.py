"""Rules for certifying: pages are staged, then one small transaction makes them a version."""

import hashlib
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
        kinds=dict(Counter(record.kind for record in page.records)),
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
        raise Refusal("malformed", "pages overlap or are out of order")
    if heading.reason is None and {kind for page in pages for kind in page.kinds} != {"extend"}:
        raise Refusal("malformed", "a batch that does more than add cells needs a reason")

    parent = entries.get(Version, heading.parent).body if heading.parent else None
    if parent and (parent.heading.ledger, parent.heading.key) != (heading.ledger, heading.key):
        raise Refusal("malformed", "a batch keeps the ledger and the key of its parent")
    number = parent.number + 1 if parent else 1
    entry = add(context, dataset, Version(heading, number, pages), version_key(dataset, number))
    advance(context, latest_key(Version, dataset), heading.parent, entry)
    return entry


def _check_records(records: list[RecordSeal]) -> None:
    if not records:
        raise Refusal("malformed", "a page needs a record")
    if any(a >= b for a, b in pairwise(place(r.zone, r.year) for r in records)):
        raise Refusal("malformed", "records must be distinct, and sorted by year and then zone")
    for record in records:
        # Reaffirming repeats a record as it stands, withdrawn or not.
        if record.kind != "reaffirm" and (record.seal is None) != (record.kind == "withdraw"):
            raise Refusal("malformed", f"{record.zone} {record.year}: only withdrawals lack a seal")
