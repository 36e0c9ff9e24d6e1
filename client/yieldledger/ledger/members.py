"""A ledger's members, and the changes that an organisation's authority can ask for."""

from dataclasses import dataclass

from cryptography import x509

from yieldledger_chaincode.messages import Hash, Message, Org


@dataclass(frozen=True)
class Member:
    org: str
    authorities: list[str]
    """The fingerprints of its root certificates."""
    writer: bool


class AddMember(Message, frozen=True):
    org: Org
    authority: str
    """Its root certificate, as PEM."""
    writer: bool

    @property
    def certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.authority.encode())


class Revoke(Message, frozen=True):
    """Bars one of the signing authority's own signers from later blocks."""

    signing_key: Hash
