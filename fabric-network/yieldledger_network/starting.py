"""Starting, pausing and stopping services, whether by hand or under systemd."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NoReturn

from yieldledger.errors import InputError, UnreachableError
from yieldledger_network import processes
from yieldledger_network.node import Service
from yieldledger_network.services import prepare

_START_SECONDS = 60


def start(services: Sequence[Service]) -> None:
    """Start those that aren't running, and restart those whose code or settings have changed."""
    idle = [service for service in services if not service.pid]
    # A peer that has lost every orderer can wait two minutes before it sends to one again.
    unordered = all(service in idle for service in services if service.role == "orderer")
    outdated = [
        service
        for service in services
        if service not in idle
        and (
            processes.is_outdated(service.folder, prepare(service))
            or (unordered and service.role == "peer")
        )
    ]
    _require_ports(idle)
    with paused(outdated):
        _launch(idle)
    _await_listeners(idle)


@contextmanager
def paused(services: Sequence[Service]) -> Iterator[None]:
    """Keep services stopped for the block, and then bring back those that were running."""
    running = [service for service in services if service.pid]
    ours = [service for service in running if not processes.is_supervised(service.folder)]
    try:
        with ExitStack() as holds:
            for service in services:
                holds.enter_context(processes.held(service.folder))
            processes.stop(service.folder for service in services)
            yield
    finally:
        _launch(ours)
    _await_listeners(running, patient=ours != running)


def stop(services: Sequence[Service]) -> None:
    for service in services:
        if processes.is_supervised(service.folder):
            raise InputError("node-supervised", org=service.node.org)
    processes.stop(service.folder for service in services)


def serve(service: Service) -> NoReturn:
    """Become a service, in the place of one that was started by hand."""
    if service.node.settings.stage == "restored":
        raise InputError("node-restored", folder=service.node.folder)
    with processes.held(service.folder):
        processes.stop([service.folder])
        processes.become(service.folder, prepare(service))


def _require_ports(services: Sequence[Service]) -> None:
    for service in services:
        for host, port in map(service.node.binding, service.listeners):
            if not processes.is_free(host, port):
                raise InputError("port-in-use", port=port, service=service.name)


def _launch(services: Sequence[Service]) -> None:
    for service in services:
        with processes.held(service.folder):
            if not service.pid:
                processes.start(service.folder, prepare(service))


def _await_listeners(services: Sequence[Service], *, patient: bool = False) -> None:
    """Be `patient` where a supervisor has yet to start them."""
    for service in services:
        if not _comes_up(service, patient):
            log = processes.log_of(service.folder)
            lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
            panics = [line for line in lines[-100:] if line.startswith("panic")]
            said = (panics or lines or [""])[-1]
            raise UnreachableError(
                "service-did-not-start", service=service.name, said=said, log=log
            )


def _comes_up(service: Service, patient: bool) -> bool:
    def listens() -> bool:
        return all(processes.is_listening(*service.node.binding(at)) for at in service.listeners)

    processes.wait(lambda: listens() or not (patient or service.pid), _START_SECONDS)
    return listens()
