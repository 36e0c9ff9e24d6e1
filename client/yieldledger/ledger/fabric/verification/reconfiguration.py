"""Checks that a channel's new configuration is the old one plus changes that admins signed.

Without this, the orderer alone could give an organisation's name to another authority.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from fabric_protos.common.common_pb2 import Envelope, Payload, SignatureHeader
from fabric_protos.common.configtx_pb2 import (
    ConfigEnvelope,
    ConfigGroup,
    ConfigUpdate,
    ConfigUpdateEnvelope,
)

from yieldledger.ledger.fabric.verification.channel import Channel, Signed
from yieldledger.ledger.fabric.verification.msp import InvalidError, Signer
from yieldledger.ledger.fabric.verification.wire import MALFORMED, decode


class _Element(NamedTuple):
    version: int
    mod_policy: str
    content: object


class _Name(NamedTuple):
    group: str
    item: str = ""

    def __str__(self) -> str:
        return f"{self.group} {self.item}".strip()


def configuration(transaction: bytes) -> ConfigEnvelope:
    return decode(ConfigEnvelope, decode(Payload, decode(Envelope, transaction).payload).data)


def check(before: Channel, after: ConfigEnvelope, presumed: Sequence[Signer] = ()) -> None:
    """Raise `InvalidError` unless `after` follows from `before` by its own update."""
    signed = decode(ConfigUpdateEnvelope, decode(Payload, after.last_update.payload).data)
    update = decode(ConfigUpdate, signed.config_update)
    old = dict(_elements(before.config.channel_group))
    read = {name: element.version for name, element in _elements(update.read_set)}
    if update.channel_id != before.name or not read.items() <= {
        (name, element.version) for name, element in old.items()
    }:
        raise InvalidError("update-misplaced")

    admins = before.signers(
        Signed(
            decode(SignatureHeader, signature.signature_header).creator,
            signature.signature_header + signed.config_update,
            signature.signature,
        )
        for signature in signed.signatures
    )
    changes = {name: e for name, e in _elements(update.write_set) if read.get(name) != e.version}
    for name, changed in changes.items():
        if changed.version != (old[name].version + 1 if name in old else 0):
            raise InvalidError("update-misplaced")
        # A new element needs no policy of its own: it counts only if its group changes to hold it.
        if name in old and not before.allows(_policy(name, old[name]), [*admins, *presumed]):
            raise InvalidError("too-few-admins", element=str(name))

    expected = old | changes
    for name, element in _elements(after.config.channel_group):
        if expected.get(name) != element:
            raise InvalidError("change-unsigned", element=str(name))


def lacks_one_member(before: Channel, after: ConfigEnvelope) -> bool:
    """Whether a change would pass, had we been able to check one more member's part in it."""
    old, new = (dict(_elements(each.config.channel_group)) for each in (before, after))
    changed = (name for name in old | new if old.get(name) != new.get(name))
    groups = {tuple(name.group.split("/")[2:4]) for name in changed}
    sections = before.config.channel_group.groups
    # Those that sign with Idemix have a group and no MSP of ours.
    alone = ([(section, name)] for section in sections for name in sections[section].groups)
    if any(map(groups.issubset, [*before.places.values(), *alone])):
        return True
    for msp in before.msps.values():
        with suppress(InvalidError, *MALFORMED):
            check(before, after, msp.anyone("admin"))
            return True
    return False


def latest(channel: Channel, transactions: Sequence[bytes]) -> Channel:
    """Follow later configurations by their admins' signatures alone, as far as those hold."""
    with suppress(InvalidError, *MALFORMED):
        for change in map(configuration, transactions):
            check(channel, change)
            channel = Channel(channel.name, change.config.SerializeToString())
    return channel


def _policy(name: _Name, element: _Element) -> str:
    policy = element.mod_policy
    return policy if policy.startswith("/") else f"{name.group}/{policy}"


def _elements(group: ConfigGroup, path: str = "/Channel") -> Iterator[tuple[_Name, _Element]]:
    children = sorted(group.groups), sorted(group.values), sorted(group.policies)
    yield _Name(path), _Element(group.version, group.mod_policy, children)
    for name, value in group.values.items():
        yield _Name(path, f"value {name}"), _Element(value.version, value.mod_policy, value.value)
    for name, rule in group.policies.items():
        content = rule.policy.type, rule.policy.value
        yield _Name(path, f"policy {name}"), _Element(rule.version, rule.mod_policy, content)
    for name, below in group.groups.items():
        if "/" in name:
            raise InvalidError("change-unsigned", element=f"{path} {name}")
        yield from _elements(below, f"{path}/{name}")
