"""An organisation's keys over the years: publishing, rotating and revoking them."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from yieldledger.errors import InputError
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.identity import Identity, fingerprint
from yieldledger.ledger.lookup import entries_signed, find_key
from yieldledger.ledger.members import Revoke
from yieldledger.ledger.view import View
from yieldledger.storage.files import write_file
from yieldledger.workspace import Workspace, announcements
from yieldledger_chaincode.messages import Announcement, encode


@dataclass(frozen=True)
class Rotation:
    signing_key: str
    expires: str
    old_key: str | None
    """It stays valid until it expires or is revoked. None if its file couldn't be read."""
    checkpoint: str


@dataclass(frozen=True)
class Revocation:
    signing_key: str
    entries: int
    """How many it has signed. They stay valid."""
    earlier_keys: list[str]
    """The signing keys that it replaced, which were revoked with it."""
    in_use: bool
    """Whether it replaced this workspace's own key, which must be rotated and revoked too."""
    checkpoint: str


@dataclass(frozen=True)
class PublishedKey:
    encryption_key: str
    store: str | None
    """The store that was announced with it. One inside a workspace isn't."""
    on_ledger: bool
    """A member that only reads has it in its store, and in `file`."""
    file: Path | None
    checkpoint: str


def publish_key(
    out: str | Path | None = None, *, workspace: Workspace | None = None
) -> PublishedKey:
    """Announce this workspace's public encryption key and its store, so that others can share."""
    workspace = workspace or Workspace.open()
    own = announcements.announce(workspace, workspace.ledger.view(), to_ledger=True)
    if file := None if out is None else Path(out):
        write_file(file, encode(own) + b"\n")
    view = workspace.ledger.view()
    on_ledger = own in announcements.on_ledger(view, own.org)
    return PublishedKey(own.encryption_key, own.store, on_ledger, file, str(view.checkpoint))


def rotate_key(
    *,
    msp: str | Path | None = None,
    authority: str | Path | None = None,
    workspace: Workspace | None = None,
) -> Rotation:
    """Sign with a new key from now on: from the organisation's authority, or from an MSP folder.

    The encryption key changes with it. The old one is kept, so all that could be read still can.
    """
    workspace = workspace or Workspace.open()
    if msp is None:
        new = load_authority(workspace, authority).issue(workspace.org, "signer")
    elif authority or isinstance(workspace.config.ledger, EmbeddedConfig):
        raise InputError("msp-needs-fabric")
    else:
        from yieldledger.ledger.fabric.joining import msp_identity

        new = msp_identity(Path(msp))
    # The old key may be revoked, expired or lost, and it must stay if the new one is no good.
    with closing(workspace.connect(lambda: new)) as trial:
        trial.refresh()
    if old := _own_key(workspace):  # Its copy in a backup then reads on, until it is revoked.
        announcements.announce(workspace, workspace.ledger.local_view(), to_ledger=False)
    new.save(workspace.identity_file)
    view = workspace.ledger.view()
    announcements.announce(workspace, view, bool(announcements.on_ledger(view, workspace.org)))
    expires = f"{new.certificate.not_valid_after_utc:%F}"
    checkpoint = str(workspace.ledger.view().checkpoint)
    return Rotation(fingerprint(new.certificate), expires, old, checkpoint)


def revoke_key(
    key: str | Path, *, authority: str | Path | None = None, workspace: Workspace | None = None
) -> Revocation:
    """Bar one of this organisation's keys, named by hash or certificate, from writing again.

    Its holder has the encryption keys of the signers that it replaced, and would read on with them.
    So those are revoked too.
    """
    workspace = workspace or Workspace.open()
    view, own = workspace.ledger.view(), _own_key(workspace)
    name = organisation_key(workspace, view, key)
    if name == own:
        raise InputError("revoking-own-key")
    issuer = load_authority(workspace, authority)
    replaced = announcements.earlier_signers(workspace, view, name)
    earlier = [each for each in replaced if each != own]
    for each in (name, *earlier):
        workspace.ledger.change_membership(Revoke(each), issuer)
    view = workspace.ledger.view()
    signed = [e for e in entries_signed(view, name) if not isinstance(e.body, Announcement)]
    return Revocation(name, len(signed), earlier, own in replaced, str(view.checkpoint))


def organisation_key(workspace: Workspace, view: View, named: str | Path) -> str:
    """Return a key's hash, unless the ledger shows that it is another member's."""
    key = find_key(view, named)
    signed_for = {entry.org for entry in entries_signed(view, key)}
    if signed_for and workspace.org not in signed_for:
        raise InputError("key-of-another-member", other=min(signed_for), org=workspace.org)
    return key


def load_authority(workspace: Workspace, file: str | Path | None) -> Identity:
    """Return the organisation's authority, from the workspace or from where it is kept safe."""
    if file is None and not workspace.authority_file.exists():
        raise InputError("no-authority-here", org=workspace.org)
    path = Path(file or workspace.authority_file)
    authority, ledger = Identity.load(path), workspace.ledger
    # Peers refuse a signer that is revoked, and what was last seen of the members is enough.
    member = next((m for m in ledger.members(ledger.local_view()) if m.org == workspace.org), None)
    if member and fingerprint(authority.certificate) not in member.authorities:
        raise InputError("wrong-authority", file=path, org=workspace.org)
    return authority


def _own_key(workspace: Workspace) -> str | None:
    try:
        return fingerprint(workspace.identity().certificate)
    except InputError:
        return None
