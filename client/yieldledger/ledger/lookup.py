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
from yieldledger.problems import Problem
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
        raise UnloggedError("file-not-logged", file=file, height=view.checkpoint.height)
    text = str(named).strip()
    found = _with_digits_or_name(view, text, org) or _with_bare_name(view, text)
    if not found:
        raise InputError("nothing-so-named", text=text)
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
        raise InputError("not-a-key", text=str(named))
    if len(digits) == _WHOLE:
        return digits
    keys = {entry.signing_key for entry in entries_signed(view, digits)}
    if len(keys) != 1:
        raise InputError("ambiguous-key", count=len(keys), digits=digits)
    return keys.pop()


def entries_signed(view: View, digits: str) -> list[Entry[AnyBody]]:
    """Return, in ledger order, all that was signed by keys that start with `digits`."""
    entries = (entry for kind in get_args(AnyBody) for entry in view.all(kind))
    return sorted((e for e in entries if e.signing_key.startswith(digits)), key=view.position)


def _absent(view: View, kind: type[Model | Version], name: str) -> InputError:
    names = [entry.subject for entry in view.heads(kind)]
    close = difflib.get_close_matches(name, names, _SUGGESTED, cutoff=0)
    more = len(names) > _SUGGESTED
    return InputError(
        "no-such-model" if kind is Model else "no-such-dataset",
        name=name,
        height=view.checkpoint.height,
        hint=Problem.of("ledger-has-more" if more else "ledger-has", names=close)
        if close
        else None,
    )


def _hash(file: Path) -> str:
    with reading(file) as content:
        return hashlib.file_digest(cast(BufferedReader, content), "sha256").hexdigest()


def _with_digits_or_name(view: View, text: str, org: str | None) -> list[Entry[AnyBody]]:
    """A name may be all hex digits. Neither it nor an id may silently hide the other."""
    numbered = _with_digits(view, text.lower())
    named = [entry for entry in view.heads(Model) if entry.subject in (text, f"{org}/{text}")]
    if numbered and named and len(text) < _WHOLE:
        raise InputError("name-or-digits", text=text, model=named[0].subject)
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
        raise InputError("ambiguous-digits", digits=digits)
    return sorted(found, key=view.position)


def _with_bare_name(view: View, name: str) -> list[Entry[AnyBody]]:
    found = [entry for entry in view.heads(Model) if entry.body.name == name]
    if len(found) > 1:
        raise InputError("ambiguous-model", name=name, names=[entry.subject for entry in found])
    return [*found]
