"""What is to be forecast, and from which part of the data."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self, TypedDict, Unpack

from msgspec import Struct
from msgspec.structs import replace

from yieldledger import InputError, attribute_name
from yieldledger.records.table import Table
from yieldledger_ml.data.season import Season


class Exclusion(NamedTuple):
    """A yield that an analyst keeps out of training, and why."""

    zone: str
    year: int
    reason: str


class TaskOptions(TypedDict, total=False):
    """The keywords that every function which fits a model takes."""

    months: str | None
    """The season's first and last month, as `MM-MM`. `11-06` spans New Year."""
    until: str | None
    """The in-season cut-off, as `MM-DD`."""
    exclude: Iterable[tuple[str, int, str]]
    """Zone, year and reason."""
    area: str | None
    """The column that weights the national figure, where its name doesn't show it."""
    leave_out: Iterable[str]
    trust: Iterable[str]
    """Columns that the leak guards should let through."""
    zone_table: str | None
    """The dataset that gives zones' aliases, parents and successors."""


class Task(Struct, frozen=True, omit_defaults=True):
    """`TaskOptions`, checked and in order, as a model keeps them."""

    target: str
    season: Season = Season()
    exclusions: tuple[Exclusion, ...] = ()
    area: str | None = None
    leave_out: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    zone_table: str | None = None
    own_season: bool = False
    """Whether `season` is to give way to one that a dataset remembers."""
    of_format_1: bool = False
    """Release 0.2.0 fitted with a few false readings, and perhaps with its area as a predictor."""

    @classmethod
    def of(cls, target: str, **options: Unpack[TaskOptions]) -> Self:
        if unknown := options.keys() - TaskOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        exclusions = sorted({Exclusion(*one) for one in options.get("exclude", ())})
        for zone, year, reason in exclusions:
            if not reason.strip():
                raise InputError("exclusion-needs-reason", zone=zone, year=year)
        return cls(
            target,
            Season.parse(options.get("months"), options.get("until")),
            tuple(exclusions),
            options.get("area"),
            tuple(sorted(set(several(options.get("leave_out", ()))))),
            tuple(sorted(set(several(options.get("trust", ()))))),
            options.get("zone_table"),
            own_season=options.get("months") is None,
        )

    def in_season_of(self, tables: Mapping[str, Table]) -> Self:
        """Where no months were given, take those of the target's dataset, or else of another."""
        if not self.own_season:
            return self
        dataset, _, name = self.target.rpartition(":")

        def lacks_target(one: str) -> bool:
            names = tables[one].description.attributes
            return one != dataset if dataset else attribute_name(name) not in names

        remembered = (tables[one].description.months for one in sorted(tables, key=lacks_target))
        season = Season.parse(next(filter(None, remembered), None), self.season.cut_off)
        return replace(self, season=season, own_season=False)


def several(names: str | Iterable[str]) -> list[str]:
    """One name is a list of one, not of its letters."""
    return [names] if isinstance(names, str) else list(names)
