"""A channel's configuration at one moment: its members, and the policies that they must meet."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from fabric_protos.common.configtx_pb2 import Config, ConfigGroup
from fabric_protos.common.configuration_pb2 import Orderers
from fabric_protos.common.policies_pb2 import (
    ImplicitMetaPolicy,
    Policy,
    SignaturePolicy,
    SignaturePolicyEnvelope,
)
from fabric_protos.msp.identities_pb2 import SerializedIdentity
from fabric_protos.msp.msp_config_pb2 import FabricMSPConfig, MSPConfig
from fabric_protos.msp.msp_principal_pb2 import (
    CombinedPrincipal,
    MSPIdentityAnonymity,
    MSPPrincipal,
    MSPRole,
    OrganizationUnit,
)
from fabric_protos.peer.configuration_pb2 import AnchorPeers

from yieldledger.ledger.fabric.verification.msp import InvalidError, Msp, Signer, is_same, units_of
from yieldledger.ledger.fabric.verification.wire import MALFORMED, decode
from yieldledger_chaincode.context import Reader

NAME_KEY, CONFIG_KEY = "fabric/channel:name", "fabric/channel:config"
ADDRESS = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}"
_APPLICATION = "/Channel/Application"
_X509_MSP = 0


class Signed(NamedTuple):
    identity: bytes
    message: bytes
    signature: bytes


class Channel:
    def __init__(self, name: str, config: bytes) -> None:
        self.name = name
        self.config = Config.FromString(config)
        self.msps: dict[str, Msp] = {}
        self.groups: dict[str, str] = {}
        """Each application organisation's name in the configuration, by MSP id."""
        self.places: dict[str, list[tuple[str, str]]] = {}
        """The section and name of each group that defines an organisation, by MSP id."""
        self._known: dict[tuple[bytes, object], Signer] = {}
        self._verdicts: dict[tuple[str, tuple[Signer, ...]], bool] = {}
        for section, organisations in self.config.channel_group.groups.items():
            for group_name, group in organisations.groups.items():
                if msp := self._admit(group):
                    self.places.setdefault(msp.name, []).append((section, group_name))
                    if section == "Application":
                        self.groups[msp.name] = group_name

    @staticmethod
    def of(state: Reader) -> "Channel":
        """Return the configuration in force."""
        return _parsed(state.get(NAME_KEY) or b"", state.get(CONFIG_KEY) or b"")

    def signer(self, signed: Signed) -> Signer:
        """Return who made a signature, or raise `InvalidError`."""
        signer = self._identify(signed.identity, Msp.signer)
        if not signer.has_signed(signed.message, signed.signature):
            raise InvalidError("signature-mismatch", org=signer.org)
        return signer

    def holder(self, identity: bytes) -> Signer:
        """Return whose an identity is, by `Msp.holder`'s fewer rules."""
        return self._identify(identity, Msp.holder)

    def signers(self, signatures: Iterable[Signed]) -> list[Signer]:
        """Return those whose signatures hold, each once however often it signed."""
        found: dict[tuple[str, bytes], Signer] = {}
        for signed in signatures:
            with suppress(InvalidError, *MALFORMED):
                signer = self.signer(signed)
                found.setdefault((signer.org, signer.certificate.tbs_certificate_bytes), signer)
        return list(found.values())

    def consenter(self, number: int) -> bytes:
        """Return the identity of a BFT orderer, which signs blocks under a number."""
        value = self._group(["Orderer"]).values.get("Orderers")
        for node in decode(Orderers, value.value if value else b"").consenter_mapping:
            if node.id == number:
                identity = SerializedIdentity(mspid=node.msp_id, id_bytes=node.identity)
                return bytes(identity.SerializeToString())
        return b""

    def allows(self, path: str, signers: Sequence[Signer]) -> bool:
        """Evaluate a policy such as `/Channel/Writers`. A missing policy allows nothing."""
        question = path, tuple(signers)  # The same few sign block after block.
        if (verdict := self._verdicts.get(question)) is None:
            verdict = self._verdicts[question] = _allows(*self._locate(path), signers)
        return verdict

    def is_endorsed(self, name: str, orgs: Sequence[str], signers: Sequence[Signer]) -> bool:
        """Evaluate an application policy. Where it is missing, Fabric asks for most of `orgs`."""
        group, policy = self._locate(f"{_APPLICATION}/{name}")
        return _allows(group, policy, signers) if policy in group.policies else most(orgs, signers)

    def is_writer(self, signers: Sequence[Signer]) -> bool:
        return self.allows("/Channel/Writers", signers)

    def anchors(self, org: str) -> list[str]:
        """Return the `HOST:PORT` of each of an organisation's anchor peers."""
        value = self._group(["Application", self.groups.get(org, "")]).values.get("AnchorPeers")
        with suppress(*MALFORMED):
            peers = decode(AnchorPeers, value.value if value else b"").anchor_peers
            named = (f"{f'[{p.host}]' if ':' in p.host else p.host}:{p.port}" for p in peers)
            return [address for address in named if re.fullmatch(ADDRESS, address)]
        return []

    def _identify(self, identity: bytes, rules: Callable[[Msp, bytes], Signer]) -> Signer:
        if (signer := self._known.get((identity, rules))) is None:
            named = decode(SerializedIdentity, identity)
            if named.mspid not in self.msps:
                raise InvalidError("signer-of-no-member", org=named.mspid)
            signer = rules(self.msps[named.mspid], named.id_bytes)
            self._known[identity, rules] = signer
        return signer

    def _locate(self, path: str) -> tuple[ConfigGroup, str]:
        *groups, name = path.removeprefix("/Channel/").split("/")
        return self._group(groups), name

    def _group(self, path: list[str]) -> ConfigGroup:
        group = self.config.channel_group
        for name in path:
            group = group.groups.get(name, ConfigGroup())
        return group

    def _admit(self, group: ConfigGroup) -> FabricMSPConfig | None:
        value = group.values.get("MSP")
        if value is None or (wrapped := decode(MSPConfig, value.value)).type != _X509_MSP:
            return None
        config = decode(FabricMSPConfig, wrapped.config)
        if self.msps.setdefault(config.name, Msp(config)).config != config:
            raise InvalidError("member-defined-twice", org=config.name)
        return config


def most(orgs: Sequence[str], signers: Sequence[Signer]) -> bool:
    return 2 * len({signer.org for signer in signers}.intersection(orgs)) > len(orgs)


def satisfies(policy: SignaturePolicyEnvelope, signers: Sequence[Signer]) -> bool:
    """Match signers to principals as Fabric does: greedily, in order, each signer once."""

    def spend(rule: SignaturePolicy, unused: list[Signer]) -> list[Signer] | None:
        if rule.HasField("signed_by"):
            principal = policy.identities[rule.signed_by]
            match = next((signer for signer in unused if _is(signer, principal)), None)
            return None if match is None else [signer for signer in unused if signer is not match]
        met = 0
        for part in rule.n_out_of.rules:
            if (rest := spend(part, unused)) is not None:
                met, unused = met + 1, rest
        return unused if rule.HasField("n_out_of") and met >= rule.n_out_of.n else None

    return spend(policy.rule, list(signers)) is not None


def _allows(group: ConfigGroup, name: str, signers: Sequence[Signer]) -> bool:
    """Never raises, since one member's admin may put anything in its own policies."""
    policy = group.policies[name].policy if name in group.policies else Policy()
    if policy.type == Policy.SIGNATURE:
        with suppress(*MALFORMED):
            return satisfies(decode(SignaturePolicyEnvelope, policy.value), signers)
    if policy.type != Policy.IMPLICIT_META:
        return False
    meta = decode(ImplicitMetaPolicy, policy.value)
    votes = [_allows(below, meta.sub_policy, signers) for below in group.groups.values()]
    needed = {meta.ANY: 1, meta.ALL: len(votes), meta.MAJORITY: len(votes) // 2 + 1}
    return not votes or sum(votes) >= needed.get(meta.rule, 0)


def _is(signer: Signer, principal: MSPPrincipal) -> bool:
    with suppress(*MALFORMED):
        return _fits(signer, principal)
    return False


def _fits(signer: Signer, principal: MSPPrincipal) -> bool:
    content = principal.principal
    match principal.principal_classification:
        case MSPPrincipal.ROLE:
            role = MSPRole.FromString(content)
            held = (MSPRole.MSPRoleType.Value(name.upper()) for name in signer.roles)
            return role.msp_identifier == signer.org and role.role in held
        case MSPPrincipal.IDENTITY:
            identity = SerializedIdentity.FromString(content)
            return identity.mspid == signer.org and is_same(signer.certificate, identity.id_bytes)
        case MSPPrincipal.ORGANIZATION_UNIT:
            unit = OrganizationUnit.FromString(content)
            named = unit.organizational_unit_identifier in units_of(signer.certificate)
            return unit.msp_identifier == signer.org and named
        case MSPPrincipal.ANONYMITY:
            kind = MSPIdentityAnonymity.FromString(content).anonymity_type
            return bool(kind == MSPIdentityAnonymity.NOMINAL)
        case MSPPrincipal.COMBINED:
            parts = CombinedPrincipal.FromString(content).principals
            return bool(parts) and all(_is(signer, part) for part in parts)
    return False


@lru_cache(maxsize=4)
def _parsed(name: bytes, config: bytes) -> Channel:
    return Channel(name.decode(), config)
