"""An entry as results show it: what it is, who signed it, and whether that key was theirs."""

from dataclasses import dataclass

from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.problems import Problem, words
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import (
    AnyBody,
    Entry,
    Federation,
    Forecast,
    Input,
    Model,
    Participation,
    Round,
    Theft,
    Version,
    kind_of,
)


@dataclass(frozen=True)
class SignedEntry:
    kind: str
    id: str
    subject: str
    signature: Signature
    stolen_key: bool

    @classmethod
    def of(cls, view: View, entry: Entry[AnyBody]) -> "SignedEntry":
        kind, signature = kind_of(type(entry.body)), Signature.of(view, entry)
        return cls(kind, entry.id, entry.subject, signature, view.is_stolen(entry))

    def __str__(self) -> str:
        signed = str(self.signature)
        return words("signed-with-stolen-key", signature=signed) if self.stolen_key else signed


def the_kind(kind: str) -> Problem:
    """Name a kind of entry, with its article."""
    return Problem(f"the-{kind}")


def lineage(view: View, run: Entry[AnyBody]) -> list[Entry[AnyBody]]:
    """Return a run and the entries below it: a forecast's model, and a model's federation."""
    match run.body:
        case Forecast(model=id):
            return [run, *lineage(view, view.get(Model, id))]
        case Model(round=str(id)):
            return [run, *lineage(view, view.get(Round, id))]
        case Round(federation=id, participations=joined):
            return [run, view.get(Federation, id), *(view.get(Participation, j) for j in joined)]
    return [run]


def inputs_of(entry: Entry[AnyBody]) -> list[Input]:
    return entry.body.inputs if isinstance(entry.body, Model | Forecast | Participation) else []


def suspect_versions(view: View, dataset: str) -> set[int]:
    if not any(view.all(Theft, keys_subject(dataset.partition("/")[0]))):
        return set()
    return {entry.body.number for entry in view.all(Version, dataset) if view.is_stolen(entry)}
