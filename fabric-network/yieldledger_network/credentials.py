"""An organisation's authorities and identities, in the folders that Fabric reads."""

from collections.abc import Iterator
from pathlib import Path

from yieldledger import Identity, msp_identity
from yieldledger.storage.files import read_file, write_file
from yieldledger_network.node import LOOPBACK, Node
from yieldledger_network.organisations import Organisation, write_json

_ROLES = {
    "NodeOUs": {"Enable": True}
    | {
        f"{role.title()}OUIdentifier": {"OrganizationalUnitIdentifier": role}
        for role in ("client", "peer", "admin", "orderer")
    }
}
_AUTHORITY, _TLS_AUTHORITY = "authority.pem", "tls-authority.pem"
_CERTIFICATE = "signcerts/certificate.pem"


def enrol(node: Node) -> None:
    """Make two authorities, an admin, a user, and the services' identities."""
    authority = Identity.authority(node.org)
    for folder, role in _identities(node).items():
        identity = authority.issue(node.org, role, role)
        _save(identity, folder / "keystore" / "key.pem", folder / _CERTIFICATE)
    install_authorities(node, authority, Identity.authority(f"{node.org} TLS"[-64:]))
    enrol_tls(node)


def enrol_tls(node: Node) -> None:
    """Give each service a new TLS key, with a certificate for the node's host."""
    tls, hosts = Identity.load(node.keys / _TLS_AUTHORITY), {LOOPBACK, node.settings.host or ""}
    for service in node.services.values():
        identity = tls.issue(node.org, service.role, "tls", sorted(hosts))
        _save(identity, service.folder / "tls.key", service.folder / "tls.crt")


def renew(node: Node) -> None:
    """Give every certificate a new term. Keys stay, as Raft knows an orderer by its TLS key."""
    authority, tls = authorities(node)
    for folder in _identities(node):
        write_file(folder / _CERTIFICATE, authority.renew(msp_identity(folder)).pem)
    for service in node.services.values():
        renewed = tls.renew(Identity.load(service.folder / "tls.key"))
        _save(renewed, service.folder / "tls.key", service.folder / "tls.crt")


def authority_of(node: Node) -> Identity:
    return Identity.load(node.keys / _AUTHORITY)


def authorities(node: Node) -> tuple[Identity, Identity]:
    """Return the authority of signatures, and that of TLS."""
    return authority_of(node), Identity.load(node.keys / _TLS_AUTHORITY)


def install_authorities(node: Node, authority: Identity, tls: Identity) -> None:
    authority.save(node.keys / _AUTHORITY)
    tls.save(node.keys / _TLS_AUTHORITY)
    write_file(node.tls_root, tls.pem)
    for folder in (node.keys / "msp", *_identities(node)):
        _write_roots(folder, authority.pem, tls.pem)


def write_msp(folder: Path, member: Organisation) -> None:
    """Write the public MSP folder of a member."""
    _write_roots(folder, member.authority.encode(), member.tls_root.encode())


def certificates(node: Node) -> Iterator[tuple[Path, bytes]]:
    """Yield each certificate that `renew` renews, with its file."""
    signing = (folder / _CERTIFICATE for folder in _identities(node))
    for file in (*signing, *(service.folder / "tls.crt" for service in node.services.values())):
        yield file, read_file(file)


def _identities(node: Node) -> dict[Path, str]:
    """Each MSP folder that holds a key, with its role."""
    signing = {s.folder / "msp": role for role, s in node.services.items() if role != "chaincode"}
    return {node.keys / "admin": "admin", node.keys / "user": "client"} | signing


def _write_roots(folder: Path, authority: bytes, tls: bytes) -> None:
    write_file(folder / "cacerts" / "root.pem", authority)
    write_file(folder / "tlscacerts" / "root.pem", tls)
    write_json(folder / "config.yaml", _ROLES)


def _save(identity: Identity, key: Path, certificate: Path) -> None:
    identity.save(key)  # Fabric and gRPC take the first key in a file, and pass over the rest.
    write_file(certificate, identity.pem)
