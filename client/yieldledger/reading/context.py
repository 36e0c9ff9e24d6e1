"""One reading's options, what its dataset remembers, and what it has to tell the user."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading.options import Choice, ReadOptions
from yieldledger.records.description import Attribute, Description
from yieldledger.records.vocabulary import ROLES, role_of, slug

# These are true of one file or one kind of file only, or have their own place in the description.
_NOT_LAYOUT = {
    *("zone", "year", "attribute", "keep", "encoding", "year_is", "figures", "forget"),
    *("text", "units", "aggregates", "producer", "synthetic", "origins"),
}
# These have an effect on any file, or are checked against its headers and labels.
_ALWAYS_USED = {"ignore", "split_by", "crop", "season", "producer", "synthetic", "origins"}


@dataclass
class ReadContext:
    given: ReadOptions
    dataset: Description | None
    notes: list[Problem] = field(default_factory=list)
    """How the file was read, and what was left out."""
    guesses: list[Problem] = field(default_factory=list)
    """What was taken to be so where the file doesn't say."""
    used: set[tuple[str, str | None]] = field(default_factory=set)
    """The options that had an effect, with the key of each pair."""
    learnt: dict[str, dict[str, str]] = field(default_factory=dict)
    """Options that hold only for files of one place, layout or separator, by that."""
    months: str | None = None
    """The season that another table of this file has shown, as in `Description`."""

    def __post_init__(self) -> None:
        self.given = _checked(_fields(self.given), "bad-reading-option")
        if unknown := self.given.columns.keys() - set(ROLES):
            raise InputError("unknown-role", role=min(unknown), roles=ROLES)

    @cached_property
    def options(self) -> ReadOptions:
        """The options given, over those that the dataset remembers."""
        remembered = _checked(self._remembered(self.dataset), "bad-remembered-option")
        merged = _overlay(_fields(remembered), _fields(self.given))
        options = _checked(merged, "bad-remembered-option")
        # Leaving out one more column must not let the others in.
        ignore = {slug(header): header for header in (*remembered.ignore, *self.given.ignore)}
        return msgspec.structs.replace(options, ignore=tuple(ignore.values()))

    @property
    def attributes(self) -> dict[str, Attribute]:
        """Those that the dataset has certified."""
        return self.dataset.attributes if self.dataset else {}

    def use(self, option: str, key: str | None = None) -> None:
        """Record that the file has something for an option to settle."""
        self.used.add((option, key))

    def stated(self, option: str, kind_of_file: str) -> str | None:
        """Use an option that is remembered only for files of one kind, such as of one place."""
        self.use(option)
        value: str | None = getattr(self.given, option) or self.recall(kind_of_file, option)
        if value:
            self.learn(kind_of_file, option, value)
        return value

    def learn(self, kind_of_file: str | None, option: str, value: str) -> None:
        if kind_of_file:
            self.learnt.setdefault(kind_of_file, {})[option] = value

    def recall(self, kind_of_file: str | None, option: str) -> str | None:
        files = self._remembered(self.dataset).get("files", {})
        value: str | None = files.get(kind_of_file, {}).get(option)
        return value

    def idle_options(self) -> Iterator[Choice]:
        """Give the options that had no effect, unless they repeat what the dataset remembers."""
        layout = self.dataset.layout if self.dataset else {}
        for option, value in _fields(self.given).items():
            if option in _ALWAYS_USED or layout.get(option) == value:
                continue
            for key, one in _each(value):
                if option == "forget":
                    used = one in layout
                elif option in ("missing", "text", "fill_down"):
                    used = (option, f"{key}={one}" if key else one) in self.used
                else:
                    used = (option, key) in self.used
                if not used:
                    yield Choice(option, one if one is True else str(one), key)

    def layout(self, known: Description | None, part: str) -> dict[str, Any]:
        """Give what a dataset is to remember after this file."""
        new = {name: v for name, v in _fields(self.options).items() if name not in _NOT_LAYOUT}
        # A choice of zones or years must not hide the others in next season's file.
        new["only"] = {
            header: value
            for header, value in self.options.only.items()
            if role_of(header) not in ("zone", "year", "date", "month")
        }
        if re.search(r"(19|20)\d\d", self.options.sheet or ""):
            del new["sheet"]
        new |= {"files": self.learnt, "part": part}
        return _overlay(self._remembered(known), {k: v for k, v in new.items() if v})

    def note(self, note: Problem) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def guess(self, guess: Problem) -> None:
        if guess not in self.guesses:
            self.guesses.append(guess)

    def _remembered(self, dataset: Description | None) -> dict[str, Any]:
        layout = dataset.layout if dataset else {}
        return {name: value for name, value in layout.items() if name not in self.given.forget}


def _each(value: Any) -> Iterator[tuple[str | None, Any]]:
    """Give an option's values one by one, each with its key if it has one."""
    for key, held in value.items() if isinstance(value, dict) else [(None, value)]:
        for one in held if isinstance(held, list) else [held]:
            yield key, one


def _checked(fields: dict[str, Any], code: str) -> ReadOptions:
    try:
        return msgspec.convert(fields, ReadOptions)
    except msgspec.ValidationError as error:
        raise InputError(code, reason=str(error)) from error


def _fields(options: ReadOptions) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(options), type=dict)


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return under | {
        name: _overlay(under.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in over.items()
    }
