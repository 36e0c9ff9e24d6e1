"""How every command shows its result: as JSON for scripts, or as text for people."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath
from typing import Annotated, Any, TypeVar

import msgspec
import typer

T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def show(result: T, as_json: bool, lines: Callable[[T], Iterable[str]]) -> None:
    """Print a command's result, a Struct or dataclass that may hold paths and polars frames."""
    if as_json:
        typer.echo(msgspec.json.encode(result, enc_hook=_plain))
    else:
        say(lines(result))


def say(lines: Iterable[str], err: bool = False) -> None:
    """Print lines as they are: nothing in users' text can steer the terminal."""
    for line in lines:
        typer.echo(_CONTROL.sub("\ufffd", line), err=err)


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lay rows out under a header, in aligned columns."""
    cells = [list(header), *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def first(lines: Sequence[str], limit: int = 20) -> list[str]:
    """Cut a long list short, and say where the rest is."""
    rest = [f"  ... and {len(lines) - limit:,} more (--json lists them all)"]
    return [*lines[:limit], *rest] if len(lines) > limit + 1 else list(lines)


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, PurePath) else value.to_dicts()
