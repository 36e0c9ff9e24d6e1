"""Found a consortium and change its members, by proposals that a majority signs."""

from pathlib import Path
from typing import Annotated

import typer

from yieldledger.cli.output import Json, show
from yieldledger_network.cli.options import (
    HERE,
    Fingerprint,
    Folder,
    Out,
    confirming,
    open_node,
    proposal_lines,
    vote_lines,
)

app = typer.Typer(no_args_is_help=True)


@app.command()
def found(
    members: Annotated[list[Path], typer.Argument(help="The other founders' member files.")],
    out: Out,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Propose a new consortium.

    Example: yieldledger consortium found weather.json research.json --out founding.json
    """
    from yieldledger_network.consortium import voting
    from yieldledger_network.organisations import Organisation

    founders = [Organisation.read(file) for file in members]
    show(voting.found(open_node(folder), founders, out), as_json, proposal_lines)


@app.command()
def admit(
    member: Annotated[Path, typer.Argument(help="The newcomer's member file.")],
    out: Out,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Propose a new member.

    Example: yieldledger consortium admit markets.json --out admission.json
    """
    from yieldledger_network.consortium import voting
    from yieldledger_network.organisations import Organisation

    show(voting.admit(open_node(folder), Organisation.read(member), out), as_json, proposal_lines)


@app.command()
def remove(
    org: Annotated[str, typer.Argument(help="The member's name.")],
    out: Out,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Propose that a member leave. What it signed stays on the ledger.

    Example: yieldledger consortium remove markets --out removal.json
    """
    from yieldledger_network.consortium import voting

    show(voting.remove(open_node(folder), org, out), as_json, proposal_lines)


@app.command()
def move(out: Out, folder: Folder = HERE, as_json: Json = False) -> None:
    """Propose that this restored node take your organisation's seat.

    Example: yieldledger consortium move --out move.json
    """
    from yieldledger_network.consortium import voting

    show(voting.move(open_node(folder), out), as_json, proposal_lines)


@app.command()
def sign(
    proposal: Annotated[Path, typer.Argument(help="The proposal. Your signature goes into it.")],
    fingerprint: Fingerprint = None,
    folder: Folder = HERE,
    as_json: Json = False,
) -> None:
    """Check a proposal and sign it. The signature that makes a majority puts it in force.

    Example: yieldledger consortium sign admission.json
    """
    from yieldledger_network.consortium import voting

    show(voting.sign(open_node(folder), proposal, confirming(fingerprint)), as_json, vote_lines)
