"""A federation's entries on the ledger, and the copy of its result that each member keeps."""

from collections.abc import Iterator
from dataclasses import dataclass

from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.storage.sealed import MissingObjectError, SealedStore
from yieldledger.trust.policy import require, run_problems
from yieldledger.workspace import Workspace
from yieldledger.workspace.objects import forecast_keys, private_writer
from yieldledger_chaincode.messages import Entry, Federation, Participation, Round, Target


@dataclass(frozen=True)
class StoredFederation:
    round: Entry[Round]
    height: int
    task: Federation
    target: Target
    """What this organisation joined with, and so what the result is for."""
    content: bytes
    """The shared model. It was checked against the round's hash."""


def find_federation(view: View, name: str) -> Entry[Federation]:
    """Return the latest task that is named `ORG/NAME`."""
    if found := view.latest(Federation, name):
        return found
    known = [entry.subject for entry in view.heads(Federation)]
    hint = Problem.of("ledger-has", names=known) if known else None
    raise InputError("no-such-federation", name=name, hint=hint)


def round_of(view: View, federation: Entry[Federation]) -> Entry[Round] | None:
    return view.latest(Round, federation.subject, federation.id)


def keep_federation(workspace: Workspace, federation: Entry[Federation], content: bytes) -> None:
    """Keep a federation's result, if it is the one on the ledger and rests on sound entries."""
    view = workspace.ledger.view()
    round = round_of(view, federation)
    if round is None or not round.body.gave(content):
        raise VerificationError("result-not-logged", federation=federation.subject)
    require(run_problems(view, round))
    private_writer(workspace, view, forecast_keys(workspace, workspace.org)).put(content)


def load_federation(name: str, workspace: Workspace | None = None) -> StoredFederation:
    """Return the result of the last federation of this name that this organisation finished."""
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    subject = find_federation(view, workspace.qualify(name)).subject
    taken = [each for each in rounds_joined(view, workspace.org) if each[0].subject == subject]
    if not taken:
        raise InputError("federation-not-finished", federation=subject, org=workspace.org)
    round, own = taken[-1]
    require(run_problems(view, round))
    task, content = view.get(Federation, own.federation).body, load_result(workspace, round)
    return StoredFederation(round, view.height_of(round), task, own.target, content)


def rounds_joined(view: View, org: str) -> Iterator[tuple[Entry[Round], Participation]]:
    """Yield, in ledger order, each round that an organisation is in, with its part."""
    for round in view.in_order(Round):
        joined = (view.get(Participation, id) for id in round.body.participations)
        yield from ((round, one.body) for one in joined if one.org == org)


def load_result(workspace: Workspace, round: Entry[Round]) -> bytes:
    what = Problem.of("result-of-federation", federation=round.subject)
    try:
        return SealedStore(forecast_keys(workspace, workspace.org)).get(round.body.result, what)
    except MissingObjectError as error:
        raise VerificationError("result-not-kept", federation=round.subject) from error
