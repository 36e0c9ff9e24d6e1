"""The channel's first block: its members, its policies and its ordering service."""

import json
from collections.abc import Sequence
from pathlib import Path

from yieldledger.storage.files import write_file
from yieldledger_network.layout import CHANNEL, HOST, INSTITUTIONS, ORDERER, Network
from yieldledger_network.programs import Programs

_MAJORITY = len(INSTITUTIONS) // 2 + 1


def write_genesis(
    network: Network, programs: Programs, members: Sequence[str], writers: Sequence[str], to: Path
) -> Path:
    """Write `configtx.yaml` and the block that it describes in the folder `to`."""
    profile = {
        "Capabilities": {"V3_0": True},
        "Policies": _inherited(),
        "Orderer": _ordering(network),
        "Application": _application(network, members, writers),
    }
    write_file(
        to / "configtx.yaml", json.dumps({"Profiles": {CHANNEL: profile}}, indent=2).encode()
    )
    block = to / "genesis.block"
    options = "-profile", CHANNEL, "-channelID", CHANNEL, "-configPath", to, "-outputBlock", block
    programs.run("configtxgen", *options)
    return block


def _application(
    network: Network, members: Sequence[str], writers: Sequence[str]
) -> dict[str, object]:
    # These policies name organisations outright. Were they left to each member's own policies, the
    # auditor would count towards a majority, and its admin could make it a writer.
    endorsed = _signed(_MAJORITY, INSTITUTIONS, "peer")
    return {
        "Capabilities": {"V2_5": True},
        "Organizations": [_organisation(network, org) for org in members],
        "Policies": {
            "Readers": _inherited()["Readers"],
            "Writers": _signed(1, writers, "client", "admin"),
            "Admins": _signed(_MAJORITY, INSTITUTIONS, "admin"),
            "Endorsement": endorsed,
            "LifecycleEndorsement": endorsed,
        },
        # By default only writers may query. The orderer still refuses a reader's transactions.
        "ACLs": {"peer/Propose": "/Channel/Application/Readers"},
    }


def _ordering(network: Network) -> dict[str, object]:
    certificate = str(network.node(ORDERER) / "tls.crt")
    consenter = {
        "Host": HOST,
        "Port": network.port(ORDERER),
        "ClientTLSCert": certificate,
        "ServerTLSCert": certificate,
    }
    endpoints = {"OrdererEndpoints": [network.address(ORDERER)]}
    return {
        "OrdererType": "etcdraft",
        "Capabilities": {"V2_0": True},
        "Organizations": [_organisation(network, ORDERER) | endpoints],
        "Policies": _inherited() | {"BlockValidation": _signed(1, [ORDERER], "orderer")},
        "BatchTimeout": "50ms",
        "BatchSize": {
            "MaxMessageCount": 500,
            "PreferredMaxBytes": 2 * 2**20,
            "AbsoluteMaxBytes": 10 * 2**20,
        },
        "EtcdRaft": {"Consenters": [consenter], "Options": {"TickInterval": "100ms"}},
    }


def _organisation(network: Network, org: str) -> dict[str, object]:
    anchors = [{"Host": HOST, "Port": network.port(f"{org}-peer")}] if org in INSTITUTIONS else []
    return {
        "Name": org,
        "ID": org,
        "MSPDir": str(network.organisation(org) / "msp"),
        "AnchorPeers": anchors,
        "Policies": {
            "Readers": _signed(1, [org], "member"),
            "Writers": _signed(1, [org], "member"),
            "Admins": _signed(1, [org], "admin"),
            "Endorsement": _signed(1, [org], "peer"),
        },
    }


def _signed(count: int, orgs: Sequence[str], *roles: str) -> dict[str, str]:
    principals = ", ".join(f"'{org}.{role}'" for org in orgs for role in roles)
    return {"Type": "Signature", "Rule": f"OutOf({count}, {principals})"}


def _inherited() -> dict[str, dict[str, str]]:
    rules = {"Readers": "ANY", "Writers": "ANY", "Admins": "MAJORITY"}
    return {name: {"Type": "ImplicitMeta", "Rule": f"{n} {name}"} for name, n in rules.items()}
