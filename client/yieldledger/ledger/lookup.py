"""Finding what a person means by a file, an id, a hash, a model's name or a key."""

import difflib
import hashlib
import os
import re
from io import BufferedReader
from pathlib import Path
from typing import cast, get_args

from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.identity import fingerprint, read_certificate
from yieldledger.ledger.view import View
from yieldledger.storage.files import reading
from yieldledger_chaincode.messages import AnyBody, Entry, Forecast, Model, Report, Version

_WHOLE = 64
_SUGGESTED = 5
_DIGITS = re.compile(f"[0-9a-f]{{8,{_WHOLE}}}")


class UnloggedError(VerificationError):
    """No entry has a file's hash."""


def as_file(named: str | Path) -> Path | None:
    # Unlike `Path.is_file`, this takes text that is too long to be a file's name.
    return Path(named) if isinstance(named, Path) or os.path.isfile(named) else None  # noqa: PTH113


def look_up(view: View, named: str | Path, org: str | None) -> list[Entry[AnyBody]]:
    """Return the entries that fit, earliest first. A bare model name is first sought in `org`."""
    if file := as_file(named):
        if found := _with_hash(view, _hash(file)):
            return found
        raise UnloggedError(
            f"{file} isn't on the ledger at height {view.checkpoint.height}: it was edited, or it"
            " was never logged here.",
            "A file must match byte for byte. Saving it from a spreadsheet changes it.",
        )
    text = str(named).strip()
    found = _with_digits_or_name(view, text, org) or _with_bare_name(view, text)
    if not found:
        raise InputError(
            f"{text} is not a file, nor an id, a hash or a model on the ledger.",
            "Give at least eight digits of an id, or a model's NAME or ORG/NAME.",
        )
    return found


def find_model(view: View, named: str, org: str) -> Entry[Model]:
    """Return the model that `look_up` would, but never take a bare name for another member's."""
    found = _with_digits_or_name(view, named.strip(), org)
    if not found or not isinstance(found[0].body, Model):
        raise _absent(view, Model, named)
    return view.get(Model, found[0].id)


def find_dataset(view: View, name: str) -> Entry[Version]:
    """Return a dataset's current version, or else say which datasets there are."""
    head = view.latest(Version, name)
    if head is None:
        raise _absent(view, Version, name)
    return head


def find_key(view: View, named: str | Path) -> str:
    """Return a signing key's whole hash, from its first digits or its certificate's file."""
    if file := as_file(named):
        return fingerprint(read_certificate(file))
    digits = str(named).strip().lower()
    if not _DIGITS.fullmatch(digits):
        raise InputError(f"{named} is neither a certificate's file nor eight or more hex digits.")
    if len(digits) == _WHOLE:
        return digits
    keys = {entry.signing_key for entry in entries_signed(view, digits)}
    if len(keys) != 1:
        raise InputError(
            f"{len(keys)} keys that have signed entries start with {digits}.",
            f"Give all {_WHOLE} digits, as `status` shows them, or the certificate's file.",
        )
    return keys.pop()


def entries_signed(view: View, digits: str) -> list[Entry[AnyBody]]:
    """Return, in ledger order, all that was signed by keys that start with `digits`."""
    entries = (entry for kind in get_args(AnyBody) for entry in view.all(kind))
    return sorted((e for e in entries if e.signing_key.startswith(digits)), key=view.position)


def _absent(view: View, kind: type[Model | Version], name: str) -> InputError:
    names = [entry.subject for entry in view.heads(kind)]
    what = "model" if kind is Model else "dataset"
    close = ", ".join(difflib.get_close_matches(name, names, _SUGGESTED, cutoff=0))
    return InputError(
        f"No {what} {name} is on the ledger at height {view.checkpoint.height}.",
        close and f"It has: {close}{', and others' if len(names) > _SUGGESTED else ''}.",
    )


def _hash(file: Path) -> str:
    with reading(file) as content:
        return hashlib.file_digest(cast(BufferedReader, content), "sha256").hexdigest()


def _with_digits_or_name(view: View, text: str, org: str | None) -> list[Entry[AnyBody]]:
    """A name may be all hex digits. Neither it nor an id may silently hide the other."""
    numbered = _with_digits(view, text.lower())
    named = [entry for entry in view.heads(Model) if entry.subject in (text, f"{org}/{text}")]
    if numbered and named and len(text) < _WHOLE:
        raise InputError(
            f"{text} is both a model's name and the start of an id or a hash.",
            f"Write {named[0].subject} for the model, or else give more digits.",
        )
    return numbered or [*named]


def _with_digits(view: View, digits: str) -> list[Entry[AnyBody]]:
    if not _DIGITS.fullmatch(digits):
        return []
    # An analyst may log any hash, even one that repeats another's id. An id can't be chosen.
    return [entry] if (entry := view.resolve(digits)) else _with_hash(view, digits)


def _with_hash(view: View, digits: str) -> list[Entry[AnyBody]]:
    hashed: list[Entry[Model | Forecast | Report]] = [
        *view.all(Model),
        *view.all(Forecast),
        *view.all(Report),
    ]
    found = [entry for entry in hashed if entry.body.hash.startswith(digits)]
    if len({entry.body.hash for entry in found}) > 1:
        raise InputError(f"More than one hash starts with {digits}.", "Give more of its digits.")
    return sorted(found, key=view.position)


def _with_bare_name(view: View, name: str) -> list[Entry[AnyBody]]:
    found = [entry for entry in view.heads(Model) if entry.body.name == name]
    if len(found) > 1:
        names = ", ".join(entry.subject for entry in found)
        raise InputError(f"More than one organisation has a model {name}.", f"Choose: {names}.")
    return [*found]
