"""Checks a channel's blocks, trusting only the first.

1. The block follows the one before, and holds the transactions that its header names.
2. The orderers signed it, by the configuration in force before it.
3. A new configuration is the old one plus changes that enough admins signed.
4. A transaction that touches neither the contract's state nor its definition is passed over.
5. Each other transaction's validity is worked out again, and its flag agrees.
6. A valid write bears its creator's signature, and replaying it gives what was endorsed.

Where 2, 3 or 5 fails, the signed word of a majority of organisations stands instead, as a ruling.
Nothing overrules 6: a write that fails it is left out, and quarantines its dataset or model.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from fabric_protos.common import common_pb2 as common
from fabric_protos.msp.identities_pb2 import SerializedIdentity
from fabric_protos.msp.msp_config_pb2 import FabricMSPConfig

from yieldledger.errors import VerificationError
from yieldledger.ledger.fabric.verification import reconfiguration, votes, wire
from yieldledger.ledger.fabric.verification.channel import CONFIG_KEY, NAME_KEY, Channel, Signed
from yieldledger.ledger.fabric.verification.msp import InvalidError, Msp, Signer
from yieldledger.ledger.fabric.verification.transaction import LEFT_OUT, Transaction, heading_of
from yieldledger.ledger.fabric.verification.wire import MALFORMED, decode
from yieldledger.ledger.identity import fingerprint
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.members import Member
from yieldledger.ledger.quarantine import QUARANTINES, Quarantine, subjects
from yieldledger.ledger.refusals import problem_of
from yieldledger.ledger.replay import Draft
from yieldledger.ledger.rulings import RULINGS, Ruling
from yieldledger.problems import Problem
from yieldledger_chaincode.context import Reader, Refusal
from yieldledger_chaincode.service import proposal

_RULINGS_DIGEST, _HEADER_HASH = "fabric/ruled:digest", "fabric/ruled:header"
_PROVEN_MSP = "fabric/proven:"
"""Before an MSP id: its definition until a ruling, and no admin that we know, changed it."""
_RETIRED = "fabric/retired:"
_ENVELOPE = [(1, wire.BYTES), (2, wire.BYTES)]


class DisputedError(VerificationError):
    """A block fails a check that a majority of organisations may overrule."""


def apply(content: bytes, journal: Journal) -> str:
    """Check the next block, replay it into the journal, and return its hash for checkpoints.

    That is Fabric's own hash until a first ruling, and from then on covers the rulings too.
    """
    try:
        block = common.Block.FromString(content)
        _check_chain(block, journal)  # 1
        if journal.height:
            _Judge(block, journal).judge()
        else:
            (transaction,) = block.data.data
            journal.put(NAME_KEY, heading_of(transaction).channel_id.encode())
            _configure(transaction, journal)
    except (InvalidError, *MALFORMED) as error:
        reason = error.problem if isinstance(error, InvalidError) else str(error)
        raise VerificationError("block-garbled", block=journal.height, reason=reason) from error
    own = block_hash(block.header)
    if (rulings := journal.get(_RULINGS_DIGEST)) is None:
        return own.hex()
    journal.put(_HEADER_HASH, own)
    return hashlib.sha256(own + rulings).hexdigest()


def members(state: Reader) -> list[Member]:
    channel = Channel.of(state)
    return [
        Member(org, list(map(fingerprint, msp.roots)), channel.is_writer(msp.anyone("client")))
        for org, msp in sorted(channel.msps.items())
        if org in channel.groups
    ]


def recognises(state: Reader, org: str, certificate: x509.Certificate) -> bool:
    """Whether an organisation stands behind a certificate."""
    with suppress(InvalidError, *MALFORMED):
        Channel.of(state).msps[org].signer(certificate.public_bytes(Encoding.PEM))
        return True
    return False


def was_retired(state: Reader, org: str, what: str | x509.Certificate = "") -> bool:
    """Whether a configuration has dropped a member, or one of its anchors or TLS authorities."""
    return state.get(_retired_key(org, what)) is not None


def is_configuration(block: common.Block) -> bool:
    return any(heading_of(each).type == common.CONFIG for each in block.data.data)


def block_hash(header: common.BlockHeader) -> bytes:
    return hashlib.sha256(header_bytes(header)).digest()


def header_bytes(header: common.BlockHeader) -> bytes:
    """Return the DER that Fabric hashes and signs, in place of the header's protobuf."""

    def der(tag: int, content: bytes) -> bytes:
        return bytes([tag, len(content) % 256]) + content

    number = header.number.to_bytes(header.number.bit_length() // 8 + 1)
    return der(0x30, der(2, number) + der(4, header.previous_hash) + der(4, header.data_hash))


def _check_chain(block: common.Block, journal: Journal) -> None:
    header, number = block.header, journal.height
    if header.number != number:
        raise VerificationError("block-misnumbered", block=number, named=header.number)
    if header.previous_hash != (journal.get(_HEADER_HASH) or bytes.fromhex(journal.head or "")):
        raise VerificationError("block-unchained", block=number)
    if hashlib.sha256(b"".join(block.data.data)).digest() != header.data_hash:
        raise VerificationError("block-data-changed", block=number)
    # The hash covers the transactions end to end, and so not where each one stops. Each is a
    # payload, a signature except in the first block, and any fields that Fabric doesn't know.
    for transaction in block.data.data:
        found = [(field.number, field.wire_type) for field in wire.fields(transaction)]
        known = [field for field in found if field in _ENVELOPE]
        whole = known == _ENVELOPE or (known == _ENVELOPE[:1] and not number)
        if not whole or not transaction.startswith(b"\n"):
            raise VerificationError("block-resplit", block=number)


class _Judge:
    """Steps 2 to 6, for one block."""

    def __init__(self, block: common.Block, journal: Journal) -> None:
        self._block, self._journal, self._number = block, journal, journal.height
        self._channel = Channel.of(journal)
        self._endorsed: set[str] = set()
        """The ids of this block's transactions that have met their endorsement policy."""

    def judge(self) -> None:
        if not self._is_ordered():  # 2
            self._overrule(Problem.of("block-unordered", block=self._number), None, valid=True)
        headings = [heading_of(each) for each in self._block.data.data]
        if any(heading.type == common.CONFIG for heading in headings):
            self._reconfigure()  # 3
        else:
            self._transact([heading.tx_id for heading in headings])  # 4, 5, 6

    def _is_ordered(self) -> bool:
        with suppress(*MALFORMED):
            signers = self._channel.signers(self._orderers_signatures())
            return self._channel.allows("/Channel/Orderer/BlockValidation", signers)
        return False

    def _orderers_signatures(self) -> Iterator[Signed]:
        metadata = decode(common.Metadata, self._block.metadata.metadata[common.SIGNATURES])
        for each in metadata.signatures:
            if heading := each.signature_header:
                identity = decode(common.SignatureHeader, heading).creator
            else:
                heading = each.identifier_header
                number = decode(common.IdentifierHeader, heading).identifier
                identity = self._channel.consenter(number)
            message = metadata.value + heading + header_bytes(self._block.header)
            yield Signed(identity, message, each.signature)

    def _reconfigure(self) -> None:
        (transaction,), before, journal = self._block.data.data, self._channel, self._journal
        change, objection = reconfiguration.configuration(transaction), None
        try:
            reconfiguration.check(before, change)
        except (InvalidError, *MALFORMED) as error:
            objection = _objection(error)
            fault = Problem.of("block-unauthorised", block=self._number, objection=objection)
            if not reconfiguration.lacks_one_member(before, change):
                raise VerificationError(fault) from error
            self._overrule(fault, 0, valid=True, objection=objection)
        after = _configure(transaction, journal)
        for key in sorted(_listings(before) - _listings(after)):
            journal.put(key, b"retired")
        for org, msp in before.msps.items() if objection else ():
            unchanged = org in after.msps and after.msps[org].authorities == msp.authorities
            if not unchanged and journal.get(_PROVEN_MSP + org) is None:
                journal.put(_PROVEN_MSP + org, msp.config.SerializeToString())

    def _transact(self, ids: list[str]) -> None:
        flags, bearers = votes.validity(self._block), Counter(ids)
        if len(flags) != len(ids):
            raise VerificationError("block-without-flags", block=self._number)
        for index, (content, id) in enumerate(zip(self._block.data.data, ids, strict=True)):
            try:
                transaction = Transaction(content)
            except MALFORMED as error:
                self._compare(index, flags[index], _objection(error))
                continue
            if transaction.concerns_contract:
                valid = flags[index]
                self._compare(index, valid, self._verdict(transaction, id))  # 5
            else:
                # 4. Its flag isn't read. But it may take a write's id, or be the approval that a
                # definition reads, so there our verdict is noted.
                bears = transaction.system_writes or bearers[id] > 1
                valid = bool(bears) and self._verdict(transaction, id) is None
            if valid:
                self._commit(transaction, index)  # 6
        # An id is spent by any transaction that bears it, valid or not.
        for id in ids:
            if re.fullmatch("[0-9a-f]{64}", id):
                self._journal.put(_id_key(id), b"")

    def _verdict(self, transaction: Transaction, id: str) -> Problem | None:
        """Return why a transaction is invalid, if it is."""
        try:
            transaction.check_endorsed(self._channel, self._journal)
            if id in self._endorsed or self._journal.position(_id_key(id)):
                raise InvalidError("transaction-replayed")
            self._endorsed.add(id)
            transaction.check_reads(self._journal)
        except (InvalidError, *MALFORMED) as error:
            return _objection(error)
        return None

    def _compare(self, index: int, valid: bool, objection: Problem | None) -> None:
        if valid != (objection is None):
            code = "flagged-valid" if valid else "flagged-invalid"
            fault = Problem.of(code, block=self._number, transaction=index, objection=objection)
            self._overrule(fault, index, valid=valid, objection=objection)

    def _overrule(
        self, fault: Problem, index: int | None, *, valid: bool, objection: Problem | None = None
    ) -> None:
        """Note that a majority has ruled against our finding, or else raise it."""
        if not self._majority:
            raise DisputedError(fault)
        ruling = Ruling(self._number, index, valid, self._majority, objection)
        self._journal.put(RULINGS + self._place(index), msgspec.json.encode(ruling))
        # Checkpoints cover what was ruled. Who signed differs from one mirror to the next.
        if index is not None:
            earlier = self._journal.get(_RULINGS_DIGEST) or b""
            outcome = f"{self._number} {index} {'valid' if valid else 'invalid'}".encode()
            self._journal.put(_RULINGS_DIGEST, hashlib.sha256(earlier + outcome).digest())

    @cached_property
    def _majority(self) -> list[str]:
        return votes.majority(self._block, self._channel)

    def _commit(self, transaction: Transaction, index: int) -> None:
        writes = transaction.writes
        if transaction.changes_state and (fault := self._replay(transaction)):
            org = decode(SerializedIdentity, transaction.signed.identity).mspid
            for count, subject in enumerate(subjects(writes) or [(None, None)]):
                found = Quarantine(*subject, org, self._number, index, *fault)
                key = f"{QUARANTINES}{self._place(index)}/{count:06}"
                self._journal.put(key, msgspec.json.encode(found))
            writes = {LEFT_OUT + key: value[:1] for key, value in writes.items()}
        for key, value in (writes | transaction.system_writes).items():
            self._journal.put(key, value, index)

    def _replay(self, transaction: Transaction) -> tuple[str, Problem | None] | None:
        """Return the cause and its detail, unless the creator really made these writes."""
        try:
            creator = self._creator(transaction)
        except (InvalidError, *MALFORMED):
            return "replay-unsigned", None
        if not self._channel.is_writer([creator]):
            return "replay-by-reader", None
        draft = Draft(self._journal)
        try:
            proposal.run(transaction.header, transaction.proposal, draft)
        except Refusal as refusal:
            return "replay-refused", problem_of(refusal)
        except MALFORMED as error:
            return "replay-refused", _objection(error)
        return None if draft.writes == transaction.writes else ("replay-differs", None)

    def _creator(self, transaction: Transaction) -> Signer:
        identity, message, signature = transaction.signed
        creator = self._channel.holder(identity)
        if not (transaction.is_signed or creator.has_signed(message, signature)):
            raise InvalidError("signature-mismatch", org=creator.org)
        if proven := self._journal.get(_PROVEN_MSP + creator.org):
            pem = creator.certificate.public_bytes(Encoding.PEM)
            Msp(FabricMSPConfig.FromString(proven)).holder(pem)
        return creator

    def _place(self, index: int | None) -> str:
        return f"{self._number:012}" + ("" if index is None else f"/{index:06}")


def _configure(transaction: bytes, journal: Journal) -> Channel:
    config = reconfiguration.configuration(transaction).config
    journal.put(CONFIG_KEY, config.SerializeToString(deterministic=True))
    return Channel.of(journal)


def _objection(error: Exception) -> Problem:
    if isinstance(error, InvalidError):
        return error.problem
    return Problem.of("transaction-unreadable", reason=str(error))


def _listings(channel: Channel) -> set[str]:
    keys = set()
    for org in channel.groups:
        keys |= {_retired_key(org, address) for address in ("", *channel.anchors(org))}
        keys |= {_retired_key(org, root) for root in channel.msps[org].tls_authorities}
    return keys


def _retired_key(org: str, what: str | x509.Certificate) -> str:
    if isinstance(what, x509.Certificate):
        what = hashlib.sha256(what.tbs_certificate_bytes).hexdigest()
    return f"{_RETIRED}{org} {what}"


def _id_key(id: str) -> str:
    return f"fabric/transaction/{id[:2]}:{id}"
