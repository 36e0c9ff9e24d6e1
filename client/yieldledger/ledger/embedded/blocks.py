"""An embedded ledger's block: a line of JSON, then its signature in hex.

A block holds one transaction. Its submitter signs its place in the chain too, so no block can be
moved, repeated or carried to another ledger.
"""

import hashlib
from collections.abc import Mapping
from typing import Literal

import msgspec
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from yieldledger.errors import VerificationError
from yieldledger.ledger.embedded import membership
from yieldledger.ledger.identity import Identity, fingerprint, has_signed
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.members import Member
from yieldledger.ledger.refusals import problem_of
from yieldledger.ledger.replay import execute
from yieldledger_chaincode.context import Caller, Reader, Refusal
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Part, encode

Writes = dict[str, bytes]


class Block(Part, frozen=True):
    format: Literal[1]
    number: int
    previous: str | None
    org: str
    certificate: str
    time: int
    function: str
    argument: msgspec.Raw

    @classmethod
    def next(cls, journal: Journal, org: str, signer: Identity, time: int, call: Call) -> "Block":
        pem, argument = signer.pem.decode(), msgspec.Raw(call.argument)
        return cls(1, journal.height, journal.head, org, pem, time, call.function, argument)

    def signed(self, signer: Identity) -> bytes:
        text = encode(self)
        return text + b"\n" + signer.sign(text).hex().encode()

    def writes(self, state: Reader) -> Writes:
        """Return what this block writes, or raise `Refusal`."""
        pem, argument = self.certificate.encode(), bytes(self.argument)
        certificate = x509.load_pem_x509_certificate(pem)
        if kind := membership.CHANGES.get(self.function):
            message = msgspec.json.decode(argument, type=kind)
            return membership.change(state, self.org, certificate, message)
        membership.require_writer(state, self.org, certificate, self.time)
        return execute(state, Caller.of(self.org, pem), self.time, Call(self.function, argument))


def apply(content: bytes, journal: Journal, tried: Mapping[bytes, Writes] = {}) -> str:
    """Check the next block, replay it into the journal, and return its hash.

    `tried` has what this process's own blocks wrote, when it ran them in their place in the chain.
    """
    number = journal.height
    text, _, signature = content.rpartition(b"\n")
    try:
        block = msgspec.json.decode(text, type=Block)
        certificate = x509.load_pem_x509_certificate(block.certificate.encode())
        if not has_signed(certificate, text, bytes.fromhex(signature.decode())):
            raise VerificationError("block-signature", block=number)
        if block.number != number:
            raise VerificationError("block-signed-elsewhere", block=number, signed=block.number)
        if block.previous != journal.head:
            raise VerificationError("block-unchained", block=number)
        writes = tried.get(content) or block.writes(journal)
    except (ValueError, RecursionError, UnsupportedAlgorithm, x509.InvalidVersion) as error:
        raise VerificationError("block-garbled", block=number, reason=str(error)) from error
    except Refusal as refusal:
        rule = problem_of(refusal)
        raise VerificationError("block-breaks-rule", block=number, rule=rule) from refusal
    for key, value in writes.items():
        journal.put(key, value)
    return hashlib.sha256(text).hexdigest()


recognises = membership.recognises


def members(state: Reader) -> list[Member]:
    return [
        Member(member.org, [fingerprint(member.certificate)], member.writer)
        for member in membership.admitted(state).values()
    ]
