"""What a signer sends to a channel: headers, envelopes and proposals."""

import secrets
import time
from dataclasses import dataclass
from typing import NamedTuple

from fabric_protos.common import common_pb2 as common
from fabric_protos.msp.identities_pb2 import SerializedIdentity
from fabric_protos.peer import proposal_pb2 as proposals
from fabric_protos.peer.chaincode_pb2 import ChaincodeInvocationSpec

from yieldledger.ledger.fabric.verification.transaction import transaction_id
from yieldledger.ledger.identity import Identity


class ClientTls(NamedTuple):
    """For peers that demand a TLS certificate of their clients."""

    key: bytes
    chain: bytes
    hash: bytes
    """Of the certificate. Such a peer takes a request for blocks only if it names this."""


@dataclass(frozen=True)
class Client:
    """A signer on a channel."""

    channel: str
    org: str
    identity: Identity
    tls: ClientTls | None = None

    @property
    def creator(self) -> bytes:
        serialized = SerializedIdentity(mspid=self.org, id_bytes=self.identity.pem)
        return bytes(serialized.SerializeToString())

    def signing(self) -> common.SignatureHeader:
        return common.SignatureHeader(creator=self.creator, nonce=secrets.token_bytes(24))

    def header(self, kind: int, extension: bytes = b"") -> tuple[str, common.Header]:
        """Return a new transaction's id and header."""
        signing = self.signing()
        heading = common.ChannelHeader(
            type=kind,
            channel_id=self.channel,
            tx_id=transaction_id(signing),
            timestamp={"seconds": int(time.time())},
            extension=extension,
            tls_cert_hash=self.tls.hash if self.tls else b"",
        )
        return heading.tx_id, common.Header(
            channel_header=heading.SerializeToString(), signature_header=signing.SerializeToString()
        )

    def envelope(self, header: common.Header, data: bytes) -> common.Envelope:
        payload = common.Payload(header=header, data=data).SerializeToString()
        return common.Envelope(payload=payload, signature=self.identity.sign(payload))

    def propose(
        self, chaincode: str, function: str, *arguments: bytes
    ) -> tuple[str, proposals.SignedProposal]:
        named = {"name": chaincode}
        extension = proposals.ChaincodeHeaderExtension(chaincode_id=named).SerializeToString()
        id, header = self.header(common.ENDORSER_TRANSACTION, extension)
        spec = {"chaincode_id": named, "input": {"args": [function.encode(), *arguments]}}
        invocation = ChaincodeInvocationSpec(chaincode_spec=spec).SerializeToString()
        payload = proposals.ChaincodeProposalPayload(input=invocation)
        proposal = proposals.Proposal(
            header=header.SerializeToString(), payload=payload.SerializeToString()
        ).SerializeToString()
        signature = self.identity.sign(proposal)
        return id, proposals.SignedProposal(proposal_bytes=proposal, signature=signature)
