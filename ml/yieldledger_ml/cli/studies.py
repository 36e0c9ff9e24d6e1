"""The paper's studies as commands."""

import csv
import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import yieldledger_ml
from yieldledger import InputError
from yieldledger.cli.options import AsOf, DatasetName
from yieldledger.cli.output import Json, show
from yieldledger_ml.cli import study_lines
from yieldledger_ml.cli.options import Datasets, Level, TargetColumn, TestYears, fits_models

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


def _study(lines: Callable[[Any], Iterable[str]]) -> Callable[[Callable[..., object]], None]:
    """Make a command of a function that has its own options, and takes the rest as `**shared`."""

    def register(study: Callable[..., object]) -> None:
        def command(
            *,
            datasets: Datasets,
            target: TargetColumn,
            experiment: dict[str, Any],
            mapper: "Mapper",
            out: Out = None,
            test_years: TestYears = None,
            as_of: AsOf = None,
            as_json: Json = False,
            **own: object,
        ) -> None:
            data = {"datasets": datasets, "target": target, "as_of": as_of, **experiment}
            done = study(**data, mapper=mapper, out=out, test_years=test_years, **own)
            show(done, as_json, lines)

        both = (one for f in (command, study) for one in inspect.signature(f).parameters.values())
        signature = inspect.Signature([one for one in both if one.kind is one.KEYWORD_ONLY])
        functools.update_wrapper(command, study)
        command.__signature__ = signature  # type: ignore[attr-defined]
        app.command()(fits_models(command))

    return register


@_study(study_lines.ablation)
def ablate(*, seeds: Seeds = 3, **shared: Any) -> object:
    """Compare the LSTM alone, the Transformer alone, both, and both stacked with the trees.

    Example: yieldledger ablate --dataset millet --target yield_t_ha --out studies
    """
    return yieldledger_ml.ablate(seeds=seeds, **shared)


@_study(study_lines.tuning)
def tune(
    *,
    trials: Annotated[int, typer.Option(help="How many settings to try.")] = 20,
    seeds: Seeds = 3,
    **shared: Any,
) -> object:
    """Search the network's settings on the years before the test years, and test the best.

    Example: yieldledger tune --dataset millet --target yield_t_ha --out tuned
    """
    return yieldledger_ml.tune(trials=trials, seeds=seeds, **shared)


@_study(study_lines.pruning)
def prune(
    *,
    share: Annotated[
        list[float] | None,
        typer.Option(help="A share of the units to remove, such as 0.5. Repeat it for more."),
    ] = None,
    seeds: Seeds = 3,
    **shared: Any,
) -> object:
    """Remove whole units from the trained network, and give its accuracy, size and speed.

    Example: yieldledger prune --dataset millet --target yield_t_ha --out studies
    """
    return yieldledger_ml.prune(shares=share, seeds=seeds, **shared)


@_study(study_lines.stress)
def stress(
    *,
    region: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ZONE,ZONE", help="A region to hold out. Repeat it for more."),
    ] = None,
    level: Level = 0.8,
    **shared: Any,
) -> object:
    """Test forecasts in held-out regions, in the driest years, and with a faulty sensor.

    Example: yieldledger stress --dataset millet --target yield_t_ha --out studies
    """
    return yieldledger_ml.stress(regions=_regions(region or []), level=level, **shared)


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
            raise InputError("region-malformed", text=text)
        regions.setdefault(name.strip(), []).extend(zones)
    return regions
