"""Questions that anyone who can read the channel may ask. Every answer is short or paged."""

from typing import Annotated, Literal

from msgspec import Meta, Raw
from msgspec.json import decode

from yieldledger_chaincode.context import Context, Refusal
from yieldledger_chaincode.entries import Entries, entries_prefix, latest_prefix
from yieldledger_chaincode.messages import (
    RULES,
    AnyBody,
    Dataset,
    Entry,
    Hash,
    Label,
    Part,
    Version,
    Year,
)


class Paged(Part, frozen=True, kw_only=True):
    after: str = ""
    """The `next` of the previous answer."""
    limit: Annotated[int, Meta(ge=1, le=500)] = 100


class EntryFilter(Paged, frozen=True):
    kind: Literal[
        "version",
        "model",
        "forecast",
        "report",
        "publication",
        "dispute",
        "answer",
        "theft",
        "grant",
        "announcement",
        "federation",
        "participation",
        "abstention",
        "round",
    ]
    subject: Dataset | None = None


class RecordFilter(Paged, frozen=True):
    dataset: Dataset
    zone: Label
    year: Year | None


class EntryId(Part, frozen=True):
    id: Hash


class PageName(Part, frozen=True):
    dataset: Dataset
    hash: Hash


class Nothing(Part, frozen=True):
    pass


def get_rules(context: Context, _: Nothing) -> dict[str, int]:
    return {"rules": RULES}


def list_datasets(context: Context, paged: Paged) -> dict[str, object]:
    prefix = latest_prefix(Version)
    found, following = _scan(context, prefix, paged)
    items = [{"dataset": key[len(prefix) : -1], "head": id.decode()} for key, id in found]
    return {"items": items, "next": following}


def list_entries(context: Context, wanted: EntryFilter) -> dict[str, object]:
    found, following = _scan(context, entries_prefix(wanted.kind, wanted.subject), wanted)
    return {"items": [Raw(value) for _, value in found], "next": following}


def get_entry(context: Context, wanted: EntryId) -> Entry[AnyBody]:
    entry = Entries(context.state).find(wanted.id)
    if entry is None:
        raise Refusal.of("absent", what=f"entry {wanted.id}")
    return entry


def get_page(context: Context, wanted: PageName) -> Raw:
    return Raw(Entries(context.state).page(wanted.dataset, wanted.hash))


def get_record(context: Context, wanted: RecordFilter) -> dict[str, object]:
    """Return one zone-year's revisions, oldest first, from the next `limit` versions.

    Each version can cost a page's reading, and a peer commits nothing until a query has ended.
    """
    found, following = _scan(context, entries_prefix("version", wanted.dataset), wanted)
    entries, items = Entries(context.state), []
    for version in (decode(value, type=Entry[Version]) for _, value in found):
        if record := entries.record(version.body, wanted.zone, wanted.year):
            number = version.body.number
            items.append(
                {"version": number, "batch": version.id, "kind": record.kind, "seal": record.seal}
            )
    return {"items": items, "next": following}


def _scan(
    context: Context, prefix: str, paged: Paged
) -> tuple[list[tuple[str, bytes]], str | None]:
    found = context.state.scan(prefix, paged.after, paged.limit + 1)
    items = found[: paged.limit]
    return items, items[-1][0] if len(found) > paged.limit else None
