"""What a file's contents can't say about it, and the choices that a stop offers."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, structs

from yieldledger.problems import Problem, words
from yieldledger.problems.wording import shell_word
from yieldledger.records.description import Aggregate, Origin

EVERY = "*"
"""Stands for every attribute in `missing`, `units` and `aggregates`."""

NOT = "!"
"""Ends a header in `only` whose labels mark the rows to leave out, as in `status!=E,F`."""

_WORDED = ("keep", "decimal", "date_order", "harvest_year", "year_is", "figures", "dekad_day")
"""The options whose values are words of ours."""

Mark = Literal["point", "comma"]
Remembered = Literal[
    "ignore",
    "only",
    "columns",
    "missing",
    "sheet",
    "split_by",
    "zones_across",
    "file_names",
    "fill_down",
]
"""The remembered options that giving another value can't undo."""


class ReadOptions(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How to read a file. An ordinary one needs none of these; docs/files.md explains each."""

    zone: str | None = None
    year: int | None = None
    attribute: str | None = None
    zones_across: bool = False
    file_names: str | None = None
    """What the names of files say, such as `{zone}_{attribute}`."""
    columns: dict[str, str] = {}
    """The header of the column that plays each role, such as `{"zone": "fnid"}`."""
    ignore: tuple[str, ...] = ()
    only: dict[str, str] = {}
    fill_down: tuple[str, ...] = ()
    """The headers of columns whose empty cells repeat the label above."""
    split_by: str | None = None
    """`crop`, `season`, `sheet` or a header, or several of them with commas between."""
    sheet: str | None = None
    keep: Literal["first", "last"] | None = None
    encoding: str | None = None
    decimal: Mark | None = None
    decimals: dict[str, Mark] = {}
    """The decimal mark of single attributes."""
    date_order: Literal["dmy", "mdy"] | None = None
    harvest_year: Literal["first", "second"] | None = None
    year_is: Literal["harvest", "sowing", "calendar"] | None = None
    """Which year a row gives, where its months run over New Year."""
    figures: Literal["yearly", "dated"] | None = None
    """Whether a year's only figures are the whole year's, or those of their month or day."""
    dekad_day: Literal["first", "last"] | None = None
    pentads: Literal["72", "73"] | None = None
    weeks: Literal["january", "iso"] | None = None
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

    @property
    def chosen_by(self) -> list[str]:
        """The headers of the columns that `only` leaves with one label."""
        return [header for header in self.only if not header.endswith(NOT)]


class Choice(Struct, frozen=True):
    """One way to settle a stop. The stop's problem lists them as its value `choices`."""

    option: str
    """A field of `ReadOptions`."""
    value: str | bool | None = None
    """None where the user has to type it."""
    key: str | None = None
    """The role, header or attribute, for an option that takes pairs."""
    gives: Problem | None = None
    """What the quoted cell would become."""
    then: tuple[tuple["Choice", ...], ...] = ()
    """The choices of each further stop that the file would meet."""

    def applied(self, options: ReadOptions, typed: str | None = None) -> ReadOptions:
        """Add this choice to some options. `typed` is the user's text, where it needs one."""
        value: Any = typed if self.value is None else self.value
        held = getattr(options, self.option)
        if self.option == "missing":
            value = (*held.get(self.key, ()), value)
        elif self.option == "year" and value.isdecimal():
            value = int(value)
        if isinstance(held, dict):
            value = held | {self.key: value}
        elif isinstance(held, tuple):
            value = (*held, value)
        return structs.replace(options, **{self.option: value})

    @property
    def label(self) -> str:
        """The choice in words, for a form."""
        worded = self.option in _WORDED and isinstance(self.value, str)
        argument = words(f"value-{self.value}") if worded else self._argument
        return words(f"option-{self.option}", argument=argument)

    @property
    def flag(self) -> str:
        """The choice as it is typed in a shell."""
        text = shell_word(self._argument)
        return Problem.of(f"option-{self.option}", argument=text).advice or ""

    @property
    def _argument(self) -> str:
        value = words(f"typed-{self.option}") if self.value is None else self.value
        if self.key not in (None, EVERY):
            return f"{self.key}={value}"
        return "" if value is True else str(value)

    def __str__(self) -> str:
        line = words("choice-gives", flag=self.flag, gives=self.gives) if self.gives else self.flag
        for choices in self.then:
            line = words("choice-then", before=line, flags=" | ".join(c.flag for c in choices))
        return line


def shown(result: object) -> Problem:
    """Give a figure or a date as what a choice would make of a cell."""
    return Problem.of("gives-as-is", result=result)


def as_role(cell: str, role: str) -> Problem:
    """Give a cell as what a choice would make the zone, the year or the like."""
    return Problem.of("gives-role", cell=cell, role=Problem(f"role-{role}"))


def leave_out(header: str) -> Choice:
    return Choice("ignore", header, gives=Problem("gives-no-column"))


def weeks_choice(way: str) -> Choice:
    return Choice("weeks", way, gives=Problem(f"gives-{way}-weeks"))


def only_rows(header: str, labels: Iterable[str]) -> list[Choice]:
    return [Choice("only", label, header, Problem("gives-some-rows")) for label in labels]
