"""Run a Hyperledger Fabric network of three institutions on this machine."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yieldledger.cli.options import at_terminal
from yieldledger.cli.output import Json, columns, show
from yieldledger.errors import InputError, UnreachableError
from yieldledger.problems import Problem, words
from yieldledger_network.cli.options import problem_lines

if TYPE_CHECKING:
    from yieldledger_network.local import NetworkStatus

app = typer.Typer(no_args_is_help=True)

Folder = Annotated[Path, typer.Option("--dir", help="The network's folder.")]
DEFAULT = Path("network")


@app.command()
def up(
    folder: Folder = DEFAULT,
    port: Annotated[
        int | None,
        typer.Option(min=1024, max=65_524, help="The first of twelve ports, for a new network."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Start the network, or whatever part of it has stopped. Each member gets a workspace.

    Example: yieldledger network up --dir network
    """
    from yieldledger_network import local

    show(local.up(folder, port), as_json, _lines)


@app.command()
def down(folder: Folder = DEFAULT, as_json: Json = False) -> None:
    """Stop the network. Its ledger stays.

    Example: yieldledger network down --dir network
    """
    from yieldledger_network import local

    show(local.down(folder), as_json, lambda s: [words("nodes-stopped", folder=s.folder)])


@app.command()
def status(folder: Folder = DEFAULT, as_json: Json = False) -> None:
    """List the nodes and workspaces. Exits with 3 unless every node answers, and is current.

    Example: yieldledger network status --dir network
    """
    from yieldledger_network import local

    result = local.status(folder)
    show(result, as_json, _lines)
    if not result.running:
        raise typer.Exit(UnreachableError.exit_code)


@app.command()
def wipe(
    folder: Folder = DEFAULT,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask.")] = False,
    as_json: Json = False,
) -> None:
    """Stop the network, and delete its ledger, keys, store and workspaces for good.

    Example: yieldledger network wipe --dir network --yes
    """
    from yieldledger_network import local

    place = local.LocalNetwork.open(folder).folder
    question = words("wipe-question", folder=place)
    if not (yes or (at_terminal() and typer.confirm(question, err=True))):
        raise InputError("wipe-unconfirmed")
    local.wipe(folder)
    show({"wiped": place}, as_json, lambda _: [words("network-wiped", folder=place)])


@app.command()
def add_member(
    org: Annotated[str, typer.Argument(help="The new organisation's name.")],
    folder: Folder = DEFAULT,
    read_only: Annotated[bool, typer.Option("--read-only", help="Like the auditor.")] = False,
    as_json: Json = False,
) -> None:
    """Admit an organisation to the channel, and make its workspace.

    Example: yieldledger network add-member markets --dir network
    """
    from yieldledger_network import local

    result = local.add_member(folder, org, writer=not read_only)
    show(result, as_json, lambda r: [words("network-member-added", org=org, folder=r.workspace)])


@app.command()
def publish_crl(
    file: Annotated[Path, typer.Argument(help="A revocation list from your authority.")],
    admin: Annotated[Path, typer.Option(help="The MSP folder of your organisation's admin.")],
    as_json: Json = False,
) -> None:
    """Check a revocation list, and put it in force on this workspace's channel.

    Example: yieldledger network publish-crl crl.pem --admin admin/msp
    """
    from yieldledger import Workspace
    from yieldledger_network import hosting

    result = hosting.publish_revocations(Workspace.open(), file, admin)
    show(result, as_json, lambda r: [words("list-in-force"), f"Checkpoint: {r.checkpoint}"])


@app.command()
def package(
    out: Annotated[Path, typer.Option(help="The file to write.")], as_json: Json = False
) -> None:
    """Write the chaincode package for a consortium's own peers, and print its id.

    Example: yieldledger network package --out yieldledger.tar.gz
    """
    from yieldledger_network.package import write_package

    show({"package_id": write_package(out)}, as_json, dict.values)


def _lines(result: "NetworkStatus") -> Iterator[str | Problem]:
    rows = ([n.name, n.address, n.pid or words("process-stopped"), n.height] for n in result.nodes)
    yield from columns(words("network-columns").split(", "), rows)
    yield ""
    yield from columns(words("network-workspace-columns").split(", "), result.workspaces.items())
    yield from problem_lines(result.problems)
