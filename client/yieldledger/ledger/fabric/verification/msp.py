"""Who a certificate is on a channel, by the rules of Fabric's membership service providers.

As on a committing peer, today's date plays no part: a block must check the same in any year.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.x509.oid import ExtendedKeyUsageOID
from fabric_protos.msp.msp_config_pb2 import FabricMSPConfig, FabricOUIdentifier

from yieldledger.ledger.fabric.verification.wire import MALFORMED
from yieldledger.ledger.identity import has_issued, has_signed
from yieldledger.problems import Problem

T = TypeVar("T")
E = TypeVar("E", bound=x509.ExtensionType)

_ROLES = ("client", "peer", "admin", "orderer")
_CHAIN_STEPS = 100
"""Go gives up a search for chains after as many signatures."""
_USES = {ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
"""Fabric names no use when it verifies a chain, and Go then asks for a server's."""


class InvalidError(Exception):
    """Why Fabric's rules reject something. Its words complete "it is invalid because"."""

    def __init__(self, code: str, /, **values: Any) -> None:
        self.problem = Problem.of(code, **values)
        super().__init__(self.problem)


@dataclass(frozen=True)
class Signer:
    """A certificate that its organisation stands behind."""

    org: str
    certificate: x509.Certificate
    roles: frozenset[str]

    def has_signed(self, message: bytes, signature: bytes) -> bool:
        try:
            key = self.certificate.public_key()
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
        except (InvalidSignature, *MALFORMED):
            return False


class Msp:
    """One organisation's authorities, revocation lists and roles.

    Its own admin may put anything here, so what we can't read is left out, and harms only it.
    """

    def __init__(self, config: FabricMSPConfig) -> None:
        self.config = config
        self.roots = certificates(config.root_certs)
        self._intermediates = certificates(config.intermediate_certs)
        self.authorities = self.roots + self._intermediates
        tls = [*config.tls_root_certs, *config.tls_intermediate_certs]
        self.tls_authorities = certificates(tls)
        self._revocations = list(_readable(read_revocations, config.revocation_list))

    def signer(self, pem: bytes) -> Signer:
        """Return who a certificate is by every rule of Fabric's, or raise `InvalidError`."""
        org, certificate = self.config.name, x509.load_pem_x509_certificate(pem)
        issuer = self._issuer(certificate)
        self._check_unrevoked(certificate, issuer)
        units = self.config.organizational_unit_identifiers
        if units and not any(_in_unit(certificate, issuer, unit) for unit in units):
            raise InvalidError("signer-in-no-unit", org=org)
        held = self._node_units(certificate)
        if self.config.fabric_node_ous.enable and (
            len(held) != 1 or not _in_unit(certificate, issuer, held[0][1])
        ):
            raise InvalidError("signer-without-role", org=org)
        return self._with_roles(certificate)

    def holder(self, pem: bytes) -> Signer:
        """Like `signer`, but ask only what keeps others from signing in this one's name."""
        certificate = x509.load_pem_x509_certificate(pem)
        issuers = [each for each in self.authorities if has_issued(each, certificate)]
        if not issuers:
            raise InvalidError("signer-without-authority", org=self.config.name)
        for issuer in issuers:
            self._check_unrevoked(certificate, issuer)
        return self._with_roles(certificate)

    def anyone(self, role: str) -> list[Signer]:
        """Return a stand-in, with which to ask a policy what such a signer could do."""
        roles = frozenset({"member", role})
        return [Signer(self.config.name, root, roles) for root in self.roots[:1]]

    def revoked(self, authority: x509.Certificate) -> set[int]:
        """Return the serial numbers on an authority's lists. Fabric ignores their dates."""
        lists = (each for each in self._revocations if has_listed(authority, each))
        return {entry.serial_number for revocations in lists for entry in revocations}

    def _check_unrevoked(self, certificate: x509.Certificate, issuer: x509.Certificate) -> None:
        if certificate.serial_number in self.revoked(issuer):
            raise InvalidError("signer-revoked", org=self.config.name)

    def _issuer(self, certificate: x509.Certificate) -> x509.Certificate:
        """Fabric wants exactly one chain, valid a second after the certificate's own start."""
        chains = self._chains(certificate)
        if len(chains) > 1:
            raise InvalidError("signer-with-several-chains", org=self.config.name)
        # Only an authority with no authority below it issues identities.
        inner = [chain[1] for below in self._intermediates for chain in self._chains(below)]
        if not chains or _is_authority(certificate) or chains[0][1] in inner:
            raise InvalidError("signer-without-authority", org=self.config.name)
        return chains[0][1]

    def _chains(self, certificate: x509.Certificate) -> list[list[x509.Certificate]]:
        moment = certificate.not_valid_before_utc + timedelta(seconds=1)
        roots, intermediates = (
            [authority for authority in pool if _is_usable(authority, moment)]
            for pool in (self.roots, self._intermediates)
        )
        found, unfinished = [], [[certificate]] if _is_usable(certificate, moment) else []
        for _ in range(_CHAIN_STEPS):
            if not unfinished:
                break
            chain = unfinished.pop()
            found += [[*chain, root] for root in roots if _extends(chain, root)]
            unfinished += [[*chain, each] for each in intermediates if _extends(chain, each)]
        return found

    def _node_units(self, certificate: x509.Certificate) -> list[tuple[str, FabricOUIdentifier]]:
        """Return the role and its definition for each of a certificate's units that names one."""
        config = self.config.fabric_node_ous
        defined = ((role, getattr(config, f"{role}_ou_identifier")) for role in _ROLES)
        by_name = {unit.organizational_unit_identifier: (role, unit) for role, unit in defined}
        names = units_of(certificate) if config.enable else []
        return [by_name[name] for name in names if name in by_name]

    def _with_roles(self, certificate: x509.Certificate) -> Signer:
        roles = {"member", *(role for role, _ in self._node_units(certificate))}
        if any(_readable(lambda pem: is_same(certificate, pem), self.config.admins)):
            roles.add("admin")
        return Signer(self.config.name, certificate, frozenset(roles))


def certificates(pems: Iterable[bytes]) -> list[x509.Certificate]:
    """Return those that can be read, each once."""
    found = _readable(_whole_certificate, pems)
    return list({each.tbs_certificate_bytes: each for each in found}.values())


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
    with suppress(*MALFORMED):
        named = _extension(revocations, x509.AuthorityKeyIdentifier)
        own = _extension(authority, x509.SubjectKeyIdentifier)
        if named and own and named.key_identifier == own.key_identifier:
            return revocations.is_signature_valid(authority.public_key())  # type: ignore[arg-type]
    return False


def _readable(read: Callable[[bytes], T], contents: Iterable[bytes]) -> Iterator[T]:
    for content in contents:
        with suppress(*MALFORMED):
            yield read(content)


def _whole_certificate(pem: bytes) -> x509.Certificate:
    certificate = x509.load_pem_x509_certificate(pem)
    _ = certificate.extensions, certificate.public_key()  # These are parsed on first use.
    return certificate


def _extension(of: x509.Certificate | x509.CertificateRevocationList, kind: type[E]) -> E | None:
    return next((each.value for each in of.extensions if isinstance(each.value, kind)), None)


def _is_authority(certificate: x509.Certificate) -> bool:
    constraints = _extension(certificate, x509.BasicConstraints)
    return constraints is not None and constraints.ca


def _is_usable(certificate: x509.Certificate, moment: datetime) -> bool:
    uses = _extension(certificate, x509.ExtendedKeyUsage)
    demands = (each.value for each in certificate.extensions if each.critical)
    return (
        certificate.not_valid_before_utc <= moment <= certificate.not_valid_after_utc
        and (not uses or not _USES.isdisjoint(uses))
        and not any(isinstance(each, x509.UnrecognizedExtension) for each in demands)
    )


def _extends(chain: list[x509.Certificate], authority: x509.Certificate) -> bool:
    constraints = _extension(authority, x509.BasicConstraints)
    usage = _extension(authority, x509.KeyUsage)
    return (
        constraints is not None
        and (constraints.path_length is None or len(chain) - 1 <= constraints.path_length)
        and (usage is None or usage.key_cert_sign)
        and authority not in chain
        and has_issued(authority, chain[-1])
    )


def _in_unit(
    certificate: x509.Certificate, issuer: x509.Certificate, unit: FabricOUIdentifier
) -> bool:
    named = unit.organizational_unit_identifier in units_of(certificate)
    return named and (not unit.certificate or is_same(issuer, unit.certificate))
