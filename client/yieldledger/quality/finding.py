"""What a quality check reports."""

from typing import Self

from msgspec import Struct

from yieldledger.problems import Problem, speaking

GRAVITY = (
    *("impossible", "yield-unlike-ratio", "harvest-before-planting", "factor-of-ten", "stray-year"),
    *("look-alike-zone", "total-with-parts", "copied-run", "zero-yield"),
)
"""The codes of findings, the worst first."""


class Finding(Struct, frozen=True):
    """Something that looks wrong. It is stored with its batch; the ledger gets only its code."""

    code: str
    zone: str | None
    """The zone's key, or None where it concerns the whole file."""
    year: int | None
    """None where it concerns all of the zone's years, or static data."""
    attribute: str | None
    message: str
    """A whole sentence in English, which names the zone and the year."""
    period: str | None = None
    """With the zone, the year and the attribute, the cell. None where it is about several."""
    problem: Problem | None = None
    """The message as data. Findings that 0.2.0 stored have none."""

    @classmethod
    def of(
        cls,
        code: str,
        problem: Problem,
        zone: str | None = None,
        year: int | None = None,
        attribute: str | None = None,
        period: str | None = None,
    ) -> Self:
        """The problem's values must be plain, since it is stored as JSON."""
        with speaking("en"):
            return cls(code, zone, year, attribute, problem.text, period, problem)

    @property
    def text(self) -> str:
        """The message in the current language."""
        return self.problem.text if self.problem else self.message

    def __hash__(self) -> int:
        return hash((self.code, self.message))
