"""The commands that this package adds to `yieldledger`."""

import typer

from yieldledger.cli.options import ADMINISTRATORS
from yieldledger_network.cli import consortium, doctor, network, node
from yieldledger_network.cli.options import require_posix

app = typer.Typer(rich_help_panel=ADMINISTRATORS)
for name, group in {"network": network, "node": node, "consortium": consortium}.items():
    app.add_typer(group.app, name=name, help=group.__doc__, callback=require_posix)
app.command()(doctor.doctor)
