"""X.509 identities: issuing them, keeping them, and signing as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from yieldledger.errors import InputError
from yieldledger.storage.files import PRIVATE, read_file, write_file
from yieldledger_chaincode.context import key_name

_ECDSA = ec.ECDSA(hashes.SHA256())
_AUTHORITY_LIFE = timedelta(days=365 * 100)
_SIGNER_LIFE = timedelta(days=365 * 5)
_CLOCK_SLACK = timedelta(days=1)


@dataclass(frozen=True)
class Identity:
    """A certificate and its private key."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def authority(cls, org: str) -> "Identity":
        """Make an organisation's self-signed certificate authority."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _name(ORGANIZATION_NAME=org, COMMON_NAME="certificate authority")
        draft = (
            _draft(subject, subject, key, _AUTHORITY_LIFE)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        )
        return cls(draft.sign(key, hashes.SHA256()), key)

    def issue(
        self, org: str, name: str, unit: str = "client", hosts: Sequence[str] = ()
    ) -> "Identity":
        """As an authority, make a signer. `unit` is its role on Fabric, `hosts` where it is."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _name(ORGANIZATION_NAME=org, ORGANIZATIONAL_UNIT_NAME=unit, COMMON_NAME=name)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        draft = (
            _draft(self.certificate.subject, subject, key, _SIGNER_LIFE)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(issuer, critical=False)
        )
        if hosts:
            draft = draft.add_extension(x509.SubjectAlternativeName(map(_host, hosts)), False)
        return Identity(draft.sign(self.key, hashes.SHA256()), key)

    def renew(self, identity: "Identity") -> "Identity":
        """As an authority, put off the end of a certificate that it issued, or of its own.

        The start stays, since Fabric wants an authority valid when each of its signers was issued.
        """
        old = identity.certificate
        life = _AUTHORITY_LIFE if old.subject == old.issuer else _SIGNER_LIFE
        draft = x509.CertificateBuilder(
            issuer_name=old.issuer,
            subject_name=old.subject,
            public_key=identity.key.public_key(),
            serial_number=old.serial_number,
            not_valid_before=old.not_valid_before_utc,
            not_valid_after=datetime.now(UTC) + life,
            extensions=list(old.extensions),
        )
        return Identity(draft.sign(self.key, hashes.SHA256()), identity.key)

    @classmethod
    def parse(cls, pem: bytes, source: Path) -> "Identity":
        """Read a key and its certificate from PEM text that holds both."""
        try:
            certificate = x509.load_pem_x509_certificate(pem)
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError) as error:
            raise InputError("not-an-identity", file=source) from error
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise InputError("key-not-ecdsa", file=source)
        if key.public_key() != certificate.public_key():
            raise InputError("key-of-another-certificate", file=source)
        return cls(certificate, key)

    @classmethod
    def load(cls, path: Path) -> "Identity":
        return cls.parse(read_file(path), path)

    def save(self, path: Path) -> None:
        """Write key and certificate as one file, so that a rotation can't be half done."""
        key = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        write_file(path, key + self.pem, PRIVATE)

    @property
    def pem(self) -> bytes:
        """The certificate alone."""
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    def sign(self, message: bytes) -> bytes:
        """Return a DER signature, with the low S that Fabric insists on."""
        r, s = utils.decode_dss_signature(self.key.sign(message, _ECDSA))
        return utils.encode_dss_signature(r, min(s, self.key.curve.group_order - s))


def read_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(read_file(path))
    except (ValueError, x509.InvalidVersion) as error:
        raise InputError("no-certificate-in-file", file=path) from error


def fingerprint(certificate: x509.Certificate) -> str:
    """Return the name that the ledger knows a certificate by: the hash of its public key."""
    return key_name(certificate.public_key())


def serial_of(signing_key: str) -> int:
    """Return the serial number that we give a key's certificate.

    Revocation lists name serials, so this lets an authority revoke a key known only by its name.
    """
    return int(signing_key[:38], 16)


def has_signed(certificate: x509.Certificate, message: bytes, signature: bytes) -> bool:
    key = certificate.public_key()
    if not isinstance(key, ec.EllipticCurvePublicKey):
        return False
    try:
        key.verify(signature, message, _ECDSA)
    except InvalidSignature:
        return False
    return True


@lru_cache(maxsize=256)  # A ledger's blocks come from the same few signers.
def has_issued(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _name(**parts: str) -> x509.Name:
    return x509.Name(x509.NameAttribute(getattr(x509.NameOID, oid), v) for oid, v in parts.items())


def _draft(
    issuer: x509.Name, subject: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=serial_of(key_name(key.public_key())),
        not_valid_before=now - _CLOCK_SLACK,
        not_valid_after=now + life,
    )
