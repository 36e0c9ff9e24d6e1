"""Checks a channel's blocks, trusting only the first. No network, no clock and no peer's word.

1. The block follows the one before, and holds the transactions that its header names.
2. The orderers signed it, by the configuration in force before it.
3. A new configuration is the old one plus changes that enough admins signed.
4. Each transaction's validity is worked out again, and its flag agrees.
5. Replaying each valid call of the contract gives the writes that were endorsed.
"""

import hashlib
import re
from contextlib import suppress

from fabric_protos.common import common_pb2 as common
from fabric_protos.common.configtx_pb2 import ConfigEnvelope
from fabric_protos.peer.transaction_pb2 import VALID

from yieldledger.ledger.fabric.verification import reconfiguration
from yieldledger.ledger.fabric.verification.channel import (
    CONFIG_KEY,
    MALFORMED,
    NAME_KEY,
    Channel,
    Signed,
)
from yieldledger.ledger.fabric.verification.msp import InvalidError, Signer
from yieldledger.ledger.fabric.verification.transaction import Transaction, transaction_id
from yieldledger.ledger.fabric.verification.validation import Effects, check_endorsed, check_reads
from yieldledger.ledger.identity import fingerprint
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.members import Member
from yieldledger.ledger.replay import Draft, bad_block
from yieldledger_chaincode.context import Reader, Refusal
from yieldledger_chaincode.service import CHAINCODE, proposal

_WRITERS = "/Channel/Writers"


def apply(content: bytes, journal: Journal) -> str:
    """Check the next block, replay it into the journal, and return its hash."""
    try:
        block = common.Block.FromString(content)
        envelopes = _check_chain(block, journal)  # 1
        if journal.height:
            _check_orderers(block, journal)  # 2
        if not journal.height or any(_heading(e).type == common.CONFIG for e in envelopes):
            _configure(envelopes, journal)  # 3
        else:
            flags = block.metadata.metadata[common.TRANSACTIONS_FILTER]
            _transact(envelopes, flags, journal)  # 4, 5
    except (*MALFORMED, IndexError) as error:
        raise bad_block(journal, f"was changed: it is malformed ({error})") from error
    return hashlib.sha256(header_bytes(block.header)).hexdigest()


def members(state: Reader) -> list[Member]:
    channel = Channel.of(state)
    found = []
    for org in sorted(channel.groups):
        roots = channel.msps[org].roots
        client = Signer(org, roots[0], frozenset({"member", "client"}))
        found.append(Member(org, list(map(fingerprint, roots)), channel.allows(_WRITERS, [client])))
    return found


def configuration(envelope: common.Envelope) -> ConfigEnvelope:
    return ConfigEnvelope.FromString(common.Payload.FromString(envelope.payload).data)


def header_bytes(header: common.BlockHeader) -> bytes:
    """Return the DER that Fabric hashes and signs, in place of the header's protobuf."""

    def der(tag: int, content: bytes) -> bytes:
        return bytes([tag, len(content)]) + content

    number = header.number.to_bytes(header.number.bit_length() // 8 + 1)
    return der(0x30, der(2, number) + der(4, header.previous_hash) + der(4, header.data_hash))


def _check_chain(block: common.Block, journal: Journal) -> list[common.Envelope]:
    header, items = block.header, list(block.data.data)
    if header.number != journal.height:
        problem = f"is numbered {header.number}: a block was removed, moved or replayed"
        raise bad_block(journal, problem)
    if header.previous_hash.hex() != (journal.head or ""):
        raise bad_block(journal, "doesn't follow the block before: the hash chain is broken")
    if hashlib.sha256(b"".join(items)).digest() != header.data_hash:
        raise bad_block(journal, "had a transaction changed, removed, reordered or replayed")
    envelopes = [common.Envelope.FromString(item) for item in items]
    # The hash covers the transactions end to end, and so not where each one stops.
    for envelope, item in zip(envelopes, items, strict=True):
        whole = envelope.payload and (envelope.signature or not journal.height)
        if not whole or envelope.SerializeToString() != item:
            raise bad_block(journal, "was changed: its transactions were split or joined")
    return envelopes


def _check_orderers(block: common.Block, journal: Journal) -> None:
    channel = Channel.of(journal)
    metadata = common.Metadata.FromString(block.metadata.metadata[common.SIGNATURES])
    signatures = []
    for each in metadata.signatures:
        if heading := each.signature_header:
            identity = common.SignatureHeader.FromString(heading).creator
        else:
            heading = each.identifier_header
            identity = channel.consenter(common.IdentifierHeader.FromString(heading).identifier)
        message = metadata.value + heading + header_bytes(block.header)
        signatures.append(Signed(identity, message, each.signature))
    if not channel.allows("/Channel/Orderer/BlockValidation", channel.signers(signatures)):
        raise bad_block(journal, "was changed or forged: it lacks the orderers' signatures")


def _configure(envelopes: list[common.Envelope], journal: Journal) -> None:
    (envelope,) = envelopes
    change = configuration(envelope)
    try:
        if journal.height:
            reconfiguration.check(Channel.of(journal), change)
        else:
            journal.put(NAME_KEY, _heading(envelope).channel_id.encode())
        journal.put(CONFIG_KEY, change.config.SerializeToString(deterministic=True))
        Channel.of(journal)
    except InvalidError as error:
        raise bad_block(journal, f"has an unauthorised configuration: {error}") from error


def _transact(envelopes: list[common.Envelope], flags: bytes, journal: Journal) -> None:
    if len(flags) != len(envelopes):
        raise bad_block(journal, "was changed: it lacks a validity flag for each transaction")
    channel, endorsed = Channel.of(journal), set[str]()
    for number, (envelope, flag) in enumerate(zip(envelopes, flags, strict=True)):
        flagged = f"has a false validity flag: transaction {number} is flagged"
        try:
            valid = _validate(envelope, endorsed, channel, journal)
        except (InvalidError, *MALFORMED) as error:
            if flag == VALID:
                raise bad_block(journal, f"{flagged} valid, but {error}") from error
            continue
        if valid and flag != VALID:
            raise bad_block(journal, f"{flagged} invalid, but it is valid")
        if valid:
            _commit(*valid, number, channel, journal)
    # An id is spent by any transaction that bears it, valid or not.
    for envelope in envelopes:
        if re.fullmatch("[0-9a-f]{64}", id := _id_of(envelope)):
            journal.put(_id_key(id), b"")


def _validate(
    envelope: common.Envelope, endorsed: set[str], channel: Channel, journal: Journal
) -> tuple[Transaction, Effects] | None:
    """Raise for an invalid transaction, and return `None` for one that can't touch the ledger.

    `endorsed` gathers the ids of this block's transactions that met their endorsement policy.
    """
    transaction = Transaction.open(envelope, channel)
    if transaction.id in endorsed or journal.position(_id_key(transaction.id)):
        raise InvalidError("it is an earlier transaction, replayed")
    effects = Effects.of(transaction)
    try:
        check_endorsed(transaction, effects, channel, journal)
        endorsed.add(transaction.id)
    except (InvalidError, *MALFORMED):
        if effects.guarded:
            raise
    if not effects.guarded:  # A query, a repeated call or other chaincode: it only takes its id.
        return None
    check_reads(effects, journal)
    return transaction, effects


def _commit(
    transaction: Transaction, effects: Effects, number: int, channel: Channel, journal: Journal
) -> None:
    creator, named = transaction.creator, f"breaks the ledger's rules: transaction {number}"
    if (CHAINCODE, "") in effects.guarded:
        if not channel.allows(_WRITERS, [creator]):
            raise bad_block(journal, f"{named} is by {creator.org}, which may only read")
        draft = Draft(journal)
        try:
            proposal.run(transaction.header, transaction.proposal, draft)
        except Refusal as refusal:
            raise bad_block(journal, f"{named} is refused on replay ({refusal})") from refusal
        if draft.writes != effects.of_contract():
            raise bad_block(journal, f"{named} wrote what the contract doesn't")
    for key, value in effects.writes.items():
        journal.put(key, value, number)


def _heading(envelope: common.Envelope) -> common.ChannelHeader:
    """Return an empty header where there is none to read."""
    with suppress(*MALFORMED):
        header = common.Payload.FromString(envelope.payload).header
        return common.ChannelHeader.FromString(header.channel_header)
    return common.ChannelHeader()


def _id_of(envelope: common.Envelope) -> str:
    """Peers file a transaction that names no id under the one that it should have named."""
    with suppress(*MALFORMED):
        signing = common.Payload.FromString(envelope.payload).header.signature_header
        named: str = _heading(envelope).tx_id
        return named or transaction_id(common.SignatureHeader.FromString(signing))
    return ""


def _id_key(id: str) -> str:
    return f"fabric/transaction/{id[:2]}:{id}"
