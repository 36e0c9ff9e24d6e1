"""A node's life on its own host: setting it up, joining, starting, stopping and renewing it."""

import shutil
from pathlib import Path

from fabric_protos.common.configtx_pb2 import ConfigUpdateEnvelope
from msgspec import Struct

from yieldledger import HOME, Workspace, msp_identity, publish_key
from yieldledger.errors import InputError
from yieldledger.storage.files import read_file
from yieldledger_network import credentials, health, services, starting
from yieldledger_network.consortium import configtx, joining, proposals
from yieldledger_network.consortium.proposals import Proposal
from yieldledger_network.consortium.voting import Confirm
from yieldledger_network.node import Node, NodeSettings, exclusive, fabric_backend, ports_from
from yieldledger_network.organisations import require_host, require_name, write_json
from yieldledger_network.package import write_package

JOIN_SECONDS = 120


class Enrolment(Struct, frozen=True):
    file: Path
    """The member file, for the other administrators."""
    fingerprint: str
    addresses: list[str]
    """What the other members must be able to reach."""


class Changed(Struct, frozen=True):
    workspace: Path
    checkpoint: str

    @classmethod
    def of(cls, workspace: Workspace) -> "Changed":
        return cls(workspace.home.parent, str(workspace.ledger.view().checkpoint))


def init(
    folder: Path, org: str, host: str | None, port: int, store: str | None, *, writer: bool = True
) -> Enrolment:
    """Make an organisation's keys in a folder, and beside them its member file."""
    require_name(org)
    if host is not None:
        require_host(host)
    if host and not writer:
        raise InputError("read-only-with-host")
    folder = folder.resolve()
    if store and not store.startswith("s3://"):
        if "://" in store:
            raise InputError("store-address", store=store)
        store = str(Path(store).resolve())
    settings = NodeSettings(org, host, ports_from(port) if host else {}, writer, store)
    node = Node(folder, settings)
    # The same command again gives a lost member file and fingerprint back.
    if node not in Node.all_in(folder):
        require_room(folder)
        try:
            create(folder, settings)
        except BaseException:
            shutil.rmtree(node.home, ignore_errors=True)
            raise
    member, file = node.public(), folder / f"{org}.json"
    write_json(file, member)
    return Enrolment(file, member.fingerprint, list(member.addresses))


def require_room(folder: Path) -> None:
    for path in (folder / "fabric", folder / HOME):
        if path.exists():
            raise InputError("in-the-way", file=path)


def create(folder: Path, settings: NodeSettings) -> Node:
    node = Node(folder, settings)
    try:
        node.home.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("cannot-write", file=node.home, reason=error.strerror) from error
    credentials.enrol(node)
    if node.services and not services.package_of(node).exists():
        write_package(services.package_of(node))
    node.save()
    return node


def join(node: Node, file: Path, confirm: Confirm, seconds: float = JOIN_SECONDS) -> Changed:
    """Follow a proposal that has let this node in, and start it."""
    proposal = Proposal.read(file)
    if node.settings.stage in ("new", "restored"):
        with exclusive(node.folder):
            joining.accept(node, proposal, confirm)
    elif proposal.fingerprint != joining.accepted(node).fingerprint:
        raise InputError("node-has-joined", org=node.org)
    return up(node, seconds)


def up(node: Node, seconds: float = JOIN_SECONDS) -> Changed:
    """Start what has stopped or changed, finish joining, and return once the node can work."""
    if node.settings.stage == "new":
        raise InputError("node-not-joined", folder=node.folder)
    if node.settings.stage == "restored":
        raise InputError("node-restored", folder=node.folder)
    with exclusive(node.folder):
        starting.start(list(node.services.values()))
        settle(node, seconds)
    with node.workspace() as workspace:
        return Changed.of(workspace)


def settle(node: Node, seconds: float = JOIN_SECONDS) -> None:
    """Do all that is left once a node's services run."""
    is_joining = node.settings.stage == "joining"
    if is_joining:
        joining.complete(node, seconds)
    if "peer" in node.services:
        services.write_peer_settings(node)
    health.await_ready(node)
    if is_joining:
        if not node.settings.local:  # There, members find each other's keys in their one store.
            with node.workspace() as workspace:
                publish_key(workspace=workspace)
        node.save(stage="joined")


def down(node: Node) -> None:
    with exclusive(node.folder):
        starting.stop(list(node.services.values()))


def renew(node: Node, *, authorities: bool = False) -> Changed:
    """Give the node's certificates and its workspace's signer a new term, expired or not.

    Every key stays, so an older backup is as good afterwards as it was before.
    """
    if node.settings.local:
        raise InputError("node-is-local")
    with exclusive(node.folder), node.workspace() as workspace:
        credentials.renew(node)
        credentials.authority_of(node).renew(workspace.identity()).save(workspace.identity_file)
        if node.settings.stage == "joined":
            starting.start(list(node.services.values()))
        publish_key(workspace=workspace)  # The last announcement ends with the old certificate.
        if authorities:
            _renew_authorities(node, workspace)
        changed = Changed.of(workspace)
    return up(node) if node.settings.stage == "joined" else changed


def publish_revocations(workspace: Workspace, revocations: Path, admin: Path) -> Changed:
    """Put a list from the organisation's authority in force, as the admin in an MSP folder."""
    fabric_backend(workspace).revoke(read_file(revocations), msp_identity(admin))
    return Changed.of(workspace)


def _renew_authorities(node: Node, workspace: Workspace) -> None:
    """Their keys stay, so all that they issued holds, and the organisation's own admin suffices."""
    authority, tls = (each.renew(each) for each in credentials.authorities(node))
    channel, _ = proposals.consortium(workspace)
    update = configtx.rerooting(node.programs, channel.config, node.org, authority.pem, tls.pem)
    signed = ConfigUpdateEnvelope(
        config_update=update, signatures=[proposals.signature(node, update)]
    )
    fabric_backend(workspace).commit_update(signed.SerializeToString(), node.client().identity)
    credentials.install_authorities(node, authority, tls)
    if workspace.authority_file.exists():
        authority.save(workspace.authority_file)
