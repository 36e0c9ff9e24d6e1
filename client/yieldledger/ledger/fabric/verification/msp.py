"""Who a certificate is on a channel, by the rules of Fabric's membership service providers.

As on a committing peer, expiry plays no part: a block must check the same in any year.
"""

from dataclasses import dataclass

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from fabric_protos.msp.msp_config_pb2 import FabricMSPConfig, FabricOUIdentifier

from yieldledger.ledger.identity import has_issued, has_signed

_ROLES = ("client", "peer", "admin", "orderer")


class InvalidError(Exception):
    """Why Fabric's rules reject something. The text completes "it is invalid because"."""


@dataclass(frozen=True)
class Signer:
    """A certificate that its organisation stands behind."""

    org: str
    certificate: x509.Certificate
    roles: frozenset[str]

    def has_signed(self, message: bytes, signature: bytes) -> bool:
        key = self.certificate.public_key()
        try:
            if isinstance(key, ed25519.Ed25519PublicKey):
                key.verify(signature, message)
                return True
            # Fabric ignores what follows the DER, and refuses the upper of the two values of S.
            signature = signature[: 2 + signature[1]]
            return (
                isinstance(key, ec.EllipticCurvePublicKey)
                and decode_dss_signature(signature)[1] <= key.curve.group_order // 2
                and has_signed(self.certificate, message, signature)
            )
        except (InvalidSignature, IndexError, ValueError):
            return False


class Msp:
    """One organisation's authorities, revocation lists and roles."""

    def __init__(self, config: FabricMSPConfig) -> None:
        self.config = config
        self.roots = [x509.load_pem_x509_certificate(pem) for pem in config.root_certs]
        self._intermediates = [x509.load_pem_x509_certificate(p) for p in config.intermediate_certs]
        self.authorities = self.roots + self._intermediates

    def signer(self, pem: bytes) -> Signer:
        org, certificate = self.config.name, x509.load_pem_x509_certificate(pem)
        issuer = self._issuer(certificate)
        if issuer is None:
            raise InvalidError(f"no authority of {org} issued the signer's certificate")
        if certificate.serial_number in self.revoked(issuer):
            raise InvalidError(f"{org} has revoked the signer's certificate")
        units = self.config.organizational_unit_identifiers
        if units and not any(_in_unit(certificate, issuer, unit) for unit in units):
            raise InvalidError(f"the signer is in none of the units of {org}")
        return Signer(org, certificate, self._roles(certificate, issuer))

    def revoked(self, authority: x509.Certificate) -> set[int]:
        """Return the serial numbers on an authority's lists. Fabric ignores their dates."""
        return {
            entry.serial_number
            for revocations in map(read_revocations, self.config.revocation_list)
            if has_listed(authority, revocations)
            for entry in revocations
        }

    def _issuer(self, certificate: x509.Certificate) -> x509.Certificate | None:
        """Only an authority with no authority below it issues identities."""
        if any(getattr(extension.value, "ca", False) for extension in certificate.extensions):
            return None
        for authority in self.authorities:
            if has_issued(authority, certificate):
                inner = any(has_issued(authority, below) for below in self._intermediates)
                return None if inner else authority
        return None

    def _roles(self, certificate: x509.Certificate, issuer: x509.Certificate) -> frozenset[str]:
        units, roles = self.config.fabric_node_ous, set()
        if units.enable:
            roles = {
                role
                for role in _ROLES
                if _in_unit(certificate, issuer, getattr(units, f"{role}_ou_identifier"))
            }
            if len(roles) != 1:
                raise InvalidError(f"the signer doesn't have one role in {self.config.name}")
        if any(is_same(certificate, pem) for pem in self.config.admins):
            roles.add("admin")
        return frozenset({"member", *roles})


def is_same(certificate: x509.Certificate, pem: bytes) -> bool:
    """Compare what was signed, since Fabric rewrites the signatures on certificates."""
    other = x509.load_pem_x509_certificate(pem)
    return certificate.tbs_certificate_bytes == other.tbs_certificate_bytes


def units_of(certificate: x509.Certificate) -> list[str | bytes]:
    names = certificate.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATIONAL_UNIT_NAME)
    return [name.value for name in names]


def read_revocations(content: bytes) -> x509.CertificateRevocationList:
    return (x509.load_pem_x509_crl if b"-----BEGIN" in content else x509.load_der_x509_crl)(content)


def has_listed(authority: x509.Certificate, revocations: x509.CertificateRevocationList) -> bool:
    """Whether a list names an authority's key and bears its signature."""
    try:
        named = revocations.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value
        own = authority.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except x509.ExtensionNotFound:
        return False
    signed = revocations.is_signature_valid(authority.public_key())  # type: ignore[arg-type]
    return signed and named.key_identifier == own.key_identifier


def _in_unit(
    certificate: x509.Certificate, issuer: x509.Certificate, unit: FabricOUIdentifier
) -> bool:
    named = unit.organizational_unit_identifier in units_of(certificate)
    return named and (not unit.certificate or is_same(issuer, unit.certificate))
