from msgspec import Struct


class Finding(Struct, frozen=True):
    """Something that looks wrong. It is stored with its batch; the ledger gets only its code."""

    code: str
    zone: str | None
    """The zone's key, or None where it concerns the whole file."""
    year: int | None
    """None where it concerns all of the zone's years, or static data."""
    attribute: str | None
    message: str
    """A whole sentence, which names the zone and the year."""
