"""The options that say how to read a file, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

import typer

from yieldledger.errors import InputError
from yieldledger.reading import ReadOptions
from yieldledger.reading.options import EVERY, NOT, Remembered


def _option(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    panel = "Reading the file (an ordinary one needs none of these)"
    return Annotated[kind, typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)]


_Text, _Texts = str | None, list[str] | None

_OPTIONS = {
    "zone": _option(_Text, "--zone", "NAME", "The place, where the file names none."),
    "year": _option(int | None, "--year", "YEAR", "The year, where the file names none."),
    "attribute": _option(
        _Text, "--attribute", "NAME", "What unnamed values are, such as 'yield (kg/ha)'."
    ),
    "split_by": _option(
        _Text, "--split-by", "HEADER", "Make a dataset of each crop, season, sheet or value."
    ),
    "crop": _option(_Text, "--crop", "NAME", "The dataset's crop; chooses it among several."),
    "season": _option(_Text, "--season", "NAME", "The dataset's season; chooses it likewise."),
    "sheet": _option(_Text, "--sheet", "NAME", "Read only this sheet."),
    "only": _option(_Texts, "--only", "HEADER[!]=VALUE", "Read only these rows, or all others."),
    "ignore": _option(_Texts, "--ignore", "HEADER", "Leave this column out."),
    "fill_down": _option(
        _Texts, "--fill-down", "HEADER", "This column's empty cells repeat the label above."
    ),
    "columns": _option(
        _Texts, "--column", "ROLE=HEADER", "The column of the zone, year, date, value..."
    ),
    "zones_across": _option(bool, "--zones-across", None, "Each column is a zone."),
    "file_names": _option(
        _Text, "--file-names", "PATTERN", "What files' names say, such as '{zone}_{attribute}'."
    ),
    "keep": _option(
        Literal["first", "last"] | None, "--keep", None, "Which of two rows for one cell counts."
    ),
    "encoding": _option(_Text, "--encoding", "NAME", "Where it isn't UTF-8, UTF-16 or cp1252."),
    "decimal": _option(
        _Texts, "--decimal", "[ATTRIBUTE=]point|comma", "The decimal mark, of all or of one."
    ),
    "date_order": _option(
        Literal["dmy", "mdy"] | None, "--date-order", None, "How to read 03/04/2024."
    ),
    "harvest_year": _option(
        Literal["first", "second"] | None, "--harvest-year", None, "Which year 2023/24 is."
    ),
    "year_is": _option(
        Literal["harvest", "sowing", "calendar"] | None,
        "--year-is",
        None,
        "Which year a row gives, where its months run over New Year.",
    ),
    "figures": _option(
        Literal["yearly", "dated"] | None,
        "--figures",
        None,
        "Whether a year's only figure, beside a month or date, is the whole year's.",
    ),
    "dekad_day": _option(
        Literal["first", "last"] | None, "--dekad-day", None, "Date dekads by this day."
    ),
    "pentads": _option(Literal["72", "73"] | None, "--pentads", None, "How many a year has."),
    "weeks": _option(Literal["january", "iso"] | None, "--weeks", None, "Where week 1 begins."),
    "missing": _option(
        _Texts, "--missing", "ATTRIBUTE=MARK", "A mark for 'no figure'; MARK alone is for all."
    ),
    "text": _option(_Texts, "--text", "ATTRIBUTE", "Keep this attribute as text."),
    "units": _option(_Texts, "--unit", "ATTRIBUTE=UNIT", "A unit that the header doesn't give."),
    "aggregates": _option(
        _Texts, "--aggregate", "ATTRIBUTE=HOW", "Combine periods by sum, mean, min, max or last."
    ),
    "producer": _option(_Text, "--producer", "NAME", "Who measured it, if not the signer."),
    "synthetic": _option(bool, "--synthetic", None, "The data is generated, not measured."),
    "forget": _option(
        _Texts,
        "--forget",
        "OPTION",
        "Drop what the dataset remembers of an option, such as ignore.",
    ),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every reading option in place of its parameter `options: ReadOptions`.

    A command that has a parameter of the same name, such as `year`, keeps its own.
    """
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for name, parameter in signature.parameters.items() if name != "options"]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if getattr(ReadOptions(), name) is False else None,
            annotation=annotation,
        )
        for name, annotation in _OPTIONS.items()
        if name not in signature.parameters
    ]

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {parameter.name: arguments.pop(parameter.name) for parameter in added}
        command(**arguments, options=_read_options(given))

    with_options.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_options


def _read_options(given: dict[str, Any]) -> ReadOptions:
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() & {"columns", "units", "aggregates"}:
        given[name] = dict(map(_pair, given[name]))
    only: dict[str, str] = {}
    for header, label in map(_pair, given.pop("only", ())):
        adds = header.endswith(NOT) and header in only
        only[header] = f"{only[header]},{label}" if adds else label
    missing: dict[str, tuple[str, ...]] = {}
    for text in given.pop("missing", ()):
        attribute, mark = _pair(text) if "=" in text else (EVERY, text)
        missing[attribute] = (*missing.get(attribute, ()), mark)
    forget = tuple(map(_remembered, given.pop("forget", ())))
    marks = dict(_pair(text) if "=" in text else (EVERY, text) for text in given.pop("decimal", ()))
    given |= {"decimal": marks.pop(EVERY, None), "decimals": marks}
    return ReadOptions(**given, only=only, missing=missing, forget=forget)


def _remembered(flag: str) -> Remembered:
    names: dict[str, Remembered] = {
        name.replace("columns", "column").replace("_", "-"): name for name in get_args(Remembered)
    }
    if (name := names.get(flag.lstrip("-"))) is None:
        raise InputError("cannot-forget", option=flag, options=list(names))
    return name


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError("option-needs-pair", text=text)
    return name.strip(), value.strip()
