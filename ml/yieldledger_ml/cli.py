"""The commands that this package adds to `yieldledger`."""

import typer

app = typer.Typer()
