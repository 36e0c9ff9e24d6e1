"""What the ledger says that each organisation may do with another's dataset or model."""

from collections.abc import Iterable
from dataclasses import dataclass

from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.problems import words
from yieldledger_chaincode.entries import grant_slot
from yieldledger_chaincode.messages import Access, Entry, Grant, Input, Shareable, Version


@dataclass(frozen=True)
class GrantRecord:
    """A grant, or the end of one."""

    id: str
    of: Shareable
    name: str
    reader: str
    access: Access
    stolen_key: bool
    """Whether a thief signed it. It then gives nothing."""
    signature: Signature

    @classmethod
    def of_entry(cls, view: View, entry: Entry[Grant]) -> "GrantRecord":
        grant, signature = entry.body, Signature.of(view, entry)
        what = grant.of, grant.name, grant.reader, grant.access
        return cls(entry.id, *what, view.is_stolen(entry), signature)

    def __str__(self) -> str:
        code = "grant-stolen" if self.stolen_key else f"grant-{self.access}"
        return words(code, reader=self.reader, name=self.name, signature=self.signature)


def owner_of(name: str) -> str:
    return name.partition("/")[0]


def is_public(view: View, dataset: str) -> bool:
    head = view.latest(Version, dataset)
    return head is not None and head.body.heading.key is None


def access(view: View, org: str, of: Shareable, name: str) -> Access:
    """Return what an organisation may do now. A grant that a thief signed gives nothing."""
    if org == owner_of(name) or (of == "dataset" and is_public(view, name)):
        return "publish"
    grant = view.latest(Grant, name, grant_slot(of, org))
    return grant.body.access if grant and not view.is_stolen(grant) else "none"


def may_publish(view: View, org: str, dataset: str) -> bool:
    """Whether an organisation may show a dataset's raw values in what it hands on."""
    return access(view, org, "dataset", dataset) == "publish"


def withheld(view: View, org: str, model: str, inputs: Iterable[Input]) -> list[str]:
    """Return a model's inputs that its owner may not pass on to an organisation.

    A model's files hold their values. The owner may pass on what it may publish, and what the
    other may read anyway. Nothing passes to one that a dataset's owner has shut out.
    """

    def is_withheld(dataset: str) -> bool:
        if access(view, org, "dataset", dataset) != "none":
            return False
        was_ended = view.latest(Grant, dataset, grant_slot("dataset", org)) is not None
        return was_ended or not may_publish(view, owner_of(model), dataset)

    return [cited.dataset for cited in inputs if is_withheld(cited.dataset)]


def grant_history(view: View, of: Shareable, name: str) -> list[GrantRecord]:
    """Return every grant on a dataset or model, and every end of one, in the ledger's order."""
    entries = view.in_order(Grant, name)
    return [GrantRecord.of_entry(view, entry) for entry in entries if entry.body.of == of]


def standing_grants(view: View, name: str | None = None) -> list[GrantRecord]:
    """Return the grants in force: all of them, or those on the dataset and model of one name."""
    records = (GrantRecord.of_entry(view, e) for e in view.heads(Grant, f"{name}:" if name else ""))
    return [record for record in records if record.access != "none" and not record.stolen_key]


def readers(view: View, of: Shareable, name: str) -> list[str]:
    return [grant.reader for grant in standing_grants(view, name) if grant.of == of]
