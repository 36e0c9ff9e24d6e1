"""The commands that this package adds to `yieldledger`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yieldledger.cli.options import ADMINISTRATORS
from yieldledger.cli.output import Json, columns, show
from yieldledger.errors import InputError, UnreachableError

if TYPE_CHECKING:
    from yieldledger_network.control import Status

app = typer.Typer(rich_help_panel=ADMINISTRATORS)
network = typer.Typer(no_args_is_help=True)
app.add_typer(network, name="network")

Folder = Annotated[Path, typer.Option("--dir", help="The network's folder.")]
DEFAULT = Path("network")


@network.callback()
def require_posix() -> None:
    """Run a Hyperledger Fabric network of three institutions on this machine."""
    if sys.platform == "win32":
        raise InputError("The network runs on Linux and macOS.", "On Windows, use WSL.")


@network.command()
def up(
    folder: Folder = DEFAULT,
    port: Annotated[
        int | None,
        typer.Option(min=1024, max=65_528, help="The first of eight ports, for a new network."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Start the network, or whatever part of it has stopped. Each member gets a workspace.

    Example: yieldledger network up --dir network
    """
    from yieldledger_network import control

    show(control.up(folder, port), as_json, _lines)


@network.command()
def down(folder: Folder = DEFAULT, as_json: Json = False) -> None:
    """Stop the network. Its ledger stays.

    Example: yieldledger network down --dir network
    """
    from yieldledger_network import control

    show(control.down(folder), as_json, lambda s: [f"Stopped. The ledger stays in {s.folder}."])


@network.command()
def status(folder: Folder = DEFAULT, as_json: Json = False) -> None:
    """List the nodes and workspaces. Exits with 3 unless every node is running.

    Example: yieldledger network status --dir network
    """
    from yieldledger_network import control

    result = control.status(folder)
    show(result, as_json, _lines)
    if not result.running:
        raise typer.Exit(UnreachableError.exit_code)


@network.command()
def wipe(
    folder: Folder = DEFAULT,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask.")] = False,
    as_json: Json = False,
) -> None:
    """Stop the network, and delete its ledger, keys, store and workspaces for good.

    Example: yieldledger network wipe --dir network --yes
    """
    from yieldledger_network import control

    place = control.status(folder).folder
    question = f"Delete the ledger, keys, store and workspaces in {place} for good?"
    if not (yes or (sys.stdin.isatty() and typer.confirm(question, err=True))):
        raise InputError("Nothing was deleted.", "To wipe the network, confirm with --yes.")
    control.wipe(folder)
    show({"wiped": place}, as_json, lambda _: [f"Wiped the network in {place}."])


@network.command()
def add_member(
    org: Annotated[str, typer.Argument(help="The new organisation's name.")],
    folder: Folder = DEFAULT,
    read_only: Annotated[bool, typer.Option("--read-only", help="Like the auditor.")] = False,
    as_json: Json = False,
) -> None:
    """Admit an organisation to the channel, and make its workspace.

    Example: yieldledger network add-member markets --dir network
    """
    from yieldledger_network import membership

    result = membership.add_member(folder, org, writer=not read_only)
    show(result, as_json, lambda r: [f"{org} is a member. Its workspace is {r.workspace}."])


@network.command()
def publish_crl(
    file: Annotated[Path, typer.Argument(help="A revocation list from your authority.")],
    admin: Annotated[Path, typer.Option(help="The MSP folder of your organisation's admin.")],
    as_json: Json = False,
) -> None:
    """Check a revocation list, and put it in force on this workspace's channel.

    Example: yieldledger network publish-crl crl.pem --admin admin/msp
    """
    from yieldledger.workspace import Workspace
    from yieldledger_network import membership

    result = membership.publish_revocations(Workspace.open(), file, admin)
    show(result, as_json, lambda r: ["The list is in force.", f"Checkpoint: {r.checkpoint}"])


@network.command()
def package(
    out: Annotated[Path, typer.Option(help="The file to write.")], as_json: Json = False
) -> None:
    """Write the chaincode package for a consortium's own peers, and print its id.

    Example: yieldledger network package --out yieldledger.tar.gz
    """
    from yieldledger_network.package import write_package

    show({"package_id": write_package(out)}, as_json, dict.values)


def _lines(result: "Status") -> Iterator[str]:
    rows = ([node.name, node.address, node.pid or "stopped"] for node in result.nodes)
    yield from columns(["node", "address", "process"], rows)
    yield ""
    yield from columns(["member", "workspace"], result.workspaces.items())
