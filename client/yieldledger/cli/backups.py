"""Commands that back a workspace up, and bring it back."""

from pathlib import Path
from typing import Annotated

import typer

import yieldledger
from yieldledger.cli.options import OFFICERS
from yieldledger.cli.output import Json, show

app = typer.Typer(rich_help_panel=OFFICERS)


@app.command()
def backup(
    out: Annotated[Path, typer.Option(help="A new file to write.")], as_json: Json = False
) -> None:
    """Write this workspace's keys, ledger and store to one private file.

    Example: yieldledger backup --out statistics.backup
    """
    done = yieldledger.backup(out)
    lines = [
        f"Backed up the workspace of {done.org} to {out}",
        "It holds private keys and values, unencrypted: keep it as safe as the workspace.",
        *done.notes,
        f"Checkpoint: {done.checkpoint}",
    ]
    show(done, as_json, lambda _: lines)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `backup`.")],
    checkpoint: Annotated[
        str | None, typer.Option(help="Refuse a backup from before this checkpoint.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a workspace in this folder from a backup. One that is here is never overwritten.

    Example: yieldledger restore statistics.backup
    """
    done = yieldledger.restore(file, checkpoint=checkpoint)
    lines = [
        f"Restored the workspace of {done.org} in {done.home}, as it was when backed up.",
        *done.notes,
        f"Checkpoint: {done.checkpoint}",
    ]
    show(done, as_json, lambda _: lines)
