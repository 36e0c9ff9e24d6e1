"""Disputing another member's record, and answering for one's own."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.notes import read_note, write_note
from yieldledger.errors import InputError
from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.problems import words
from yieldledger.problems.wording import quoted
from yieldledger.records.cells import label, record_name
from yieldledger.records.zones import zone_key
from yieldledger.trust.revisions import REPLACING, revisions_of
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Answer, Dispute, Entry, RecordName


@dataclass(frozen=True)
class AnswerRecord:
    outcome: Literal["accepted", "rejected"]
    text: str | None
    signature: Signature

    def __str__(self) -> str:
        outcome = words(f"dispute-{self.outcome}")
        return words("answer-line", outcome=outcome, text=_shown(self.text))


@dataclass(frozen=True)
class DisputeRecord:
    id: str
    dataset: str
    zone: str
    """The zone's key."""
    name: str
    """The zone as its owner writes it."""
    year: int | None
    version: int
    text: str | None
    """None for all but its two sides, and where its author's store doesn't give it."""
    signature: Signature
    answers: list[AnswerRecord]

    def __str__(self) -> str:
        state = self.answers[-1].outcome if self.answers else "open"
        return words(
            "dispute-line",
            id=self.id[:12],
            state=words(f"dispute-{state}"),
            org=self.signature.org,
            dataset=self.dataset,
            record=label(self.name, self.year),
            text=_shown(self.text),
        )


@dataclass(frozen=True)
class Disputed:
    dispute: DisputeRecord
    checkpoint: str


def dispute(
    dataset: str, zone: str, year: int | None, reason: str, *, workspace: Workspace | None = None
) -> Disputed:
    """Dispute the current revision of a record. Runs that read it then show the dispute."""
    workspace = workspace or Workspace.open()
    found, key = Dataset.existing(workspace, workspace.ledger.view(), dataset), zone_key(zone)
    versions = revisions_of(found.view, found.name, key, year)["version"]
    if versions.is_empty():
        raise InputError("no-such-record", dataset=found.name, record=record_name(zone, year))
    note = write_note(workspace, found.view, found.name, found.version.org, reason)
    body = Dispute(RecordName(found.name, key, year), versions[-1], note)
    entry, view = workspace.ledger.add(body, found.view)
    return _disputed(workspace, view, entry.id)


def answer(
    dispute: str, reason: str, *, accept: bool, workspace: Workspace | None = None
) -> Disputed:
    """As a record's owner, accept or reject a dispute. Accepting changes no value: certify does."""
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    entry = view.resolve(dispute)
    if entry is None or not isinstance(entry.body, Dispute):
        raise InputError("no-such-dispute", id=dispute)
    note = write_note(workspace, view, workspace.own(entry.subject), entry.org, reason)
    body = Answer(entry.id, "accepted" if accept else "rejected", note)
    _, view = workspace.ledger.add(body, view)
    return _disputed(workspace, view, entry.id)


def disputes_of(workspace: Workspace | None, view: View, dataset: str) -> list[DisputeRecord]:
    """Without a workspace there is no store, and so no text."""
    disputes = view.in_order(Dispute, dataset)
    names = Dataset(workspace, view, dataset).names() if workspace and disputes else {}
    answers: dict[str, list[AnswerRecord]] = {}
    for given in view.in_order(Answer, dataset):
        if view.is_stolen(given):  # A thief's answer must not close a dispute.
            continue
        text, signature = read_note(workspace, given), Signature.of(view, given)
        record = AnswerRecord(given.body.outcome, text, signature)
        answers.setdefault(given.body.dispute, []).append(record)

    def described(entry: Entry[Dispute]) -> DisputeRecord:
        body, signature = entry.body, Signature.of(view, entry)
        zone = body.record.zone
        where = (dataset, zone, names.get(zone, zone), body.record.year, body.version)
        text = read_note(workspace, entry)
        return DisputeRecord(entry.id, *where, text, signature, answers.get(entry.id, []))

    return [described(entry) for entry in disputes]


def open_disputes(workspace: Workspace, view: View, dataset: str) -> list[DisputeRecord]:
    """Return the disputes that are unanswered, or accepted and not yet acted on."""

    def is_open(dispute: DisputeRecord) -> bool:
        if dispute.answers and dispute.answers[-1].outcome == "accepted":
            history = revisions_of(view, dataset, dispute.zone, dispute.year)
            later = history.filter(pl.col("version") > dispute.version)
            return not later["kind"].is_in(REPLACING).any()
        return not dispute.answers

    return list(filter(is_open, disputes_of(workspace, view, dataset)))


def _disputed(workspace: Workspace, view: View, id: str) -> Disputed:
    found = disputes_of(workspace, view, view.get(Dispute, id).subject)
    return Disputed(next(dispute for dispute in found if dispute.id == id), str(view.checkpoint))


def _shown(text: str | None) -> str:
    return words("text-out-of-reach") if text is None else quoted(text)
