"""Rules for sharing: who may read what, and the keys that members read with."""

from yieldledger_chaincode.context import Context, Refusal
from yieldledger_chaincode.entries import (
    Entries,
    add,
    advance,
    grant_slot,
    keys_subject,
    latest_key,
    require_owner,
)
from yieldledger_chaincode.messages import Announcement, Entry, Grant, Model, Version


def set_grant(context: Context, grant: Grant) -> Entry[Grant]:
    """Only an owner starts, changes or ends a grant."""
    require_owner(context, grant.name)
    if grant.reader == context.caller.org:
        raise Refusal.of("own-grant")
    entries = Entries(context.state)
    if not entries.exists(Version if grant.of == "dataset" else Model, grant.name):
        raise Refusal.of("absent", what=f"{grant.of} {grant.name}")
    entry = add(context, grant.name, grant)
    slot = grant_slot(grant.of, grant.reader)
    advance(context, latest_key(Grant, grant.name, slot), grant.previous, entry)
    return entry


def announce(context: Context, announcement: Announcement) -> Entry[Announcement]:
    """Any member may relay one, since a read-only member can't write its own.

    It carries its own signature, which each reader checks against the members' authorities. The
    contract can't: on Fabric it doesn't see them.
    """
    return add(context, keys_subject(announcement.org), announcement)
