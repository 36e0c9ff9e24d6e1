"""Where each kind of object lies in a store, who may read it, and which key new ones get.

A writer never encrypts under a key that it read from a store, which could have been planted or
rolled back. It derives the key from its own secret and from who may read, as the ledger has it. So
the key changes by itself whenever a reader is shut out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from yieldledger.errors import InputError, NoGrantError
from yieldledger.ledger.view import View
from yieldledger.records.seals import SealKey
from yieldledger.storage.encryption import EncryptionKey, Recipient
from yieldledger.storage.sealed import Keys, SealedStore
from yieldledger.workspace import announcements
from yieldledger.workspace.grants import access, owner_of, readers, withheld
from yieldledger.workspace.home import Workspace
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import (
    Answer,
    Dispute,
    Entry,
    Grant,
    Input,
    Shareable,
    Theft,
    Version,
    hash_of,
)

NoteEntry = Entry[Dispute | Answer | Theft]


def shared_keys(workspace: Workspace, of: Shareable, name: str) -> Keys:
    """Return the keys of a dataset or a model."""
    return _keys(workspace, name.replace("/", f"/{of}s/"), (of, name))


def forecast_keys(workspace: Workspace, org: str) -> Keys:
    return _keys(workspace, f"{org}/forecasts")


def note_keys(workspace: Workspace, org: str, subject: str) -> Keys:
    return _keys(workspace, f"{org}/notes/{subject}")


def has_objects(workspace: Workspace, org: str) -> bool:
    """Whether the store that this workspace uses for an organisation is one that it writes to."""
    return not all(n.startswith(announcements.FOLDER) for n in workspace.store(org).names(org))


def notes_by(view: View, org: str) -> list[NoteEntry]:
    """Return the entries whose texts an organisation wrote, and no thief."""
    found: list[NoteEntry] = [*view.all(Dispute), *view.all(Answer), *view.all(Theft)]
    return [entry for entry in found if entry.org == org and not view.is_stolen(entry)]


def note_parties(view: View, entry: NoteEntry) -> set[str]:
    """Both sides read a dispute and its answers. A theft report's text is its author's alone."""
    sides = {entry.org, owner_of(entry.subject)}
    if isinstance(entry.body, Answer):
        sides.add(view.get(Dispute, entry.body.dispute).org)
    return sides


def dataset_writer(workspace: Workspace, view: View, name: str) -> SealedStore:
    """Open a private dataset for its next version."""
    _require_unstolen(workspace, view)
    keys, head = shared_keys(workspace, "dataset", name), view.latest(Version, name)
    orgs = readers(view, "dataset", name)
    key, to = _new_key(workspace, view, keys.prefix, orgs, view.all(Grant, name))
    if head is None or head.body.heading.key != key.fingerprint:  # Or they have it already.
        keys.give(key, to)
    return SealedStore(keys, key)


def give_to_latecomers(
    workspace: Workspace, before: View, now: View, name: str, objects: SealedStore
) -> None:
    """A grant that was made while a version was being written didn't find that version's key."""
    if late := set(readers(now, "dataset", name)) - set(readers(before, "dataset", name)):
        objects.keys.give(objects.key, recipients(workspace, now, late))


def model_writer(
    workspace: Workspace, view: View, name: str, hash: str, inputs: Sequence[Input]
) -> SealedStore:
    """A model holds its inputs' yields, so it goes only to those who may have them."""
    _require_unstolen(workspace, view)
    keys = shared_keys(workspace, "model", name)
    orgs = [org for org in readers(view, "model", name) if not withheld(view, org, name, inputs)]
    key, to = _new_key(workspace, view, keys.prefix, orgs, view.all(Grant, name), hash)
    keys.give(key, to)
    return SealedStore(keys, cipher=key)


def private_writer(workspace: Workspace, view: View, keys: Keys) -> SealedStore:
    """Open a prefix for objects with bare hashes, which only this organisation is to read."""
    _require_unstolen(workspace, view)
    key, to = _new_key(workspace, view, keys.prefix)
    keys.give(key, to)
    return SealedStore(keys, cipher=key)


def note_writer(
    workspace: Workspace, view: View, subject: str, other: str, content: bytes
) -> SealedStore:
    """Each note has a key of its own, which can be given to the other side alone."""
    if subject != keys_subject(workspace.org):  # A theft can be reported with any key.
        _require_unstolen(workspace, view)
    keys = note_keys(workspace, workspace.org, subject)
    key, to = _new_key(workspace, view, keys.prefix, [other], purpose=content.hex())
    keys.give(key, to)
    return SealedStore(keys, key)


def recipients(workspace: Workspace, view: View, orgs: Iterable[str]) -> list[Recipient]:
    """Return the encryption keys of this organisation and of some others."""
    found = (announcements.recipients(workspace, view, org) for org in {workspace.org, *orgs})
    return sorted(set[Recipient]().union(*found))


def _require_unstolen(workspace: Workspace, view: View) -> None:
    """Whatever a signer encrypts, its thief can read."""
    if announcements.is_own_key_stolen(workspace, view):
        raise InputError("own-key-stolen")


def _keys(workspace: Workspace, prefix: str, shared: tuple[Shareable, str] | None = None) -> Keys:
    owner = owner_of(prefix)
    return Keys(workspace.store(owner), prefix, _Visitor(workspace, owner, prefix, shared))


def _new_key(
    workspace: Workspace,
    view: View,
    prefix: str,
    orgs: Iterable[str] = (),
    grants: Iterable[Entry[Grant]] = (),
    purpose: str = "",
) -> tuple[SealKey, list[Recipient]]:
    """Return the key for what this organisation and `orgs` are to read, and whom to give it to.

    Sharing hands over earlier keys. So today's readers alone mustn't decide the key: they may be
    yesterday's again. Every grant so far, and every encryption key that has lapsed, counts too.
    """
    grants, orgs = list(grants), {workspace.org, *orgs}
    ever = orgs | {grant.body.reader for grant in grants}
    announced = {each for org in ever for each in announcements.on_ledger(view, org)}
    lapsed = announced.difference(announcements.standing(workspace, view, announced))
    public_keys = recipients(workspace, view, orgs)
    facts = {
        "ledger": view.checkpoint.ledger,
        "prefix": prefix,
        "purpose": purpose,
        "orgs": sorted(orgs),
        "recipients": public_keys,
        "grants": {grant.id: view.is_stolen(grant) for grant in grants},
        "lapsed": sorted(each.encryption_key for each in lapsed),
    }
    key = announcements.current_key(workspace).new_key(bytes.fromhex(hash_of(facts)))
    return key, public_keys


@dataclass(frozen=True)
class _Visitor:
    workspace: Workspace
    owner: str
    prefix: str
    shared: tuple[Shareable, str] | None
    """The dataset or model that is visited. Nothing else can be shared."""

    @property
    def org(self) -> str:
        return self.workspace.org

    def encryption_keys(self) -> Iterable[EncryptionKey]:
        return announcements.own_keys(self.workspace)

    def explain_absent_key(self, holders: set[str] | None) -> None:
        org, owner = self.org, self.owner
        if org == owner:
            if holders and holders & self._colleagues():
                raise NoGrantError("key-held-elsewhere", prefix=self.prefix, org=org)
            return
        if self.shared is None:
            raise NoGrantError("not-a-party", owner=owner)
        of, name = self.shared
        if access(self.workspace.ledger.local_view(), org, of, name) == "none":
            raise NoGrantError(f"no-grant-on-{of}", name=name, owner=owner, org=org)
        if holders != set():
            raise NoGrantError("key-not-given", of=of, name=name, owner=owner, org=org)
        self.explain_absent_object()

    def explain_absent_object(self) -> None:
        """The owner's word on its store is shown, and not followed: it could name any address."""
        workspace, owner = self.workspace, self.owner
        if owner == self.org or owner in workspace.config.stores:
            return
        announced = announcements.announced_store(workspace, workspace.ledger.local_view(), owner)
        if announced not in (None, workspace.config.store) and not has_objects(workspace, owner):
            raise NoGrantError("store-unconfirmed", owner=owner, store=announced)

    def _colleagues(self) -> set[str]:
        """Return the ids of the keys that this organisation's other workspaces read with."""
        workspace, view = self.workspace, self.workspace.ledger.local_view()
        found = announcements.on_ledger(view, self.org)
        found += announcements.in_store(workspace, view, self.org)
        held = {key.public for key in self.encryption_keys()}
        ours = {key for a in found if a.encryption_key in held for key in a.earlier_keys or ()}
        others = (a for a in found if a.encryption_key not in ours)  # Ours are lost, not elsewhere.
        return {
            announcements.recipient(a).id for a in announcements.standing(workspace, view, others)
        }
