"""How each node is configured and started. JSON is YAML, so Fabric reads what is written here."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from yieldledger.storage.files import PRIVATE, write_file
from yieldledger_network.layout import HOST, ORDERER, ORDERER_ADMIN, Network
from yieldledger_network.package import package_id
from yieldledger_network.programs import Programs

_ANY_PORT = f"{HOST}:0"
"""For listeners that Fabric insists on opening and that nothing here calls."""
_LOGGING = {
    "FABRIC_LOGGING_SPEC": "warning:kvledger,nodeCmd,orderer.common.server=info",
    "FABRIC_LOGGING_FORMAT": "%{time:2006-01-02 15:04:05.000} %{level} [%{module}] %{message}",
}
_LEAST_PING_INTERVAL = "5s"
"""A peer's gateway pings every ten seconds, for which other nodes would by default hang up."""
_SOFTWARE_KEYS = {"Default": "SW", "SW": {"Hash": "SHA2", "Security": 256}}

# A peer asks an external builder where a package runs. Ours builds nothing, and answers with the
# address of that peer's own chaincode process, so that all peers install one package.
_BUILDER = {
    "detect": 'grep -q ccaas "$2/metadata.json"',
    "build": "true",
    "release": 'to="$2/chaincode/server"; mkdir -p "$to" && cp "${0%/bin/*}/connection.json" "$to"',
}


class Launch(NamedTuple):
    command: list[str]
    settings: dict[str, str]


def prepare(network: Network, programs: Programs, name: str) -> Launch:
    """Write a node's configuration, and say how to start it."""
    folder, org = network.node(name), name.partition("-")[0]
    found_in = {"FABRIC_CFG_PATH": str(folder)} | _LOGGING
    if name == ORDERER:
        _write(folder / "orderer.yaml", _orderer(network))
        return Launch([programs.paths["orderer"]], found_in)
    if name.endswith("-peer"):
        _write(folder / "core.yaml", _peer(network, org))
        _write_builder(network, org)
        return Launch([programs.paths["peer"], "node", "start"], found_in)
    settings = {
        "CHAINCODE_ID": package_id(network.package),
        "CHAINCODE_SERVER_ADDRESS": network.address(name),
        "CHAINCODE_TLS_KEY": str(folder / "tls.key"),
        "CHAINCODE_TLS_CERT": str(folder / "tls.crt"),
        "CHAINCODE_CLIENT_CA_CERT": str(network.tls_root(org)),
    }
    return Launch([sys.executable, "-m", "yieldledger_chaincode.service"], settings)


def peer_command_settings(network: Network, org: str, role: str, host: str) -> dict[str, str]:
    """Return what makes the stock `peer` command act as `org`'s admin or user, at `host`'s peer."""
    return {
        "FABRIC_CFG_PATH": str(network.node(f"{host}-peer")),
        "FABRIC_LOGGING_SPEC": "info:grpc=error",  # Or gRPC's chatter buries each answer.
        "CORE_PEER_LOCALMSPID": org,
        "CORE_PEER_MSPCONFIGPATH": str(network.organisation(org) / role),
        "CORE_PEER_ADDRESS": network.address(f"{host}-peer"),
        "CORE_PEER_TLS_ROOTCERT_FILE": str(network.tls_root(host)),
    }


def _orderer(network: Network) -> dict[str, object]:
    folder, root = network.node(ORDERER), str(network.tls_root(ORDERER))
    tls = {"Enabled": True, "PrivateKey": "tls.key", "Certificate": "tls.crt", "RootCAs": [root]}
    mutual = {
        **tls,
        "PrivateKey": str(folder / "tls.key"),
        "Certificate": str(folder / "tls.crt"),
        "ClientAuthRequired": True,
        "ClientRootCAs": [root],
    }
    return {
        "General": {
            "ListenAddress": HOST,
            "ListenPort": network.port(ORDERER),
            "TLS": tls,
            "Keepalive": {"ServerMinInterval": _LEAST_PING_INTERVAL},
            "LocalMSPDir": "msp",
            "LocalMSPID": ORDERER,
            "BCCSP": _SOFTWARE_KEYS,
        },
        "FileLedger": {"Location": str(folder / "ledger")},
        "Consensus": {
            "WALDir": str(folder / "raft/wal"),
            "SnapDir": str(folder / "raft/snapshots"),
        },
        "ChannelParticipation": {"Enabled": True, "MaxRequestBodySize": "1 MB"},
        "Admin": {"ListenAddress": network.address(ORDERER_ADMIN), "TLS": mutual},
        "Operations": {"ListenAddress": _ANY_PORT, "TLS": mutual},
        "Metrics": {"Provider": "disabled"},
    }


def _peer(network: Network, org: str) -> dict[str, object]:
    name = f"{org}-peer"
    folder, address, root = network.node(name), network.address(name), str(network.tls_root(org))
    tls = {"enabled": True, "cert": {"file": "tls.crt"}, "key": {"file": "tls.key"}}
    return {
        "peer": {
            "id": name,
            "listenAddress": address,
            "address": address,
            "chaincodeListenAddress": _ANY_PORT,
            "localMspId": org,
            "mspConfigPath": "msp",
            "BCCSP": _SOFTWARE_KEYS,
            "fileSystemPath": str(folder / "ledger"),
            "tls": tls | {"rootcert": {"file": root}},
            "keepalive": {"minInterval": _LEAST_PING_INTERVAL},
            "authentication": {"timewindow": "15m"},
            "handlers": {
                "authFilters": [
                    {"name": name} for name in ("DefaultAuth", "ExpirationCheck", "TimeWindowCheck")
                ],
                "endorsers": {"escc": {"name": "DefaultEndorsement"}},
                "validators": {"vscc": {"name": "DefaultValidation"}},
            },
            # Fabric's own intervals suit a data centre: after a restart they cost half a minute.
            "gossip": {
                "externalEndpoint": address,
                "orgLeader": True,
                "useLeaderElection": False,
                "state": {"enabled": False},
                "reconnectInterval": "500ms",
                "maxConnectionAttempts": 10**9,
                "msgExpirationFactor": 10**6,
                "aliveTimeInterval": "1s",
                "aliveExpirationTimeout": "25s",
                "publishStateInfoInterval": "250ms",
                "requestStateInfoInterval": "1s",
            },
            "deliveryclient": {
                "blockGossipEnabled": False,
                "reConnectBackoffThreshold": "500ms",
                "reconnectTotalTimeThreshold": "8760h",
            },
            "discovery": {"enabled": True, "authCacheEnabled": True},
            "gateway": {"enabled": True, "endorsementTimeout": "20s", "dialTimeout": "5s"},
        },
        "chaincode": {
            "mode": "net",
            "externalBuilders": [{"name": "service", "path": str(folder / "builder")}],
            "installTimeout": "60s",
            "startuptimeout": "30s",
            "executetimeout": "30s",
            "system": dict.fromkeys(("_lifecycle", "cscc", "qscc"), "enable"),
        },
        "ledger": {
            "state": {"stateDatabase": "goleveldb"},
            "history": {"enableHistoryDatabase": False},
            "snapshots": {"rootDir": str(folder / "snapshots")},
        },
        "operations": {
            "listenAddress": _ANY_PORT,
            "tls": tls | {"clientAuthRequired": True, "clientRootCAs": {"files": [root]}},
        },
        "metrics": {"provider": "disabled"},
    }


def _write_builder(network: Network, org: str) -> None:
    peer = network.node(f"{org}-peer")
    for name, line in _BUILDER.items():
        write_file(peer / "builder" / "bin" / name, f"#!/bin/sh\n{line}\n".encode(), 0o755)
    connection = {
        "address": network.address(f"{org}-chaincode"),
        "dial_timeout": "2s",
        "tls_required": True,
        "client_auth_required": True,
        "client_key": (peer / "tls.key").read_text(),
        "client_cert": (peer / "tls.crt").read_text(),
        "root_cert": network.tls_root(org).read_text(),
    }
    _write(peer / "builder" / "connection.json", connection)


def _write(path: Path, settings: object) -> None:
    write_file(path, json.dumps(settings, indent=2, ensure_ascii=False).encode(), PRIVATE)
