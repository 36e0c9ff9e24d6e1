"""Bringing a node into a channel: its orderer, its peer, the contract and a workspace.

Founders join hours apart, so every step can be tried again, and none is done twice.
"""

import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from fabric_protos.common.common_pb2 import SIGNATURES, Block, Metadata, OrdererBlockMetadata

from yieldledger import FabricConfig, Peer, init_fabric
from yieldledger.errors import InputError, RefusedError, UnreachableError
from yieldledger.storage.files import write_file
from yieldledger_chaincode.service import CHAINCODE
from yieldledger_network import credentials, processes, services
from yieldledger_network.consortium import configtx, proposals
from yieldledger_network.consortium.proposals import Proposal
from yieldledger_network.consortium.voting import Confirm, require_fingerprint
from yieldledger_network.node import CHANNEL, Node, fabric_backend
from yieldledger_network.organisations import write_json
from yieldledger_network.package import package_id
from yieldledger_network.programs import ProgramError

LOCAL_SERVICES = "../../fabric/nodes"
"""The way from a local workspace to its services. A copy of the folder has the original's ports."""

_PROPOSAL, _FIRST_BLOCK, _CONFIG_BLOCK = "proposal.json", "genesis.block", "config.block"
_DEFINITION = "--channelID", CHANNEL, "--name", CHAINCODE, "--version", 1, "--sequence", 1
_APPROVED = "attempted to redefine|private data matching public hash version is not available"
"""The second: an earlier node of this organisation approved, and peers need only its hash."""
_TURN_SECONDS = 3
"""How long each founder leaves the commit to those before it, so that one is sent and not three."""


def accept(node: Node, proposal: Proposal, confirm: Confirm) -> None:
    """Check that a proposal has let this node in, and keep what its services need to follow."""
    if node.public() not in proposal.subjects or proposal.action == "remove":
        raise InputError("proposal-for-others", org=node.org)
    if proposal.action == "found":
        tally = proposals.tally(proposal, proposals.review(node, proposal)[0])
        if not tally.carried:
            raise InputError("proposal-not-carried")
        if node.org not in tally.signed:
            require_fingerprint(proposal, confirm)
        first = latest = proposal.steps[0]
    else:
        if not node.has_workspace:
            require_fingerprint(proposal, confirm)
        first, latest = _blocks_of_channel(node, proposal)
    if proposal.action == "move":
        for part in ("ledger", "raft"):  # Under its new seat, the orderer fetches them afresh.
            shutil.rmtree(node.services["orderer"].folder / part, ignore_errors=True)
    write_file(node.keys / _FIRST_BLOCK, first)
    write_file(node.keys / _CONFIG_BLOCK, latest)
    write_json(node.keys / _PROPOSAL, proposal)
    node.save(stage="joining")


def accepted(node: Node) -> Proposal:
    return Proposal.read(node.keys / _PROPOSAL)


def complete(node: Node, seconds: float) -> None:
    """Take a node whose services run the rest of the way, waiting so long for the others."""
    proposal = accepted(node)
    if node.services:
        _join_orderer(node)
        _peer(node, "channel", "join", "-b", node.keys / _FIRST_BLOCK, done="already exists")
        package = services.package_of(node)
        _peer(node, "lifecycle", "chaincode", "install", package, done="already successfully")
        with tempfile.TemporaryDirectory() as scratch:
            _deploy(node, proposal, Path(scratch), seconds)
    if not node.has_workspace:
        _persist(lambda: _make_workspace(node, proposal), seconds)


def _blocks_of_channel(node: Node, proposal: Proposal) -> tuple[bytes, bytes]:
    """Return the first block and the latest configuration's, from a checked copy of them all."""
    if not node.has_workspace:
        try:
            _make_workspace(node, proposal)
        except RefusedError as error:
            raise InputError("proposal-not-carried") from error
    with node.workspace() as workspace:
        channel, _ = proposals.consortium(workspace)
        if node.services and not configtx.is_seated(channel.config, node.public()):
            raise InputError("proposal-not-carried")
        backend = fabric_backend(workspace)
        last = Block.FromString(backend.log.block(backend.journal.height - 1))
        signed = Metadata.FromString(last.metadata.metadata[SIGNATURES]).value
        number = OrdererBlockMetadata.FromString(signed).last_config.index
        return backend.log.block(0), backend.log.block(number)


def _make_workspace(node: Node, proposal: Proposal) -> bool:
    peers = [Peer(each.org, each.peer, each.tls_root) for each in proposal.voters if each.peer]
    nodes = LOCAL_SERVICES if node.settings.local else None
    store, authority = node.settings.store, credentials.authority_of(node)
    init_fabric(
        node.org,
        node.workspace_folder,
        authority.issue(node.org, "signer"),
        FabricConfig(CHANNEL, peers, nodes=nodes),
        authority=authority,
        store=store if not store or "://" in store else str(node.folder / store),
        checkpoint=proposal.checkpoint,
    ).close()
    return True


def _join_orderer(node: Node) -> None:
    orderer = node.services["orderer"].folder
    answer = node.programs.run(
        "osnadmin",
        *("channel", "join", "--channelID", CHANNEL, "--config-block", node.keys / _CONFIG_BLOCK),
        *("-o", node.address("admin"), "--ca-file", node.tls_root),
        *("--client-cert", orderer / "tls.crt", "--client-key", orderer / "tls.key"),
    )
    if not answer.startswith(("Status: 201", "Status: 405")):  # The second: it had joined.
        raise ProgramError("program-failed", program="osnadmin", said=" ".join(answer.split()))


def _deploy(node: Node, proposal: Proposal, scratch: Path, seconds: float) -> None:
    """Approve the contract's definition, and commit it if a majority has and nobody else does."""
    lifecycle, voters = ("lifecycle", "chaincode"), {each.org: each for each in proposal.voters}
    ordered = *("-o", node.address("orderer"), "--tls", "--cafile", node.tls_root), *_DEFINITION
    sent = *ordered, "--waitForEventTimeout", "15s"

    def approve() -> bool:
        package = "--package-id", package_id(services.package_of(node))
        _peer(node, *lifecycle, "approveformyorg", *sent, *package, done=_APPROVED)
        return True

    def commit() -> bool:
        question = *lifecycle, "checkcommitreadiness", *_DEFINITION, "--output", "json"
        answer = _peer(node, *question, done="new definition must be sequence")
        if answer is None:
            return True
        approving = [org for org, yes in json.loads(answer)["approvals"].items() if yes]
        if time.monotonic() < turn or 2 * len(approving) <= len(voters):
            return False
        endorsers: list[object] = []
        for org in approving:
            root = scratch / f"{org}.pem"
            root.write_text(voters[org].tls_root)
            endorsers += "--peerAddresses", voters[org].peer, "--tlsRootCertFiles", root
        _peer(node, *lifecycle, "commit", *sent, *endorsers)
        return True

    _persist(approve, seconds)
    if proposal.action == "found":
        turn = time.monotonic() + _TURN_SECONDS * list(voters).index(node.org)
        _persist(commit, seconds)


def _peer(node: Node, *arguments: object, done: str | None = None) -> str | None:
    """Run `peer` as the admin. Return None if it fails with the words that mean "done already"."""
    try:
        settings = services.peer_command_settings(node, "admin")
        return node.programs.run("peer", *arguments, settings=settings)
    except ProgramError as error:
        if done and re.search(done, error.said):
            return None
        raise


def _persist(step: Callable[[], bool], seconds: float) -> None:
    """Repeat a step that needs the other members, until it succeeds."""
    reasons = [""]

    def attempt() -> bool:
        try:
            return step()
        except UnreachableError as error:
            reasons.append(error.message)
            return False

    if not processes.wait(attempt, seconds):
        raise UnreachableError("waiting-for-members", reason=reasons[-1])
