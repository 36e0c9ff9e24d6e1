"""The command that writes a forecast up."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger_ml
from yieldledger.cli.output import Json, show
from yieldledger_ml.cli import lines
from yieldledger_ml.cli.options import GeoJson, Level, ModelName, NamedAgain, ReportLanguage, Year

if TYPE_CHECKING:
    from yieldledger_ml.reporting.report import WrittenReport

app = typer.Typer()


@app.command()
def report(
    model: ModelName,
    year: Year,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")],
    lang: ReportLanguage = "en",
    geojson: GeoJson = None,
    level: Level = 0.8,
    forecaster: NamedAgain = None,
    as_json: Json = False,
) -> None:
    """Forecast a year, write it up as one HTML file, and log the file's hash.

    Example: yieldledger report --model millet --year 2016 --out report.html --lang fr
    """
    done = yieldledger_ml.report(
        model, year, out, lang=lang, geojson=geojson, level=level, forecaster=forecaster
    )
    show(done, as_json, _report)


def _report(done: WrittenReport) -> Iterator[str]:
    yield from lines.provenance(done.provenance)
    yield from map(str, done.out_of_date)
    yield from done.verdict.sentences
    yield from lines.report(done)
