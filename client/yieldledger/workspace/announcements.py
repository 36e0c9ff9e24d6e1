"""Encryption keys: a workspace's own, and those that members announce with their stores.

An announcement is signed by the signer whose key it gives. So it is as good in a store or a file
as on the ledger, and a member that can't write to the ledger can still be shared with.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import msgspec
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from msgspec.structs import replace

from yieldledger.errors import InputError, UnreachableError
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.identity import Identity, fingerprint, has_signed
from yieldledger.ledger.view import View
from yieldledger.storage.encryption import EncryptionKey, Recipient, can_wrap_for
from yieldledger.storage.files import PRIVATE, read_file, write_file
from yieldledger.storage.stores import Store
from yieldledger.workspace.config import HOME
from yieldledger.workspace.home import Workspace
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import EARLIER_KEYS, Announcement, Entry, Theft, encode

FOLDER = "announcements"

_KEYRING = "encryption-keys"
_DOMAIN = b"yieldledger announcement\n"


def current_key(workspace: Workspace) -> EncryptionKey:
    """Return the signer's encryption key, and keep it for when the signer is replaced or lost."""
    key = _key_of(workspace.identity())
    if not (kept := workspace.home / _KEYRING / key.public).exists():
        write_file(kept, key.secret, PRIVATE)
    return key


def own_keys(workspace: Workspace) -> Iterator[EncryptionKey]:
    """Yield the encryption keys of the workspace's signers so far, the newest first."""
    kept = sorted((workspace.home / _KEYRING).glob("[!.]*"), key=os.path.getmtime, reverse=True)
    yield from (EncryptionKey(secret) for secret in map(read_file, kept) if len(secret) == 32)
    with suppress(InputError):  # A backup from before encryption has only the signer.
        if (current := _key_of(workspace.identity())).public not in (file.name for file in kept):
            yield current


def own_announcement(workspace: Workspace, view: View) -> Announcement:
    """Return what this workspace has to say: as the ledger has it already, or else newly signed."""
    signer, store = workspace.identity(), workspace.config.store_of(workspace.org)
    current = current_key(workspace).public
    earlier = [key.public for key in own_keys(workspace) if key.public != current]
    unsigned = Announcement(
        ledger=view.checkpoint.ledger,
        height=view.checkpoint.height,
        org=workspace.org,
        encryption_key=current,
        earlier_keys=tuple(earlier[:EARLIER_KEYS]) or msgspec.UNSET,
        store=None if HOME in Path(store).parts else store,
        certificate=signer.pem.decode(),
        signature="",
    )
    own = [a for a in on_ledger(view, workspace.org) if a.certificate == unsigned.certificate]
    if own and own[-1].store == unsigned.store:
        return own[-1]
    return replace(unsigned, signature=signer.sign(_DOMAIN + encode(unsigned)).hex())


def announce(workspace: Workspace, view: View, to_ledger: bool) -> Announcement:
    """Leave the workspace's announcement in its store, and perhaps on the ledger, if it may write.

    The members of an embedded ledger share a default store, so it is left in that one too.
    """
    own = own_announcement(workspace, view)
    is_embedded = isinstance(workspace.config.ledger, EmbeddedConfig)
    for store in {workspace.store(own.org), workspace.store(None if is_embedded else own.org)}:
        with suppress(UnreachableError):  # A member that only reads may have no store to write to.
            store.put(f"{_folder(own.org)}/{own.encryption_key}", encode(own))
    if to_ledger and any(m.org == own.org and m.writer for m in workspace.ledger.members(view)):
        relay(workspace, view, [own])
    return own


def relay(workspace: Workspace, view: View, found: Iterable[Announcement]) -> None:
    """Put on the ledger those that it lacks."""
    if new := {each for each in found if each not in on_ledger(view, each.org)}:
        workspace.ledger.submit(*new)


def on_ledger(view: View, org: str) -> list[Announcement]:
    """Return an organisation's announcements whose signatures hold, oldest first."""
    found = (entry.body for entry in view.in_order(Announcement, keys_subject(org)))
    return sorted(_genuine(view, org, found), key=lambda each: each.height)


def in_store(workspace: Workspace, view: View, org: str) -> list[Announcement]:
    """As `on_ledger`. Another member's store may be out of reach, and then has none."""
    with suppress(UnreachableError, InputError):
        store = workspace.store(org)
        return _read(store, view, org, store.names(_folder(org)))
    return []


def in_file(view: View, org: str, path: Path) -> list[Announcement]:
    return _genuine(view, org, _parsed([read_file(path)]))


def standing(workspace: Workspace, view: View, found: Iterable[Announcement]) -> list[Announcement]:
    """Keep those whose signer is a member's, and hasn't expired, been revoked or been stolen."""

    def stands(announcement: Announcement) -> bool:
        certificate = _signer(announcement)
        return (
            datetime.now(UTC) < certificate.not_valid_after_utc
            and workspace.ledger.backend.blocks.recognises(
                view.state, announcement.org, certificate
            )
            and not is_stolen(view, announcement)
        )

    return list(filter(stands, found))


def is_stolen(view: View, announcement: Announcement) -> bool:
    """A theft's height doesn't matter here: the thief has the key, whenever it was announced."""
    thefts = view.all(Theft, keys_subject(announcement.org))
    return any(
        theft.body.signing_key == signing_key(announcement)
        or announcement.encryption_key in _stolen_with(view, theft)
        for theft in thefts
    )


def is_own_key_stolen(workspace: Workspace, view: View) -> bool:
    has_thefts = bool(view.all(Theft, keys_subject(workspace.org)))
    return has_thefts and is_stolen(view, own_announcement(workspace, view))


def earlier_signers(workspace: Workspace, view: View, signer: str) -> list[str]:
    """Return the standing signers whose encryption keys were kept beside one of our signers'."""
    found = [*on_ledger(view, workspace.org), *in_store(workspace, view, workspace.org)]
    kept = {key for each in found if signing_key(each) == signer for key in each.earlier_keys or ()}
    earlier = standing(workspace, view, (each for each in found if each.encryption_key in kept))
    return sorted(set(map(signing_key, earlier)) - {signer})


def signing_key(announcement: Announcement) -> str:
    return fingerprint(_signer(announcement))


def recipient(announcement: Announcement) -> Recipient:
    return Recipient(announcement.org, announcement.encryption_key)


def recipients(workspace: Workspace, view: View, org: str) -> set[Recipient]:
    """Return the public keys to encrypt for an organisation with."""
    found = standing(workspace, view, on_ledger(view, org))
    if org != workspace.org:
        found = found or standing(workspace, view, in_store(workspace, view, org))
        return set(map(recipient, found))
    own, store = current_key(workspace).public, workspace.store(org)
    names = store.names(_folder(org))
    if own not in names:
        announce(workspace, view, to_ledger=False)
    found += standing(workspace, view, _read(store, view, org, set(names) - {own}))
    return {Recipient(org, own), *map(recipient, found)}


def announced_store(workspace: Workspace, view: View, org: str) -> str | None:
    """Return where an organisation last said that its store is. Nothing here ever goes there."""
    found = standing(workspace, view, on_ledger(view, org))
    return next((each.store for each in reversed(found) if each.store), None)


def _stolen_with(view: View, theft: Entry[Theft]) -> set[str]:
    """Return the earlier keys that lay beside a stolen one. Its thief can't name more later."""
    entries = view.all(Announcement, theft.subject)
    rotated = (entry for entry in entries if entry.body.earlier_keys)
    before = (entry.body for entry in rotated if view.position(entry) < view.position(theft))
    stolen = (
        a for a in _genuine(view, theft.org, before) if signing_key(a) == theft.body.signing_key
    )
    return {key for announcement in stolen for key in announcement.earlier_keys or ()}


def _key_of(signer: Identity) -> EncryptionKey:
    size = (signer.key.key_size + 7) // 8
    return EncryptionKey.of_signer(signer.key.private_numbers().private_value.to_bytes(size))


def _signer(announcement: Announcement) -> x509.Certificate:
    return x509.load_pem_x509_certificate(announcement.certificate.encode())


def _folder(org: str) -> str:
    return f"{org}/{FOLDER}"


def _read(store: Store, view: View, org: str, names: Iterable[str]) -> list[Announcement]:
    contents = (store.get(f"{_folder(org)}/{name}") or b"" for name in names)
    return sorted(_genuine(view, org, _parsed(contents)), key=lambda each: each.height)


def _parsed(contents: Iterable[bytes]) -> Iterator[Announcement]:
    for content in contents:
        with suppress(ValueError):
            yield msgspec.json.decode(content, type=Announcement)


def _genuine(view: View, org: str, found: Iterable[Announcement]) -> list[Announcement]:
    place = view.checkpoint.ledger, org
    return [each for each in found if (each.ledger, each.org) == place and _is_signed(each)]


@lru_cache(maxsize=1024)
def _is_signed(announcement: Announcement) -> bool:
    signed = _DOMAIN + encode(replace(announcement, signature=""))
    try:
        is_signed = has_signed(_signer(announcement), signed, bytes.fromhex(announcement.signature))
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        return False
    return is_signed and can_wrap_for(announcement.encryption_key)
