"""The months that belong to a harvest, and the day up to which they are known."""

import calendar
import re
from typing import Self

from msgspec import Struct

from yieldledger.errors import InputError


def days_in(month: int) -> int:
    """A month's length in a common year. 29 February counts as the 28th throughout."""
    return calendar.monthrange(2001, month)[1]


class Season(Struct, frozen=True):
    """Months `first` to `last`. A season that spans New Year takes the year in which it ends."""

    first: int = 1
    last: int = 12
    until: tuple[int, int] | None = None
    """The month and day of the cut-off, in every year alike."""

    @classmethod
    def parse(cls, months: str | None = None, until: str | None = None) -> Self:
        """Read `months` as `MM-MM` and `until` as `MM-DD`."""
        first, last = _pair(months or "01-12")
        if not (1 <= first <= 12 and 1 <= last <= 12):
            raise InputError("bad-season", months=months)
        if until is None:
            return cls(first, last)
        month, day = _pair(until)
        if not (1 <= month <= 12 and 1 <= day <= calendar.monthrange(2000, month)[1]):
            raise InputError("bad-cut-off", until=until)
        if month not in cls(first, last).months:
            raise InputError("cut-off-outside-season", until=until, months=months)
        return cls(first, last, (month, min(day, days_in(month))))

    @property
    def months(self) -> list[int]:
        """The season's months in order, as far as the cut-off."""
        last = self.until[0] if self.until else self.last
        return [(self.first + step - 1) % 12 + 1 for step in range((last - self.first) % 12 + 1)]

    @property
    def cut_off(self) -> str | None:
        """The cut-off as `MM-DD`."""
        return f"{self.until[0]:02}-{self.until[1]:02}" if self.until else None

    def last_day(self, month: int) -> int:
        """The last day of `month` that is known by the cut-off."""
        return self.until[1] if self.until and self.until[0] == month else days_in(month)


def _pair(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d\d?)-(\d\d?)", text.strip())
    return (int(match[1]), int(match[2])) if match else (0, 0)
