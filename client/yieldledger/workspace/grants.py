"""What the ledger says that each organisation may do with another's dataset or model."""

from yieldledger.ledger.view import View
from yieldledger_chaincode.entries import grant_slot
from yieldledger_chaincode.messages import Access, Grant, Shareable, Version


def owner_of(name: str) -> str:
    return name.partition("/")[0]


def access(view: View, org: str, of: Shareable, name: str) -> Access:
    """Return what an organisation may do now. A grant that a thief signed gives nothing."""
    head = view.latest(Version, name) if of == "dataset" else None
    if org == owner_of(name) or (head and head.body.heading.key is None):
        return "publish"
    grant = view.latest(Grant, name, grant_slot(of, org))
    return grant.body.access if grant and not view.is_stolen(grant) else "none"


def may_publish(view: View, org: str, dataset: str) -> bool:
    """Whether an organisation may show a dataset's raw values in what it hands on."""
    return access(view, org, "dataset", dataset) == "publish"
