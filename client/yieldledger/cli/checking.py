"""Commands with which any member checks and reads a dataset."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.options import OFFICERS, AsOf, DatasetName, Zones
from yieldledger.cli.output import Json, columns, first, show
from yieldledger.cli.preview import finding_lines
from yieldledger.cli.reading import reads_files
from yieldledger.errors import VerificationError
from yieldledger.problems.wording import counted, spans
from yieldledger.reading import ReadOptions

if TYPE_CHECKING:
    from yieldledger.datasets.history import DatasetHistory, Revision
    from yieldledger.datasets.verify import DatasetVerification, OmittedRecord, Verification

app = typer.Typer(rich_help_panel=OFFICERS)

_PROBLEMS = {
    "changed": "differs from what was certified",
    "superseded": "is an old revision, corrected since",
    "uncertified": "was never certified",
    "withdrawn": "was withdrawn",
    "stolen-key": "was signed with a key reported stolen",
}
_FAILURES_SHOWN = 200
_CELLS_SHOWN = 5


@app.command()
@reads_files
def verify(
    file: Annotated[Path, typer.Argument(help="All or part of a dataset, in any layout.")],
    dataset: DatasetName,
    options: ReadOptions,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Check that every value in a file is certified and current. Exits 1 if one isn't.

    Example: yieldledger verify millet.csv --dataset statistics/millet
    """
    verification = yieldledger.verify(file, dataset, as_of=as_of, options=options)
    show(verification, as_json, _verification_lines)
    if not verification:
        raise typer.Exit(VerificationError.exit_code)


@app.command()
def fetch(
    dataset: DatasetName,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    zones: Zones = None,
    first_year: Annotated[int | None, typer.Option(min=1, max=9999)] = None,
    last_year: Annotated[int | None, typer.Option(min=1, max=9999)] = None,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Write a dataset's current values to a file, once they are verified.

    Example: yieldledger fetch --dataset statistics/millet --out millet.csv
    """
    scope = yieldledger.scope_of(first_year, last_year, zones)
    fetched = yieldledger.fetch(dataset, out=out, scope=scope, as_of=as_of)
    cited, synthetic = fetched.input, fetched.table.description.synthetic
    summary = {
        "dataset": cited.dataset,
        "version": cited.version,
        "batch": cited.batch,
        "records": fetched.records,
        "synthetic": synthetic,
        "out": out,
        "findings": fetched.findings,
        "disputes": fetched.disputes,
        "checkpoint": fetched.checkpoint,
    }
    records = counted(
        fetched.records, "verified synthetic record" if synthetic else "verified record"
    )
    lines = [
        f"Wrote {records} of {cited.dataset} version {cited.version} to {out}",
        *finding_lines(fetched.findings),
        *map(str, fetched.disputes),
        f"Checkpoint: {fetched.checkpoint}",
    ]
    show(summary, as_json, lambda _: lines)


@app.command()
def history(
    dataset: DatasetName,
    zone: Annotated[str | None, typer.Option(help="Show every revision in this zone.")] = None,
    year: Annotated[
        int | None, typer.Option(min=1, max=9999, help="Show every revision in this year.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show who signed each version of a dataset, what was corrected and why, and any dispute.

    Example: yieldledger history --dataset millet --zone Kolda --year 2008
    """
    show(yieldledger.history(dataset, zone=zone, year=year), as_json, _history_lines)


def _verification_lines(verification: "Verification") -> Iterator[str]:
    for outcome in verification.datasets:
        yield from _outcome_lines(outcome)
    yield f"Checkpoint: {verification.checkpoint}"


def _outcome_lines(outcome: "DatasetVerification") -> Iterator[str]:
    from yieldledger.records.cells import label

    version = f"version {outcome.version}" if outcome.version else "(not on the ledger)"
    against = f"{outcome.dataset} {version}"
    if outcome.failures:
        failed = counted(len(outcome.failures), "record")
        yield f"FAILED against {against}: {failed} wrong, {outcome.verified:,} verified."
    else:
        yield f"Verified {counted(outcome.verified, 'record')} against {against}."
    failures = []
    for failure in outcome.failures:
        failures.append(f"  {label(failure.zone, failure.year)} {_PROBLEMS[failure.problem]}")
        failures += first([f"    {cell}" for cell in failure.cells], _CELLS_SHOWN)
    yield from first(failures, _FAILURES_SHOWN)
    yield from outcome.notes
    if whole := [record for record in outcome.left_out if record.cells is None]:
        yield f"The file leaves out {counted(len(whole), 'certified record')}:"
        yield from _by_zone(whole)
    if parts := [record for record in outcome.left_out if record.cells]:
        cells = counted(sum(record.cells or 0 for record in parts), "certified cell")
        yield f"The file leaves out {cells} of {counted(len(parts), 'record')}:"
        yield from _by_zone(parts)


def _by_zone(records: list["OmittedRecord"]) -> list[str]:
    zones = groupby(records, lambda record: record.zone)
    return first([f"  {zone}: {spans(r.year for r in found)}" for zone, found in zones])


def _history_lines(history: "DatasetHistory") -> Iterator[str]:
    for version in history.versions:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in version.records.items())
        named = f"Version {version.version} of {history.dataset}, batch {version.batch[:12]}"
        yield f"{named}: {kinds or 'description only'}"
        yield f"  Signed by {version.signature}"
        if version.stolen_key:
            yield "  That key was reported stolen."
        if version.reason:
            yield f"  Reason: {version.reason}"
        if version.findings:
            yield f"  Findings: {', '.join(f'{n} {code}' for code, n in version.findings.items())}"
    if history.revisions:
        yield ""
        header = ["zone", "year", "revision", "kind", "version", "seal", "changes"]
        yield from columns(header, map(_revision_row, history.revisions))
    for dispute in history.disputes:
        yield str(dispute)
        yield from (f"  Answer ({answer.outcome}): {answer.text}" for answer in dispute.answers)
    if history.seals_only:
        yield "Without this dataset's key, reasons and values can't be shown."
    yield f"Checkpoint: {history.checkpoint}"


def _revision_row(r: "Revision") -> list[object]:
    changes = "; ".join(first([str(change) for change in r.changes], _CELLS_SHOWN))
    return [r.zone, r.year, r.revision, r.kind, r.version, r.seal and r.seal[:12], changes]
