"""Commands that back a workspace up, and bring it back."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.options import OFFICERS, PassphraseFile, passphrase
from yieldledger.cli.output import Json, show
from yieldledger.problems import Problem, words

if TYPE_CHECKING:
    from yieldledger import Backup

app = typer.Typer(rich_help_panel=OFFICERS)

Incomplete = Annotated[
    bool,
    typer.Option(
        "--incomplete", help="Go on even if objects are missing, altered or out of reach."
    ),
]


@app.command()
def backup(
    out: Annotated[Path, typer.Option(help="A new file to write.")],
    passphrase_file: PassphraseFile = None,
    encrypt: Annotated[bool, typer.Option(help="Encrypt it with a passphrase.")] = True,
    incomplete: Incomplete = False,
    as_json: Json = False,
) -> None:
    """Check this workspace's keys, ledger and store, and write them to one encrypted file.

    Example: yieldledger backup --out statistics.backup
    """
    workspace = yieldledger.Workspace.open()
    given = passphrase(passphrase_file, new=True) if encrypt or passphrase_file else None
    done = yieldledger.backup(
        out, passphrase=given, encrypt=encrypt, incomplete=incomplete, workspace=workspace
    )
    lines = [
        words("backed-up", org=done.org, file=out),
        words("backup-is-encrypted" if encrypt else "backup-is-clear"),
    ]
    show(done, as_json, lambda _: [*lines, *_remarks(done)])


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `backup`.")],
    passphrase_file: PassphraseFile = None,
    checkpoint: Annotated[
        str | None, typer.Option(help="Refuse a backup from before this checkpoint.")
    ] = None,
    incomplete: Incomplete = False,
    as_json: Json = False,
) -> None:
    """Make a workspace in this folder from a backup. One that is here is never overwritten.

    Example: yieldledger restore statistics.backup
    """
    given = passphrase(passphrase_file, new=False) if yieldledger.needs_passphrase(file) else None
    done = yieldledger.restore(file, passphrase=given, checkpoint=checkpoint, incomplete=incomplete)
    restored = words("restored", org=done.org, folder=done.home)
    show(done, as_json, lambda _: [restored, *_remarks(done)])


def _remarks(done: "Backup") -> Iterator[str | Problem]:
    if done.damage:
        yield Problem.of("backup-lacks", damage=done.damage)
    yield from done.notes
    yield f"Checkpoint: {done.checkpoint}"
