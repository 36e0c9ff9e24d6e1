"""Records `recorded.zip` from a new network: `python -m tests.fabric.record`.

It holds an honest chain, and forged blocks that would follow it. Forging takes the orderer's and
the peers' private keys, so it is done here, and only the blocks are kept.
"""

import hashlib
import json
import tempfile
import zipfile
from pathlib import Path

from fabric_protos.common import common_pb2 as common
from fabric_protos.common.configtx_pb2 import ConfigEnvelope

from tests.fabric.forging import (
    drop_endorsement,
    endorsed_by,
    impersonated,
    pad_signature,
    raise_s,
    repeat_endorsement,
    reworked,
)
from tests.fabric.support import RECORD, batch, connect, running
from yieldledger.ledger.fabric.gateway import administration
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.joining import msp_identity
from yieldledger.ledger.fabric.verification.blocks import header_bytes
from yieldledger.ledger.identity import Identity, fingerprint
from yieldledger.ledger.members import Revoke
from yieldledger.workspace import Workspace
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Page
from yieldledger_network import local
from yieldledger_network.node import CHANNEL

RECORDED = Path(__file__).with_name("recorded.zip")
MILLET = "statistics/millet"


def live(network, members):
    """Give the chain its history. Return each scene's block, and a transaction never sent."""
    statistics, scenes = members["statistics"], {}
    ledger = statistics.ledger

    def scene(name):
        scenes[name] = members["auditor"].ledger.view().checkpoint.height - 1

    def send(*transactions):
        for id, envelope in transactions:
            peer.order(id, envelope)
        peer.status(id, 10)

    ledger.submit(batch(statistics, MILLET))
    scene("first")
    with connect(statistics) as peer:
        rivals = [peer.endorse(Call.of(batch(statistics, MILLET, year))) for year in (2002, 2003)]
        send(*rivals)
        scene("race")
        assert scenes["race"] == scenes["first"] + 1, "the rivals missed one block: record again"
        peer.order(*rivals[0])
        peer.await_block(scenes["race"] + 1, 10)
        scene("replayed")
        for change in (drop_endorsement, repeat_endorsement, raise_s, pad_signature):
            id, envelope = peer.endorse(Call.of(Page(f"statistics/{change.__name__}", [RECORD])))
            send((id, reworked(envelope, peer.client, change)))
            peer.await_block(max(scenes.values()) + 1, 10)
            scene(change.__name__)
        _, unsent = peer.endorse(Call.of(batch(statistics, "statistics/sorghum")))

    authority, old = Identity.load(statistics.authority_file), statistics.identity()
    authority.issue("statistics", "signer").save(statistics.identity_file)
    ledger.backend.change_membership(Revoke(fingerprint(old.certificate)), authority)
    scene("revocation")
    markets = Workspace.open(local.add_member(network.folder, "markets").workspace)
    scene("new member")
    markets.ledger.submit(batch(markets, "markets/prices"))
    ledger.submit(batch(statistics, MILLET, 2004))
    scene("rotated")
    return scenes, unsent


def forge(network, members, head, revoked):
    """Return blocks that only holders of the network's own keys could make."""

    def node(org, name):
        return Client(CHANNEL, org, msp_identity(network.services[name].folder / "msp"))

    def admin(org):
        return Client(CHANNEL, org, msp_identity(network.nodes[org].keys / "admin"))

    orderer = node("orderer", "orderer")
    peers = [node(org, f"{org}-peer") for org in ("weather", "research")]

    def block(envelope, signer=orderer, header=None):
        item = envelope.SerializeToString()
        previous = hashlib.sha256(header_bytes(head)).digest()
        header = header or common.BlockHeader(number=head.number + 1, previous_hash=previous)
        header.data_hash = hashlib.sha256(item).digest()
        signing = signer.signing().SerializeToString()
        signature = signer.identity.sign(signing + header_bytes(header))
        signed = common.Metadata(signatures=[{"signature_header": signing, "signature": signature}])
        metadata = {"metadata": [signed.SerializeToString(), b"", b"\0"]}
        return common.Block(header=header, data={"data": [item]}, metadata=metadata)

    def reconfigured(config, update):
        signed = orderer.envelope(orderer.header(common.CONFIG_UPDATE)[1], update)
        change = ConfigEnvelope(config={"channel_group": config}, last_update=signed)
        return block(orderer.envelope(orderer.header(common.CONFIG)[1], change.SerializeToString()))

    statistics = members["statistics"]
    with connect(statistics) as peer:
        _, honest = peer.endorse(Call.of(batch(statistics, "statistics/maize")))
        creator = peer.client
    with connect(members["auditor"]) as peer:
        _, by_auditor = peer.endorse(Call.of(Page("auditor/notes", [RECORD])))
    users = [Client(CHANNEL, org, members[org].identity()) for org in ("statistics", "weather")]
    strangers = [
        Client(CHANNEL, org, Identity.authority(org).issue(org, "peer", "peer"))
        for org in ("statistics", "weather")
    ]

    channel = statistics.ledger.backend.channel()
    opened = administration.editable(channel)
    policies = opened.groups["Application"].policies
    policies["Writers"].policy.CopyFrom(policies["Readers"].policy)
    policies["Writers"].version += 1
    majority = [admin("statistics"), admin("weather")]
    smuggled = type(opened).FromString(opened.SerializeToString())
    groups = smuggled.groups["Application"].groups
    groups["research"].policies["Admins"].CopyFrom(groups["auditor"].policies["Admins"])

    def update(admins):
        return administration.signed_update(channel, opened, admins)

    return {
        "honest": block(honest),
        "honest configuration": reconfigured(opened, update(majority)),
        "fork": block(honest, header=common.BlockHeader.FromString(head.SerializeToString())),
        "signed by a peer": block(honest, peers[0]),
        "revoked creator": block(revoked),
        "write by the auditor": block(by_auditor),
        "endorsed by users": block(reworked(honest, creator, endorsed_by(users))),
        "endorsed by look-alikes": block(reworked(honest, creator, endorsed_by(strangers))),
        "edited writes": block(reworked(honest, creator, endorsed_by(peers, b"c" * 64))),
        "impersonation": block(impersonated(honest, users[1], peers)),
        "one admin": reconfigured(opened, update([admin("statistics"), admin("auditor")])),
        "smuggled change": reconfigured(smuggled, update(majority)),
    }


def chain_of(workspace, folder):
    height, log = workspace.ledger.view().checkpoint.height, workspace.ledger.backend.log
    return {f"{folder}/{number:02}": log.block(number) for number in range(height)}


def record(network):
    """Return the files of the recording, by name."""
    members = {org: Workspace.open(network.folder / org) for org in network.nodes}
    scenes, unsent = live(network, members)
    files = chain_of(members["auditor"], "chain")
    forged = forge(network, members, common.Block.FromString(files[max(files)]).header, unsent)
    files |= {f"forged/{name}": block.SerializeToString() for name, block in forged.items()}
    return files | {"scenes.json": json.dumps(scenes).encode()}


def look_alike(network):
    """Return the blocks of another network, whose members have the same names."""
    workspace = Workspace.open(network.folder / "statistics")
    workspace.ledger.submit(batch(workspace, MILLET))
    return chain_of(workspace, "look-alike")


if __name__ == "__main__":
    recording = {}
    for part in (record, look_alike):
        with tempfile.TemporaryDirectory() as scratch, running(scratch) as network:
            recording |= part(network)
    with zipfile.ZipFile(RECORDED, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in recording.items():
            archive.writestr(name, content)
