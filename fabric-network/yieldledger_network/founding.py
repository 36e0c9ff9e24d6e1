"""A network's first start: identities, the channel, the contract and the workspaces."""

import json
import shlex
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from yieldledger.errors import UnreachableError
from yieldledger.storage.files import write_file
from yieldledger.workspace.founding import init_fabric
from yieldledger_chaincode.service import CHAINCODE
from yieldledger_network import credentials, nodes, processes
from yieldledger_network.genesis import write_genesis
from yieldledger_network.layout import (
    CHANNEL,
    INSTITUTIONS,
    MEMBERS,
    ORDERER,
    ORDERER_ADMIN,
    PEER_SETTINGS,
    Network,
)
from yieldledger_network.package import package_id, write_package
from yieldledger_network.programs import Programs

_CATCH_UP_SECONDS = 30


def lay_out(network: Network, programs: Programs) -> None:
    """Write all that the nodes need before they start."""
    for org in (ORDERER, *MEMBERS):
        credentials.enrol(network, org)
    write_genesis(network, programs, MEMBERS, INSTITUTIONS, network.home)
    write_package(network.package)


def deploy(network: Network, programs: Programs) -> None:
    """Join the running nodes to the channel, and commit the contract's definition."""
    block, orderer = network.home / "genesis.block", network.node(ORDERER)
    answer = programs.run(
        "osnadmin",
        *("channel", "join", "--channelID", CHANNEL, "--config-block", block),
        *("-o", network.address(ORDERER_ADMIN), "--ca-file", network.tls_root(ORDERER)),
        *("--client-cert", orderer / "tls.crt", "--client-key", orderer / "tls.key"),
    )
    if not answer.startswith("Status: 201"):
        raise UnreachableError(f"The orderer didn't join the channel: {answer}")

    def peer(org: str, *arguments: object) -> str:
        settings = nodes.peer_command_settings(network, org, "admin", org)
        return programs.run("peer", *arguments, settings=settings)

    definition = "--channelID", CHANNEL, "--name", CHAINCODE, "--version", 1, "--sequence", 1
    ordered = "-o", network.address(ORDERER), "--tls", "--cafile", network.tls_root(ORDERER)
    approved = "--package-id", package_id(network.package)

    def join(org: str) -> None:
        peer(org, "channel", "join", "--blockpath", block)
        peer(org, "lifecycle", "chaincode", "install", network.package)
        peer(org, "lifecycle", "chaincode", "approveformyorg", *definition, *ordered, *approved)

    def await_approvals(org: str) -> None:
        question = "lifecycle", "chaincode", "checkcommitreadiness", *definition, "--output", "json"

        def all_seen() -> bool:
            approvals = json.loads(peer(org, *question))["approvals"]
            return all(approvals[each] for each in INSTITUTIONS)

        processes.wait(all_seen, _CATCH_UP_SECONDS)

    _for_each_institution(join)
    _for_each_institution(await_approvals)
    endorsers = [
        option
        for org in INSTITUTIONS
        for option in (
            *("--peerAddresses", network.address(f"{org}-peer")),
            *("--tlsRootCertFiles", network.tls_root(org)),
        )
    ]
    peer(INSTITUTIONS[0], "lifecycle", "chaincode", "commit", *definition, *ordered, *endorsers)


def make_workspace(network: Network, org: str) -> None:
    """Make a member's workspace, and beside it the settings for the stock `peer` command."""
    authority, folder = credentials.authority_of(network, org), network.folder / org
    signer, store = authority.issue(org, "signer"), str(network.store)
    init_fabric(org, folder, signer, network.channel(), store=store, authority=authority)
    host = org if org in INSTITUTIONS else INSTITUTIONS[0]
    settings = nodes.peer_command_settings(network, org, "user", host)
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
    write_file(folder / PEER_SETTINGS, "".join(lines).encode())


def _for_each_institution(step: Callable[[str], None]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(step, INSTITUTIONS))
