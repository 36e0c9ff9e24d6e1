"""Rules for disputes, their answers, and reports of stolen keys."""

from yieldledger_chaincode.context import Context, Refusal
from yieldledger_chaincode.entries import Entries, add, keys_subject, require_owner
from yieldledger_chaincode.messages import Answer, Dispute, Entry, Theft


def open_dispute(context: Context, dispute: Dispute) -> Entry[Dispute]:
    """Any member may dispute a revision of any record."""
    entries, record = Entries(context.state), dispute.record
    version = entries.version(record.dataset, dispute.version).body
    if entries.record(version, record.zone, record.year) is None:
        named = f"{record.zone} {record.year}"
        raise Refusal.of("no-record", version=version.number, dataset=record.dataset, record=named)
    return add(context, record.dataset, dispute)


def answer_dispute(context: Context, answer: Answer) -> Entry[Answer]:
    dataset = Entries(context.state).get(Dispute, answer.dispute).subject
    require_owner(context, dataset)
    return add(context, dataset, answer)


def report_theft(context: Context, theft: Theft) -> Entry[Theft]:
    """A report speaks for its own organisation only, so any key may be named in it."""
    return add(context, keys_subject(context.caller.org), theft)
