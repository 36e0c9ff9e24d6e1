"""What a dataset says about itself. It is certified with every batch."""

from typing import Any, Literal

from msgspec import Struct

Aggregate = Literal["sum", "mean", "min", "max", "last"]


class Attribute(Struct, frozen=True, omit_defaults=True):
    """One measured thing, such as `rain_mm`."""

    type: Literal["number", "text"]
    unit: str | None = None
    aggregate: Aggregate = "mean"
    """How its periods combine into a month or a season."""
    static: bool = False
    """Its cells belong to no year, as soil's do."""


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
