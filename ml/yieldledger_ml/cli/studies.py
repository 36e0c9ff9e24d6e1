"""The paper's studies as commands."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger_ml
from yieldledger.cli.options import AsOf, DatasetName
from yieldledger.cli.output import Json, show
from yieldledger.errors import InputError
from yieldledger_ml.cli import study_lines
from yieldledger_ml.cli.options import Datasets, Level, TargetColumn, TestYears, fits_models
from yieldledger_ml.settings import Settings
from yieldledger_ml.task import TaskOptions

if TYPE_CHECKING:
    from yieldledger_ml.parallel import Mapper

app = typer.Typer()

Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Write tables and charts to this folder."),
]
Seeds = Annotated[int, typer.Option(help="How often to train each network, to show the noise.")]


@app.command()
def describe(
    dataset: DatasetName, out: Out = None, as_of: AsOf = None, as_json: Json = False
) -> None:
    """Verify a dataset, and give its statistics, its gaps and its national series.

    Example: yieldledger describe --dataset millet --out described
    """
    show(yieldledger_ml.describe(dataset, out=out, as_of=as_of), as_json, study_lines.summary)


@app.command()
@fits_models
def ablate(
    datasets: Datasets,
    target: TargetColumn,
    task: TaskOptions,
    settings: Settings,
    mapper: "Mapper",
    out: Out = None,
    test_years: TestYears = None,
    seeds: Seeds = 3,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Compare the LSTM alone, the Transformer alone, both, and both stacked with the trees.

    Example: yieldledger ablate --dataset millet --target yield_t_ha --out studies
    """
    done = yieldledger_ml.ablate(
        datasets,
        target,
        seeds=seeds,
        test_years=test_years,
        out=out,
        settings=settings,
        as_of=as_of,
        mapper=mapper,
        **task,
    )
    show(done, as_json, study_lines.ablation)


@app.command()
@fits_models
def tune(
    datasets: Datasets,
    target: TargetColumn,
    task: TaskOptions,
    settings: Settings,
    mapper: "Mapper",
    out: Out = None,
    test_years: TestYears = None,
    trials: Annotated[int, typer.Option(help="How many settings to try.")] = 20,
    seeds: Seeds = 3,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Search the network's settings on the years before the test years, and test the best.

    Example: yieldledger tune --dataset millet --target yield_t_ha --out tuned
    """
    done = yieldledger_ml.tune(
        datasets,
        target,
        trials=trials,
        seeds=seeds,
        test_years=test_years,
        out=out,
        settings=settings,
        as_of=as_of,
        mapper=mapper,
        **task,
    )
    show(done, as_json, study_lines.tuning)


@app.command()
@fits_models
def prune(
    datasets: Datasets,
    target: TargetColumn,
    task: TaskOptions,
    settings: Settings,
    mapper: "Mapper",
    out: Out = None,
    test_years: TestYears = None,
    share: Annotated[
        list[float] | None,
        typer.Option(help="A share of the units to remove, such as 0.5. Repeat it for more."),
    ] = None,
    seeds: Seeds = 3,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Remove whole units from the trained network, and give its accuracy, size and speed.

    Example: yieldledger prune --dataset millet --target yield_t_ha --out studies
    """
    done = yieldledger_ml.prune(
        datasets,
        target,
        shares=share,
        seeds=seeds,
        test_years=test_years,
        out=out,
        settings=settings,
        as_of=as_of,
        mapper=mapper,
        **task,
    )
    show(done, as_json, study_lines.pruning)


@app.command()
@fits_models
def stress(
    datasets: Datasets,
    target: TargetColumn,
    task: TaskOptions,
    settings: Settings,
    mapper: "Mapper",
    out: Out = None,
    test_years: TestYears = None,
    region: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ZONE,ZONE", help="A region to hold out. Repeat it for more."),
    ] = None,
    level: Level = 0.8,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Test forecasts in held-out regions, in the driest years, and with a faulty sensor.

    Example: yieldledger stress --dataset millet --target yield_t_ha --out studies
    """
    done = yieldledger_ml.stress(
        datasets,
        target,
        regions=_regions(region or []),
        test_years=test_years,
        level=level,
        out=out,
        settings=settings,
        as_of=as_of,
        mapper=mapper,
        **task,
    )
    show(done, as_json, study_lines.stress)


def _regions(texts: list[str]) -> dict[str, list[str]]:
    regions: dict[str, list[str]] = {}
    for text in texts:
        name, _, listed = text.partition("=")
        zones = [
            zone
            for zone in next(csv.reader([" ".join(listed.split())], skipinitialspace=True))
            if zone.strip()
        ]
        if not name.strip() or not zones:
            raise InputError(f"--region {text!r} needs the form NAME=ZONE,ZONE.")
        regions.setdefault(name.strip(), []).extend(zones)
    return regions
