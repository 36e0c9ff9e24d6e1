"""An entry as results show it: what it is, who signed it, and whether that key was theirs."""

from dataclasses import dataclass

from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.problems import Problem, words
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import AnyBody, Entry, Theft, Version, kind_of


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


def suspect_versions(view: View, dataset: str) -> set[int]:
    if not any(view.all(Theft, keys_subject(dataset.partition("/")[0]))):
        return set()
    return {entry.body.number for entry in view.all(Version, dataset) if view.is_stolen(entry)}
