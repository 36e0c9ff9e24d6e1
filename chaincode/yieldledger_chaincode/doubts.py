"""Rules for doubting certified records: disputes, their answers, and stolen keys."""

from yieldledger_chaincode.context import Context, Refusal
from yieldledger_chaincode.entries import Entries, add, require_owner
from yieldledger_chaincode.messages import Answer, Dispute, Entry, Theft


def open_dispute(context: Context, dispute: Dispute) -> Entry[Dispute]:
    """Any member may dispute a revision of any record."""
    entries, record = Entries(context.state), dispute.record
    version = entries.version(record.dataset, dispute.version).body
    if entries.record(version, record.zone, record.year) is None:
        raise Refusal(
            "unknown",
            f"version {version.number} of {record.dataset} has no {record.zone} {record.year}",
        )
    return add(context, record.dataset, dispute)


def answer_dispute(context: Context, answer: Answer) -> Entry[Answer]:
    dataset = Entries(context.state).get(Dispute, answer.dispute).subject
    require_owner(context, dataset)
    return add(context, dataset, answer)


def report_theft(context: Context, theft: Theft) -> Entry[Theft]:
    require_owner(context, theft.dataset)
    Entries(context.state).version(theft.dataset, theft.version)
    return add(context, theft.dataset, theft)
