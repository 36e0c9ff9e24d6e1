"""Encrypting what an organisation stored before encryption, in place and with no seal changed.

Each step puts an encrypted copy, reads it back, and only then removes the clear one. What is left
to do is whatever is still in the clear, so a run that was killed needs no record to go on from.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from yieldledger.errors import DatasetKeyError, VerificationError
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.records.seals import PUBLIC, SealKey
from yieldledger.storage.encryption import decrypt_object, fingerprint_in
from yieldledger.storage.sealed import ENCRYPTED, Keys, SealedStore
from yieldledger.workspace import announcements, grants, objects
from yieldledger.workspace.home import Workspace
from yieldledger_chaincode.messages import Entry, Forecast, Model, Publication, Version

_CLEAR = re.compile(
    r"(?P<kind>datasets|models|notes|forecasts)(/(?P<name>.+))?"
    r"/(?P<part>keys|objects)/(?P<hash>[0-9a-f]{64})"
)


@dataclass(frozen=True)
class ClearObjects:
    """What anyone who can read the store can read of one dataset, model or the like."""

    kind: str
    """`datasets`, `models`, `notes` or `forecasts`."""
    name: str
    keys: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Encryption:
    encrypted: list[str]
    """The parts of the store that this run encrypted, such as `datasets/millet`."""
    objects: int
    notes: list[Problem]
    """Who used a dataset before, and now needs a grant."""
    checkpoint: str


def in_the_clear(workspace: Workspace, view: View) -> dict[str, ClearObjects]:
    """Return this organisation's private objects that aren't encrypted, by part of the store."""
    org, found = workspace.org, dict[str, ClearObjects]()
    official = (view.get(Forecast, entry.body.forecast) for entry in view.all(Publication))
    published = {forecast.body.hash for forecast in official if forecast.org == org}
    for match in filter(None, map(_CLEAR.fullmatch, workspace.store(org).names(org))):
        kind, name, part, hash = match.group("kind", "name", "part", "hash")
        if kind != "forecasts" or hash not in published:
            clear = found.setdefault(f"{kind}/{name}" if name else kind, ClearObjects(kind, name))
            (clear.keys if part == "keys" else clear.objects).append(hash)
    return {
        part: clear
        for part, clear in found.items()
        if clear.keys or clear.kind != "datasets" or _is_private(view, f"{org}/{clear.name}")
    }


def encrypt(*, workspace: Workspace | None = None) -> Encryption:
    """Encrypt the organisation's private datasets, models, forecasts and notes in its store.

    It may be stopped and run again. From then on, other members read only what is shared with them.
    """
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    workspace.store(workspace.org).tidy(workspace.org)  # A killed write's draft is in the clear.
    announcements.announce(workspace, view, to_ledger=False)
    _give_note_keys(workspace, view)
    pending, failures = in_the_clear(workspace, view), []
    for clear in track(pending.values(), Problem.of("encrypting"), least=2):
        try:
            _encrypt(workspace, view, clear)
        except VerificationError as error:  # One damaged part must not leave the rest in the clear.
            failures.append(error)
    if failures:
        raise failures[0]
    count = sum(len(clear.objects) for clear in pending.values())
    names = [f"{workspace.org}/{c.name}" for c in pending.values() if c.kind == "datasets"]
    return Encryption(list(pending), count, list(_shut_out(view, names)), str(view.checkpoint))


def _is_private(view: View, dataset: str) -> bool:
    return view.exists(Version, dataset) and not grants.is_public(view, dataset)


def _give_note_keys(workspace: Workspace, view: View) -> None:
    """The other side of a dispute may have announced a key only since the last run."""
    for entry in objects.notes_by(view, workspace.org):
        keys, note = objects.note_keys(workspace, workspace.org, entry.subject), entry.body.note
        sides = objects.recipients(workspace, view, objects.note_parties(view, entry))
        with suppress(DatasetKeyError):
            for key in {keys.get(note.key), *_cipher_of(keys, note.seal)}:
                keys.give(key, sides)


def _cipher_of(keys: Keys, seal: str) -> Iterator[SealKey]:
    """Yield the key that opens an object. A ciphertext that only names one may be planted."""
    path = SealedStore(keys).path(seal)
    if content := keys.store.get(path + ENCRYPTED):
        key = keys.get(fingerprint_in(content))
        if key is not PUBLIC and decrypt_object(key, path, content) is not None:
            yield key


def _encrypt(workspace: Workspace, view: View, clear: ClearObjects) -> None:
    org, name = workspace.org, f"{workspace.org}/{clear.name}"
    orgs: list[str] = []
    if clear.kind == "datasets":
        keys = objects.shared_keys(workspace, "dataset", name)
        orgs = grants.readers(view, "dataset", name)
    elif clear.kind == "models":
        keys = objects.shared_keys(workspace, "model", name)
    elif clear.kind == "notes":
        keys = objects.note_keys(workspace, org, clear.name)
    else:
        keys = objects.forecast_keys(workspace, org)

    # A key that is wrong stops here, before anything of its prefix is removed.
    sealing = [keys.get(fingerprint) for fingerprint in clear.keys]
    for key in sealing:
        keys.give(key, objects.recipients(workspace, view, orgs))
        keys.require_wrapped(key)
    unkeyed: SealedStore | None = None
    for seal in clear.objects:
        content = keys.store.get(SealedStore(keys).path(seal))
        if content is None or (clear.kind == "datasets" and PUBLIC.seal_object(content) == seal):
            continue
        own = next((key for key in sealing if key.seal_object(content) == seal), None)
        if clear.kind == "notes":
            cipher = _note_cipher(workspace, view, clear.name, seal)
            SealedStore(keys, own or PUBLIC, cipher).replace_clear(seal, content)
        elif own:
            SealedStore(keys, own).replace_clear(seal, content)
        else:
            unkeyed = unkeyed or _unkeyed_writer(workspace, view, keys, clear)
            unkeyed.replace_clear(seal, content)
    for fingerprint in clear.keys:
        keys.store.remove(keys.path(fingerprint))


def _note_cipher(workspace: Workspace, view: View, subject: str, seal: str) -> SealKey:
    """One key sealed all of a subject's notes, so each is encrypted for its own sides instead."""
    writer = objects.note_writer(workspace, view, subject, workspace.org, seal.encode())
    for entry in objects.notes_by(view, workspace.org):
        if (entry.subject, entry.body.note.seal) == (subject, seal):
            sides = objects.note_parties(view, entry)
            writer.keys.give(writer.key, objects.recipients(workspace, view, sides))
    writer.keys.require_wrapped(writer.key)
    return writer.key


def _unkeyed_writer(
    workspace: Workspace, view: View, keys: Keys, clear: ClearObjects
) -> SealedStore:
    """For models and forecasts, and for objects that are altered or whose key is lost."""
    name = f"{workspace.org}/{clear.name}"
    if clear.kind == "models":
        inputs = [cited for entry in view.all(Model, name) for cited in entry.body.inputs]
        writer = objects.model_writer(workspace, view, name, "", inputs)
    else:
        writer = objects.private_writer(workspace, view, keys)
    keys.require_wrapped(writer.cipher or writer.key)
    return writer


def _shut_out(view: View, datasets: list[str]) -> Iterator[Problem]:
    runs: list[Entry[Model | Forecast]] = [*view.all(Model), *view.all(Forecast)]
    uses = {(cited.dataset, run.org) for run in runs for cited in run.body.inputs}
    for dataset, org in sorted(uses):
        if dataset in datasets and grants.access(view, org, "dataset", dataset) == "none":
            yield Problem.of("reader-shut-out", dataset=dataset, org=org)
