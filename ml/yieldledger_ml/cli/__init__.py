"""The commands that this package adds to `yieldledger`."""

import typer

from yieldledger_ml.cli import modelling, reporting

app = typer.Typer()
app.add_typer(modelling.app)
app.add_typer(reporting.app)
