"""Commands that hold a model to its inputs, and a forecaster to what was published."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger_ml
from yieldledger import ReadOptions
from yieldledger.cli.output import Json, conclude, first, show
from yieldledger.cli.reading import reads_files
from yieldledger.problems import words
from yieldledger_ml.cli.lines import outside, provenance, table
from yieldledger_ml.cli.options import ModelName, NamedAgain, TargetColumn

if TYPE_CHECKING:
    from yieldledger_ml.reproduction import Reproduction
    from yieldledger_ml.scorecards import Scorecard

app = typer.Typer()

_MARKS = ("outside", "logged_late", "published_late", "superseded", "stolen_key")


@app.command()
def reproduce(
    model: Annotated[str, typer.Option(metavar="NAME", help="NAME, ORG/NAME or its entry's id.")],
    forecaster: NamedAgain = None,
    as_json: Json = False,
) -> None:
    """Retrain a logged model on the versions that it cites, and compare. Exits 1 if it differs.

    Example: yieldledger reproduce --model research/millet
    """
    done = yieldledger_ml.reproduce(model, forecaster=forecaster)
    show(done, as_json, _reproduction_lines)
    conclude(done.reproduced)


@app.command()
@reads_files
def log_forecast(
    file: Annotated[Path, typer.Argument(help="Zone, year and forecast, and any lower and upper.")],
    dataset: Annotated[str, typer.Option(help="The yields that it will be scored against.")],
    target: TargetColumn,
    model: ModelName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it as it is logged.")],
    options: ReadOptions,
    months: Annotated[str | None, typer.Option(metavar="MM-MM", help="The season.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="MM-DD", help="The last day of the season that it saw.")
    ] = None,
    zone_table: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Match zones through this zone table.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Log a forecast that was made elsewhere, so that it can be published and scored.

    Example: yieldledger log-forecast 2016.xlsx --dataset millet --target yield_t_ha --model survey --out survey.csv
    """  # noqa: E501
    done = yieldledger_ml.log_outside(
        file,
        dataset,
        target,
        model,
        out,
        months=months,
        until=until,
        zone_table=zone_table,
        reading=options,
    )
    show(done, as_json, outside)


@app.command()
def scorecard(
    dataset: Annotated[str | None, typer.Option(help="Only forecasts of these yields.")] = None,
    org: Annotated[str | None, typer.Option(help="Only this organisation's forecasts.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each forecast's scores as CSV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score published forecasts by lead time, against the first and the latest harvest figures.

    Example: yieldledger scorecard --dataset statistics/millet
    """
    done = yieldledger_ml.scorecard(dataset=dataset, org=org, out=out)
    show(done, as_json, _scorecard_lines)
    conclude(not done.unreadable)


def _reproduction_lines(done: "Reproduction") -> Iterator[str]:
    yield from provenance(done.provenance)
    yield words("hash-logged", hash=done.logged_hash)
    yield words("hash-retrained", hash=done.retrained_hash)
    yield from (words("environment-differs", **vars(one)) for one in done.environment)
    yield from (words("claim-differs", **vars(one)) for one in done.claims)
    if done.files:
        yield words("model-files-differ", files=done.files)
        yield words("forecasts-differ", gap=f"{done.forecast_gap:.2g} {done.unit or ''}".strip())
    if done.yields:
        yield words("recorded-yields-differ", count=len(done.yields))
        yield from first([f"  {words('recorded-yield', **vars(one))}" for one in done.yields])
    yield words(_conclusion(done), model=done.model)
    yield f"Checkpoint: {done.checkpoint}"


def _conclusion(done: "Reproduction") -> str:
    if done:
        return "reproduced"
    if not done.files:
        return "not-reproduced-claims"
    return "not-reproduced-elsewhere" if done.environment and not done.yields else "not-reproduced"


def _scorecard_lines(done: "Scorecard") -> Iterator[str]:
    import polars as pl

    series = ("org", "dataset", "attribute")
    for rows in done.forecasts.partition_by(series) if len(done.forecasts) else []:
        key = {name: rows[name][0] for name in series}
        yield words("scorecard-series", **key)
        notes = [_notes(row) for row in rows.iter_rows(named=True)]
        listed = rows.with_columns(id=rows["forecast_id"].str.head(8))
        listed = listed.select("year", "until", "id", "against", "zones", "rmse", "bias", "skill")
        listed = pl.DataFrame(listed.to_dict() | {"notes": notes})
        yield from table(words("scorecard-publications"), listed.reverse())
        if len(counting := done.by_lead_time.filter(**key).drop(series)):
            yield from table(words("scorecard-lead-times"), counting)
        yield ""
    for id, reason in done.unreadable.items():
        yield words("scorecard-unreadable", id=id[:8], reason=reason)
    yield from (words("values-left-out", dataset=dataset) for dataset in done.withheld)
    if not len(done.forecasts) and not done.unreadable:
        yield words("scorecard-empty")
    yield f"Checkpoint: {done.checkpoint}"


def _notes(row: dict[str, object]) -> str:
    notes = [words(f"mark-{mark.replace('_', '-')}") for mark in _MARKS if row[mark]]
    if row["against"] is None:
        notes.append(words("mark-no-harvest"))
    if row["not_forecast"]:
        notes.append(words("mark-zones-left-out", count=row["not_forecast"]))
    return "; ".join(notes)
