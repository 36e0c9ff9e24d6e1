"""A consortium that yieldledger didn't set up: Fabric's default policies, and orderers apart.

Tests hold all of its keys, so they can play any member. It runs on Fabric 3 and on 2.5.
"""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from fabric_protos.msp.msp_config_pb2 import FabricMSPConfig, MSPConfig

import yieldledger
from tests.fabric.support import eventually
from yieldledger import Client, Connection, Identity, Peer, Workspace
from yieldledger.ledger.fabric.gateway import administration
from yieldledger.ledger.fabric.joining import client_tls
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.queries import Paged
from yieldledger_network.package import write_package

HOST, CHANNEL = "127.0.0.1", "harvest"
ORGS = STATISTICS, WEATHER, RESEARCH = "StatisticsMSP", "WeatherMSP", "ResearchMSP"
ORDERERS = "OrdererMSP"
_BFT = {
    "RequestBatchMaxCount": 100,
    "RequestBatchMaxInterval": "20ms",
    "RequestForwardTimeout": "2s",
    "RequestComplainTimeout": "20s",
    "RequestAutoRemoveTimeout": "3m",
    "ViewChangeResendInterval": "5s",
    "ViewChangeTimeout": "20s",
    "LeaderHeartbeatTimeout": "1m",
    "LeaderHeartbeatCount": 10,
    "CollectTimeout": "1s",
    "IncomingMessageBufferSize": 200,
    "RequestPoolSize": 1000,
}
_KEYS = {"Default": "SW", "SW": {"Hash": "SHA2", "Security": 256}}


@contextmanager
def founded(folder, programs, **options):
    consortium = Consortium(folder, programs, **options)
    try:
        consortium.found()
        yield consortium
    finally:
        consortium.stop(*consortium.processes)


class Consortium:
    def __init__(self, folder, programs, *, bft=False, mutual_tls=False):
        self.folder, self.programs, self.bft, self.mutual_tls = folder, programs, bft, mutual_tls
        folder.mkdir(exist_ok=True)
        self.is_lts = "v2.5" in self.run("peer", "version")
        self.orderers = [f"orderer{number}" for number in range(4 if bft else 1)]
        self.authorities = {org: Identity.authority(org) for org in (*ORGS, ORDERERS)}
        self.tls = {org: Identity.authority(f"{org} TLS") for org in self.authorities}
        self.ports, self.processes = {}, {}

    def found(self):
        for org in self.authorities:
            self.enrol(org)
        for name in (*self.orderers, "chaincode"):
            self.enrol_node(name, ORDERERS, "orderer")
        self.package = write_package(self.folder / "package.tar.gz")
        self.write("configtx.yaml", {"Profiles": {CHANNEL: self._profile()}})
        named = "-profile", CHANNEL, "-channelID", CHANNEL, "-configPath", "."
        self.run("configtxgen", *named, "-outputBlock", "genesis.block")
        self._start_chaincode()
        # All listen before any joins: a BFT leader that dials too soon loses its first proposal.
        at_once(self._start_orderer, self.orderers)
        at_once(self._join_orderer, self.orderers)
        at_once(self._join, ORGS)
        self.define("yieldledger")
        at_once(self.await_endorsements, ORGS)
        at_once(self.join, ORGS)

    # What members do.

    def join(self, org, folder=None, peers=ORGS, **options):
        """Make a workspace, as a member's user would."""
        own = self.folder / org / "peer"
        tls = {"tls_cert": own / "tls.crt", "tls_key": own / "tls.key"} if self.mutual_tls else {}
        return yieldledger.init(
            org,
            folder or self.folder / org,
            msp=self.folder / org / "client",
            channel=CHANNEL,
            peers=[f"{each}={self.address(each)}" for each in peers],
            tls_roots=[self.folder / each / "tls-root.pem" for each in peers],
            store=str(self.folder / "store"),
            **tls | options,
        )

    def workspace(self, org):
        return Workspace.open(self.folder / org)

    def client(self, org, role="client"):
        """One of a member's signers: a `client`, its `admin`, its `peer`, or any identity."""
        own = self.folder / org / "peer"
        tls = client_tls(own / "tls.crt", own / "tls.key") if self.mutual_tls else None
        is_named = isinstance(role, str)
        identity = yieldledger.msp_identity(self.folder / org / role) if is_named else role
        return Client(CHANNEL, org, identity, tls)

    def orderer(self):
        return Client(CHANNEL, ORDERERS, yieldledger.msp_identity(self.folder / self.orderers[0]))

    def connect(self, client, at=None):
        org = at or client.org
        return closing(Connection(Peer(org, self.address(org), self.tls[org].pem.decode()), client))

    def reconfigure(self, change, orgs):
        """Commit what `change` does to the configuration, signed by these members' admins."""
        backend = self.workspace(orgs[0]).ledger.backend
        channel = backend.channel()
        changed = administration.editable(channel)
        change(changed.groups["Application"])
        backend.reconfigure(channel, changed, {o: self.client(o, "admin").identity for o in orgs})
        self.settle(orgs[0])

    def change_msp(self, org, change):
        self.reconfigure(lambda application: edit_msp(application.groups[org], change), [org])

    def replace_authority(self, org):
        """Add a new authority, and enrol a member's peer and users again under it."""
        new = Identity.authority(f"{org} 2")
        self.change_msp(org, lambda msp: msp.root_certs.append(new.pem))
        self.stop(org)
        self.authorities[org] = new
        self.enrol(org)
        self.start_peer(org)

    def define(self, name, *options, sequence=1):
        """Approve and commit a chaincode's definition."""
        definition = "-C", CHANNEL, "-n", name, "-v", sequence, "--sequence", sequence, *options
        at_once(lambda org: self.approve(org, *definition), ORGS)
        commit = (
            "lifecycle",
            "chaincode",
            "commit",
            *definition,
            *self.endorsers(),
            *self.ordering(),
        )
        eventually(lambda: self.peer(STATISTICS, *commit), AssertionError)

    def approve(self, org, *definition):
        approval = "lifecycle", "chaincode", "approveformyorg", "--package-id", self.package
        self.peer(org, *approval, *definition, *self.ordering())

    def rejoin_from_snapshot(self, org):
        """Replace a member's peer by one that has the state, and none of the blocks."""
        own = "-c", CHANNEL, "--peerAddress", self.address(org)
        self.peer(
            org, "snapshot", "submitrequest", *own, "--tlsRootCertFile", f"{org}/tls-root.pem"
        )
        completed = self.folder / org / "peer" / "snapshots" / "completed" / CHANNEL
        snapshot = eventually(lambda: next(completed.iterdir()), (OSError, StopIteration))
        self.stop(org)
        shutil.rmtree(self.folder / org / "peer" / "ledger")
        self.start_peer(org)
        self.peer(org, "lifecycle", "chaincode", "install", "package.tar.gz")
        self.peer(org, "channel", "joinbysnapshot", "--snapshotpath", snapshot)
        with self.connect(self.client(org)) as peer:
            eventually(lambda: peer.newest(5))

    def height(self):
        return self.workspace(STATISTICS).ledger.view().checkpoint.height

    def settle(self, org=STATISTICS):
        """Wait until every running peer holds what a member has seen."""
        self.await_block(self.workspace(org).ledger.view().checkpoint.height - 1)

    def await_block(self, number):
        for org in set(ORGS).intersection(self.processes):
            with self.connect(self.client(org)) as peer:
                peer.await_block(number, 30)

    def await_endorsements(self, org):
        with self.connect(self.client(org)) as peer:
            running = [each for each in ORGS if each in self.processes]
            eventually(lambda: peer.endorse(Call.of(Paged(after="~")), running))

    # Files and processes.

    def enrol(self, org):
        """Issue all of an organisation's certificates from its present authorities."""
        self.write(f"{org}/tls-root.pem", self.tls[org].pem)
        self._write_msp(f"{org}/msp", org)
        for role in ("admin", "client"):
            self._write_msp(f"{org}/{role}", org, self.authorities[org].issue(org, role, role))
        self.enrol_node(f"{org}/peer", org, "peer")

    def enrol_node(self, path, org, role, identity=None):
        self._write_msp(path, org, identity or self.authorities[org].issue(org, path, role))
        tls = self.tls[org].issue(org, path, "tls", [HOST])
        tls.save(self.folder / path / "tls.key")
        self.write(f"{path}/tls.crt", tls.pem)

    def address(self, name):
        if name not in self.ports:
            # Below the ports of outgoing connections, and apart from those of the local network.
            ports = random.SystemRandom().sample(range(12_000, 20_000), 100)
            self.ports[name] = next(
                port for port in ports if port not in self.ports.values() and not listens(port)
            )
        return f"{HOST}:{self.ports[name]}"

    def write(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        plain = content if isinstance(content, bytes) else json.dumps(content).encode()
        (self.folder / path).write_bytes(plain)

    def run(self, program, *arguments, **settings):
        command = [self.programs.paths[program], *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def peer(self, org, *arguments):
        """Run the stock `peer` command as a member's admin."""
        admin = str(self.folder / org / "admin")
        own = str(self.folder / org / "peer")
        return self.run("peer", *arguments, FABRIC_CFG_PATH=own, CORE_PEER_MSPCONFIGPATH=admin)

    def endorsers(self):
        for org in ORGS:
            yield from ("--peerAddresses", self.address(org))
            yield from ("--tlsRootCertFiles", f"{org}/tls-root.pem")

    def ordering(self):
        root = self.folder / ORDERERS / "tls-root.pem"
        return "-o", self.address(self.orderers[0]), "--tls", "--cafile", root

    def stop(self, *names):
        for process in [self.processes.pop(name) for name in names]:
            process.kill()
            process.wait()

    def start_peer(self, org):
        own, service = self.folder / org / "peer", self.folder / "chaincode"
        connection = {
            "address": self.address("chaincode"),
            "dial_timeout": "10s",
            "tls_required": True,
            "client_auth_required": True,
            "client_key": (service / "tls.key").read_text(),
            "client_cert": (service / "tls.crt").read_text(),
            "root_cert": self.tls[ORDERERS].pem.decode(),
        }
        self.write(own / "server" / "connection.json", connection)
        release = f'mkdir "$2/chaincode" && cp -r "{own}/server" "$2/chaincode"'
        for step, line in {"detect": "true", "build": "true", "release": release}.items():
            self.write(own / "bin" / step, f"#!/bin/sh\n{line}\n".encode())
            (own / "bin" / step).chmod(0o755)
        self.write(own / "core.yaml", self._core(org, own))
        self._start(org, [self.programs.paths["peer"], "node", "start"], own)
        eventually(lambda: self.peer(org, "channel", "list"), AssertionError)

    def _join(self, org):
        self.start_peer(org)
        self.peer(org, "channel", "join", "-b", "genesis.block")
        self.peer(org, "lifecycle", "chaincode", "install", "package.tar.gz")

    def _start(self, name, command, folder, **settings):
        settings |= {"FABRIC_CFG_PATH": str(folder), "FABRIC_LOGGING_SPEC": "warning"}
        with (folder / "node.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=folder, env=os.environ | settings, stdout=log, stderr=log
            )

    def _start_chaincode(self):
        self._start(
            "chaincode",
            [sys.executable, "-m", "yieldledger_chaincode.service"],
            self.folder / "chaincode",
            CHAINCODE_ID=self.package,
            CHAINCODE_SERVER_ADDRESS=self.address("chaincode"),
            CHAINCODE_TLS_KEY="tls.key",
            CHAINCODE_TLS_CERT="tls.crt",
            CHAINCODE_CLIENT_CA_CERT="tlscacerts/root.pem",
        )

    def _start_orderer(self, name):
        own, admin = self.folder / name, self.address(f"{name} admin")
        tls = {"Enabled": True, "PrivateKey": "tls.key", "Certificate": "tls.crt"}
        general = {
            "ListenAddress": HOST,
            "ListenPort": self.ports[name],
            "TLS": tls,
            "Cluster": {"ClientPrivateKey": "tls.key", "ClientCertificate": "tls.crt"},
            "LocalMSPDir": ".",
            "LocalMSPID": ORDERERS,
            "BCCSP": _KEYS,
        }
        settings = {
            "General": general | ({"BootstrapMethod": "none"} if self.is_lts else {}),
            "FileLedger": {"Location": str(own / "ledger")},
            "Consensus": {"WALDir": str(own / "wal"), "SnapDir": str(own / "snapshots")},
            "ChannelParticipation": {"Enabled": True, "MaxRequestBodySize": "1 MB"},
            "Admin": {"ListenAddress": admin},
            "Operations": {"ListenAddress": f"{HOST}:0"},
            "Metrics": {"Provider": "disabled"},
        }
        self.write(own / "orderer.yaml", settings)
        self._start(name, [self.programs.paths["orderer"]], own)
        eventually(lambda: self.run("osnadmin", "channel", "list", "-o", admin), AssertionError)

    def _join_orderer(self, name):
        join = "channel", "join", "-c", CHANNEL, "-b", "genesis.block"
        answer = self.run("osnadmin", *join, "-o", self.address(f"{name} admin"))
        assert answer.startswith("Status: 201"), answer

    def _write_msp(self, path, org, identity=None):
        roles = ("client", "peer", "admin", "orderer")
        units = {
            f"{role.title()}OUIdentifier": {"OrganizationalUnitIdentifier": role} for role in roles
        }
        self.write(f"{path}/config.yaml", {"NodeOUs": {"Enable": True, **units}})
        self.write(f"{path}/cacerts/root.pem", self.authorities[org].pem)
        self.write(f"{path}/tlscacerts/root.pem", self.tls[org].pem)
        if identity:
            self.write(f"{path}/signcerts/certificate.pem", identity.pem)
            identity.save(self.folder / path / "keystore" / "key.pem")

    def _core(self, org, own):
        files = {"cert": {"file": "tls.crt"}, "key": {"file": "tls.key"}}
        roots = [str(self.folder / each / "tls-root.pem") for each in ORGS]
        tls = files | {f"client{name.title()}": file for name, file in files.items()}
        tls |= {"enabled": True, "rootcert": {"file": "tlscacerts/root.pem"}}
        tls |= {"clientAuthRequired": self.mutual_tls, "clientRootCAs": {"files": roots}}
        gossip = {
            "externalEndpoint": self.address(org),
            "orgLeader": True,
            "reconnectInterval": "200ms",
            "maxConnectionAttempts": 10**6,
            "msgExpirationFactor": 10**6,
            "aliveTimeInterval": "500ms",
            "aliveExpirationTimeout": "25s",
            "publishStateInfoInterval": "200ms",
            "requestStateInfoInterval": "500ms",
            "pvtData": {"pullRetryThreshold": "0s"},
        }
        peer = {
            "id": org,
            "address": self.address(org),
            "listenAddress": self.address(org),
            "chaincodeListenAddress": f"{HOST}:0",
            "localMspId": org,
            "mspConfigPath": ".",
            "fileSystemPath": str(own / "ledger"),
            "BCCSP": _KEYS,
            "tls": tls,
            "gossip": gossip,
            "authentication": {"timewindow": "15m"},
            "deliveryclient": {"blockGossipEnabled": False, "reConnectBackoffThreshold": "200ms"},
            "discovery": {"enabled": True},
            "gateway": {"enabled": True},
            "handlers": {
                "endorsers": {"escc": {"name": "DefaultEndorsement"}},
                "validators": {"vscc": {"name": "DefaultValidation"}},
            },
        }
        chaincode = {
            "externalBuilders": [{"name": "service", "path": str(own)}],
            "installTimeout": "60s",
            "system": dict.fromkeys(("_lifecycle", "cscc", "lscc", "qscc"), "enable"),
        }
        return {
            "peer": peer,
            "chaincode": chaincode,
            "ledger": {"snapshots": {"rootDir": str(own / "snapshots")}},
            "operations": {"listenAddress": f"{HOST}:0"},
            "metrics": {"provider": "disabled"},
        }

    def _profile(self):
        def inherited(**rules):
            rules |= {
                "Readers": "ANY Readers",
                "Writers": "ANY Writers",
                "Admins": "MAJORITY Admins",
            }
            return {name: {"Type": "ImplicitMeta", "Rule": rule} for name, rule in rules.items()}

        def organisation(org, writers, **more):
            roles = {
                "Readers": ["member"],
                "Writers": writers,
                "Admins": ["admin"],
                "Endorsement": ["peer"],
            }
            policies = {
                name: {
                    "Type": "Signature",
                    "Rule": f"OR({str([f'{org}.{r}' for r in held])[1:-1]})",
                }
                for name, held in roles.items()
            }
            return {"Name": org, "ID": org, "MSPDir": f"{org}/msp", "Policies": policies, **more}

        def place(name):
            return {"Host": HOST, "Port": int(self.address(name).rpartition(":")[2])}

        consenters = [
            place(name) | {"ClientTLSCert": f"{name}/tls.crt", "ServerTLSCert": f"{name}/tls.crt"}
            for name in self.orderers
        ]
        consensus = {
            "OrdererType": "etcdraft",
            "EtcdRaft": {"Consenters": consenters, "Options": {"TickInterval": "50ms"}},
        }
        if self.bft:
            signers = (f"{name}/signcerts/certificate.pem" for name in self.orderers)
            consensus = {
                "OrdererType": "BFT",
                "SmartBFT": _BFT,
                "ConsenterMapping": [
                    node | {"ID": number, "MSPID": ORDERERS, "Identity": signer}
                    for number, (node, signer) in enumerate(
                        zip(consenters, signers, strict=True), 1
                    )
                ],
            }
        endpoints = list(map(self.address, self.orderers))
        endorsed = dict.fromkeys(("Endorsement", "LifecycleEndorsement"), "MAJORITY Endorsement")
        return {
            "Capabilities": {"V2_0" if self.is_lts else "V3_0": True},
            "Policies": inherited(),
            "Orderer": {
                **consensus,
                "Capabilities": {"V2_0": True},
                "BatchTimeout": "20ms",
                "Organizations": [organisation(ORDERERS, ["member"], OrdererEndpoints=endpoints)],
                "Policies": inherited(BlockValidation="ANY Writers"),
            },
            "Application": {
                "Capabilities": {"V2_5": True},
                "Organizations": [
                    organisation(org, ["admin", "client"], AnchorPeers=[place(org)]) for org in ORGS
                ],
                "Policies": inherited(**endorsed),
                "ACLs": {"peer/Propose": "/Channel/Application/Readers"},
            },
        }


def edit_msp(group, change):
    value = group.values["MSP"]
    config = FabricMSPConfig.FromString(MSPConfig.FromString(value.value).config)
    change(config)
    value.value = MSPConfig(config=config.SerializeToString()).SerializeToString()
    value.version += 1


def at_once(step, items):
    with ThreadPoolExecutor() as pool:
        list(pool.map(step, items))


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
