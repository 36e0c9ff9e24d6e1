"""What every source is asked, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import NamedTuple, Self

import polars as pl
import pycountry
from msgspec import Struct

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import ReadOptions
from yieldledger.records.description import Origin
from yieldledger.records.table import Table
from yieldledger.sources.download import Downloader

_NO_FIGURE = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "none"]


class Country(NamedTuple):
    iso3: str
    iso2: str
    name: str

    @classmethod
    def of(cls, code_or_name: str) -> Self:
        try:
            found = pycountry.countries.lookup(code_or_name.strip())
        except LookupError:
            raise InputError("no-such-country", country=code_or_name) from None
        return cls(found.alpha_3, found.alpha_2, getattr(found, "common_name", found.name))


class Request(Struct, frozen=True, omit_defaults=True):
    """What to pull. A dataset keeps it, so that it can be pulled again."""

    source: str
    country: str
    level: int | None = None
    crop: str | None = None
    season: str | None = None
    release: str | None = None
    mirror: str | None = None


@dataclass(frozen=True)
class Job:
    request: Request
    web: Downloader
    held: Table | None = None
    """What the dataset holds already."""
    whole: bool = False
    """Whether to ask for the whole history, even of a source that can give the latest alone."""
    yields: Sequence[Table] = ()
    """The statistics whose zones a zone table is to join."""

    @property
    def country(self) -> Country:
        return Country.of(self.request.country)


@dataclass(frozen=True)
class Extract:
    """A source's figures for one dataset."""

    request: Request
    """With whatever the source chose where it was not told."""
    frame: pl.DataFrame
    """`zone`, then `date` or `year` or neither, then the attributes."""
    origins: list[Origin]
    options: ReadOptions = field(default_factory=ReadOptions)
    part: str = ""
    """What tells it from the request's other extracts."""
    since: int | None = 0
    """From this year on, what `frame` lacks has been dropped by the source. None if nothing has."""
    notes: list[Problem] = field(default_factory=list)
    months: str | None = None
    """A crop's season."""
    outlines: bytes | None = None
    """A zone table's map, as GeoJSON."""
    outline_level: int | None = None
    proposals: pl.DataFrame | None = None
    """The rows that a zone table would have if its near matches were right."""


Source = Callable[[Job], list[Extract]]


def today() -> date:
    return datetime.now(UTC).date()


def number(name: str) -> pl.Expr:
    """A column of text as figures. Codes such as -999 are none, and other text is an error."""
    text = pl.col(name).str.strip_chars()
    figure = pl.when(~text.is_in(_NO_FIGURE)).then(text).cast(pl.Float64)
    return pl.when(figure > -99, figure.is_finite()).then(figure).alias(name)


def stalled(frame: pl.DataFrame, producer: str, days: int) -> list[Problem]:
    """Name a source whose latest figure is over so many days old."""
    latest: date = frame.select(pl.max("date")).item()
    age = (today() - latest).days
    found = Problem.of("source-stalled", producer=producer, latest=latest.isoformat(), days=age)
    return [found] if age > days else []
