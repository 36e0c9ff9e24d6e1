"""Works out again whether a transaction is valid. Peers' flags say so too, but nobody signs them.

Two namespaces bear on the ledger: the contract's, and the lifecycle's, which holds the contract's
endorsement policy. Both are followed in the journal, where reads are checked against writes.
"""

from dataclasses import dataclass, field

from fabric_protos.ledger.rwset.kvrwset.kv_rwset_pb2 import HashedRWSet, KVRead, KVRWSet
from fabric_protos.ledger.rwset.rwset_pb2 import NsReadWriteSet
from fabric_protos.msp.msp_principal_pb2 import MSPRole
from fabric_protos.peer.lifecycle.chaincode_definition_pb2 import ChaincodeValidationInfo
from fabric_protos.peer.lifecycle.db_pb2 import StateData
from fabric_protos.peer.policy_pb2 import ApplicationPolicy

from yieldledger.ledger.fabric.verification.channel import Channel, satisfies
from yieldledger.ledger.fabric.verification.msp import InvalidError
from yieldledger.ledger.fabric.verification.transaction import Transaction
from yieldledger.ledger.journal import Journal
from yieldledger_chaincode.service import CHAINCODE

_LIFECYCLE = "_lifecycle"
_LIFECYCLE_TOPIC = "fabric/lifecycle:"
_INITIALISED = "\0\U0010ffffinitialized"
"""The key that peers write themselves, where a definition has `--init-required`."""
_APPROVALS = "_implicit_org_"

Position = tuple[int, int] | None


@dataclass
class Effects:
    """What a transaction read and wrote in those namespaces, by the journal's keys."""

    reads: dict[str, Position] = field(default_factory=dict)
    writes: dict[str, bytes] = field(default_factory=dict)
    """A deletion writes no bytes."""
    guarded: set[tuple[str, str]] = field(default_factory=set)
    """Each namespace and private collection that it writes, and so whose policy it must meet."""

    @classmethod
    def of(cls, transaction: Transaction) -> "Effects":
        effects = cls()
        for results in transaction.results:
            if results.namespace in (CHAINCODE, _LIFECYCLE):
                effects._add(results)
        return effects

    def _add(self, results: NsReadWriteSet) -> None:
        public = KVRWSet.FromString(results.rwset)
        topic = _LIFECYCLE_TOPIC if results.namespace == _LIFECYCLE else ""
        self.reads |= {topic + read.key: _position(read) for read in public.reads}
        self.writes |= {topic + w.key: b"" if w.is_delete else w.value for w in public.writes}
        if public.writes or public.metadata_writes:
            self.guarded.add((results.namespace, ""))
        for collection in results.collection_hashed_rwset:
            hashed = HashedRWSet.FromString(collection.hashed_rwset)
            prefix = f"{_LIFECYCLE_TOPIC}{results.namespace}/{collection.collection_name}/"
            for read in hashed.hashed_reads:
                self.reads[prefix + read.key_hash.hex()] = _position(read)
            for write in hashed.hashed_writes:
                self.writes[prefix + write.key_hash.hex()] = write.value_hash
                self.guarded.add((results.namespace, collection.collection_name))

    def of_contract(self) -> dict[str, bytes]:
        by_fabric = _LIFECYCLE_TOPIC, _INITIALISED
        return {k: v for k, v in self.writes.items() if not k.startswith(by_fabric)}


def check_endorsed(
    transaction: Transaction, effects: Effects, channel: Channel, journal: Journal
) -> None:
    endorsers = transaction.endorsers
    for namespace, collection in effects.guarded or {(transaction.chaincode, "")}:
        policy = _policy(namespace, collection, channel, journal)
        if policy.HasField("signature_policy"):
            met = satisfies(policy.signature_policy, endorsers)
        else:
            met = channel.allows(policy.channel_config_policy_reference, endorsers)
        if not met:
            orgs = ", ".join(sorted({signer.org for signer in endorsers})) or "nobody"
            raise InvalidError(f"it has too few endorsements (from {orgs})")


def check_reads(effects: Effects, journal: Journal) -> None:
    for key, position in effects.reads.items():
        deleted = key.startswith(_LIFECYCLE_TOPIC) and not journal.get(key)
        if position != (None if deleted else journal.position(key)):
            raise InvalidError(f"it read {key!r} before another transaction changed it")


def _policy(
    namespace: str, collection: str, channel: Channel, journal: Journal
) -> ApplicationPolicy:
    if collection:
        owners = {f"{_APPROVALS}{org}": org for org in channel.groups}
        if (org := owners.get(collection)) is None:
            raise InvalidError(f"it writes to an unknown collection, {collection!r}")
        return _named_or_majority(f"{channel.groups[org]}/Endorsement", [org], channel)
    if namespace == _LIFECYCLE:
        return _named_or_majority("LifecycleEndorsement", list(channel.groups), channel)
    key = f"{_LIFECYCLE_TOPIC}namespaces/fields/{namespace}/ValidationInfo"
    definition = StateData.FromString(journal.get(key) or b"").Bytes
    policy = ChaincodeValidationInfo.FromString(definition).validation_parameter
    return ApplicationPolicy.FromString(policy)


def _named_or_majority(name: str, orgs: list[str], channel: Channel) -> ApplicationPolicy:
    """Where the channel lacks the policy, Fabric asks for members of most of `orgs`."""
    if channel.has_policy(path := f"/Channel/Application/{name}"):
        return ApplicationPolicy(channel_config_policy_reference=path)
    members = [{"principal": MSPRole(msp_identifier=org).SerializeToString()} for org in orgs]
    most = {"n": len(orgs) // 2 + 1, "rules": [{"signed_by": n} for n in range(len(orgs))]}
    return ApplicationPolicy(signature_policy={"identities": members, "rule": {"n_out_of": most}})


def _position(read: KVRead) -> Position:
    return (read.version.block_num, read.version.tx_num) if read.HasField("version") else None
