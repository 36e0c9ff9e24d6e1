"""How every command shows its result: as JSON for scripts, or as text for people."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
import typer

from yieldledger.errors import VerificationError
from yieldledger.problems import Problem, words
from yieldledger.problems.wording import one_line

T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

NOT_ESTABLISHED = 4
"""The exit code of a check in which nothing failed, but which falls short of a pass."""


def show(result: T, as_json: bool, lines: Callable[[T], Iterable[str | Problem]]) -> None:
    """Print a command's result, a Struct or dataclass that may hold paths and polars frames.

    In JSON, a problem stands as its sentence, and `details` gives its code, place and values.
    """
    if not as_json:
        say(lines(result))
        return
    details: list[dict[str, Any]] = []
    document = _worded(result, builtins(result), "", details)
    typer.echo(msgspec.json.encode(document | {"details": details} if details else document))


def say(lines: Iterable[str | Problem], err: bool = False) -> None:
    """Print each string as one line, so that users' text can't add a line or steer the terminal.

    Only a problem may take several: its breaks come from the catalogue.
    """
    for each in lines:
        for line in each.text.split("\n") if isinstance(each, Problem) else [each]:
            typer.echo(one_line(line), err=err)


def conclude(ok: bool, established: bool = True) -> None:
    """End a check with its exit code."""
    if not ok or not established:
        raise typer.Exit(NOT_ESTABLISHED if ok else VerificationError.exit_code)


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lay rows out under a header, in aligned columns."""
    cells = [["" if c is None else one_line(str(c)) for c in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def first(lines: Sequence[str], limit: int = 20) -> list[str]:
    """Cut a long list short, and say where the rest is."""
    if len(lines) <= limit + 1:
        return list(lines)
    return [*lines[:limit], "  " + words("list-cut-short", count=len(lines) - limit)]


def builtins(result: object) -> Any:
    """Turn a result into what JSON can hold."""
    return msgspec.to_builtins(result, enc_hook=_plain)


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dicts"):
        return value.to_dicts()
    return value.item() if hasattr(value, "item") else str(value)


def _worded(result: Any, plain: Any, path: str, details: list[dict[str, Any]]) -> Any:
    """Return `plain`, a result's builtins, with each problem as its sentence and in `details`."""
    if isinstance(result, Problem):
        details.append({"at": path} | plain)
        return result.text
    if isinstance(result, list | tuple):
        items = enumerate(zip(result, plain, strict=True))
        return [_worded(*item, f"{path}/{index}", details) for index, item in items]
    if isinstance(plain, dict):
        is_dict = isinstance(result, dict)
        parts = result.values() if is_dict else (getattr(result, key, None) for key in plain)
        pairs = zip(plain, parts, strict=True)
        return {key: _worded(part, plain[key], f"{path}/{key}", details) for key, part in pairs}
    return plain
