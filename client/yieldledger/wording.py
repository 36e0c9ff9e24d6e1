"""Writing counts and years for people."""

from collections.abc import Iterable
from itertools import groupby


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spans(years: Iterable[int | None]) -> str:
    """Write years as `static, 2001-2004, 2008`."""
    given = set(years)
    parts = ["static"] if None in given else []
    for _, run in groupby(enumerate(sorted(filter(None, given))), lambda pair: pair[1] - pair[0]):
        start, *rest = (year for _, year in run)
        parts.append(f"{start}-{rest[-1]}" if rest else str(start))
    return ", ".join(parts)
