"""Finding other members' stores. An address on the ledger is used only once it is confirmed."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from yieldledger.errors import InputError, UnreachableError
from yieldledger.membership.keys import publish_key
from yieldledger.storage.stores import locate, open_store
from yieldledger.workspace import Config, Workspace
from yieldledger.workspace.announcements import FOLDER, announced_store


@dataclass(frozen=True)
class MemberStore:
    org: str
    used: str
    """Where this workspace looks for the organisation's objects."""
    announced: str | None
    """Where the organisation says that they are."""


@dataclass(frozen=True)
class MemberStores:
    stores: list[MemberStore]
    checkpoint: str


def list_stores(*, workspace: Workspace | None = None) -> MemberStores:
    workspace = workspace or Workspace.open()
    view, config = workspace.ledger.view(), workspace.config
    orgs = (member.org for member in workspace.ledger.members(view))
    found = [MemberStore(o, config.store_of(o), announced_store(workspace, view, o)) for o in orgs]
    return MemberStores(found, str(view.checkpoint))


def add_store(org: str, address: str, *, workspace: Workspace | None = None) -> MemberStores:
    """Look for an organisation's objects in a folder or at an `s3://` URL from now on.

    For this organisation itself, copy its objects there first. The other members are then told.
    """
    workspace = workspace or Workspace.open()
    members = [each.org for each in list_stores(workspace=workspace).stores]
    if org not in members:
        raise InputError("no-such-member", org=org, members=members)
    location = locate(address, Path.cwd())
    if org == workspace.org:
        _require_moved(workspace, location)
    config = replace(workspace.config, stores=workspace.config.stores | {org: location})
    config.save(workspace.home)
    workspace.config = Config.load(workspace.home)
    if org == workspace.org:
        publish_key(workspace=workspace)
    return list_stores(workspace=workspace)


def _require_moved(workspace: Workspace, location: str) -> None:
    """Or new versions would go to one store, and leave those that they build on in another."""
    org, there = workspace.org, set(open_store(location).names(workspace.org))
    with suppress(UnreachableError):  # The old store may be lost.
        here = (n for n in workspace.store(org).names(org) if not n.startswith(FOLDER))
        if left := set(here) - there:
            old = workspace.config.store_of(org)
            raise InputError("store-not-copied", count=len(left), store=location, old=old, org=org)
