"""Where everything lives in the state, and typed access to it.

A key is `topic:item`. A reader that checks state against the log does so a topic at a time, so
what is read together shares a topic.
"""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from yieldledger_chaincode.context import Context, Reader, Refusal
from yieldledger_chaincode.messages import (
    AnyBody,
    Body,
    Entry,
    Model,
    PageSummary,
    RecordSeal,
    Version,
    encode,
    entry_id,
    kind_of,
    place,
)

B = TypeVar("B", bound=AnyBody)

_SCAN_STEP = 500


def entries_prefix(kind: str, subject: str | None) -> str:
    return f"{kind}/{subject}:" if subject else f"{kind}/"


def version_key(dataset: str, number: int) -> str:
    return f"version/{dataset}:{number:010}"


def id_key(id: str) -> str:
    return f"id/{id[:2]}:{id}"


def page_key(dataset: str, hash: str) -> str:
    return f"page/{dataset}:{hash}"


def summary_key(dataset: str, hash: str) -> str:
    return f"summary/{dataset}:{hash}"


def latest_prefix(kind: type[Body]) -> str:
    return f"latest/{kind_of(kind)}/"


def latest_key(kind: type[Body], subject: str, slot: str = "") -> str:
    return f"{latest_prefix(kind)}{subject}:{slot}"


def keys_subject(org: str) -> str:
    """The subject of an organisation's announcements, and of its reports of stolen keys."""
    return f"{org}/keys"


def official_slot(model: Model, year: int) -> str:
    """Forecasts of one target, year and cut-off compete to be an organisation's official one."""
    return f"{model.target.dataset}/{year}/{model.until or ''}/{model.target.attribute}"


def grant_slot(of: str, reader: str) -> str:
    """A dataset and a model may have the same name."""
    return f"{of}/{reader}"


class Entries:
    """Reads the entries of a state."""

    def __init__(self, state: Reader) -> None:
        self.state = state

    def find(self, id: str) -> Entry[AnyBody] | None:
        key = self.state.get(id_key(id))
        return msgspec.json.decode(self._need(key.decode()), type=Entry[AnyBody]) if key else None

    def get(self, kind: type[B], id: str) -> Entry[B]:
        entry = self.find(id)
        if entry is None or not isinstance(entry.body, kind):
            raise Refusal.of("absent", what=f"{kind_of(kind)} {id}")
        return entry  # type: ignore[return-value]

    def latest(self, kind: type[B], subject: str, slot: str = "") -> Entry[B] | None:
        id = self.state.get(latest_key(kind, subject, slot))
        return self.get(kind, id.decode()) if id else None

    def exists(self, kind: type[B], subject: str) -> bool:
        return self.state.get(latest_key(kind, subject)) is not None

    def all(self, kind: type[B], subject: str | None = None) -> Iterator[Entry[B]]:
        """Yield the entries of a kind in key order, which for versions is their own order."""
        decoder = msgspec.json.Decoder(Entry[kind])  # type: ignore[valid-type]
        prefix, after = entries_prefix(kind_of(kind), subject), ""
        while found := self.state.scan(prefix, after, _SCAN_STEP):
            yield from (decoder.decode(value) for _, value in found)
            after = found[-1][0]

    def version(self, dataset: str, number: int) -> Entry[Version]:
        value = self._need(version_key(dataset, number), f"version {number} of {dataset}")
        return msgspec.json.decode(value, type=Entry[Version])

    def page(self, dataset: str, hash: str) -> bytes:
        """Return a page's records as JSON."""
        return self._need(page_key(dataset, hash), f"page {hash} of {dataset}")

    def summary(self, dataset: str, hash: str) -> PageSummary:
        value = self._need(summary_key(dataset, hash), f"page {hash} of {dataset}")
        return msgspec.json.decode(value, type=PageSummary)

    def record(self, version: Version, zone: str, year: int | None) -> RecordSeal | None:
        """Return what one version did to one record, reading one page at most."""
        for page in version.pages:
            if page.first <= place(zone, year) <= page.last:
                content = self.page(version.heading.dataset, page.hash)
                records = msgspec.json.decode(content, type=list[RecordSeal])
                return next((r for r in records if (r.zone, r.year) == (zone, year)), None)
        return None

    def _need(self, key: str, what: str | None = None) -> bytes:
        value = self.state.get(key)
        if value is None:
            raise Refusal.of("absent", what=what or key)
        return value


def add(context: Context, subject: str, body: B, key: str | None = None) -> Entry[B]:
    """Add an entry. One that is there already stays as it was first signed."""
    caller = context.caller
    id = entry_id(caller.org, body)
    if context.state.get(id_key(id)):
        return Entries(context.state).get(type(body), id)
    entry = Entry(id, subject, caller.org, caller.name, caller.signing_key, context.time, body)
    key = key or entries_prefix(kind_of(type(body)), subject) + id
    context.state.put(key, encode(entry))
    context.state.put(id_key(id), key.encode())
    return entry


def advance(context: Context, key: str, expected: str | None, entry: Entry[AnyBody]) -> None:
    """Compare and swap: point a `latest_key` at `entry`, if it points where the caller saw it."""
    current = context.state.get(key)
    if current == entry.id.encode():
        return  # A copy that was sent before a crash got there first.
    if (current.decode() if current else None) != expected:
        raise Refusal.of("moved", subject=entry.subject)
    context.state.put(key, entry.id.encode())


def require_owner(context: Context, subject: str) -> None:
    owner = subject.partition("/")[0]
    if context.caller.org != owner:
        raise Refusal.of("not-owner", subject=subject, owner=owner, org=context.caller.org)
