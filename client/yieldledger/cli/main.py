"""The `yieldledger` program: its commands, and the one place where errors become exit codes."""

import sys
from importlib.metadata import entry_points

import typer

from yieldledger.cli.output import say
from yieldledger.errors import YieldLedgerError


def build() -> typer.Typer:
    """Gather this package's commands and those that the packages above it add."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    for plugin in entry_points(group="yieldledger.commands"):
        app.add_typer(plugin.load())
    return app


def main() -> None:
    try:
        build()()
    except YieldLedgerError as error:
        say([f"Error: {error}"], err=True)
        sys.exit(error.exit_code)
