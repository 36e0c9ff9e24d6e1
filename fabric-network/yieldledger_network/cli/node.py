"""Run your organisation's own peer, orderer and chaincode service."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yieldledger.cli.options import PassphraseFile, passphrase
from yieldledger.cli.output import Json, show
from yieldledger.problems import Problem, words
from yieldledger_network.cli.options import (
    HERE,
    Fingerprint,
    Folder,
    confirming,
    open_node,
    problem_lines,
)

if TYPE_CHECKING:
    from yieldledger_network.hosting import Changed, Enrolment

app = typer.Typer(no_args_is_help=True)

_HOST = typer.Option(help="The name or IPv4 address at which the other members reach this host.")
_PORT = typer.Option(min=1024, max=65_532, help="The first of four ports.")


@app.command()
def init(
    org: Annotated[str, typer.Option(help="Your organisation's name on the ledger.")],
    host: Annotated[str | None, _HOST] = None,
    port: Annotated[int, _PORT] = 7050,
    store: Annotated[str | None, typer.Option(help="A folder or s3:// URL for values.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="As for an auditor.")] = False,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Make your keys and member file. Without --host, you run no services and have no vote.

    Example: yieldledger node init --org weather --host weather.example
    """
    from yieldledger_network import hosting

    result = hosting.init(folder, org, host, port, store, writer=not read_only)
    show(result, as_json, _enrolment_lines)


@app.command()
def join(
    proposal: Annotated[Path, typer.Argument(help="The proposal that lets you in.")],
    fingerprint: Fingerprint = None,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Start your services, join the channel and make your workspace.

    Example: yieldledger node join founding.json
    """
    from yieldledger_network import hosting

    show(hosting.join(open_node(folder), proposal, confirming(fingerprint)), as_json, _ready_lines)


@app.command()
def up(folder: Folder = HERE, as_json: Json = False) -> None:
    """Start the services that have stopped, and restart those that an upgrade has changed.

    Example: yieldledger node up
    """
    from yieldledger_network import hosting

    show(hosting.up(open_node(folder)), as_json, _ready_lines)


@app.command()
def down(folder: Folder = HERE, as_json: Json = False) -> None:
    """Stop your services. The ledger stays.

    Example: yieldledger node down
    """
    from yieldledger_network import hosting

    node = open_node(folder)
    hosting.down(node)
    show({"stopped": node.folder}, as_json, lambda _: [words("nodes-stopped", folder=node.folder)])


@app.command()
def units(
    out: Annotated[Path, typer.Option(help="The folder to write them in.")],
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Write the systemd units that keep your services running.

    Example: yieldledger node units --out units
    """
    from yieldledger_network.units import write_units

    files = write_units(open_node(folder), out)
    told = words("units-written", folder=out, target=files[-1].name)
    show({"units": files}, as_json, lambda _: [told])


@app.command()
def renew(
    authorities: Annotated[
        bool, typer.Option("--authorities", help="Renew your certificate authorities too.")
    ] = False,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Renew the certificates of your services, admin and users, even if they have expired.

    Example: yieldledger node renew
    """
    from yieldledger_network import hosting

    result = hosting.renew(open_node(folder), authorities=authorities)
    show(result, as_json, lambda _: [words("certificates-renewed")])


@app.command()
def backup(
    out: Annotated[Path, typer.Option(help="The file to write.")],
    passphrase_file: PassphraseFile = None,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Save your keys, ledger and workspace in one encrypted file. Your services pause meanwhile.

    Example: yieldledger node backup --out weather.backup
    """
    from yieldledger_network import backups

    result = backups.backup(open_node(folder), out, passphrase(passphrase_file, new=True))
    show(result, as_json, lambda _: [words("node-backed-up", file=out)])


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="What `node backup` wrote.")],
    host: Annotated[str | None, _HOST] = None,
    port: Annotated[int | None, _PORT] = None,
    majority_lost: Annotated[
        bool, typer.Option("--majority-lost", help="Too few members are left to vote you back in.")
    ] = False,
    passphrase_file: PassphraseFile = None,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Bring a node back on a new host, under its old address unless you give another.

    Example: yieldledger node restore weather.backup --host spare.example
    """
    from yieldledger_network import backups

    secret = passphrase(passphrase_file, new=False)
    node = backups.restore(file, folder, secret, host, port, keep_seat=majority_lost)
    unseated = node.settings.stage == "restored"
    told = Problem.of("node-restored" if unseated else "node-restored-whole", folder=node.folder)
    result = {"folder": node.folder, "needs_move": unseated}
    show(result, as_json, lambda _: problem_lines([told]))


def _enrolment_lines(result: "Enrolment") -> Iterator[str]:
    yield words("member-file-written", file=result.file)
    if result.addresses:
        yield words("addresses-to-open", addresses=result.addresses)
    yield words("member-fingerprint", fingerprint=result.fingerprint)


def _ready_lines(result: "Changed") -> Iterator[str]:
    yield words("node-ready", folder=result.workspace)
    yield f"Checkpoint: {result.checkpoint}"
