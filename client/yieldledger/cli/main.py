"""The `yieldledger` program: its commands, and the one place where errors become exit codes."""

import atexit
import gc
import sys
from importlib import metadata
from typing import Annotated

import msgspec
import typer

from yieldledger.cli import (
    auditing,
    backups,
    certifying,
    checking,
    disputing,
    identities,
    tracing,
    workspaces,
)
from yieldledger.cli.output import say
from yieldledger.errors import YieldLedgerError


def build() -> typer.Typer:
    """Gather this package's commands and those that the packages above it add."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, callback=_program)
    modules = (workspaces, certifying, checking, disputing, tracing, auditing, identities, backups)
    for module in modules:
        app.add_typer(module.app)
    for plugin in metadata.entry_points(group="yieldledger.commands"):
        app.add_typer(plugin.load())
    return app


def main() -> None:
    # Libraries make millions of lasting objects as they load. Searching those for cycles, then and
    # again at exit, would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        build()(prog_name="yieldledger")
    except YieldLedgerError as error:
        say([f"Error: {error}"], err=True)
        if "--json" in sys.argv:
            typer.echo(msgspec.json.encode({"error": error.message, "advice": error.advice}))
        sys.exit(error.exit_code)


def _print_version(asked: bool) -> None:
    if asked:
        say([f"yieldledger {metadata.version('yieldledger')}"])
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Crop-yield forecasts that anyone can trace to signed data.

    Exit codes: 0 fine, 1 verification failed, 2 bad input or refused, 3 out of reach.
    """
