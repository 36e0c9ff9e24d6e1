"""A channel's configuration: who is in it, its first block, and the updates that change it.

`configtxgen` encodes every member and policy, and `configtxlator` works out every update.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from fabric_protos.common.common_pb2 import Block, Envelope, Payload
from fabric_protos.common.configtx_pb2 import Config, ConfigEnvelope, ConfigGroup
from fabric_protos.common.configuration_pb2 import OrdererAddresses
from fabric_protos.msp.msp_config_pb2 import FabricMSPConfig, MSPConfig
from fabric_protos.orderer.configuration_pb2 import ConsensusType
from fabric_protos.orderer.etcdraft.configuration_pb2 import ConfigMetadata, Consenter
from fabric_protos.peer.configuration_pb2 import AnchorPeers

from yieldledger.storage.files import write_file
from yieldledger_network.credentials import write_msp
from yieldledger_network.node import CHANNEL
from yieldledger_network.organisations import Organisation, write_json
from yieldledger_network.programs import Programs

_SECTIONS = ("Application", "Orderer")


def genesis(programs: Programs, members: Sequence[Organisation]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        return _generate(programs, members, members, Path(scratch))


def config_of(block: bytes) -> Config:
    (envelope,) = Block.FromString(block).data.data
    payload = Payload.FromString(Envelope.FromString(envelope).payload)
    return ConfigEnvelope.FromString(payload.data).config


def members_of(config: Config, writers: set[str]) -> list[Organisation]:
    """Return the organisations that a configuration of ours holds."""
    application, ordering = (config.channel_group.groups[name].groups for name in _SECTIONS)
    found = []
    for org in sorted({*application, *ordering}):
        own, orders = application.get(org, ConfigGroup()), ordering.get(org, ConfigGroup())
        msp = _msp(own if org in application else orders)
        anchors = AnchorPeers.FromString(_value(own, "AnchorPeers")).anchor_peers
        endpoints = OrdererAddresses.FromString(_value(orders, "Endpoints")).addresses
        root, tls = (b"".join(pems).decode() for pems in (msp.root_certs, msp.tls_root_certs))
        peer = next((f"{anchor.host}:{anchor.port}" for anchor in anchors), None)
        found.append(
            Organisation(org, root, tls, org in writers, peer, next(iter(endpoints), None))
        )
    return found


def is_seated(config: Config, member: Organisation) -> bool:
    """Whether Raft knows the very orderer that a member runs now."""
    certificates = {each.server_tls_cert.decode() for each in _consenters(config)}
    return member.orderer_certificate in certificates


def admitting(
    programs: Programs, config: Config, members: Sequence[Organisation], newcomer: Organisation
) -> list[bytes]:
    wanted = _template(programs, [newcomer], [*members, newcomer])
    changed = _with_policies(config, wanted)
    for name in _SECTIONS:
        _section(changed, name).groups.MergeFrom(_section(wanted, name).groups)
    if newcomer.orderer:
        _set_consenters(changed, _consenters(config) + _consenters(wanted))
    return [_update(programs, config, changed)]


def removing(
    programs: Programs, config: Config, members: Sequence[Organisation], leaver: Organisation
) -> list[bytes]:
    staying = [member for member in members if member.org != leaver.org]
    changed = _with_policies(_unseated(config, leaver), _template(programs, [], staying))
    for name in _SECTIONS:
        _section(changed, name).groups.pop(leaver.org, None)
    return [_update(programs, config, changed)]


def moving(programs: Programs, config: Config, old: Organisation, new: Organisation) -> list[bytes]:
    """Unseat an orderer, and then seat its successor.

    Raft counts on what each member has acknowledged, so one that has lost blocks must come back
    as another member. Fabric takes one such change in an update.
    """
    between, updates = _unseated(config, old), []
    if between != config:
        updates.append(_update(programs, config, between))
        _section(between, "Orderer").values["ConsensusType"].version += 1
    wanted, changed = _template(programs, [new], [new]), _copy(between)
    for name, key in (("Application", "AnchorPeers"), ("Orderer", "Endpoints")):
        value = _value(_section(wanted, name).groups[new.org], key)
        _section(changed, name).groups[new.org].values[key].value = value
    _set_consenters(changed, _consenters(between) + _consenters(wanted))
    return [*updates, _update(programs, between, changed)]


def rerooting(programs: Programs, config: Config, org: str, authority: bytes, tls: bytes) -> bytes:
    """Put renewed roots in the place of the old, since Fabric refuses an identity's two chains."""
    changed = _copy(config)
    for group in (_section(changed, name).groups.get(org) for name in _SECTIONS):
        if group is not None:
            msp = _msp(group)
            msp.root_certs[:], msp.tls_root_certs[:] = [authority], [tls]
            group.values["MSP"].value = MSPConfig(
                config=msp.SerializeToString()
            ).SerializeToString()
    return _update(programs, config, changed)


def write_profile(
    folder: Path, listed: Sequence[Organisation], members: Sequence[Organisation]
) -> None:
    """Write a `configtx.yaml` that defines the `listed`, with policies for all the `members`."""
    for member in listed:
        write_msp(folder / "organisations" / member.org / "msp", member)
        if member.orderer_certificate:
            write_file(folder / _certificate(member), member.orderer_certificate.encode())
    profile = {
        "Capabilities": {"V3_0": True},
        "Policies": _inherited(),
        "Orderer": _ordering([member for member in listed if member.orderer]),
        "Application": _application(listed, members),
    }
    write_json(folder / "configtx.yaml", {"Profiles": {CHANNEL: profile}})


def _generate(
    programs: Programs, listed: Sequence[Organisation], members: Sequence[Organisation], to: Path
) -> bytes:
    write_profile(to, listed, members)
    block = to / "genesis.block"
    options = "-profile", CHANNEL, "-channelID", CHANNEL, "-configPath", to, "-outputBlock", block
    programs.run("configtxgen", *options)
    return block.read_bytes()


def _template(
    programs: Programs, listed: Sequence[Organisation], members: Sequence[Organisation]
) -> Config:
    """Have Fabric encode some members, and the policies, as it would in a new channel."""
    with tempfile.TemporaryDirectory() as scratch:
        return config_of(_generate(programs, listed, members, Path(scratch)))


def _update(programs: Programs, old: Config, new: Config) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        files = {name: Path(scratch, name) for name in ("original", "updated", "output")}
        files["original"].write_bytes(old.SerializeToString())
        files["updated"].write_bytes(new.SerializeToString())
        options = (f"--{name}={file}" for name, file in files.items())
        programs.run("configtxlator", "compute_update", f"--channel_id={CHANNEL}", *options)
        return files["output"].read_bytes()


def _with_policies(config: Config, wanted: Config) -> Config:
    changed = _copy(config)
    for name, rule in _section(wanted, "Application").policies.items():
        _section(changed, "Application").policies[name].CopyFrom(rule)
    return changed


def _unseated(config: Config, member: Organisation) -> Config:
    changed, seated = _copy(config), _consenters(config)
    others = [each for each in seated if f"{each.host}:{each.port}" != member.orderer]
    if others != seated:
        _set_consenters(changed, others)
    return changed


def _consensus(config: Config) -> ConsensusType:
    return ConsensusType.FromString(_value(_section(config, "Orderer"), "ConsensusType"))


def _consenters(config: Config) -> list[Consenter]:
    return list(ConfigMetadata.FromString(_consensus(config).metadata).consenters)


def _set_consenters(config: Config, consenters: list[Consenter]) -> None:
    consensus = _consensus(config)
    options = ConfigMetadata.FromString(consensus.metadata).options
    consensus.metadata = ConfigMetadata(consenters=consenters, options=options).SerializeToString()
    _section(config, "Orderer").values["ConsensusType"].value = consensus.SerializeToString()


def _copy(config: Config) -> Config:
    return Config.FromString(config.SerializeToString())


def _section(config: Config, name: str) -> ConfigGroup:
    return config.channel_group.groups[name]


def _value(group: ConfigGroup, key: str) -> bytes:
    return bytes(group.values[key].value) if key in group.values else b""


def _msp(group: ConfigGroup) -> FabricMSPConfig:
    return FabricMSPConfig.FromString(MSPConfig.FromString(_value(group, "MSP")).config)


def _application(
    listed: Sequence[Organisation], members: Sequence[Organisation]
) -> dict[str, object]:
    # These policies name organisations outright. Were they left to each member's own policies, an
    # auditor would count towards a majority, and its admin could make it a writer.
    voters = sorted(member.org for member in members if member.peer)
    writers = sorted(member.org for member in members if member.writer)
    majority = len(voters) // 2 + 1
    return {
        "Capabilities": {"V2_5": True},
        "Organizations": [
            _organisation(member, "member")
            | {"AnchorPeers": [_endpoint(member.peer)] if member.peer else []}
            for member in listed
        ],
        "Policies": {
            "Readers": _inherited()["Readers"],
            "Writers": _signed(1, writers, "client", "admin"),
            "Admins": _signed(majority, voters, "admin"),
            "Endorsement": _signed(majority, voters, "peer"),
            "LifecycleEndorsement": _signed(majority, voters, "peer"),
        },
        # By default only writers may query. The orderer still refuses a reader's transactions.
        "ACLs": {"peer/Propose": "/Channel/Application/Readers"},
    }


def _ordering(members: Sequence[Organisation]) -> dict[str, object]:
    consenters = [
        _endpoint(member.orderer or "")
        | dict.fromkeys(("ClientTLSCert", "ServerTLSCert"), _certificate(member))
        for member in members
    ]
    return {
        "OrdererType": "etcdraft" if members else "solo",  # A template may list no orderer.
        "Capabilities": {"V2_0": True},
        "Organizations": [
            _organisation(member, "orderer") | {"OrdererEndpoints": [member.orderer]}
            for member in members
        ],
        "Policies": _inherited() | {"BlockValidation": _inherited()["Writers"]},
        "BatchTimeout": "50ms",
        "BatchSize": {
            # A transaction that can't be parsed hangs every peer of Fabric 3.1.5 for good, if a
            # valid one follows it in its block. Each of ours is a batch in itself.
            "MaxMessageCount": 1,
            "PreferredMaxBytes": 2 * 2**20,
            "AbsoluteMaxBytes": 10 * 2**20,
        },
        # A silent leader is replaced after ten to twenty ticks.
        "EtcdRaft": {"Consenters": consenters, "Options": {"TickInterval": "200ms"}},
    }


def _organisation(member: Organisation, writer: str) -> dict[str, object]:
    org = [member.org]
    return {
        "Name": member.org,
        "ID": member.org,
        "MSPDir": f"organisations/{member.org}/msp",
        "Policies": {
            "Readers": _signed(1, org, "member"),
            "Writers": _signed(1, org, writer),
            "Admins": _signed(1, org, "admin"),
            "Endorsement": _signed(1, org, "peer"),
        },
    }


def _certificate(member: Organisation) -> str:
    return f"nodes/{member.org}-orderer/tls.crt"


def _endpoint(address: str) -> dict[str, object]:
    host, _, port = address.rpartition(":")
    return {"Host": host, "Port": int(port)}


def _signed(count: int, orgs: Sequence[str], *roles: str) -> dict[str, str]:
    principals = ", ".join(f"'{org}.{role}'" for org in orgs for role in roles)
    return {"Type": "Signature", "Rule": f"OutOf({count}, {principals})"}


def _inherited() -> dict[str, dict[str, str]]:
    rules = {"Readers": "ANY", "Writers": "ANY", "Admins": "MAJORITY"}
    return {name: {"Type": "ImplicitMeta", "Rule": f"{n} {name}"} for name, n in rules.items()}
