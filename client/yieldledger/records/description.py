"""What a dataset says about itself. It is certified with every batch."""

from typing import Any, Literal

from msgspec import Struct

from yieldledger.problems import Problem

Aggregate = Literal["sum", "mean", "min", "max", "last"]


class Attribute(Struct, frozen=True, omit_defaults=True):
    """One measured thing, such as `rain_mm`."""

    type: Literal["number", "text"]
    unit: str | None = None
    aggregate: Aggregate = "mean"
    """How its periods combine into a month or a season."""
    static: bool = False
    """Its cells belong to no year, as soil's do."""


class Origin(Struct, frozen=True, omit_defaults=True):
    """A public file that a dataset was made from."""

    producer: str
    address: str
    licence: str
    retrieved: str
    """When it was downloaded, in ISO 8601."""
    sha256: str
    request: dict[str, str | int] = {}
    """On a dataset's first origin, what `pull` was asked for, so that it can ask again."""


class Description(Struct, frozen=True, omit_defaults=True):
    """A dataset's attributes, its one crop and season, and where it comes from."""

    attributes: dict[str, Attribute]
    crop: str | None = None
    season: str | None = None
    producer: str | None = None
    """Who measured it, where that isn't the signer."""
    synthetic: bool = False
    layout: dict[str, Any] = {}
    """The reading options that its files need, remembered for the next file."""
    months: str | None = None
    """The season's first and last month, as `10-03`, where its files' rows run over New Year."""
    within: dict[str, str] = {}
    """For a zone's key, the key of the wider zone that holds it, where an export's codes say so."""
    origins: tuple[Origin, ...] = ()


def unsaid(old: Description, new: Description) -> list[Problem]:
    """List what `old` states and `new` states otherwise. Filling a blank changes nothing."""

    def statements(description: Description) -> dict[tuple[str, str | None], object]:
        fields = ("crop", "season", "producer", "synthetic")
        return {(field, None): getattr(description, field) for field in fields} | {
            (field, name): getattr(attribute, field)
            for name, attribute in description.attributes.items()
            for field in ("unit", "aggregate")
        }

    now = statements(new)
    return [
        Problem.of(
            "redescribed",
            what=Problem.of(f"described-{field}", name=name),
            was=was,
            now=now.get((field, name)),
        )
        for (field, name), was in statements(old).items()
        if was is not None and was != now.get((field, name))
    ]
