"""How each service is configured. JSON is YAML, so Fabric reads what is written here."""

import hashlib
import json
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import yieldledger_chaincode
from yieldledger.storage.files import PRIVATE, read_file, write_file
from yieldledger_network.node import LOOPBACK, Node, Service
from yieldledger_network.package import package_id
from yieldledger_network.processes import Launch

PEER_SETTINGS = "peer.env"
"""The file, beside a workspace, that sets up the stock `peer` command."""

_ANY_PORT = f"{LOOPBACK}:0"
"""For listeners that Fabric insists on opening and that nothing here calls."""
_LOG_LEVELS = "warning:grpc=error:kvledger,nodeCmd,orderer.common.server=info"
_LOG_FORMAT = "%{time:2006-01-02 15:04:05.000} %{level} [%{module}] %{message}"
_LEAST_PING_INTERVAL = "5s"
"""A peer's gateway pings every ten seconds, for which other nodes would by default hang up."""
_PINGS = {"interval": "10s", "timeout": "5s"}
"""How a peer notices that the orderer it follows was cut off. gRPC allows no shorter interval."""
_SOFTWARE_KEYS = {"Default": "SW", "SW": {"Hash": "SHA2", "Security": 256}}

# A peer asks an external builder where a package runs. Ours builds nothing, and answers with the
# address of that peer's own chaincode process, so that all peers install one package.
_BUILDER = {
    "detect": 'grep -q ccaas "$2/metadata.json"',
    "build": "true",
    "release": 'to="$2/chaincode/server"; mkdir -p "$to" && cp "${0%/bin/*}/connection.json" "$to"',
}


def prepare(service: Service) -> Launch:
    """Write a service's configuration, and say how to start it."""
    node, folder = service.node, service.folder
    settings = {
        "FABRIC_CFG_PATH": str(folder),
        "FABRIC_LOGGING_SPEC": os.environ.get("YIELDLEDGER_FABRIC_LOGGING", _LOG_LEVELS),
        "FABRIC_LOGGING_FORMAT": _LOG_FORMAT,
    }
    if service.role == "orderer":
        command = [node.programs.paths["orderer"]]
        _write(folder / "orderer.yaml", _orderer(service))
    elif service.role == "peer":
        command = [node.programs.paths["peer"], "node", "start"]
        _write(folder / "core.yaml", _peer(service))
        _write_builder(service)
    else:
        command = [sys.executable, "-m", "yieldledger_chaincode.service"]
        settings = {
            "CHAINCODE_ID": package_id(package_of(node)),
            "CHAINCODE_SERVER_ADDRESS": service.address,
            "CHAINCODE_TLS_KEY": str(folder / "tls.key"),
            "CHAINCODE_TLS_CERT": str(folder / "tls.crt"),
            "CHAINCODE_CLIENT_CA_CERT": str(node.tls_root),
        }
    read = b"".join([bytes(folder), *map(read_file, _read_at_start(service))])
    return Launch(command, settings, hashlib.sha256(read).hexdigest())


def package_of(node: Node) -> Path:
    return node.home / "chaincode.tar.gz"


def peer_command_settings(node: Node, role: str, at: Node | None = None) -> dict[str, str]:
    """Return what makes the stock `peer` command act as a node's admin or user.

    It asks the node's own peer, or that of the node `at`.
    """
    host = at or node
    return {
        "FABRIC_CFG_PATH": str(host.services["peer"].folder),
        "FABRIC_LOGGING_SPEC": "info:grpc=error",  # Or gRPC's chatter buries each answer.
        "CORE_PEER_LOCALMSPID": node.org,
        "CORE_PEER_MSPCONFIGPATH": str(node.keys / role),
        "CORE_PEER_ADDRESS": host.address("peer"),
        "CORE_PEER_TLS_ROOTCERT_FILE": str(host.tls_root),
    }


def write_peer_settings(node: Node, at: Node | None = None) -> None:
    settings = peer_command_settings(node, "user", at)
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
    _refresh(node.workspace_folder / PEER_SETTINGS, "".join(lines).encode(), 0o666)


def _read_at_start(service: Service) -> Iterator[Path]:
    yield service.node.tls_root
    for pattern in ("*.yaml", "tls.crt", "msp/signcerts/*"):
        yield from sorted(service.folder.glob(pattern))
    if service.role == "chaincode":
        yield from sorted(Path(yieldledger_chaincode.__file__).parent.rglob("*.py"))


def _orderer(service: Service) -> dict[str, object]:
    node, folder, root = service.node, service.folder, str(service.node.tls_root)
    tls = {
        "Enabled": True,
        "PrivateKey": str(folder / "tls.key"),
        "Certificate": str(folder / "tls.crt"),
        "RootCAs": [root],
    }
    mutual = tls | {"ClientAuthRequired": True, "ClientRootCAs": [root]}
    host, port = node.binding("orderer")
    return {
        "General": {
            "ListenAddress": host,
            "ListenPort": port,
            "TLS": tls,
            "Keepalive": {"ServerMinInterval": _LEAST_PING_INTERVAL},
            # By default an orderer that comes back may wait two minutes for the others' call.
            "Backoff": {"BaseDelay": "100ms", "Multiplier": 1.6, "MaxDelay": "2s"},
            "LocalMSPDir": "msp",
            "LocalMSPID": node.org,
            "BCCSP": _SOFTWARE_KEYS,
        },
        "FileLedger": {"Location": str(folder / "ledger")},
        "Consensus": {
            "WALDir": str(folder / "raft/wal"),
            "SnapDir": str(folder / "raft/snapshots"),
        },
        "ChannelParticipation": {"Enabled": True, "MaxRequestBodySize": "10 MB"},
        "Admin": {"ListenAddress": node.address("admin"), "TLS": mutual},
        "Operations": {"ListenAddress": _ANY_PORT, "TLS": mutual},
        "Metrics": {"Provider": "disabled"},
    }


def _peer(service: Service) -> dict[str, object]:
    node, folder, address = service.node, service.folder, service.address
    root = str(node.tls_root)
    tls = {"enabled": True, "cert": {"file": "tls.crt"}, "key": {"file": "tls.key"}}
    return {
        "peer": {
            "id": service.name,
            "listenAddress": "{}:{}".format(*node.binding("peer")),
            "address": address,
            "chaincodeListenAddress": _ANY_PORT,
            "localMspId": node.org,
            "mspConfigPath": "msp",
            "BCCSP": _SOFTWARE_KEYS,
            "fileSystemPath": str(folder / "ledger"),
            "tls": tls | {"rootcert": {"file": root}},
            "keepalive": {
                "minInterval": _LEAST_PING_INTERVAL,
                "client": _PINGS,
                "deliveryClient": _PINGS,
            },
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
                "aliveExpirationTimeout": "10s",
                "publishStateInfoInterval": "250ms",
                "requestStateInfoInterval": "1s",
            },
            "deliveryclient": {
                "blockGossipEnabled": False,
                "reConnectBackoffThreshold": "500ms",
                "reconnectTotalTimeThreshold": "8760h",
            },
            "discovery": {"enabled": True, "authCacheEnabled": True},
            # A host that was cut off says nothing, so these are how long it delays a write.
            "gateway": {
                "enabled": True,
                "endorsementTimeout": "10s",
                "broadcastTimeout": "4s",
                "dialTimeout": "3s",
            },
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


def _write_builder(peer: Service) -> None:
    for name, line in _BUILDER.items():
        _refresh(peer.folder / "builder" / "bin" / name, f"#!/bin/sh\n{line}\n".encode(), 0o755)
    connection = {
        "address": peer.node.address("chaincode"),
        "dial_timeout": "2s",
        "tls_required": True,
        "client_auth_required": True,
        "client_key": read_file(peer.folder / "tls.key").decode(),
        "client_cert": read_file(peer.folder / "tls.crt").decode(),
        "root_cert": read_file(peer.node.tls_root).decode(),
    }
    # The peer keeps the builder's first answer, whose certificates would one day expire.
    kept = peer.folder.glob("ledger/externalbuilder/builds/*/release/chaincode/server/*.json")
    for file in (peer.folder / "builder" / "connection.json", *kept):
        _write(file, connection)


def _write(path: Path, settings: object) -> None:
    _refresh(path, json.dumps(settings, indent=2, ensure_ascii=False).encode(), PRIVATE)


def _refresh(path: Path, content: bytes, mode: int) -> None:
    if not path.exists() or read_file(path) != content:
        write_file(path, content, mode)
