"""Commands with which an institution writes to its datasets, or disputes a record."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.lines import dispute_lines
from yieldledger.cli.options import OFFICERS, DatasetName, Reason, Years, Yes, Zones
from yieldledger.cli.output import Json, show
from yieldledger.cli.preview import approval, preview_lines
from yieldledger.cli.reading import reads_files
from yieldledger.problems import Problem, words
from yieldledger.reading import ReadOptions

if TYPE_CHECKING:
    from yieldledger import Certification, Disputed, Receipt

app = typer.Typer(rich_help_panel=OFFICERS)


@app.command()
@reads_files
def certify(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or Parquet file.")],
    dataset: DatasetName,
    options: ReadOptions,
    reason: Annotated[str | None, typer.Option(help="Why certified values change.")] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Open data: log bare digests, which need no key.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change.")
    ] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Show what a file would add or change, then sign it onto the ledger.

    Example: yieldledger certify millet.csv --dataset millet
    """
    done = yieldledger.certify(
        file,
        dataset,
        reason=reason,
        public=public,
        dry_run=dry_run,
        options=options,
        approve=approval(yes, as_json),
    )
    show(done, as_json, _dry_run_lines if dry_run else _done_lines)


@app.command()
def withdraw(
    dataset: DatasetName,
    reason: Reason,
    zones: Zones = None,
    years: Years = None,
    as_json: Json = False,
) -> None:
    """Take records out of use. Their history stays on the ledger.

    Example: yieldledger withdraw --dataset millet --zone Kolda --year 2008 --reason "Survey lost"
    """
    receipt = yieldledger.withdraw(dataset, reason, zones=zones or (), years=years or ())
    show(receipt, as_json, _receipt_lines)


@app.command()
def reaffirm(
    dataset: DatasetName,
    reason: Reason,
    zones: Zones = None,
    years: Years = None,
    as_json: Json = False,
) -> None:
    """Sign records again as they stand: by default, those that rest on a stolen key.

    Example: yieldledger reaffirm --dataset millet --reason "Checked against the survey forms"
    """
    receipt = yieldledger.reaffirm(dataset, reason, zones=zones or (), years=years or ())
    show(receipt, as_json, _receipt_lines)


@app.command()
def set_aside(
    dataset: DatasetName,
    versions: Annotated[
        list[int], typer.Option("--version", help="A damaged version. Repeat it for more.")
    ],
    reason: Reason,
    as_json: Json = False,
) -> None:
    """Go on without a version whose stored values are lost or false.

    Example: yieldledger set-aside --dataset millet --version 3 --reason "Lost with the disk"
    """
    show(yieldledger.set_aside(dataset, versions, reason), as_json, _set_aside_lines)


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
    show(yieldledger.dispute(dataset, zone, year, reason), as_json, _dispute_lines)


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
    show(yieldledger.answer(dispute, reason, accept=accept), as_json, _dispute_lines)


def _dry_run_lines(certification: "Certification") -> Iterator[str | Problem]:
    yield from preview_lines(certification.datasets)
    for preview in certification.datasets:
        if preview.repaired:
            yield words("would-repair", dataset=preview.dataset, versions=preview.repaired)
    if any(preview.needs_reason for preview in certification.datasets):
        yield words("revisions-need-reason")
    yield words("dry-run-done")


def _done_lines(certification: "Certification") -> Iterator[str]:
    for preview in certification.datasets:
        if preview.receipt:
            yield _signed(preview.receipt)
        elif preview.repaired:
            yield words("repaired-line", dataset=preview.dataset, versions=preview.repaired)
        else:
            yield words("nothing-new", dataset=preview.dataset)
    yield f"Checkpoint: {certification.checkpoint}"


def _receipt_lines(receipt: "Receipt") -> list[str]:
    return [_signed(receipt), f"Checkpoint: {receipt.checkpoint}"]


def _set_aside_lines(receipt: "Receipt") -> list[str]:
    restated, withdrawn = (receipt.records.get(kind, 0) for kind in ("correct", "withdraw"))
    return [
        words("set-aside-done", restated=restated, withdrawn=withdrawn),
        *_receipt_lines(receipt),
    ]


def _signed(receipt: "Receipt") -> str:
    return words(
        "signed-withdrawal" if receipt.records.keys() == {"withdraw"} else "signed-records",
        records=sum(receipt.records.values()),
        dataset=receipt.dataset,
        version=receipt.version,
        batch=receipt.batch,
    )


def _dispute_lines(disputed: "Disputed") -> list[str]:
    return [*dispute_lines(disputed.dispute), f"Checkpoint: {disputed.checkpoint}"]
