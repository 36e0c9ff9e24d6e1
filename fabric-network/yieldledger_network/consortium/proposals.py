"""A change to the consortium, in a file that goes round until a majority has signed it.

Nobody signs on the proposer's word. Each signer works the change out again from what the proposal
says it does, and from the configuration in the signer's own checked blocks.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

from fabric_protos.common.common_pb2 import Block, SignatureHeader
from fabric_protos.common.configtx_pb2 import ConfigSignature, ConfigUpdate, ConfigUpdateEnvelope
from google.protobuf.message import DecodeError
from msgspec import Meta, Struct, structs

from yieldledger import Channel, Signed, Workspace, block_hash, list_members
from yieldledger.errors import InputError, RefusedError, VerificationError
from yieldledger_network import processes
from yieldledger_network.consortium import configtx
from yieldledger_network.node import CHANNEL, Node, fabric_backend
from yieldledger_network.organisations import (
    Organisation,
    fingerprint,
    read_json,
    require_distinct,
    require_whole,
)

Action = Literal["found", "admit", "remove", "move"]

_COUNTING_SECONDS = 20
_ADMINS = "/Channel/Application/Admins"
_FEWEST_PEERS = 2
"""A workspace takes no block on one organisation's word."""


class Proposal(Struct, frozen=True, forbid_unknown_fields=True):
    action: Action
    subjects: Annotated[list[Organisation], Meta(min_length=1)]
    """The founders, or the one member that comes, goes or moves."""
    voters: list[Organisation]
    """With `checkpoint`, they are a newcomer's way to the channel."""
    checkpoint: str
    steps: Annotated[list[bytes], Meta(min_length=1)]
    """The first block, or the configuration updates in their order."""
    signatures: dict[str, list[bytes]] = {}
    """Each organisation's `ConfigSignature` of each step."""
    format: Literal[1] = 1

    @classmethod
    def read(cls, path: Path) -> "Proposal":
        proposal = read_json(path, cls, "not-a-proposal")
        try:
            for each in chain.from_iterable(proposal.signatures.values()):
                SignatureHeader.FromString(ConfigSignature.FromString(each).signature_header)
        except DecodeError as error:
            raise InputError("not-a-proposal", file=path, reason=str(error)) from error
        return proposal

    @property
    def fingerprint(self) -> str:
        return fingerprint(structs.replace(self, signatures={}))


class Tally(Struct, frozen=True):
    signed: list[str]
    unsigned: list[str]
    carried: bool
    """Whether a majority has signed."""


def draft(node: Node, action: Action, subjects: Sequence[Organisation]) -> Proposal:
    if action == "found":
        voters = _founding_voters(subjects)
        block = configtx.genesis(node.programs, subjects)
        return Proposal(action, list(subjects), voters, _first_checkpoint(block), [block])
    with node.workspace() as workspace:
        channel, members = consortium(workspace)
        checkpoint = str(workspace.ledger.local_view().checkpoint)
    steps = _updates(node, action, subjects[0], channel, members)
    return Proposal(action, list(subjects), _voters(members), checkpoint, steps)


def review(node: Node, proposal: Proposal) -> tuple[Channel, int]:
    """Check that a proposal does what it says and no more.

    Return the channel that judges its signatures, and how many of its steps are in force already.
    """
    try:
        if proposal.action == "found":
            return _review_founding(node, proposal), 0
        return _review_updates(node, proposal)
    except (DecodeError, ValueError) as error:
        raise VerificationError("proposal-altered") from error


def signed(node: Node, proposal: Proposal, done: int = 0) -> Proposal:
    """Steps that are `done` can't be worked out again, so they get a blank, and no signature."""
    if node.org not in {voter.org for voter in proposal.voters}:
        raise InputError("no-vote", org=node.org)
    own = [b""] * done
    own += [signature(node, step).SerializeToString() for step in proposal.steps[done:]]
    return structs.replace(proposal, signatures=proposal.signatures | {node.org: own})


def signature(node: Node, step: bytes) -> ConfigSignature:
    admin = node.client()
    header = admin.signing().SerializeToString()
    return ConfigSignature(signature_header=header, signature=admin.identity.sign(header + step))


def tally(proposal: Proposal, channel: Channel) -> Tally:
    """Count the signatures as the channel's own policy does."""
    signers = channel.signers(
        Signed(
            SignatureHeader.FromString(each.signature_header).creator,
            each.signature_header + proposal.steps[-1],
            each.signature,
        )
        for each in _signatures(proposal, -1)
    )
    orgs = {signer.org for signer in signers if "admin" in signer.roles}
    voters = {voter.org for voter in proposal.voters}
    return Tally(sorted(voters & orgs), sorted(voters - orgs), channel.allows(_ADMINS, signers))


def enact(node: Node, proposal: Proposal, done: int) -> None:
    """Put in force the updates that aren't yet."""
    with node.workspace() as workspace:
        for number, step in list(enumerate(proposal.steps))[done:]:
            update = ConfigUpdateEnvelope(
                config_update=step, signatures=_signatures(proposal, number)
            )
            commit = partial(
                fabric_backend(workspace).commit_update,
                update.SerializeToString(),
                node.client().identity,
            )
            if not processes.wait(partial(_is_judged, commit), _COUNTING_SECONDS):
                commit()


def _is_judged(commit: Callable[[], object]) -> bool:
    """Just after an election, an orderer counts no live node, not even itself, and refuses."""
    try:
        commit()
    except RefusedError as error:
        if "invalid: 0 out of" not in error.message:
            raise
        return False
    return True


def consortium(workspace: Workspace) -> tuple[Channel, list[Organisation]]:
    """Return the channel as it is now, and its members."""
    writers = {member.org for member in list_members(workspace=workspace).members if member.writer}
    channel = Channel.of(fabric_backend(workspace).journal)
    return channel, configtx.members_of(channel.config, writers)


def member_named(members: Sequence[Organisation], org: str) -> Organisation:
    for member in members:
        if member.org == org:
            return member
    raise InputError("not-in-consortium", org=org, members=[member.org for member in members])


def _review_founding(node: Node, proposal: Proposal) -> Channel:
    if node.public() not in proposal.subjects:
        raise InputError("proposal-for-others", org=node.org)
    (block,), voters = proposal.steps, _founding_voters(proposal.subjects)
    config = configtx.config_of(block)
    wanted = configtx.config_of(configtx.genesis(node.programs, proposal.subjects))
    if (config, proposal.voters, proposal.checkpoint) != (wanted, voters, _first_checkpoint(block)):
        raise VerificationError("proposal-altered")
    return Channel(CHANNEL, config.SerializeToString())


def _review_updates(node: Node, proposal: Proposal) -> tuple[Channel, int]:
    (subject,) = proposal.subjects
    with node.workspace() as workspace:
        channel, members = consortium(workspace)
        ledger = workspace.ledger.local_view().checkpoint.ledger
    wanted = _updates(node, proposal.action, subject, channel, members)
    # Only a move has two steps, so only a move can be half done.
    done = int(proposal.action == "move" and len(proposal.steps) > len(wanted))
    # A newcomer finds the channel by these, so they must be as true as the steps.
    leads_here = proposal.voters == _voters(members) and proposal.checkpoint.startswith(ledger)
    is_as_shown = proposal.action != "remove" or subject in members
    if _parsed(proposal.steps[done:]) != _parsed(wanted) or not (leads_here and is_as_shown):
        raise InputError("proposal-outdated")
    if proposal.action == "move" and subject.org not in tally(proposal, channel).signed:
        raise InputError("move-unsigned", org=subject.org)
    return channel, done


def _updates(
    node: Node,
    action: Action,
    subject: Organisation,
    channel: Channel,
    members: list[Organisation],
) -> list[bytes]:
    others = [member for member in members if member.org != subject.org]
    if action != "remove":
        require_whole(subject)
        require_distinct([*others, subject])
    if action == "admit":
        if others != members:
            raise InputError("already-in-consortium", org=subject.org)
        return configtx.admitting(node.programs, channel.config, members, subject)
    known = member_named(members, subject.org)
    if action == "remove":
        _require_peers(others)
        return configtx.removing(node.programs, channel.config, members, known)
    if configtx.is_seated(channel.config, subject):
        raise InputError("already-moved", org=subject.org)
    return configtx.moving(node.programs, channel.config, known, subject)


def _founding_voters(founders: Sequence[Organisation]) -> list[Organisation]:
    for founder in founders:
        require_whole(founder)
    require_distinct(founders)
    _require_peers(founders)
    return _voters(founders)


def _require_peers(members: Sequence[Organisation]) -> None:
    if len(_voters(members)) < _FEWEST_PEERS:
        raise InputError("too-few-voters")


def _voters(members: Sequence[Organisation]) -> list[Organisation]:
    return [member for member in members if member.peer]


def _first_checkpoint(block: bytes) -> str:
    ledger = block_hash(Block.FromString(block).header).hex()
    return f"{ledger}:1:{ledger}"


def _signatures(proposal: Proposal, step: int) -> list[ConfigSignature]:
    whole = (each for each in proposal.signatures.values() if len(each) == len(proposal.steps))
    return [ConfigSignature.FromString(each[step]) for each in whole]


def _parsed(updates: Sequence[bytes]) -> list[ConfigUpdate]:
    """Protocol buffers write a map in any order, so equal updates may differ as bytes."""
    return [ConfigUpdate.FromString(update) for update in updates]
