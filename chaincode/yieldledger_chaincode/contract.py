"""The contract's one door. A Fabric peer, the embedded ledger and an audit all come through it.

Every write names the version of the rules that judges it, and a released version never changes, so
old blocks replay for good. To change the rules, raise `messages.RULES`. Then give a new function
that number as `since`, and put a change to an old one behind a test of its message's `rules`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec

from yieldledger_chaincode import batches, disputes, federations, messages, queries, runs, sharing
from yieldledger_chaincode.context import Context, Refusal, UnknownRules

T = TypeVar("T")

ARGUMENT_BYTES = 4 * 2**20


class Function(NamedTuple):
    argument: type[messages.Part]
    run: Callable[[Context, Any], object]
    since: int = 1
    """The version of the rules that brought it."""


WRITES = {
    "StagePage": Function(messages.Page, batches.stage_page),
    "CommitBatch": Function(messages.Batch, batches.commit_batch),
    "LogModel": Function(messages.Model, runs.log_model),
    "LogForecast": Function(messages.Forecast, runs.log_forecast),
    "LogReport": Function(messages.Report, runs.log_report),
    "Publish": Function(messages.Publication, runs.publish),
    "OpenDispute": Function(messages.Dispute, disputes.open_dispute),
    "AnswerDispute": Function(messages.Answer, disputes.answer_dispute),
    "ReportTheft": Function(messages.Theft, disputes.report_theft),
    "SetGrant": Function(messages.Grant, sharing.set_grant, since=2),
    "Announce": Function(messages.Announcement, sharing.announce, since=2),
    "ProposeFederation": Function(messages.Federation, federations.propose, since=2),
    "JoinFederation": Function(messages.Participation, federations.join, since=2),
    "Abstain": Function(messages.Abstention, federations.abstain, since=2),
    "LogRound": Function(messages.Round, federations.log_round, since=2),
}

QUERIES = {
    "ListDatasets": Function(queries.Paged, queries.list_datasets),
    "ListEntries": Function(queries.EntryFilter, queries.list_entries),
    "GetEntry": Function(queries.EntryId, queries.get_entry),
    "GetPage": Function(queries.PageName, queries.get_page),
    "GetRecord": Function(queries.RecordFilter, queries.get_record),
    "GetRules": Function(queries.Nothing, queries.get_rules),
}


class Call(NamedTuple):
    """A function's name and its one JSON argument."""

    function: str
    argument: bytes

    @classmethod
    def of(cls, message: messages.Part) -> "Call":
        functions = WRITES | QUERIES
        name = next(name for name in functions if functions[name].argument is type(message))
        return cls(name, messages.encode(message))


class _Rules(msgspec.Struct):
    rules: int = 0


def invoke(context: Context, function: str, argument: bytes) -> bytes:
    """Run one function and return its JSON. After a `Refusal`, the host must keep no write."""
    if len(argument) > ARGUMENT_BYTES:
        raise Refusal.of("too-large", limit=ARGUMENT_BYTES)
    called = QUERIES.get(function) or _writing(function, argument)
    return messages.encode(called.run(context, _decode(argument, called.argument)))


def _writing(function: str, argument: bytes) -> Function:
    """The version comes first: under later rules, a function that we lack may be a proper one."""
    rules = _decode(argument, _Rules).rules
    if rules > messages.RULES:
        raise UnknownRules(rules)
    if function not in WRITES:
        raise Refusal.of("no-function", function=repr(function))
    if rules < WRITES[function].since:
        raise Refusal.of("early-rules", function=function, since=WRITES[function].since)
    return WRITES[function]


def _decode(argument: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(argument, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal("malformed", str(error)) from error
