"""Writing counts, years and users' own text for people."""

import re
import shlex
import sys
from collections.abc import Iterable
from itertools import groupby

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def one_line(text: str) -> str:
    """Spell out line breaks and control characters, so that text can't pass for lines of ours."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(text: str) -> str:
    """A user's text on one line, between quotes that it can't close."""
    return '"' + one_line(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def shell_word(text: str) -> str:
    """Text as it is typed in a command. Windows's Command Prompt knows only double quotes."""
    if re.fullmatch(r"[\w=+/.,:-]*", text):
        return text
    if sys.platform == "win32":
        return '"' + text.replace('"', '""') + '"'
    return shlex.quote(text) if re.search(r'[$`"\\!]', text) else f'"{text}"'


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
