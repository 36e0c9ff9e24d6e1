"""Commands that explain a forecast and write it up."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger_ml
from yieldledger.cli.output import Json, show
from yieldledger_ml.cli import lines
from yieldledger_ml.cli.options import Folder, GeoJson, Level, ModelName, ReportLanguage, Year

if TYPE_CHECKING:
    from yieldledger_ml.explaining.explanation import Explanation
    from yieldledger_ml.reporting.report import Report

app = typer.Typer()


@app.command()
def explain(
    model: ModelName,
    year: Year,
    out: Folder,
    zone: Annotated[
        str | None, typer.Option(help="The zone to plot alone. By default, the hardest hit.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what drives each zone's forecast, by SHAP, LIME and gradients, and plot the errors.

    Example: yieldledger explain --model millet --year 2016 --out explained
    """
    show(yieldledger_ml.explain(model, year, out, zone=zone), as_json, _explanation)


@app.command()
def report(
    model: ModelName,
    year: Year,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")],
    lang: ReportLanguage = "en",
    geojson: GeoJson = None,
    level: Level = 0.8,
    as_json: Json = False,
) -> None:
    """Forecast a year, write it up as one HTML file, and log the file's hash.

    Example: yieldledger report --model millet --year 2016 --out report.html --lang fr
    """
    done = yieldledger_ml.report(model, year, out, lang=lang, geojson=geojson, level=level)
    show(done, as_json, _report)


def _explanation(done: Explanation) -> Iterator[str]:
    yield from lines.provenance(done.provenance)
    yield from done.verdict.sentences
    if not done.drivers_matter:
        yield "So the effects below describe the model, and may say nothing about the crop."
    leading = done.importance.filter(model="stack").drop("model", "variable", "month").head(8)
    unit = f" ({done.unit})" if done.unit else ""
    yield from lines.table(
        f"The stack's main drivers, by the mean size of their effect{unit}", leading
    )
    yield from lines.table("Agreement between methods, and between models", done.agreement)
    refits = done.stability.filter(model="stack").drop("model")
    yield from lines.table("The stack's drivers in earlier years and under other seeds", refits)
    fits = done.zones["lime_r2"].to_numpy()
    yield ""
    yield f"LIME's lines fit with a mean R² of {fits.mean():.2f}, and {fits.min():.2f} at worst."
    yield f"Wrote the data files and plots to {done.folder}"
    yield f"Checkpoint: {done.checkpoint}"


def _report(done: Report) -> Iterator[str]:
    yield from lines.provenance(done.provenance)
    yield from done.verdict.sentences
    yield from lines.report(done)
