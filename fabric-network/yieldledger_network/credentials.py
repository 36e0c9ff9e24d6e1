"""Each organisation's authorities and identities, in the folders that Fabric reads."""

import json
from pathlib import Path

from yieldledger.ledger.identity import Identity
from yieldledger.storage.files import write_file
from yieldledger_network.layout import HOST, INSTITUTIONS, ORDERER, Network

_ROLES = {
    "NodeOUs": {"Enable": True}
    | {
        f"{role.title()}OUIdentifier": {"OrganizationalUnitIdentifier": role}
        for role in ("client", "peer", "admin", "orderer")
    }
}


def enrol(network: Network, org: str) -> None:
    """Make an organisation's public MSP, an admin and a user, and its nodes' identities."""
    folder = network.organisation(org)
    authority, tls = Identity.authority(org), Identity.authority(f"{org} TLS"[-64:])
    authority.save(folder / "authority.pem")
    write_file(network.tls_root(org), tls.pem)

    def write_msp(path: Path, role: str | None = None) -> None:
        write_file(path / "cacerts" / "root.pem", authority.pem)
        write_file(path / "tlscacerts" / "root.pem", tls.pem)
        write_file(path / "config.yaml", json.dumps(_ROLES).encode())
        if role:
            identity = authority.issue(org, role, role)
            _save(identity, path / "keystore" / "key.pem", path / "signcerts" / "certificate.pem")

    write_msp(folder / "msp")
    write_msp(folder / "admin", "admin")
    write_msp(folder / "user", "client")
    nodes = {ORDERER: [ORDERER]} | {o: [f"{o}-peer", f"{o}-chaincode"] for o in INSTITUTIONS}
    for name in nodes.get(org, []):
        node, role = network.node(name), name.rpartition("-")[2]
        _save(tls.issue(org, name, "tls", [HOST]), node / "tls.key", node / "tls.crt")
        if role != "chaincode":
            write_msp(node / "msp", role)


def authority_of(network: Network, org: str) -> Identity:
    return Identity.load(network.organisation(org) / "authority.pem")


def _save(identity: Identity, key: Path, certificate: Path) -> None:
    identity.save(key)  # Fabric and gRPC take the first key in a file, and pass over the rest.
    write_file(certificate, identity.pem)
