"""Options that several commands take, and the groups under which help lists commands."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from yieldledger.errors import InputError
from yieldledger.problems import words
from yieldledger.storage.files import read_file
from yieldledger.storage.windows import is_console

OFFICERS = "For those who hold the figures"
ANALYSTS = "For analysts"
AUDITORS = "For auditors"
ADMINISTRATORS = "For administrators"
"""Give one as `rich_help_panel`, to a command or to the `Typer` that holds several."""

DatasetName = Annotated[
    str, typer.Option("--dataset", help="NAME for your own dataset, ORG/NAME for another's.")
]
Reason = Annotated[str, typer.Option(help="Why. Kept in the store, with its seal on the ledger.")]
AsOf = Annotated[
    int | None, typer.Option(metavar="HEIGHT", help="Use the ledger as it stood at this height.")
]
Zones = Annotated[list[str] | None, typer.Option("--zone", help="A zone. Repeat it for more.")]
Years = Annotated[
    list[int] | None, typer.Option("--year", min=1, max=9999, help="A year. Repeat it for more.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask before going on.")]
PassphraseFile = Annotated[
    Path | None,
    typer.Option(help="Its first line is the passphrase. Or set YIELDLEDGER_PASSPHRASE."),
]


def at_terminal() -> bool:
    """Whether there is somebody to ask."""
    return sys.stdin.isatty() and is_console(0)


def passphrase(file: Path | None, new: bool) -> str:
    """Take it from a file, the environment or the terminal: other users can see arguments."""
    if file:
        try:
            return (read_file(file).decode("utf-8-sig").splitlines() or [""])[0]
        except UnicodeDecodeError as error:
            raise InputError("passphrase-not-utf8", file=file) from error
    if given := os.environ.get("YIELDLEDGER_PASSPHRASE"):
        return given
    if not at_terminal():
        raise InputError("passphrase-needed")
    typed: str = typer.prompt(words("passphrase-prompt"), hide_input=True, err=True)
    if new and typed != typer.prompt(words("passphrase-again"), hide_input=True, err=True):
        raise InputError("passphrases-differ")
    return typed
