"""Commands with which an institution writes to its datasets."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.options import OFFICERS, DatasetName, Reason, Years, Yes, Zones
from yieldledger.cli.output import Json, show
from yieldledger.cli.preview import approval, preview_lines
from yieldledger.cli.reading import reads_files
from yieldledger.problems.wording import counted
from yieldledger.reading import ReadOptions

if TYPE_CHECKING:
    from yieldledger.datasets.certify import Certification
    from yieldledger.datasets.submission import Receipt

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


def _dry_run_lines(certification: "Certification") -> Iterator[str]:
    for preview in certification.datasets:
        yield from preview_lines(preview)
        if preview.needs_reason:
            yield "These revisions need a --reason."
    yield "This was a dry run: nothing was certified."


def _done_lines(certification: "Certification") -> Iterator[str]:
    for preview in certification.datasets:
        if preview.receipt:
            yield _signed(preview.receipt)
        else:
            yield f"Nothing is new for {preview.dataset}, so it stays as it is."
    yield f"Checkpoint: {certification.checkpoint}"


def _receipt_lines(receipt: "Receipt") -> list[str]:
    return [_signed(receipt), f"Checkpoint: {receipt.checkpoint}"]


def _signed(receipt: "Receipt") -> str:
    records = counted(sum(receipt.records.values()), "record")
    what = f"the withdrawal of {records}" if "withdraw" in receipt.records else records
    return f"Signed {what} as {receipt.dataset} version {receipt.version}, batch {receipt.batch}"
