"""Proposing and signing, as an administrator does them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from yieldledger.errors import InputError, VerificationError
from yieldledger_network.consortium import proposals
from yieldledger_network.consortium.proposals import Action, Proposal, Tally
from yieldledger_network.node import Node
from yieldledger_network.organisations import Organisation, write_json

Confirm = Callable[[Proposal], str]
"""Shows a proposal to the administrator, and returns the fingerprint that its proposer gave."""


class Subject(Struct, frozen=True):
    """An organisation that a proposal concerns, as the administrators are shown it."""

    org: str
    role: Literal["voter", "writer", "reader"]
    addresses: list[str]
    fingerprint: str | None
    """That of its member file, if it is coming in."""


class ProposalStatus(Struct, frozen=True):
    file: Path
    action: Action
    subjects: list[Subject]
    fingerprint: str
    tally: Tally
    in_force: bool


def found(node: Node, founders: Sequence[Organisation], out: Path) -> ProposalStatus:
    """Propose a new consortium, of this node's organisation and the other founders."""
    if node.settings.stage != "new":
        raise InputError("node-has-joined", org=node.org)
    own = node.public()
    others = [founder for founder in founders if founder != own]
    return _propose(node, "found", [own, *others], out)


def admit(node: Node, newcomer: Organisation, out: Path) -> ProposalStatus:
    return _propose(node, "admit", [newcomer], out)


def remove(node: Node, org: str, out: Path) -> ProposalStatus:
    with node.workspace() as workspace:
        leaver = proposals.member_named(proposals.consortium(workspace)[1], org)
    return _propose(node, "remove", [leaver], out)


def move(node: Node, out: Path) -> ProposalStatus:
    """Propose that a restored node take its organisation's seat."""
    if node.settings.stage != "restored":
        raise InputError("already-moved", org=node.org)
    return _propose(node, "move", [node.public()], out)


def sign(node: Node, file: Path, confirm: Confirm) -> ProposalStatus:
    """Add a signature to the file. The one that makes a majority puts the change in force."""
    proposal = Proposal.read(file)
    channel, done = proposals.review(node, proposal)
    if node.org not in proposals.tally(proposal, channel).signed:
        require_fingerprint(proposal, confirm)
        proposal = proposals.signed(node, proposal, done)
        write_json(file, proposal)
    tally = proposals.tally(proposal, channel)
    # A member that has gone couldn't read the block that says so.
    leaving = proposal.action == "remove" and proposal.subjects[0].org == node.org
    in_force = tally.carried and proposal.action != "found" and not leaving
    if in_force:
        proposals.enact(node, proposal, done)
    return _status(file, proposal, tally, in_force=in_force)


def require_fingerprint(proposal: Proposal, confirm: Confirm) -> None:
    def digits(text: str) -> str:
        return "".join(filter(str.isalnum, text)).lower()

    if digits(confirm(proposal)) != digits(proposal.fingerprint):
        raise VerificationError("fingerprint-differs")


def summary(proposal: Proposal) -> list[Subject]:
    return [
        Subject(
            each.org,
            "voter" if each.peer else "writer" if each.writer else "reader",
            list(each.addresses),
            each.fingerprint if proposal.action in ("found", "admit") else None,
        )
        for each in proposal.subjects
    ]


def _propose(
    node: Node, action: Action, subjects: Sequence[Organisation], out: Path
) -> ProposalStatus:
    """Write a proposal, with this organisation's signature as its first."""
    if out.exists():
        Proposal.read(out)  # It may replace an earlier proposal, and no other file.
    proposal = proposals.signed(node, proposals.draft(node, action, subjects))
    channel, _ = proposals.review(node, proposal)
    write_json(out, proposal)
    return _status(out, proposal, proposals.tally(proposal, channel), in_force=False)


def _status(file: Path, proposal: Proposal, tally: Tally, *, in_force: bool) -> ProposalStatus:
    return ProposalStatus(
        file, proposal.action, summary(proposal), proposal.fingerprint, tally, in_force
    )
