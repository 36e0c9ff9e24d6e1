"""Peers' signed copies of a block, by which a majority of organisations overrules our verdict.

A delivered block's flags are unsigned, but a peer endorses its answer to a query for that block.
The mirror keeps such answers in one more slot of the block's metadata, so they go wherever the
block goes: into backups and audit files.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec
from fabric_protos.common.common_pb2 import TRANSACTIONS_FILTER, Block
from fabric_protos.peer.proposal_pb2 import ChaincodeAction
from fabric_protos.peer.proposal_response_pb2 import ProposalResponsePayload
from fabric_protos.peer.transaction_pb2 import VALID

from yieldledger.ledger.fabric.verification import reconfiguration
from yieldledger.ledger.fabric.verification.channel import Channel, Signed, most
from yieldledger.ledger.fabric.verification.wire import MALFORMED

QUERIES = "qscc"
"""The system chaincode that answers questions about blocks."""
FABRIC_SLOTS = 5
"""How many slots of a block's metadata are Fabric's own."""


class Vote(msgspec.Struct, frozen=True):
    """A peer's endorsed answer, as Fabric's `ProposalResponse` holds it."""

    endorser: bytes
    response: bytes
    signature: bytes

    def block(self) -> Block:
        """Return an empty block for any other answer: other chaincode may echo what it is sent."""
        with suppress(*MALFORMED):
            extension = ProposalResponsePayload.FromString(self.response).extension
            action = ChaincodeAction.FromString(extension)
            if action.chaincode_id.name == QUERIES:
                return Block.FromString(action.response.payload)
        return Block()


class _Ballot(msgspec.Struct, frozen=True):
    format: Literal[1]
    votes: list[Vote]
    configurations: list[bytes]
    """Later transactions that configure the channel. Voters' keys may be newer than the block."""


def attach(block: Block, votes: Sequence[Vote], configurations: Sequence[bytes]) -> None:
    own = [*block.metadata.metadata, *[b""] * FABRIC_SLOTS][:FABRIC_SLOTS]
    ballot = msgspec.msgpack.encode(_Ballot(1, list(votes), list(configurations)))
    block.metadata.metadata[:] = [*own, ballot]


def majority(block: Block, channel: Channel) -> list[str]:
    """Return the organisations that signed for a block as it is, if they are enough to rule.

    They are if they could redefine the contract, or are most of the members, and are two or more.
    """
    try:
        ballot = msgspec.msgpack.decode(block.metadata.metadata[FABRIC_SLOTS], type=_Ballot)
    except MALFORMED:
        return []
    channel = reconfiguration.latest(channel, ballot.configurations)
    signers = channel.signers(
        Signed(vote.endorser, vote.response + vote.endorser, vote.signature)
        for vote in ballot.votes
        if is_alike(copy := vote.block(), block) and copy.data == block.data
    )
    peers = [
        signer
        for signer in signers
        if "peer" in signer.roles or not channel.msps[signer.org].config.fabric_node_ous.enable
    ]
    members = list(channel.groups)
    orgs = sorted({peer.org for peer in peers}.intersection(members))
    enough = most(members, peers) or channel.is_endorsed("LifecycleEndorsement", members, peers)
    return orgs if enough and len(orgs) >= 2 else []


def validity(block: Block) -> list[bool]:
    """Return whether the block's sender counts each of its transactions."""
    flags = b"".join(block.metadata.metadata[TRANSACTIONS_FILTER:][:1])
    return [flag == VALID for flag in flags]


def is_alike(block: Block, other: Block) -> bool:
    """Honest peers may differ in who ordered a block, and in why a transaction is invalid."""
    return bool(block.header == other.header) and validity(block) == validity(other)
