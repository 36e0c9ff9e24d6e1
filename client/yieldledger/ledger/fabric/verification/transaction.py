"""An endorsed transaction, unpacked, with the checks that need no state."""

import hashlib
from dataclasses import dataclass

from fabric_protos.common import common_pb2 as common
from fabric_protos.ledger.rwset.rwset_pb2 import NsReadWriteSet, TxReadWriteSet
from fabric_protos.peer import transaction_pb2
from fabric_protos.peer.proposal_pb2 import ChaincodeAction, ChaincodeHeaderExtension
from fabric_protos.peer.proposal_response_pb2 import ProposalResponsePayload

from yieldledger.ledger.fabric.verification.channel import Channel, Signed
from yieldledger.ledger.fabric.verification.msp import InvalidError, Signer


@dataclass(frozen=True)
class Transaction:
    id: str
    creator: Signer
    endorsers: list[Signer]
    chaincode: str
    header: common.Header
    """Names the creator whose signature was checked. The endorsed copy is only their word."""
    proposal: bytes
    results: list[NsReadWriteSet]

    @classmethod
    def open(cls, envelope: common.Envelope, channel: Channel) -> "Transaction":
        """Raise `InvalidError`, or an error of parsing, wherever a peer would flag it invalid."""
        payload = common.Payload.FromString(envelope.payload)
        heading = common.ChannelHeader.FromString(payload.header.channel_header)
        if (heading.type, heading.epoch) != (common.ENDORSER_TRANSACTION, 0):
            raise InvalidError("it isn't an endorsed transaction")
        if heading.channel_id != channel.name:
            raise InvalidError("it belongs to another channel")
        signing = _signing(payload.header.signature_header)
        creator = channel.signer(Signed(signing.creator, envelope.payload, envelope.signature))
        if heading.tx_id != transaction_id(signing):
            raise InvalidError("its id isn't the hash of its nonce and creator")

        (action,) = transaction_pb2.Transaction.FromString(payload.data).actions
        _signing(action.header)
        content = transaction_pb2.ChaincodeActionPayload.FromString(action.payload)
        proposal = content.chaincode_proposal_payload
        endorsed = content.action.proposal_response_payload
        response = ProposalResponsePayload.FromString(endorsed)
        proposed = payload.header.channel_header + action.header + proposal
        if hashlib.sha256(proposed).digest() != response.proposal_hash:
            raise InvalidError("its endorsements are for another proposal")
        results = ChaincodeAction.FromString(response.extension).results
        return cls(
            id=heading.tx_id,
            creator=creator,
            endorsers=channel.signers(
                Signed(each.endorser, endorsed + each.endorser, each.signature)
                for each in content.action.endorsements
            ),
            chaincode=ChaincodeHeaderExtension.FromString(heading.extension).chaincode_id.name,
            header=payload.header,
            proposal=proposal,
            results=list(TxReadWriteSet.FromString(results).ns_rwset),
        )


def transaction_id(signing: common.SignatureHeader) -> str:
    return hashlib.sha256(signing.nonce + signing.creator).hexdigest()


def _signing(header: bytes) -> common.SignatureHeader:
    signing = common.SignatureHeader.FromString(header)
    if not (signing.nonce and signing.creator):
        raise InvalidError("it lacks a nonce or a creator")
    return signing
