"""Which entries were signed with a key that their organisation has reported stolen."""

from dataclasses import dataclass

from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.thefts import is_stolen
from yieldledger.ledger.view import View
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import AnyBody, Entry, Input, Theft, Version, kind_of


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
        return cls(kind, entry.id, entry.subject, signature, is_stolen(view, entry))

    def __str__(self) -> str:
        signature = " ".join(str(self.signature).split())  # A signer chooses its own name.
        return f"{signature}, KEY REPORTED STOLEN" if self.stolen_key else signature


def suspect_versions(view: View, dataset: str) -> set[int]:
    if not any(view.all(Theft, keys_subject(dataset.partition("/")[0]))):
        return set()
    return {entry.body.number for entry in view.all(Version, dataset) if is_stolen(view, entry)}


def suspect_description(view: View, cited: Input) -> bool:
    """Whether only a stolen key has signed since a version. Each batch restates units and crop."""
    stolen, head = suspect_versions(view, cited.dataset), view.latest(Version, cited.dataset)
    return head is not None and stolen.issuperset(range(cited.version, head.body.number + 1))
