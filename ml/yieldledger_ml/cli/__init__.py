"""The commands that this package adds to `yieldledger`."""

import typer

from yieldledger_ml.cli import modelling

app = typer.Typer()
app.add_typer(modelling.app)
