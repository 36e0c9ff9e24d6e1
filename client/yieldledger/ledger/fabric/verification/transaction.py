"""An endorsed transaction, and our own verdict on it. Peers' flags give theirs, but are unsigned.

Two namespaces bear on the ledger: the contract's, and the lifecycle's, which holds the contract's
endorsement policy. Both are followed in the journal, where reads are checked against writes.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from fabric_protos.common import common_pb2 as common
from fabric_protos.ledger.rwset.kvrwset.kv_rwset_pb2 import HashedRWSet, KVRead, KVRWSet
from fabric_protos.ledger.rwset.rwset_pb2 import NsReadWriteSet, TxReadWriteSet
from fabric_protos.peer import transaction_pb2
from fabric_protos.peer.lifecycle.chaincode_definition_pb2 import ChaincodeValidationInfo
from fabric_protos.peer.lifecycle.db_pb2 import StateData
from fabric_protos.peer.policy_pb2 import ApplicationPolicy
from fabric_protos.peer.proposal_pb2 import ChaincodeAction, ChaincodeHeaderExtension
from fabric_protos.peer.proposal_response_pb2 import ProposalResponsePayload

from yieldledger.ledger.fabric.verification.channel import Channel, Signed, satisfies
from yieldledger.ledger.fabric.verification.msp import InvalidError, Signer
from yieldledger.ledger.fabric.verification.wire import MALFORMED, decode
from yieldledger.ledger.journal import Journal
from yieldledger_chaincode.context import Reader
from yieldledger_chaincode.service import CHAINCODE

LEFT_OUT = "fabric/left-out:"
"""Before a key that Fabric wrote and we didn't. It keeps the version that later reads name."""

_LIFECYCLE = "_lifecycle"
_LIFECYCLE_TOPIC = "fabric/lifecycle:"
_DEFINITION = f"{_LIFECYCLE_TOPIC}namespaces/fields/{CHAINCODE}/"
_INITIALISED = "\0\U0010ffffinitialized"
"""The key that peers write themselves, where a definition has `--init-required`."""
_APPROVALS = "_implicit_org_"

Position = tuple[int, int] | None


class Transaction:
    """Unpacking checks nothing, and raises only for bytes that are no transaction."""

    def __init__(self, content: bytes) -> None:
        envelope = decode(common.Envelope, content)
        payload = decode(common.Payload, envelope.payload)
        self.header = payload.header
        """Names the creator whose signature is checked. The endorsed copy is only their word."""
        self._heading = decode(common.ChannelHeader, payload.header.channel_header)
        self._signing = decode(common.SignatureHeader, payload.header.signature_header)
        self.signed = Signed(self._signing.creator, envelope.payload, envelope.signature)
        self.is_signed = False
        """Whether `check_endorsed` has found that its creator's signature holds."""

        (self._action,) = decode(transaction_pb2.Transaction, payload.data).actions
        call = decode(transaction_pb2.ChaincodeActionPayload, self._action.payload)
        self.proposal: bytes = call.chaincode_proposal_payload
        self._endorsed = call.action
        self._response = decode(ProposalResponsePayload, call.action.proposal_response_payload)

        self.writes: dict[str, bytes] = {}
        """What the contract is said to have written. A deletion writes no bytes."""
        self.system_writes: dict[str, bytes] = {}
        """Definitions, approvals and all else that we follow without a replay."""
        self._reads: dict[str, Position] = {}
        self._guarded: set[tuple[str, str]] = set()
        """Each namespace and private collection that it writes, and so whose policy it needs."""
        outcome = decode(ChaincodeAction, self._response.extension)
        for results in decode(TxReadWriteSet, outcome.results).ns_rwset:
            if results.namespace in (CHAINCODE, _LIFECYCLE):
                self._add(results)

    @property
    def changes_state(self) -> bool:
        return (CHAINCODE, "") in self._guarded

    @property
    def concerns_contract(self) -> bool:
        return self.changes_state or any(key.startswith(_DEFINITION) for key in self.system_writes)

    def check_endorsed(self, channel: Channel, state: Reader) -> None:
        """Raise `InvalidError`, or an error of parsing, wherever a peer's first pass would."""
        heading = self._heading
        if (heading.type, heading.epoch) != (common.ENDORSER_TRANSACTION, 0):
            raise InvalidError("not-endorsed-transaction")
        if heading.channel_id != channel.name:
            raise InvalidError("of-another-channel")
        for signing in (self._signing, decode(common.SignatureHeader, self._action.header)):
            if not (signing.nonce and signing.creator):
                raise InvalidError("no-nonce-or-creator")
        channel.signer(self.signed)
        self.is_signed = True
        if heading.tx_id != transaction_id(self._signing):
            raise InvalidError("id-mismatch")
        proposed = self.header.channel_header + self._action.header + self.proposal
        if hashlib.sha256(proposed).digest() != self._response.proposal_hash:
            raise InvalidError("endorsed-for-another")

        response = self._endorsed.proposal_response_payload
        endorsers = channel.signers(
            Signed(each.endorser, response + each.endorser, each.signature)
            for each in self._endorsed.endorsements
        )
        called = decode(ChaincodeHeaderExtension, heading.extension).chaincode_id.name
        for namespace, collection in self._guarded or {(called, "")}:
            if not suffice(endorsers, channel, state, namespace, collection):
                raise InvalidError("too-few-endorsements", count=len(endorsers))

    def check_reads(self, journal: Journal) -> None:
        for key, position in self._reads.items():
            if position != _version(key, journal):
                raise InvalidError("read-conflict", key=key)

    def _add(self, results: NsReadWriteSet) -> None:
        public = decode(KVRWSet, results.rwset)
        topic = _LIFECYCLE_TOPIC if results.namespace == _LIFECYCLE else ""
        self._reads |= {topic + read.key: _position(read) for read in public.reads}
        for write in public.writes:
            written = self.system_writes if topic or write.key == _INITIALISED else self.writes
            written[topic + write.key] = b"" if write.is_delete else write.value
        if public.writes or public.metadata_writes:
            self._guarded.add((results.namespace, ""))
        for collection in results.collection_hashed_rwset:
            hashed = decode(HashedRWSet, collection.hashed_rwset)
            prefix = f"{_LIFECYCLE_TOPIC}{results.namespace}/{collection.collection_name}/"
            for read in hashed.hashed_reads:
                self._reads[prefix + read.key_hash.hex()] = _position(read)
            for write in hashed.hashed_writes:
                self.system_writes[prefix + write.key_hash.hex()] = write.value_hash
                self._guarded.add((results.namespace, collection.collection_name))


def suffice(
    endorsers: Sequence[Signer],
    channel: Channel,
    state: Reader,
    namespace: str = CHAINCODE,
    collection: str = "",
) -> bool:
    """Whether endorsers meet the policy of a chaincode, or of one of its collections."""
    if collection:
        org = collection.removeprefix(_APPROVALS)
        if org == collection or org not in channel.groups:
            return False
        return channel.is_endorsed(f"{channel.groups[org]}/Endorsement", [org], endorsers)
    if namespace == _LIFECYCLE:
        return channel.is_endorsed("LifecycleEndorsement", list(channel.groups), endorsers)
    key = f"{_LIFECYCLE_TOPIC}namespaces/fields/{namespace}/ValidationInfo"
    definition = decode(ChaincodeValidationInfo, decode(StateData, state.get(key) or b"").Bytes)
    policy = decode(ApplicationPolicy, definition.validation_parameter)
    if policy.HasField("signature_policy"):
        return satisfies(policy.signature_policy, endorsers)
    return channel.allows(policy.channel_config_policy_reference, endorsers)


def transaction_id(signing: common.SignatureHeader) -> str:
    return hashlib.sha256(signing.nonce + signing.creator).hexdigest()


def heading_of(content: bytes) -> common.ChannelHeader:
    """Return a transaction's header, or an empty one where there is none to read.

    Peers file a transaction that names no id under the one that it should have named.
    """
    heading = common.ChannelHeader()
    with suppress(*MALFORMED):
        header = decode(common.Payload, decode(common.Envelope, content).payload).header
        heading = decode(common.ChannelHeader, header.channel_header)
        if not heading.tx_id:
            heading.tx_id = transaction_id(decode(common.SignatureHeader, header.signature_header))
    return heading


def _position(read: KVRead) -> Position:
    return (read.version.block_num, read.version.tx_num) if read.HasField("version") else None


def _version(key: str, journal: Journal) -> Position:
    """Return where Fabric last wrote a key, unless that deleted it."""
    key = max(key, LEFT_OUT + key, key=lambda each: journal.position(each) or ())
    deleted = key.startswith((_LIFECYCLE_TOPIC, LEFT_OUT)) and not journal.get(key)
    return None if deleted else journal.position(key)
