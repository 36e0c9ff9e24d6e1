"""Which entries were signed with a key that their organisation has reported stolen."""

from yieldledger.ledger.view import View
from yieldledger_chaincode.entries import keys_subject
from yieldledger_chaincode.messages import AnyBody, Entry, Theft


def is_stolen(view: View, entry: Entry[AnyBody]) -> bool:
    """Whether an entry's organisation has reported that a thief held the key that signed it."""
    return any(
        theft.body.signing_key == entry.signing_key and theft.body.height <= view.height_of(entry)
        for theft in view.all(Theft, keys_subject(entry.org))
    )
