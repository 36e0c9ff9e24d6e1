"""Changing a channel's configuration: revocation lists, and the update that carries a change."""

from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from fabric_protos.common.common_pb2 import Block, Payload
from fabric_protos.common.configtx_pb2 import ConfigGroup, ConfigUpdate, ConfigUpdateEnvelope
from fabric_protos.msp.msp_config_pb2 import FabricMSPConfig, MSPConfig

from yieldledger.errors import InputError
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.verification.blocks import is_configuration
from yieldledger.ledger.fabric.verification.channel import Channel
from yieldledger.ledger.fabric.verification.msp import Msp, has_listed, read_revocations
from yieldledger.ledger.fabric.verification.reconfiguration import configuration
from yieldledger.ledger.fabric.verification.wire import decode
from yieldledger.ledger.identity import Identity


def revocation_list(authority: Identity, serials: set[int]) -> bytes:
    now = datetime.now(UTC)
    key_id = authority.certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier)
    builder = x509.CertificateRevocationListBuilder(
        issuer_name=authority.certificate.subject,
        last_update=now,
        next_update=authority.certificate.not_valid_after_utc,
        revoked_certificates=[
            x509.RevokedCertificateBuilder(serial, now).build() for serial in sorted(serials)
        ],
    ).add_extension(
        x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(key_id.value), critical=False
    )
    return builder.sign(authority.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def with_revocations(channel: Channel, org: str, content: bytes, admin: Identity) -> ConfigGroup:
    """Return the configuration with a list added, less the earlier lists that it covers."""
    msp = channel.msps[org]
    try:
        revocations = read_revocations(content)
    except ValueError as error:
        raise InputError("not-a-revocation-list") from error
    authority = _authority(msp, revocations)
    serials = {entry.serial_number for entry in revocations}
    if admin.certificate.serial_number in serials:
        raise InputError("list-revokes-its-admin")

    def is_covered(earlier: x509.CertificateRevocationList) -> bool:
        same = earlier.issuer == authority.subject
        return same and all(entry.serial_number in serials for entry in earlier)

    config = FabricMSPConfig.FromString(msp.config.SerializeToString())
    kept = [each for each in config.revocation_list if not is_covered(read_revocations(each))]
    config.revocation_list[:] = [*kept, revocations.public_bytes(serialization.Encoding.PEM)]
    changed = editable(channel)
    # An organisation that also orders is defined twice, and Fabric wants both alike.
    for section, name in channel.places[org]:
        value = changed.groups[section].groups[name].values["MSP"]
        value.value = MSPConfig(config=config.SerializeToString()).SerializeToString()
        value.version += 1
    return changed


def editable(channel: Channel) -> ConfigGroup:
    """Return a copy of the configuration. Raise the version of each element that you change."""
    return ConfigGroup.FromString(channel.config.channel_group.SerializeToString())


def signed_update(channel: Channel, changed: ConfigGroup, admins: Sequence[Client]) -> bytes:
    update = ConfigUpdate(
        channel_id=channel.name, read_set=channel.config.channel_group, write_set=changed
    ).SerializeToString()
    signed = ConfigUpdateEnvelope(config_update=update)
    for admin in admins:
        signing = admin.signing().SerializeToString()
        signature = admin.identity.sign(signing + update)
        signed.signatures.add(signature_header=signing, signature=signature)
    return bytes(signed.SerializeToString())


def carries(content: bytes, update: bytes) -> bool:
    """Whether a block is the one that put a signed update in force."""
    block = Block.FromString(content)
    if not is_configuration(block):
        return False
    sent = decode(Payload, configuration(block.data.data[0]).last_update.payload).data
    found, wanted = (decode(ConfigUpdateEnvelope, each).config_update for each in (sent, update))
    return bool(found == wanted)


def _authority(msp: Msp, revocations: x509.CertificateRevocationList) -> x509.Certificate:
    """Fabric takes a list that doesn't name its authority's key, then rejects the whole MSP."""
    authority = next((each for each in msp.authorities if has_listed(each, revocations)), None)
    if authority is None:
        raise InputError("list-without-authority", org=msp.config.name)
    return authority
