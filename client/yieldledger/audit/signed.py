"""An entry as an audit shows it: what it is, who signed it, and whether that key was theirs."""

from dataclasses import dataclass

from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.thefts import is_stolen
from yieldledger.ledger.view import View
from yieldledger_chaincode.messages import AnyBody, Entry, kind_of


@dataclass(frozen=True)
class Signed:
    kind: str
    id: str
    subject: str
    signature: Signature
    stolen_key: bool

    @classmethod
    def of(cls, view: View, entry: Entry[AnyBody]) -> "Signed":
        kind, signature = kind_of(type(entry.body)), Signature.of(view, entry)
        return cls(kind, entry.id, entry.subject, signature, is_stolen(view, entry))

    def __str__(self) -> str:
        signature = " ".join(str(self.signature).split())  # A signer chooses its own name.
        return f"{signature}, KEY REPORTED STOLEN" if self.stolen_key else signature
