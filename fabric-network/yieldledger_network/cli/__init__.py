"""The commands that this package adds to `yieldledger`."""

import sys

import typer

from yieldledger.cli.options import ADMINISTRATORS
from yieldledger.errors import InputError
from yieldledger_network.cli import consortium, doctor, network, node


def _require_posix() -> None:
    if sys.platform == "win32":
        raise InputError("needs-posix")


app = typer.Typer(rich_help_panel=ADMINISTRATORS)
for name, group in {"network": network, "node": node, "consortium": consortium}.items():
    app.add_typer(group.app, name=name, help=group.__doc__, callback=_require_posix)
app.command()(doctor.doctor)
