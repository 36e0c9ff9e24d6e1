"""Commands that make and show a workspace."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.options import OFFICERS
from yieldledger.cli.output import Json, columns, show
from yieldledger.problems import Problem, words

if TYPE_CHECKING:
    from yieldledger.workspace.overview import Status

app = typer.Typer(rich_help_panel=OFFICERS)

_FABRIC = "On a Fabric channel"


@app.command()
def init(
    org: Annotated[str, typer.Option(help="Your organisation. On Fabric, its MSP id.")],
    store: Annotated[str | None, typer.Option(help="A folder or s3:// URL for values.")] = None,
    ledger: Annotated[
        Path | None, typer.Option(help="Found the ledger in this folder, apart from your keys.")
    ] = None,
    join: Annotated[
        Path | None, typer.Option(help="Join the embedded ledger of this folder or workspace.")
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(help="Refuse a ledger that doesn't extend this checkpoint.")
    ] = None,
    msp: Annotated[
        Path | None, typer.Option(help="Your user's MSP folder.", rich_help_panel=_FABRIC)
    ] = None,
    channel: Annotated[str, typer.Option(rich_help_panel=_FABRIC)] = "yieldledger",
    peer: Annotated[
        list[str] | None,
        typer.Option(
            help="ORG=HOST:PORT. Give two organisations' or more.", rich_help_panel=_FABRIC
        ),
    ] = None,
    tls_root: Annotated[
        list[Path] | None,
        typer.Option(help="The TLS root of each peer, in order.", rich_help_panel=_FABRIC),
    ] = None,
    tls_cert: Annotated[
        Path | None,
        typer.Option(help="Your TLS certificate, if peers demand one.", rich_help_panel=_FABRIC),
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(help="The key of that certificate.", rich_help_panel=_FABRIC)
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a workspace in this folder, with a ledger of its own or on one that exists.

    Example: yieldledger init --org statistics
    """
    workspace = yieldledger.init(
        org,
        store=store,
        ledger=ledger,
        join=join,
        checkpoint=checkpoint,
        msp=msp,
        channel=channel,
        peers=peer or (),
        tls_roots=tls_root or (),
        tls_cert=tls_cert,
        tls_key=tls_key,
    )
    show(yieldledger.status(workspace), as_json, _status_lines)


@app.command()
def status(as_json: Json = False) -> None:
    """Show this workspace, and the members, datasets and models on its ledger.

    Example: yieldledger status
    """
    show(yieldledger.status(), as_json, _status_lines)


def _status_lines(status: "Status") -> Iterator[str | Problem]:
    from yieldledger.workspace import AUTHORITY_CERTIFICATE

    members = [m.org if m.writer else words("status-reader", org=m.org) for m in status.members]
    ledger = words("ledger-embedded") if status.ledger == "embedded" else status.ledger
    yield words("status-workspace", org=status.org, home=status.home, key=status.signing_key)
    yield words("status-ledger", ledger=ledger, members=members)
    if status.org not in {member.org for member in status.members}:
        yield words("status-not-admitted", org=status.org, file=status.home / AUTHORITY_CERTIFICATE)
    for of, heads in (("dataset", status.datasets), ("model", status.models)):
        if heads:
            shared = defaultdict[str, list[str]](list)
            for grant in (grant for grant in status.grants if grant.of == of):
                shared[grant.name].append(words(f"shared-to-{grant.access}", org=grant.reader))
            rows = ([name, head, ", ".join(shared[name])] for name, head in heads.items())
            yield from [
                "",
                *columns([*words(f"status-{of}s").split(";"), words("status-shared-with")], rows),
            ]
    if status.datasets or status.models:
        yield ""
    if status.in_the_clear:
        yield Problem.of("status-in-the-clear", parts=status.in_the_clear)
    if status.store_problem:
        yield Problem.of("status-store-unknown", problem=status.store_problem)
    yield f"Checkpoint: {status.checkpoint}"
