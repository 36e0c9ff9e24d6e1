"""The commands that this package adds to `yieldledger`."""

import typer

from yieldledger.cli.options import ANALYSTS
from yieldledger_ml.cli import (
    accountability,
    explaining,
    federation,
    modelling,
    outlook,
    reporting,
    starting,
    studies,
)

app = typer.Typer(rich_help_panel=ANALYSTS)
app.add_typer(starting.app)
app.add_typer(outlook.app)
app.add_typer(modelling.app)
app.add_typer(explaining.app)
app.add_typer(reporting.app)
app.add_typer(studies.app)
app.add_typer(accountability.app)
app.add_typer(federation.app, name="federate", help=federation.__doc__)
