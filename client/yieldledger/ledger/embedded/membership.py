"""Who may write to an embedded ledger. On Fabric, the channel's configuration does this job.

Changes of membership are signed by a certificate authority itself, so a signer's stolen key can't
make them. The first member founds the ledger, and only it adds others.
"""

import msgspec
from cryptography import x509

from yieldledger.ledger.identity import fingerprint, has_issued
from yieldledger.ledger.members import AddMember, Revoke
from yieldledger_chaincode.context import Reader, Refusal
from yieldledger_chaincode.messages import encode

_FOUNDER = "founder:"
CHANGES: dict[str, type[AddMember | Revoke]] = {"AddMember": AddMember, "Revoke": Revoke}


def admitted(state: Reader) -> dict[str, AddMember]:
    found = state.scan("member:", "", 2**31)
    return {m.org: m for m in (msgspec.json.decode(value, type=AddMember) for _, value in found)}


def recognises(state: Reader, org: str, certificate: x509.Certificate) -> bool:
    """Whether a member's authority issued a certificate, and hasn't revoked it."""
    member = admitted(state).get(org)
    is_issued = member is not None and has_issued(member.certificate, certificate)
    return is_issued and not state.get(_revoked_key(org, fingerprint(certificate)))


def require_writer(state: Reader, org: str, certificate: x509.Certificate, time: int) -> None:
    member = admitted(state).get(org)
    if member is None or not has_issued(member.certificate, certificate):
        raise Refusal.of("stranger", org=org)
    if not member.writer:
        raise Refusal.of("read-only", org=org)
    if state.get(_revoked_key(org, fingerprint(certificate))):
        raise Refusal.of("revoked")
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not start.timestamp() <= time <= end.timestamp():
        raise Refusal.of("expired", start=start.date(), end=end.date())


def change(
    state: Reader, org: str, certificate: x509.Certificate, message: AddMember | Revoke
) -> dict[str, bytes]:
    """Return the writes of a change of membership that `certificate` has signed for `org`."""
    members = admitted(state)
    if isinstance(message, Revoke):
        _require_authority(members, org, certificate)
        return {_revoked_key(org, message.signing_key): b"revoked"}

    writes = {f"member:{message.org}": encode(message)}
    if not members:  # The founder admits itself.
        _require_authority({message.org: message}, org, certificate)
        return writes | {_FOUNDER: org.encode()}
    _require_authority(members, org, certificate)
    if state.get(_FOUNDER) != org.encode():
        raise Refusal.of("not-founder")
    for member in members.values():
        same_authority = fingerprint(member.certificate) == fingerprint(message.certificate)
        if same_authority or member.org.lower() == message.org.lower():
            raise Refusal.of("member-exists", org=member.org)
    return writes


def _require_authority(
    members: dict[str, AddMember], org: str, certificate: x509.Certificate
) -> None:
    if org not in members or members[org].certificate != certificate:
        raise Refusal.of("not-authority")


def _revoked_key(org: str, signing_key: str) -> str:
    return f"revoked/{org}:{signing_key}"
