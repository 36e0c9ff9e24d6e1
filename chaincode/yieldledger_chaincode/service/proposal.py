"""From a signed proposal to a run of the contract, for a peer and for a replay alike."""

from functools import lru_cache

from fabric_protos.common.common_pb2 import ChannelHeader, Header, SignatureHeader
from fabric_protos.msp.identities_pb2 import SerializedIdentity
from fabric_protos.peer.chaincode_pb2 import ChaincodeInvocationSpec
from fabric_protos.peer.proposal_pb2 import ChaincodeHeaderExtension, ChaincodeProposalPayload

from yieldledger_chaincode.context import Caller, Context, Refusal, State
from yieldledger_chaincode.contract import invoke
from yieldledger_chaincode.service import CHAINCODE


def run(header: Header, payload: bytes, state: State) -> bytes:
    """Run the call that a proposal's creator signed."""
    channel = ChannelHeader.FromString(header.channel_header)
    called = ChaincodeHeaderExtension.FromString(channel.extension).chaincode_id.name
    if called != CHAINCODE:
        # A call from other chaincode leaves its arguments out of the block, beyond any replay.
        raise Refusal.of("indirect", chaincode=CHAINCODE, called=called)
    invocation = ChaincodeProposalPayload.FromString(payload).input
    arguments = ChaincodeInvocationSpec.FromString(invocation).chaincode_spec.input.args
    if len(arguments) != 2:
        raise Refusal.of("one-argument")
    caller = _caller(SignatureHeader.FromString(header.signature_header).creator)
    context = Context(state, caller, channel.timestamp.seconds)
    return invoke(context, arguments[0].decode(errors="replace"), arguments[1])


@lru_cache(maxsize=1024)
def _caller(creator: bytes) -> Caller:
    identity = SerializedIdentity.FromString(creator)
    return Caller.of(identity.mspid, identity.id_bytes)
