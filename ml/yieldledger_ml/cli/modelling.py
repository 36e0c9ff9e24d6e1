"""Commands that fit, test and use a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import yieldledger
import yieldledger_ml
from yieldledger import ReadOptions
from yieldledger.cli.options import AsOf, Yes
from yieldledger.cli.output import Json, show
from yieldledger.cli.preview import approval
from yieldledger.cli.reading import reads_files
from yieldledger_ml.cli import lines
from yieldledger_ml.cli.options import (
    Datasets,
    Folder,
    GeoJson,
    Level,
    ModelName,
    NamedAgain,
    ReportLanguage,
    TargetColumn,
    TestYears,
    Year,
    fits_models,
)

if TYPE_CHECKING:
    from yieldledger_ml.parallel import Mapper

app = typer.Typer()


@app.command()
@reads_files
@fits_models
def run(
    file: Annotated[Path, typer.Argument(help="Yields and predictors, by zone and year.")],
    target: TargetColumn,
    out: Folder,
    options: ReadOptions,
    experiment: dict[str, Any],
    year: Annotated[
        int | None,
        typer.Option(min=1, max=9999, help="The harvest to forecast, if not the coming one."),
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(help="The dataset's and model's name. The file's by default.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why certified values change.")] = None,
    level: Level = 0.8,
    lang: ReportLanguage = "en",
    geojson: GeoJson = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Certify a file, train on it verified, and report on the year that has no yields yet.

    Example: yieldledger run millet.csv --target yield_t_ha --out out
    """
    # A ledger that this command founds is the user's alone, so there is nothing to ask about.
    approve = approval(yes or yieldledger.Workspace.find() is None, as_json)
    done = yieldledger_ml.run(
        file,
        target,
        out,
        year=year,
        dataset=dataset,
        reason=reason,
        level=level,
        lang=lang,
        geojson=geojson,
        reading=options,
        approve=approve,
        **experiment,
    )
    show(done, as_json, lines.run)


@app.command()
@fits_models
def train(
    datasets: Datasets,
    target: TargetColumn,
    model: ModelName,
    experiment: dict[str, Any],
    mapper: "Mapper",
    through: Annotated[
        int | None, typer.Option(metavar="YEAR", min=1, max=9999, help="The last harvest to learn.")
    ] = None,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Verify datasets, fit a model on them, and log its hash.

    Example: yieldledger train --dataset millet --dataset rain --target yield_t_ha --model millet
    """
    done = yieldledger_ml.train(
        datasets,
        target,
        model,
        through=through,
        as_of=as_of,
        mapper=mapper,
        **experiment,
    )
    show(done, as_json, lines.training)


@app.command()
def forecast(
    model: ModelName,
    year: Year,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .xlsx or .geojson file.")],
    level: Level = 0.8,
    forecaster: NamedAgain = None,
    geojson: GeoJson = None,
    as_json: Json = False,
) -> None:
    """Verify a model and its datasets as they stand, forecast a year, and log the file's hash.

    Example: yieldledger forecast --model millet --year 2016 --out forecast.csv
    """
    done = yieldledger_ml.forecast(
        model, year, out=out, level=level, forecaster=forecaster, geojson=geojson
    )
    show(done, as_json, lines.forecast)


@app.command()
@fits_models
def evaluate(
    datasets: Datasets,
    target: TargetColumn,
    experiment: dict[str, Any],
    mapper: "Mapper",
    test_years: TestYears = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every forecast to this CSV file.")
    ] = None,
    level: Level = 0.8,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Forecast past years, each from the years before it, and compare with naive forecasts.

    Example: yieldledger evaluate --dataset millet --target yield_t_ha --test-years 10
    """
    done = yieldledger_ml.evaluate(
        datasets,
        target,
        test_years=test_years,
        predictions=predictions,
        level=level,
        as_of=as_of,
        mapper=mapper,
        **experiment,
    )
    show(done, as_json, lines.evaluation)
