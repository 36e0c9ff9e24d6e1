"""Changes to a channel's membership that take more than a signer's key."""

import re
import tempfile
from pathlib import Path

from fabric_protos.common.common_pb2 import Block, Envelope
from fabric_protos.common.configtx_pb2 import ConfigGroup
from msgspec import Struct

from yieldledger.errors import InputError
from yieldledger.ledger.fabric.backend import FabricBackend
from yieldledger.ledger.fabric.gateway import administration
from yieldledger.ledger.fabric.joining import msp_identity
from yieldledger.ledger.fabric.verification import blocks
from yieldledger.storage.files import read_file
from yieldledger.workspace import HOME, Workspace
from yieldledger_network import credentials, founding
from yieldledger_network.control import exclusive
from yieldledger_network.genesis import write_genesis
from yieldledger_network.layout import INSTITUTIONS, ORDERER, Network
from yieldledger_network.programs import Programs


class Changed(Struct, frozen=True):
    workspace: Path
    checkpoint: str


def add_member(folder: str | Path, org: str, *, writer: bool = True) -> Changed:
    """Admit an organisation that runs no peer, by the institutions' admins, with a workspace."""
    with exclusive(Network.open(folder)) as network:
        _check_name(network, org)
        backend = _backend(Workspace(network.folder / INSTITUTIONS[0] / HOME))
        channel = backend.channel()
        if org not in channel.groups:
            writers = [member.org for member in blocks.members(backend.journal) if member.writer]
            if not network.organisation(org).exists():
                credentials.enrol(network, org)
            wanted = _application(network, org, writers + [org] * writer)
            changed = administration.editable(channel)
            application = changed.groups["Application"]
            application.version += 1
            application.groups[org].CopyFrom(wanted.groups[org])
            application.policies["Writers"].version += 1
            application.policies["Writers"].policy.CopyFrom(wanted.policies["Writers"].policy)
            admins = {o: msp_identity(network.organisation(o) / "admin") for o in INSTITUTIONS}
            backend.reconfigure(channel, changed, admins)
        founding.make_workspace(network, org)
    return _changed(Workspace(network.folder / org / HOME))


def publish_revocations(workspace: Workspace, revocations: Path, admin: Path) -> Changed:
    """Put a list from the organisation's authority in force, as the admin in an MSP folder."""
    _backend(workspace).revoke(read_file(revocations), msp_identity(admin))
    return _changed(workspace)


def _check_name(network: Network, org: str) -> None:
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9.-]{0,63}", org):
        raise InputError(
            f"{org!r} can't name an organisation on Fabric.",
            "Use up to 64 letters and digits without accents, with . or - between them.",
        )
    # A member without a workspace is an earlier attempt that was cut short, and is finished now.
    taken = {ORDERER, network.home.name, network.store.name} | set(network.members()) - {org}
    if org.lower() in map(str.lower, taken) or (network.folder / org / HOME).exists():
        raise InputError(f"The name {org} is taken in {network.folder}.")


def _application(network: Network, org: str, writers: list[str]) -> ConfigGroup:
    """Have Fabric encode the newcomer and the writers, as it would in a new channel."""
    with tempfile.TemporaryDirectory() as scratch:
        block = write_genesis(network, Programs.obtain(), [org], writers, Path(scratch))
        envelope = Envelope.FromString(Block.FromString(block.read_bytes()).data.data[0])
    return blocks.configuration(envelope).config.channel_group.groups["Application"]


def _backend(workspace: Workspace) -> FabricBackend:
    backend = workspace.ledger.backend
    if not isinstance(backend, FabricBackend):
        raise InputError(f"The workspace in {workspace.home.parent} isn't on Fabric.")
    return backend


def _changed(workspace: Workspace) -> Changed:
    return Changed(workspace.home.parent, str(workspace.ledger.local_view().checkpoint))
