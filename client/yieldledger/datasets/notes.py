"""Free text about a dataset. It stays in its author's store, and the ledger holds its seal."""

from yieldledger.datasets.manifest import Text
from yieldledger.datasets.submission import require_reason
from yieldledger.errors import YieldLedgerError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.storage.sealed import SealedStore
from yieldledger.workspace import Workspace
from yieldledger.workspace.objects import NoteEntry, note_keys, note_writer
from yieldledger_chaincode.messages import Note, encode


def write_note(workspace: Workspace, view: View, subject: str, other: str, text: str) -> Note:
    """Keep a text that this organisation and one `other` may read."""
    content = encode(Text(require_reason(text)))
    objects = note_writer(workspace, view, subject, other, content)
    assert objects.key.fingerprint is not None
    return Note(objects.key.fingerprint, objects.put(content))


def load_note(workspace: Workspace, entry: NoteEntry) -> str:
    note, keys = entry.body.note, note_keys(workspace, entry.org, entry.subject)
    return SealedStore(keys, keys.get(note.key)).load(note.seal, Problem.of("a-note"), Text).text


def read_note(workspace: Workspace | None, entry: NoteEntry) -> str | None:
    """Return a note, or None if it can't be had: its author's store must not stop others' runs."""
    try:
        return load_note(workspace, entry) if workspace else None
    except YieldLedgerError:
        return None
