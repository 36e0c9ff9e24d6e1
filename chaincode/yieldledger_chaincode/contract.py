"""The contract's one door. A Fabric peer, the embedded ledger and an audit all come through it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from yieldledger_chaincode import batches, doubts, messages, queries, runs
from yieldledger_chaincode.context import Context, Refusal

ARGUMENT_BYTES = 4 * 2**20


class Function(NamedTuple):
    argument: type[messages.Part]
    run: Callable[[Context, Any], object]


WRITES = {
    "StagePage": Function(messages.Page, batches.stage_page),
    "CommitBatch": Function(messages.Batch, batches.commit_batch),
    "LogModel": Function(messages.Model, runs.log_model),
    "LogForecast": Function(messages.Forecast, runs.log_forecast),
    "LogReport": Function(messages.Report, runs.log_report),
    "Publish": Function(messages.Publication, runs.publish),
    "OpenDispute": Function(messages.Dispute, doubts.open_dispute),
    "AnswerDispute": Function(messages.Answer, doubts.answer_dispute),
    "ReportTheft": Function(messages.Theft, doubts.report_theft),
}

QUERIES = {
    "ListDatasets": Function(queries.Paged, queries.list_datasets),
    "ListEntries": Function(queries.EntryFilter, queries.list_entries),
    "GetEntry": Function(queries.EntryId, queries.get_entry),
    "GetPage": Function(queries.PageName, queries.get_page),
    "GetRecord": Function(queries.RecordFilter, queries.get_record),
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
    rules: int


def invoke(context: Context, function: str, argument: bytes) -> bytes:
    """Run one function and return its JSON. After a `Refusal`, the host must keep no write."""
    called = WRITES.get(function) or QUERIES.get(function)
    if called is None:
        raise Refusal("malformed", f"the contract has no function {function!r}")
    if len(argument) > ARGUMENT_BYTES:
        raise Refusal("malformed", f"the argument is over {ARGUMENT_BYTES} bytes")
    try:
        if (
            function in WRITES
            and msgspec.json.decode(argument, type=_Rules).rules != messages.RULES
        ):
            raise Refusal("malformed", f"this release knows version {messages.RULES} of the rules")
        message = msgspec.json.decode(argument, type=called.argument)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal("malformed", str(error)) from error
    return messages.encode(called.run(context, message))
