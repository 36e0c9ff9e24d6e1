"""What several commands share."""

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yieldledger.cli.output import say
from yieldledger.errors import InputError
from yieldledger.problems import Problem, words

if TYPE_CHECKING:
    from yieldledger_network.consortium.proposals import Proposal
    from yieldledger_network.consortium.voting import Confirm, ProposalStatus, Subject
    from yieldledger_network.node import Node

Folder = Annotated[Path, typer.Option("--dir", help="The node's folder.")]
Out = Annotated[Path, typer.Option(help="The proposal to write.")]
Fingerprint = Annotated[
    str | None, typer.Option(help="The proposal's, as its proposer gave it. Asked for if left out.")
]
HERE = Path()


def require_posix() -> None:
    if sys.platform == "win32":
        raise InputError("needs-posix")


def open_node(folder: Path) -> "Node":
    from yieldledger_network.node import Node

    return Node.open(folder)


def confirming(fingerprint: str | None) -> "Confirm":
    """The proposal's own fingerprint is never shown first, so it has to be heard from someone."""

    def confirm(proposal: "Proposal") -> str:
        from yieldledger_network.consortium.voting import summary

        say(_subject_lines(proposal.action, summary(proposal)), err=True)
        try:
            return fingerprint or str(typer.prompt(words("fingerprint-question"), err=True))
        except typer.Abort as error:
            raise InputError("fingerprint-needed") from error

    return confirm


def vote_lines(vote: "ProposalStatus") -> Iterator[str]:
    yield words("proposal-signed-by", orgs=vote.tally.signed)
    if vote.in_force:
        yield words(f"{vote.action}-in-force", org=vote.subjects[0].org, file=vote.file)
    elif vote.tally.carried and vote.action == "found":
        yield words("found-carried", file=vote.file)
    else:
        others = vote.tally.unsigned or vote.tally.signed
        yield words("proposal-next", file=vote.file, orgs=others)
    yield words("proposal-fingerprint", fingerprint=vote.fingerprint)


def proposal_lines(vote: "ProposalStatus") -> Iterator[str]:
    yield from _subject_lines(vote.action, vote.subjects)
    yield from vote_lines(vote)


def problem_lines(problems: Iterable[Problem]) -> Iterator[str | Problem]:
    """Give each piece of advice once, under the problems that it is for."""
    for advice, alike in groupby(problems, lambda problem: problem.advice):
        yield ""
        yield from alike
        if advice:
            yield advice


def _subject_lines(action: str, subjects: "list[Subject]") -> Iterator[str]:
    yield words(f"proposal-to-{action}")
    for each in subjects:
        role = words(f"member-{each.role}", addresses=each.addresses)
        yield "  " + "  ".join(filter(None, [each.org, each.fingerprint, role]))
    if action in ("found", "admit"):
        yield words("compare-fingerprints")
