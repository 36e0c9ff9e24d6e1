"""Commands that say who may read what, and where members' stores are."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.options import ADMINISTRATORS, OFFICERS, Yes, at_terminal
from yieldledger.cli.output import Json, columns, show
from yieldledger.errors import InputError
from yieldledger.problems import Problem, words

if TYPE_CHECKING:
    from yieldledger import Encryption, MemberStores, Readers
    from yieldledger_chaincode.messages import Shareable

app = typer.Typer(rich_help_panel=OFFICERS)
store = typer.Typer(no_args_is_help=True, help="List the members' stores, or confirm one.")
app.add_typer(store, name="store", rich_help_panel=ADMINISTRATORS)

Dataset = Annotated[str | None, typer.Option(help="One of your datasets.")]
Model = Annotated[str | None, typer.Option(help="Or else one of your models, by its name.")]
With = Annotated[str, typer.Option("--with", metavar="ORG", help="A member of the ledger.")]


@app.command()
def share(
    org: With,
    dataset: Dataset = None,
    model: Model = None,
    publishable: Annotated[
        bool | None,
        typer.Option(
            help="Whether its reports and exports may show the raw values. At first they may not.",
            show_default=False,
        ),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="Its file from `identity publish --out`, if it sent one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Let another organisation read a dataset or a model, with all of its versions.

    Example: yieldledger share --dataset millet --with research
    """
    of, name = _named(dataset, model)
    done = yieldledger.share(name, org, of=of, publishable=publishable, key=key)
    show(done, as_json, _reader_lines)


@app.command()
def unshare(org: With, dataset: Dataset = None, model: Model = None, as_json: Json = False) -> None:
    """Keep later versions from an organisation. What it could read already can't be taken back.

    Example: yieldledger unshare --dataset millet --with research
    """
    of, name = _named(dataset, model)
    done = yieldledger.unshare(name, org, of=of)
    show(
        done, as_json, lambda _: [words("unshared", org=org, name=done.name), *_reader_lines(done)]
    )


@app.command(rich_help_panel=ADMINISTRATORS)
def encrypt(as_json: Json = False) -> None:
    """Encrypt what earlier releases stored in the clear. It is safe to stop, and to run again.

    Example: yieldledger encrypt
    """
    show(yieldledger.encrypt(), as_json, _encryption_lines)


@store.command("list")
def list_stores(as_json: Json = False) -> None:
    """Show where this workspace looks for each member's objects, and where each says they are.

    Example: yieldledger store list
    """
    show(yieldledger.list_stores(), as_json, _store_lines)


@store.command()
def add(
    org: Annotated[str, typer.Argument(help="A member of the ledger.")],
    address: Annotated[
        str | None, typer.Argument(help="A folder or s3:// URL. By default, the one it announced.")
    ] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Look for a member's objects at an address. Check an announced one with that member first.

    Example: yieldledger store add weather
    """
    if address is None:
        address = {each.org: each.announced for each in yieldledger.list_stores().stores}.get(org)
        if address is None:
            raise InputError("no-store-announced", org=org)
        if not yes and not _confirmed(words("confirm-store", org=org, store=address)):
            raise InputError("store-not-confirmed", org=org, store=address)
    show(yieldledger.add_store(org, address), as_json, _store_lines)


def _confirmed(question: str) -> bool:
    return at_terminal() and typer.confirm(question, err=True)


def _named(dataset: str | None, model: str | None) -> tuple["Shareable", str]:
    if dataset is not None and model is None:
        return "dataset", dataset
    if model is not None and dataset is None:
        return "model", model
    raise InputError("dataset-or-model")


def _reader_lines(readers: "Readers") -> Iterator[str | Problem]:
    code = "read-by-owner-and" if readers.grants else "read-by-owner-alone"
    yield words(code, name=readers.name, owner=readers.owner)
    for grant in readers.grants:
        yield "  " + words(
            f"reader-may-{grant.access}", org=grant.reader, height=grant.signature.height
        )
    yield from readers.notes
    yield f"Checkpoint: {readers.checkpoint}"


def _encryption_lines(done: "Encryption") -> Iterator[str | Problem]:
    if done.encrypted:
        yield Problem.of("encrypted", count=done.objects, parts=done.encrypted)
    yield words("nothing-in-the-clear")
    for note in done.notes:
        yield f"{note} {note.advice}"
    yield f"Checkpoint: {done.checkpoint}"


def _store_lines(found: "MemberStores") -> Iterator[str]:
    rows = ([s.org, s.used, s.announced if s.announced != s.used else None] for s in found.stores)
    yield from columns(words("store-columns").split(";"), rows)
    yield f"Checkpoint: {found.checkpoint}"
