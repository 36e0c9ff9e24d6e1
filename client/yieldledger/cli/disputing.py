"""Commands for doubting a record in the open."""

from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.options import OFFICERS, DatasetName, Reason
from yieldledger.cli.output import Json, show

if TYPE_CHECKING:
    from yieldledger.datasets.disputes import Disputed

app = typer.Typer(rich_help_panel=OFFICERS)


@app.command()
def dispute(
    dataset: DatasetName,
    zone: Annotated[str, typer.Option(help="The record's zone.")],
    reason: Reason,
    year: Annotated[
        int | None, typer.Option(min=1, max=9999, help="Its year. Static data has none.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Dispute a record. Every run that reads it shows the dispute until it is settled.

    Example: yieldledger dispute --dataset millet --zone Kolda --year 2008 --reason "Too low"
    """
    show(yieldledger.dispute(dataset, zone, year, reason), as_json, _lines)


@app.command()
def answer(
    dispute: Annotated[str, typer.Argument(help="The dispute's id, as `history` shows it.")],
    accept: Annotated[bool, typer.Option("--accept/--reject", help="Whether it is right.")],
    reason: Reason,
    as_json: Json = False,
) -> None:
    """Answer a dispute on your record. An accepted one stays open until you revise the record.

    Example: yieldledger answer 3f9a1c0e77b2 --reject --reason "Locusts took the crop"
    """
    show(yieldledger.answer(dispute, reason, accept=accept), as_json, _lines)


def _lines(disputed: "Disputed") -> list[str]:
    return [str(disputed.dispute), f"Checkpoint: {disputed.checkpoint}"]
