"""Transactions and certificates that no honest client makes."""

import hashlib
import ssl
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from fabric_protos.common import common_pb2 as common
from fabric_protos.common.configtx_pb2 import ConfigEnvelope
from fabric_protos.ledger.rwset.kvrwset.kv_rwset_pb2 import KVRWSet
from fabric_protos.ledger.rwset.rwset_pb2 import TxReadWriteSet
from fabric_protos.peer.proposal_pb2 import ChaincodeAction, Proposal
from fabric_protos.peer.proposal_response_pb2 import ProposalResponsePayload
from fabric_protos.peer.transaction_pb2 import ChaincodeActionPayload, Transaction

from tests.fabric.support import RECORD, varint
from yieldledger import Client, Identity
from yieldledger.ledger.fabric.verification.blocks import block_hash, header_bytes
from yieldledger.ledger.fabric.verification.transaction import transaction_id
from yieldledger.ledger.fabric.verification.votes import Vote

NESTED = b"\x7b" * 300 + b"\x7c" * 300
"""Unknown groups, deeper than Python's protobuf reads and not as deep as Go's does."""


def reworked(envelope, creator, change):
    """Change a transaction's endorsed action, and sign the result as its creator."""
    payload = common.Payload.FromString(envelope.payload)
    transaction = Transaction.FromString(payload.data)
    content = ChaincodeActionPayload.FromString(transaction.actions[0].payload)
    change(content.action)
    transaction.actions[0].payload = content.SerializeToString()
    return creator.envelope(payload.header, transaction.SerializeToString())


def drop_endorsement(action):
    del action.endorsements[1]


def repeat_endorsement(action):
    action.endorsements[1].CopyFrom(action.endorsements[0])


def raise_s(action):
    order = Identity.authority("any").key.curve.group_order
    r, s = utils.decode_dss_signature(action.endorsements[1].signature)
    action.endorsements[1].signature = utils.encode_dss_signature(r, order - s)


def pad_signature(action):
    action.endorsements[1].signature += b"padding"


def endorsed_by(endorsers, seal=None, proposal_hash=None):
    """Endorse anew, perhaps for another proposal, or with the synthetic seal replaced."""

    def change(action):
        response = ProposalResponsePayload.FromString(action.proposal_response_payload)
        response.proposal_hash = proposal_hash or response.proposal_hash
        outcome = ChaincodeAction.FromString(response.extension)
        results = TxReadWriteSet.FromString(outcome.results)
        for namespace in results.ns_rwset if seal else []:
            public = KVRWSet.FromString(namespace.rwset)
            for write in public.writes:
                write.value = write.value.replace(RECORD.seal.encode(), seal)
            namespace.rwset = public.SerializeToString()
        outcome.results = results.SerializeToString()
        response.extension = outcome.SerializeToString()
        endorsed = action.proposal_response_payload = response.SerializeToString()
        del action.endorsements[:]
        for each in endorsers:
            signature = each.identity.sign(endorsed + each.creator)
            action.endorsements.add(endorser=each.creator, signature=signature)

    return change


def impersonated(envelope, impostor, endorsers):
    """Have an impostor sign a transaction whose endorsed part names someone else as its caller."""
    payload = common.Payload.FromString(envelope.payload)
    signing = impostor.signing()
    heading = common.ChannelHeader.FromString(payload.header.channel_header)
    heading.tx_id = transaction_id(signing)
    payload.header.channel_header = heading.SerializeToString()
    payload.header.signature_header = signing.SerializeToString()
    [action] = Transaction.FromString(payload.data).actions
    proposal = ChaincodeActionPayload.FromString(action.payload).chaincode_proposal_payload
    proposed = hashlib.sha256(payload.header.channel_header + action.header + proposal).digest()
    changed = impostor.envelope(payload.header, payload.data)
    return reworked(changed, impostor, endorsed_by(endorsers, proposal_hash=proposed))


def made_up(creator, endorsers, results, call=("Any", b"{}"), chaincode="yieldledger"):
    """A transaction whose endorsers sign `results`, by namespace, without running anything."""
    _, signed = creator.propose(chaincode, *call)
    proposal = Proposal.FromString(signed.proposal_bytes)
    header = common.Header.FromString(proposal.header)
    sets = [
        {"namespace": name, **part}
        if "collection_hashed_rwset" in part
        else {"namespace": name, "rwset": KVRWSet(**part).SerializeToString()}
        for name, part in results.items()
    ]
    outcome = ChaincodeAction(
        results=TxReadWriteSet(ns_rwset=sets).SerializeToString(),
        chaincode_id={"name": chaincode, "version": "1"},
        response={"status": 200},
    )
    proposed = header.channel_header + header.signature_header + proposal.payload
    response = ProposalResponsePayload(
        proposal_hash=hashlib.sha256(proposed).digest(), extension=outcome.SerializeToString()
    )
    content = ChaincodeActionPayload(
        chaincode_proposal_payload=proposal.payload,
        action={"proposal_response_payload": response.SerializeToString()},
    )
    endorsed_by(endorsers)(content.action)
    action = {"header": header.signature_header, "payload": content.SerializeToString()}
    return creator.envelope(header, Transaction(actions=[action]).SerializeToString())


def with_results(change, endorsers):
    """For `reworked`: change what the contract read and wrote, and endorse that."""

    def rework(action):
        response = ProposalResponsePayload.FromString(action.proposal_response_payload)
        outcome = ChaincodeAction.FromString(response.extension)
        results = TxReadWriteSet.FromString(outcome.results)
        [own] = [each for each in results.ns_rwset if each.namespace == "yieldledger"]
        public = KVRWSet.FromString(own.rwset)
        change(public)
        own.rwset = public.SerializeToString()
        outcome.results = results.SerializeToString()
        response.extension = outcome.SerializeToString()
        action.proposal_response_payload = response.SerializeToString()
        endorsed_by(endorsers)(action)

    return rework


def passed_off(connection, call, other):
    """Have honest peers endorse a call as one signer, and send it as `other`.

    An id is the hash of a nonce and a creator end to end, so one id fits two ways to split them.
    """
    honest, field = connection.client, b"\x7a" + varint(len(other.creator))

    class Padded(Client):
        creator = honest.creator + field + other.creator

    connection.client = Padded(honest.channel, honest.org, honest.identity, honest.tls)
    try:
        _, envelope = connection.endorse(call)
    finally:
        connection.client = honest
    payload = common.Payload.FromString(envelope.payload)
    nonce = common.SignatureHeader.FromString(payload.header.signature_header).nonce
    signing = common.SignatureHeader(creator=other.creator, nonce=nonce + honest.creator + field)
    payload.header.signature_header = signing.SerializeToString()
    return other.envelope(payload.header, payload.data)


def ordered(envelope, previous, orderer):
    """The block after `previous`, with this transaction flagged valid."""
    content, before = envelope.SerializeToString(), common.Block.FromString(previous).header
    header = common.BlockHeader(
        number=before.number + 1,
        previous_hash=block_hash(before),
        data_hash=hashlib.sha256(content).digest(),
    )
    signing = orderer.signing().SerializeToString()
    signature = orderer.identity.sign(signing + header_bytes(header))
    signed = common.Metadata(signatures=[{"signature_header": signing, "signature": signature}])
    metadata = {"metadata": [signed.SerializeToString(), b"", b"\0"]}
    return common.Block(header=header, data={"data": [content]}, metadata=metadata)


def configuration(orderer, changed, update):
    signed = orderer.envelope(orderer.header(common.CONFIG_UPDATE)[1], update)
    change = ConfigEnvelope(config={"channel_group": changed}, last_update=signed)
    return orderer.envelope(orderer.header(common.CONFIG)[1], change.SerializeToString())


def votes_for(block, signers, chaincode="qscc"):
    response = {"status": 200, "payload": block.SerializeToString()}
    action = ChaincodeAction(chaincode_id={"name": chaincode}, response=response)
    answer = ProposalResponsePayload(extension=action.SerializeToString()).SerializeToString()
    return [
        Vote(each.creator, answer, each.identity.sign(answer + each.creator)) for each in signers
    ]


def issued(authority, units, *, days=(-0.5, 365), extensions=(), key=None):
    """A signer whose certificate has these units, (extension, critical) pairs and days from now."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    names = [x509.NameAttribute(x509.NameOID.ORGANIZATIONAL_UNIT_NAME, unit) for unit in units]
    subject = x509.Name([*names, x509.NameAttribute(x509.NameOID.COMMON_NAME, "odd one")])
    return _signed(authority, subject, key, days, extensions)


def renewed(authority, days):
    """The same authority with the same key, under a certificate for other days."""
    old = authority.certificate
    extensions = [(each.value, each.critical) for each in old.extensions]
    return _signed(authority, old.subject, authority.key, days, extensions)


def beyond_our_parser(authority, unit):
    """A signer whose certificate spells out a default value. Go reads that, and we can't."""
    return edited(authority, unit, lambda signed: signed.replace(b"\1\1\xff\4", b"\1\1\0\4"))


def edited(authority, unit, change):
    """A signer whose authority has signed other bytes, of the same length, as its certificate."""
    extension = x509.BasicConstraints(ca=False, path_length=None), True
    plain = issued(authority, [unit], extensions=[extension])
    while len(plain.certificate.signature) != 71:  # A length that a low S often gives too.
        plain = issued(authority, [unit], extensions=[extension])
    old = plain.certificate
    signed = change(old.tbs_certificate_bytes)
    signatures = iter(lambda: authority.sign(signed), None)
    signature = next(each for each in signatures if len(each) == 71)
    content = old.public_bytes(Encoding.DER).replace(old.tbs_certificate_bytes, signed)
    pem = ssl.DER_cert_to_PEM_cert(content.replace(old.signature, signature))
    return SimpleNamespace(pem=pem.encode(), sign=plain.sign)


def _signed(authority, subject, key, days, extensions):
    now = datetime.now(UTC)
    start, end = (
        now + min(timedelta(each), datetime.max.replace(tzinfo=UTC) - now) for each in days
    )
    draft = x509.CertificateBuilder(
        authority.certificate.subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        start,
        end,
    )
    for extension in extensions:
        draft = draft.add_extension(*extension)
    return Identity(draft.sign(authority.key, SHA256()), key)
