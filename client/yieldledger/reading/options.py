"""What a file's contents can't say about it, and what a dataset remembers of that."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec

from yieldledger.errors import InputError
from yieldledger.records.description import Aggregate, Attribute, Description, Origin
from yieldledger.records.vocabulary import ROLES, role_of, slug

EVERY = "*"
"""Stands for every attribute in `missing`, `units` and `aggregates`."""

Remembered = Literal["ignore", "only", "columns", "missing", "sheet", "split_by", "zones_across"]
"""The remembered options that giving another value can't undo."""


class ReadOptions(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How to read a file. An ordinary one needs none of these; docs/files.md explains each."""

    zone: str | None = None
    year: int | None = None
    attribute: str | None = None
    zones_across: bool = False
    columns: dict[str, str] = {}
    """The header of the column that plays each role, such as `{"zone": "fnid"}`."""
    ignore: tuple[str, ...] = ()
    only: dict[str, str] = {}
    split_by: str | None = None
    """`crop`, `season`, `sheet` or a header, or several of them with commas between."""
    sheet: str | None = None
    keep: Literal["first", "last"] | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    harvest_year: Literal["first", "second"] | None = None
    missing: dict[str, tuple[str, ...]] = {}
    text: tuple[str, ...] = ()
    units: dict[str, str] = {}
    aggregates: dict[str, Aggregate] = {}
    crop: str | None = None
    season: str | None = None
    producer: str | None = None
    synthetic: bool = False
    origins: tuple[Origin, ...] = ()
    """The public files that this one was made from. They replace those that the dataset lists."""
    forget: tuple[Remembered, ...] = ()


# These are true of one file only, or have their own place in the description.
_NOT_LAYOUT = {
    "zone",
    "year",
    "attribute",
    "keep",
    "encoding",
    "text",
    "units",
    "aggregates",
    "producer",
    "synthetic",
    "origins",
    "forget",
}


@dataclass
class Context:
    """One reading's options, and the notes that its steps leave for the user."""

    given: ReadOptions
    dataset: Description | None
    notes: list[str] = field(default_factory=list)
    learnt: dict[str, dict[str, str]] = field(default_factory=dict)
    """Options that hold only for files of one place, or with one separator, by that."""

    def __post_init__(self) -> None:
        self.given = _checked(_fields(self.given), "A reading option")
        if unknown := self.given.columns.keys() - set(ROLES):
            raise InputError(
                f"A column can't play the role {min(unknown)!r}.",
                f"The roles are {', '.join(ROLES)}.",
            )

    @cached_property
    def options(self) -> ReadOptions:
        """The options given, over those that the dataset remembers."""
        what = "The dataset's layout"
        remembered = _checked(self._remembered(self.dataset), what)
        options = _checked(_overlay(_fields(remembered), _fields(self.given)), what)
        # Leaving out one more column must not let the others in.
        ignore = {slug(header): header for header in (*remembered.ignore, *self.given.ignore)}
        return msgspec.structs.replace(options, ignore=tuple(ignore.values()))

    @property
    def attributes(self) -> dict[str, Attribute]:
        """Those that the dataset has certified."""
        return self.dataset.attributes if self.dataset else {}

    def stated(self, option: Literal["zone", "attribute"], place: str) -> str | None:
        """Give `--zone` or `--attribute`. Each is remembered only for a file of the same place."""
        value: str | None = getattr(self.given, option) or self.recall(place, option)
        if value:
            self.learn(place, option, value)
        return value

    def learn(self, kind_of_file: str | None, option: str, value: str) -> None:
        if kind_of_file:
            self.learnt.setdefault(kind_of_file, {})[option] = value

    def recall(self, kind_of_file: str | None, option: str) -> str | None:
        files = self._remembered(self.dataset).get("files", {})
        value: str | None = files.get(kind_of_file, {}).get(option)
        return value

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

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)

    def _remembered(self, dataset: Description | None) -> dict[str, Any]:
        layout = dataset.layout if dataset else {}
        return {name: value for name, value in layout.items() if name not in self.given.forget}


def _checked(fields: dict[str, Any], what: str) -> ReadOptions:
    try:
        return msgspec.convert(fields, ReadOptions)
    except msgspec.ValidationError as error:
        raise InputError(f"{what} can't be used: {error}.") from error


def _fields(options: ReadOptions) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(options), type=dict)


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return under | {
        name: _overlay(under.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in over.items()
    }
