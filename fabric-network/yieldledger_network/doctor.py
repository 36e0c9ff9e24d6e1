"""Everything that stops a ledger in time, checked before it does."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from cryptography import x509
from msgspec import Struct

from yieldledger import Channel, FabricBackend, Workspace
from yieldledger.errors import VerificationError, YieldLedgerError
from yieldledger.problems import Problem
from yieldledger_network import credentials, health, processes, services
from yieldledger_network.consortium import configtx
from yieldledger_network.node import Node

Kind = Literal[
    "ledger", "service", "height", "endorsement", "clock", "store", "expiry", "kernel", "disk"
]
State = Literal["ok", "warning", "failed", "altered"]
"""From best to worst. The last says that the ledger itself fails verification."""

_CLOCK_SECONDS = 60
"""Well short of the 15 minutes at which peers refuse each other."""
_LEAST_GIGABYTES = 1
_SYN_RETRIES = Path("/proc/sys/net/ipv4/tcp_syn_retries")


class Check(Struct, frozen=True):
    kind: Kind
    subject: str
    state: State
    value: float | None = None
    """Blocks, a process id, seconds ahead of this machine, days left or gigabytes free."""
    problem: Problem | None = None


class Checkup(Struct, frozen=True):
    state: State
    checks: list[Check]


def doctor(folder: str | Path = ".", warn_days: int = 30) -> Checkup:
    """Check a workspace, and the node around it if there is one."""
    node = Node.find(folder)
    with node.workspace() if node else Workspace.open(folder) as workspace:
        checks = [
            _ledger(workspace),
            *(_services(node) if node else ()),
            *(_kernel(node) if node else ()),
        ]
        certificates = [*_certificates(workspace, node)]
        backend = workspace.ledger.backend
        if isinstance(backend, FabricBackend) and backend.journal.height:
            checks += _consortium(backend, node)
            certificates += _authorities(Channel.of(backend.journal))
        checks += [*_stores(workspace), _disk(workspace.home)]
    checks += [_expiry(name, pem, warn_days) for name, pem in certificates]
    states: list[State] = ["altered", "failed", "warning", "ok"]
    return Checkup(min((check.state for check in checks), key=states.index), checks)


def _ledger(workspace: Workspace) -> Check:
    try:
        height = workspace.ledger.view().checkpoint.height
    except YieldLedgerError as error:
        state: State = "altered" if isinstance(error, VerificationError) else "failed"
        return Check("ledger", workspace.org, state, problem=error.problem)
    return Check("ledger", workspace.org, "ok", height)


def _services(node: Node) -> Iterator[Check]:
    for service in node.services.values():
        if not service.pid:
            stopped = Problem.of("services-stopped", services=[service.name])
            yield Check("service", service.name, "failed", problem=stopped)
        elif processes.is_outdated(service.folder, services.prepare(service)):
            outdated = Problem.of("service-outdated", service=service.name)
            yield Check("service", service.name, "warning", service.pid, outdated)
        else:
            yield Check("service", service.name, "ok", service.pid)


def _kernel(node: Node) -> Iterator[Check]:
    """Raft's loop waits while it dials, for 20 seconds that no setting of Fabric's shortens."""
    if "orderer" in node.services and not node.is_on_loopback and _SYN_RETRIES.exists():
        check, slow = Check("kernel", _SYN_RETRIES.name, "ok"), Problem.of("slow-to-give-up")
        yield _warning_if(int(_SYN_RETRIES.read_text()) > 1, check, slow)


def _consortium(backend: FabricBackend, node: Node | None) -> Iterator[Check]:
    if node and node.settings.local and not any(map(processes.running, node.home.glob("nodes/*"))):
        return  # Whatever answers at its ports is another copy of the network.
    client, peers = backend.client(), backend.peers()
    # Another consortium's orderers are not ours to watch, and may be closed to clients.
    members = configtx.members_of(Channel.of(backend.journal).config, set()) if node else []
    pulses = health.survey(client, peers, members)
    for pulse in pulses:
        subject = f"{pulse.org}-{pulse.role}"
        yield Check("height", subject, _failed_if(pulse.problem), pulse.height, pulse.problem)
    # A peer whose clock is far out refuses to give its height, and still gives its time.
    timed = [peer for peer, pulse in zip(peers, pulses, strict=False) if pulse.answers]
    with ThreadPoolExecutor() as pool:
        leads = pool.map(partial(health.clock_lead, client), timed)
    for peer, lead in zip(timed, leads, strict=True):
        if lead is not None:
            late = Problem.of("clock-differs", org=peer.org, seconds=round(abs(lead)))
            yield _warning_if(
                abs(lead) > _CLOCK_SECONDS, Check("clock", peer.org, "ok", lead), late
            )
    if node and any(peer.org == node.org for peer in timed):
        problem = health.endorsement_problem(node, timed)
        yield Check("endorsement", node.org, _failed_if(problem), problem=problem)


def _stores(workspace: Workspace) -> Iterator[Check]:
    for org in sorted({workspace.org, *workspace.config.stores}):
        try:
            workspace.store(org).names(f"{org}/announcements")
        except YieldLedgerError as error:
            # Another member may mean to keep us out of its store.
            state: State = "failed" if org == workspace.org else "warning"
            yield Check("store", org, state, problem=error.problem)
        else:
            yield Check("store", org, "ok")


def _disk(folder: Path) -> Check:
    free = round(shutil.disk_usage(folder).free / 1e9, 1)
    full = Problem.of("disk-nearly-full", folder=folder.parent, free=free)
    return _warning_if(free < _LEAST_GIGABYTES, Check("disk", str(folder.parent), "ok", free), full)


def _certificates(workspace: Workspace, node: Node | None) -> Iterator[tuple[str, bytes]]:
    yield f"{workspace.home.name}/{workspace.identity_file.name}", workspace.identity().pem
    if node:
        for file, pem in credentials.certificates(node):
            yield str(file.relative_to(node.folder)), pem


def _authorities(channel: Channel) -> Iterator[tuple[str, bytes]]:
    for org, msp in sorted(channel.msps.items()):
        for kind, pems in ("authority", msp.config.root_certs), ("tls", msp.config.tls_root_certs):
            if pems:  # An expired root may stay beside its successor.
                yield f"{org} {kind}", max(pems, key=_end)


def _expiry(name: str, pem: bytes, warn_days: int) -> Check:
    end = _end(pem)
    days = (end - datetime.now(UTC)).days
    if days < 0:
        expired = Problem.of("certificate-expired", name=name, date=f"{end:%F}")
        return Check("expiry", name, "failed", days, expired)
    soon = Problem.of("certificate-expires", name=name, date=f"{end:%F}")
    return _warning_if(days < warn_days, Check("expiry", name, "ok", days), soon)


def _end(pem: bytes) -> datetime:
    return x509.load_pem_x509_certificate(pem).not_valid_after_utc


def _failed_if(problem: Problem | None) -> State:
    return "failed" if problem else "ok"


def _warning_if(condition: bool, check: Check, problem: Problem) -> Check:
    return Check(check.kind, check.subject, "warning", check.value, problem) if condition else check
