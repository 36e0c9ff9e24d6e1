"""Free text about a dataset. It stays in its author's store, and the ledger holds its seal."""

from yieldledger.datasets.manifest import Text
from yieldledger.datasets.submission import require_reason
from yieldledger.errors import YieldLedgerError
from yieldledger.problems import Problem
from yieldledger.storage.sealed import SealedStore
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Answer, Dispute, Entry, Note, Theft, encode


def write_note(workspace: Workspace, dataset: str, text: str) -> Note:
    reason = require_reason(text)
    objects = SealedStore.keyed(workspace.store(workspace.org), f"{workspace.org}/notes/{dataset}")
    assert objects.key.fingerprint is not None
    return Note(objects.key.fingerprint, objects.put(encode(Text(reason))))


def read_note(workspace: Workspace | None, entry: Entry[Dispute | Answer | Theft]) -> str | None:
    """Return a note, or None if it can't be had: its author's store must not stop others' runs."""
    if workspace is None:
        return None
    note, prefix = entry.body.note, f"{entry.org}/notes/{entry.subject}"
    try:
        objects = SealedStore.open(workspace.store(entry.org), prefix, note.key)
        return objects.load(note.seal, Problem.of("a-note"), Text).text
    except YieldLedgerError:
        return None
