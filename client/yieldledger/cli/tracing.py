"""Commands that follow a forecast down to its data and back, and that make it official."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.auditing import AuditFile, Pin
from yieldledger.cli.lines import cut_off, entry_line, forecast_line, qualified, section
from yieldledger.cli.options import ANALYSTS, AUDITORS
from yieldledger.cli.output import Json, conclude, show
from yieldledger.cli.trace_lines import trace_lines
from yieldledger.problems import words

if TYPE_CHECKING:
    from yieldledger import Impact, Published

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
    """Show who signed what a forecast rests on, and what has changed.

    Exits 1 if a check fails, and 4 if it is out of date or an audit file has no checkpoint.

    Example: yieldledger trace report.html
    """
    traced = yieldledger.trace(what, audit=audit, checkpoint=checkpoint)
    show(traced, as_json, trace_lines)
    conclude(traced.ok, traced.established)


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
    conclude(True, established=found.pinning != "unpinned")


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
    counts = {"models": len(found.models), "forecasts": len(found.forecasts)}
    yield qualified(words("impact-line", of=found.of, **counts), found.pinning)
    yield from section(words("unreliable-title"), found.problems)
    yield from section(words("signed-as-title"), map(entry_line, found.signed))
    yield from section(words("models-title"), map(entry_line, found.models))
    yield from section(words("forecasts-title"), map(forecast_line, found.forecasts))
    yield from section(words("reports-title"), map(entry_line, found.reports))
    yield from section(words("not-established-title"), found.not_established)
    yield f"Checkpoint: {found.checkpoint}"


def _published_lines(done: "Published") -> Iterator[str]:
    for each in (done, *done.also):
        id, until = each.forecast[:12], cut_off(each.until)
        yield words("published-line", id=id, model=each.model, year=each.year, cut_off=until)
        if each.supersedes:
            yield words("supersedes-line", id=each.supersedes[:12])
    yield f"Checkpoint: {done.checkpoint}"
