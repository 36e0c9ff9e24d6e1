"""The catalogue's entries, and the language that they are wanted in."""

import tomllib
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NotRequired, TypedDict

_FOLDER = Path(__file__).parent
LANGUAGES = tuple(sorted(file.parent.name for file in _FOLDER.glob("*/common.toml")))

_language = ContextVar("language", default="en")
language = _language.get


class Wording(TypedDict):
    text: str
    """What is wrong. It names no flag, since the browser shows it too."""
    advice: NotRequired[str]
    """What to do about it on the command line."""


@contextmanager
def speaking(wanted: str) -> Iterator[None]:
    """Word problems in this language, within the block and its thread."""
    token = _language.set(wanted)
    try:
        yield
    finally:
        _language.reset(token)


@cache
def entry(language: str, code: str) -> Wording:
    """Find a code's words. Parsing is slow, so only a file that may define the code is parsed."""
    starts = f"[{code}]", f"\n{code}."
    files = (_parsed(text) for text in _texts(language) if any(map(text.__contains__, starts)))
    return ChainMap(*files)[code]


@cache
def _texts(language: str) -> list[str]:
    return [file.read_text("utf-8") for file in (_FOLDER / language).glob("*.toml")]


@cache
def _parsed(text: str) -> dict[str, Wording]:
    return tomllib.loads(text)
