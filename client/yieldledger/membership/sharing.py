"""Letting another organisation read a dataset or a model, and ending that."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yieldledger.datasets.dataset import Dataset
from yieldledger.errors import DatasetKeyError, InputError
from yieldledger.ledger.lookup import find_dataset, find_model
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.storage.sealed import Keys
from yieldledger.workspace import Workspace, announcements, grants
from yieldledger.workspace.grants import GrantRecord
from yieldledger.workspace.objects import forecast_keys, note_keys, shared_keys
from yieldledger_chaincode.entries import grant_slot
from yieldledger_chaincode.messages import Access, Announcement, Grant, Model, Shareable


@dataclass(frozen=True)
class Readers:
    """Who may read a dataset or a model."""

    of: Shareable
    name: str
    owner: str
    public: bool
    grants: list[GrantRecord]
    """Those in force."""
    history: list[GrantRecord]
    notes: list[Problem]
    checkpoint: str


def who_may_read(
    name: str, *, of: Shareable = "dataset", workspace: Workspace | None = None
) -> Readers:
    """Return the grants on any member's dataset or model. It asks only the ledger."""
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    return _readers(view, of, _existing(workspace, view, of, workspace.qualify(name)), [])


def may_publish(dataset: str, *, workspace: Workspace | None = None) -> bool:
    """Whether this organisation may show a dataset's raw values in a report or an export."""
    workspace = workspace or Workspace.open()
    return grants.may_publish(workspace.ledger.view(), workspace.org, workspace.qualify(dataset))


def share(
    name: str,
    org: str,
    *,
    of: Shareable = "dataset",
    publishable: bool | None = None,
    key: str | Path | None = None,
    workspace: Workspace | None = None,
) -> Readers:
    """Let an organisation read every version of a dataset, or every model of a name.

    With `publishable`, it may also show a dataset's raw values. None leaves that as it is, and a
    new grant isn't publishable. `key` is a file from its `publish_key`, where no store has that.
    Sharing again gives the keys to its new workspaces, and may name one's own organisation.
    """
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    name = _own(workspace, view, of, name, org)
    if of == "model":
        _require_passable(view, name, org, publishable)
    announced = _announcements(workspace, view, org, key)
    keys = shared_keys(workspace, of, name)
    if of == "dataset":  # A grant that can't be honoured must not reach the ledger.
        dataset = Dataset(workspace, view, name)
        for number in set(range(1, dataset.version.body.number + 1)) - dataset.set_aside.keys():
            dataset.key(number)

    # The ledger comes first, so that nobody can read without an entry that says so.
    own = announcements.own_announcement(workspace, view)
    announcements.relay(workspace, view, [*announced, own] if own.store else announced)
    if org != workspace.org:
        if publishable is None:
            publishable = grants.access(view, org, of, name) == "publish"
        _set(workspace, view, of, name, org, "publish" if publishable else "read")
    view, holders = workspace.ledger.view(), _hand_over(keys, announced)
    if org != workspace.org:
        _shut_out_thieves(view, keys, holders, org)
    elif of == "dataset":
        _hand_over(note_keys(workspace, org, name), announced)
    else:
        _hand_over(forecast_keys(workspace, org), announced)
    return _readers(view, of, name, _clear_notes(name, holders))


def unshare(
    name: str, org: str, *, of: Shareable = "dataset", workspace: Workspace | None = None
) -> Readers:
    """End a grant. Later versions get another key; what could be read before still can."""
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    name = _own(workspace, view, of, name, None)
    if view.latest(Grant, name, grant_slot(of, org)) is None:
        raise InputError("never-shared", name=name, org=org)
    view, keys = _set(workspace, view, of, name, org, "none"), shared_keys(workspace, of, name)
    _shut_out_thieves(view, keys, holders := keys.holders(), org)
    return _readers(view, of, name, _clear_notes(name, holders))


def _existing(workspace: Workspace, view: View, of: Shareable, name: str) -> str:
    found = find_dataset(view, name) if of == "dataset" else find_model(view, name, workspace.org)
    return found.subject


def _own(workspace: Workspace, view: View, of: Shareable, name: str, org: str | None) -> str:
    name = _existing(workspace, view, of, workspace.qualify(name))
    if (owner := grants.owner_of(name)) != workspace.org:
        raise InputError("not-ours-to-share", name=name, owner=owner, org=workspace.org)
    if of == "dataset" and grants.is_public(view, name):
        raise InputError("public-needs-no-grant", dataset=name)
    members = [member.org for member in workspace.ledger.members(view)]
    if org is not None and org not in members:
        raise InputError("no-such-member", org=org, members=members)
    return name


def _require_passable(view: View, model: str, org: str, publishable: bool | None) -> None:
    if publishable:
        raise InputError("model-not-publishable")
    inputs = (cited for entry in view.all(Model, model) for cited in entry.body.inputs)
    if org != grants.owner_of(model) and (found := grants.withheld(view, org, model, inputs)):
        dataset, owner = found[0], grants.owner_of(found[0])
        raise InputError("model-holds-data", model=model, dataset=dataset, owner=owner, org=org)


def _announcements(
    workspace: Workspace, view: View, org: str, file: str | Path | None
) -> list[Announcement]:
    """Return the newest standing announcement of each of an organisation's keys."""
    found = announcements.on_ledger(view, org)
    if file is not None:
        handed = announcements.standing(
            workspace, view, announcements.in_file(view, org, Path(file))
        )
        if not handed:
            raise InputError("key-file-not-genuine", file=file, org=org)
        found += handed
    found += announcements.in_store(workspace, view, org)
    found = sorted(announcements.standing(workspace, view, found), key=lambda each: each.height)
    if not found:
        raise InputError("no-encryption-key", org=org)
    return list({each.encryption_key: each for each in found}.values())


def _set(
    workspace: Workspace, view: View, of: Shareable, name: str, org: str, access: Access
) -> View:
    last = view.latest(Grant, name, grant_slot(of, org))
    if last and last.body.access == access and not view.is_stolen(last):
        return view
    grant = Grant(of=of, name=name, reader=org, access=access, previous=last.id if last else None)
    return workspace.ledger.add(grant, view)[1]


def _hand_over(keys: Keys, announced: list[Announcement]) -> dict[str, set[str]]:
    """Wrap every key of a prefix for some more readers, and return who held each before."""
    holders = keys.holders()
    for fingerprint in holders:
        with suppress(DatasetKeyError):  # It is another workspace's, or left from a failed attempt.
            keys.give(keys.get(fingerprint), map(announcements.recipient, announced))
    return holders


def _shut_out_thieves(view: View, keys: Keys, holders: dict[str, set[str]], org: str) -> None:
    """Remove the keys that were wrapped for a reader's stolen key, in case the thief is slow."""
    for announcement in announcements.on_ledger(view, org):
        if announcements.is_stolen(view, announcement):
            thief = announcements.recipient(announcement)
            for fingerprint in (key for key, ids in holders.items() if thief.id in ids):
                keys.store.remove(keys.path(fingerprint, thief))


def _clear_notes(name: str, holders: dict[str, set[str]]) -> list[Problem]:
    is_clear = any("" in readers for readers in holders.values())
    return [Problem.of("still-in-the-clear", name=name)] if is_clear else []


def _readers(view: View, of: Shareable, name: str, notes: list[Problem]) -> Readers:
    return Readers(
        of=of,
        name=name,
        owner=grants.owner_of(name),
        public=of == "dataset" and grants.is_public(view, name),
        grants=[grant for grant in grants.standing_grants(view, name) if grant.of == of],
        history=grants.grant_history(view, of, name),
        notes=notes,
        checkpoint=str(view.checkpoint),
    )
