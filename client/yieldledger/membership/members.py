"""Who belongs to a ledger, and admitting another organisation to an embedded one."""

from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from yieldledger.errors import InputError
from yieldledger.ledger.identity import fingerprint, has_issued, read_certificate
from yieldledger.ledger.members import AddMember, Member
from yieldledger.membership.keys import load_authority
from yieldledger.workspace import Workspace, announcements
from yieldledger.workspace.founding import require_org_name


@dataclass(frozen=True)
class Membership:
    members: list[Member]
    checkpoint: str


def list_members(*, workspace: Workspace | None = None) -> Membership:
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    return Membership(workspace.ledger.members(view), str(view.checkpoint))


def add_member(
    certificate: str | Path,
    *,
    read_only: bool = False,
    authority: str | Path | None = None,
    workspace: Workspace | None = None,
) -> Membership:
    """As the founder, admit the organisation whose authority's certificate is in a file."""
    workspace = workspace or Workspace.open()
    root = read_certificate(Path(certificate))
    names = root.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATION_NAME)
    if len(names) != 1 or not has_issued(root, root):
        raise InputError("not-an-authority", file=certificate)
    org, writer = str(names[0].value), not read_only
    require_org_name(org)
    if Member(org, [fingerprint(root)], writer) not in list_members(workspace=workspace).members:
        change = AddMember(org, root.public_bytes(Encoding.PEM).decode(), writer)
        workspace.ledger.change_membership(change, load_authority(workspace, authority))
    view = workspace.ledger.view()
    found = announcements.standing(workspace, view, announcements.in_store(workspace, view, org))
    used = workspace.config.store_of(org)  # A newcomer with another store couldn't yet say so.
    announcements.relay(workspace, view, [each for each in found if each.store not in (None, used)])
    return list_members(workspace=workspace)
