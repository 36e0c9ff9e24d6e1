"""Commands that follow a forecast down to its data and back, and that make it official."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.audit_lines import entry_line, forecast_line, qualified, section
from yieldledger.cli.auditing import AuditFile, Pin
from yieldledger.cli.options import ANALYSTS, AUDITORS
from yieldledger.cli.output import Json, show
from yieldledger.cli.trace_lines import trace_lines
from yieldledger.errors import VerificationError
from yieldledger.problems.wording import counted

if TYPE_CHECKING:
    from yieldledger.audit.impact import Impact
    from yieldledger.runs.publishing import Published

app = typer.Typer(rich_help_panel=AUDITORS)


@app.command()
def trace(
    what: Annotated[
        str,
        typer.Argument(
            metavar="FILE_OR_ID",
            help="A report, a forecast file, a model's name or hash, or an id.",
        ),
    ],
    audit: AuditFile = None,
    checkpoint: Pin = None,
    as_json: Json = False,
) -> None:
    """Show who signed what a forecast rests on, and what has changed. Exits 1 if a check fails.

    Example: yieldledger trace report.html
    """
    traced = yieldledger.trace(what, audit=audit, checkpoint=checkpoint)
    show(traced, as_json, trace_lines)
    if not traced:
        raise typer.Exit(VerificationError.exit_code)


@app.command()
def impact(
    batch_or_key: Annotated[
        str | None, typer.Argument(help="A batch's id, a signing key, or a certificate's file.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="Or else records of this dataset.")] = None,
    zone: Annotated[str | None, typer.Option(help="Only this zone's.")] = None,
    year: Annotated[int | None, typer.Option(min=1, max=9999, help="Only this year's.")] = None,
    audit: AuditFile = None,
    checkpoint: Pin = None,
    as_json: Json = False,
) -> None:
    """List the models, forecasts and reports that rest on a record, a batch or a key.

    Example: yieldledger impact --dataset statistics/millet --zone Kolda --year 2008
    """
    found = yieldledger.impact(
        batch_or_key, dataset=dataset, zone=zone, year=year, audit=audit, checkpoint=checkpoint
    )
    show(found, as_json, _impact_lines)


@app.command(rich_help_panel=ANALYSTS)
def publish(
    forecast: Annotated[
        str, typer.Argument(metavar="FILE_OR_ID", help="Your forecast's file, report or id.")
    ],
    as_json: Json = False,
) -> None:
    """Make a forecast your official one for its target, year and cut-off.

    Example: yieldledger publish forecast.csv
    """
    show(yieldledger.publish(forecast), as_json, _published_lines)


def _impact_lines(found: "Impact") -> Iterator[str]:
    runs = f"{counted(len(found.models), 'model')} and {counted(len(found.forecasts), 'forecast')}"
    yield f"{runs} rest on {found.of}{qualified(found.pinning)}"
    yield from section("Signed as:", list(map(entry_line, found.signed)))
    yield from section("Models:", list(map(entry_line, found.models)))
    yield from section("Forecasts:", list(map(forecast_line, found.forecasts)))
    yield from section("Reports:", list(map(entry_line, found.reports)))
    yield from section("Not established:", found.not_established)
    yield f"Checkpoint: {found.checkpoint}"


def _published_lines(done: "Published") -> Iterator[str]:
    cut_off = f", as of {done.until}" if done.until else ""
    yield f"Forecast {done.forecast[:12]} of {done.model} is official for {done.year}{cut_off}."
    if done.supersedes:
        yield f"It supersedes forecast {done.supersedes[:12]}."
    yield f"Checkpoint: {done.checkpoint}"
