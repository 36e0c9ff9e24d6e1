"""Rules for federated training: its task, who took part with which data, and what came of it."""

from yieldledger_chaincode.context import Context, Refusal
from yieldledger_chaincode.entries import Entries, add, advance, latest_key, require_owner
from yieldledger_chaincode.messages import (
    LEAST_MEMBERS,
    Abstention,
    Entry,
    Federation,
    Participation,
    Round,
)
from yieldledger_chaincode.runs import check_citations


def propose(context: Context, federation: Federation) -> Entry[Federation]:
    members = federation.members
    if context.caller.org not in members or len(set(members)) < len(members):
        raise Refusal.of("not-members", least=LEAST_MEMBERS)
    entry = add(context, f"{context.caller.org}/{federation.name}", federation)
    advance(context, latest_key(Federation, entry.subject), federation.previous, entry)
    return entry


def join(context: Context, participation: Participation) -> Entry[Participation]:
    check_citations(context, participation)
    return add(context, _open_to_caller(context, participation.federation), participation)


def abstain(context: Context, abstention: Abstention) -> Entry[Abstention]:
    return add(context, _open_to_caller(context, abstention.federation), abstention)


def log_round(context: Context, round: Round) -> Entry[Round]:
    """A task has one sum: two over different members would differ by a single member's update."""
    entries = Entries(context.state)
    federation = entries.get(Federation, round.federation)
    require_owner(context, federation.subject)
    joined = [entries.get(Participation, id) for id in round.participations]
    named = sorted([*(each.org for each in joined), *(each.org for each in round.absent)])
    if named != sorted(federation.body.members) or any(
        each.body.federation != federation.id for each in joined
    ):
        raise Refusal.of("unaccounted")
    entry = add(context, federation.subject, round)
    advance(context, latest_key(Round, federation.subject, federation.id), None, entry)
    return entry


def _open_to_caller(context: Context, id: str) -> str:
    """Return the subject of a federation that the caller is invited to."""
    federation = Entries(context.state).get(Federation, id)
    if context.caller.org not in federation.body.members:
        raise Refusal.of("not-invited", org=context.caller.org, subject=federation.subject)
    return federation.subject
