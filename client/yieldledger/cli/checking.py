"""Commands with which any member checks and reads a dataset."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.lines import batch_details, dispute_lines, failure_lines, record_counts
from yieldledger.cli.options import OFFICERS, AsOf, DatasetName, Zones
from yieldledger.cli.output import Json, columns, conclude, first, show
from yieldledger.cli.preview import finding_lines
from yieldledger.cli.reading import reads_files
from yieldledger.problems import words
from yieldledger.reading import ReadOptions

if TYPE_CHECKING:
    from yieldledger import (
        DatasetHistory,
        DatasetVerification,
        OmittedRecord,
        Revision,
        Verification,
    )

app = typer.Typer(rich_help_panel=OFFICERS)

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
    conclude(verification.ok)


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
        "publishable": fetched.publishable,
        "out": out,
        "findings": fetched.findings,
        "disputes": fetched.disputes,
        "checkpoint": fetched.checkpoint,
    }
    lines = [
        words(
            "fetched-synthetic" if synthetic else "fetched-records",
            records=fetched.records,
            dataset=cited.dataset,
            version=cited.version,
            file=out,
        ),
        *([] if fetched.publishable else [words("fetched-not-publishable")]),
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

    code = "dataset-version" if outcome.version else "dataset-unlogged"
    against = words(code, dataset=outcome.dataset, version=outcome.version)
    yield from failure_lines(outcome.problems)
    if outcome.failures:
        wrong = len(outcome.failures)
        yield words("verify-failed", against=against, wrong=wrong, verified=outcome.verified)
    elif not outcome.problems:
        yield words("verify-passed", against=against, verified=outcome.verified)
    failures = []
    for failure in outcome.failures:
        record = label(failure.zone, failure.year)
        failures.append(f"  {words(f'record-is-{failure.problem}', record=record)}")
        failures += first([f"    {cell}" for cell in failure.cells], _CELLS_SHOWN)
    yield from first(failures, _FAILURES_SHOWN)
    yield from map(str, outcome.notes)
    if whole := [record for record in outcome.left_out if record.cells is None]:
        yield words("file-omits-records", records=len(whole))
        yield from _by_zone(whole)
    if parts := [record for record in outcome.left_out if record.cells]:
        cells = sum(record.cells or 0 for record in parts)
        yield words("file-omits-cells", cells=cells, records=len(parts))
        yield from _by_zone(parts)


def _by_zone(records: list["OmittedRecord"]) -> list[str]:
    zones = groupby(records, lambda record: record.zone)
    lines = (words("zone-years", zone=z, years=[r.year for r in found]) for z, found in zones)
    return first([f"  {line}" for line in lines])


def _history_lines(history: "DatasetHistory") -> Iterator[str]:
    yield from failure_lines(history.problems, "warning-line")
    for each in history.versions:
        counts, batch = record_counts(each.records), each.batch[:12]
        yield words(
            "version-line", version=each.version, dataset=history.dataset, id=batch, counts=counts
        )
        signer = str(each.signature)
        details = batch_details(signer, each.reason, each.findings, each.set_aside_by)
        details += [words("key-was-stolen")] if each.stolen_key else []
        yield from (f"  {line}" for line in details)
    if history.revisions:
        yield ""
        header = words("revisions-header").split(";")
        yield from columns(header, map(_revision_row, history.revisions))
    for dispute in history.disputes:
        yield from dispute_lines(dispute)
    yield from map(str, history.grants)
    if history.seals_only:
        yield words("history-seals-only")
    yield f"Checkpoint: {history.checkpoint}"


def _revision_row(r: "Revision") -> list[object]:
    changes = "; ".join(first([str(change) for change in r.changes], _CELLS_SHOWN))
    kind = words(f"kind-{r.kind}")
    return [r.zone, r.year, r.revision, kind, r.version, r.seal and r.seal[:12], changes]
