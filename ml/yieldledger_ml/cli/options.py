"""Options that several of this package's commands take."""

import functools
import inspect
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

import yieldledger
import yieldledger_ml
from yieldledger import InputError, Problem
from yieldledger.cli.output import say
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings, Temporal, read_settings
from yieldledger_ml.reporting import Lang

if TYPE_CHECKING:
    from yieldledger_ml.parallel import Mapper

Datasets = Annotated[
    list[str], typer.Option("--dataset", help="NAME or ORG/NAME. Repeat it for more.")
]
TargetColumn = Annotated[str, typer.Option("--target", metavar="COLUMN", help="The yield.")]
ModelName = Annotated[str, typer.Option("--model", metavar="NAME", help="The model's name.")]
Year = Annotated[int, typer.Option("--year", min=1, max=9999, help="The harvest to forecast.")]
Level = Annotated[float, typer.Option(help="The chance that an interval holds the harvest.")]
Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
ReportLanguage = Annotated[Lang, typer.Option("--lang", help="The report's language.")]
GeoJson = Annotated[
    Path | None,
    typer.Option("--map", "--geojson", metavar="FILE", help="The zones' outlines, for a map."),
]
NamedAgain = Annotated[
    str | None,
    typer.Option(metavar="MODULE:OBJECT", help="The model's estimator, if it has code of its own."),
]
TestYears = Annotated[
    int | None, typer.Option(help="How many of the last years to forecast. Up to 10 by default.")
]


def _option(kind: Any, panel: str, text: str, metavar: str | None = None) -> Any:
    return Annotated[kind, typer.Option(help=text, metavar=metavar, rich_help_panel=panel)]


_DATA, _NETWORK = (
    "Choosing the data",
    "The paper's network (any of these chooses --forecaster paper)",
)
_Text, _Texts = str | None, list[str] | None

_TASK = {
    "months": _option(_Text, _DATA, "The season, such as 05-10, or 11-06 over New Year.", "MM-MM"),
    "until": _option(_Text, _DATA, "Use only what is known by this day of each season.", "MM-DD"),
    "exclude": _option(_Texts, _DATA, "Keep a yield out of training.", "ZONE:YEAR:REASON"),
    "area": _option(_Text, _DATA, "The area that weights the national figure.", "COLUMN"),
    "leave_out": _option(_Texts, _DATA, "Don't use this as a predictor.", "COLUMN"),
    "trust": _option(_Texts, _DATA, "Use this although it looks like a leak.", "COLUMN"),
    "zone_table": _option(_Text, _DATA, "Join zones through this zone table.", "DATASET"),
}
_NETWORK_OPTIONS: dict[str, tuple[Any, str]] = {
    "d_model": (int, "The width of the embedding."),
    "lstm_hidden": (int, "The width of each direction of the BiLSTM."),
    "temporal_layers": (int, "The number of Transformer layers."),
    "learning_rate": (float, "Adam's step size."),
    "temporal": (Temporal, "The parts that read the sequence."),
    "stacked": (bool, "Whether the tree models join the network."),
}
_FORECASTER = "The forecaster"
_SETTINGS = {
    "forecaster": _option(
        _Text,
        _FORECASTER,
        "pool (the default), paper, any member, or a scikit-learn regressor of your own.",
        "NAME|MODULE:OBJECT",
    ),
    "federation": _option(_Text, _FORECASTER, "Add this federation's result to the pool.", "NAME"),
    "seed": _option(int | None, _FORECASTER, "The same data and seed give the same model."),
    "settings": _option(Path | None, _NETWORK, "The settings.json that `tune` wrote.", "FILE"),
    **{
        name: _option(kind | None, _NETWORK, f"{text} By default, {getattr(DEFAULTS, name)}.")
        for name, (kind, text) in _NETWORK_OPTIONS.items()
    },
}
_MAPPER = {
    "cluster": _option(_Text, "Where it runs", "A Dask scheduler, as tls://HOST:PORT.", "ADDRESS")
}
_GROUPS = {
    "experiment": _TASK | _SETTINGS,
    "task": _TASK,
    "own_task": {name: one for name, one in _TASK.items() if name not in ("months", "until")},
    "mapper": _MAPPER,
}


def fits_models(command: Callable[..., None]) -> Callable[..., None]:
    """Put options in place of the parameters that `_GROUPS` names. Most then get keywords."""
    signature = inspect.signature(command)
    groups = {name: group for name, group in _GROUPS.items() if name in signature.parameters}
    own = [one for name, one in signature.parameters.items() if name not in groups]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for group in groups.values()
        for name, kind in group.items()
    ]

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {
            parameter: {name: value for name in group if (value := arguments.pop(name)) is not None}
            for parameter, group in groups.items()
        }
        for parameter in given.keys() - {"mapper"}:
            read = _experiment if parameter == "experiment" else _task
            arguments[parameter] = read(**given[parameter])
        with ExitStack() as connection:
            if "mapper" in given:
                arguments["mapper"] = connection.enter_context(_mapper(**given["mapper"]))
            command(**arguments)

    with_options.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_options


def _experiment(settings: Path | None = None, **given: Any) -> dict[str, Any]:
    """An option that is given wins over the file of settings."""
    if settings or given.keys() & _NETWORK_OPTIONS.keys():
        given.setdefault("forecaster", "paper")
    chosen = {name: given.pop(name) for name in Settings.__struct_fields__ if name in given}
    if "federation" in given:
        given["federation"] = _federation(given["federation"])
    base = read_settings(settings) if settings else DEFAULTS
    return _task(**given) | {"settings": Settings(**asdict(base) | chosen)}


def _federation(name: str) -> "yieldledger.StoredFederation":
    """Training again cures nothing that was corrected after the sum, so say what does."""
    with yieldledger.Workspace.open() as workspace:
        stored = yieldledger.load_federation(name, workspace)
        if changes := yieldledger.out_of_date(workspace, stored.round):
            stale = Problem.of("federation-out-of-date", federation=name, changes=changes)
            say([stale, stale.advice or ""], err=True)
    return stored


def _task(**given: Any) -> dict[str, Any]:
    return given | {"exclude": [_exclusion(text) for text in given.get("exclude", ())]}


def _mapper(cluster: str | None = None) -> "AbstractContextManager[Mapper]":
    if cluster is None:
        return nullcontext(yieldledger_ml.on_local_cores)
    return yieldledger_ml.on_cluster(cluster)


def _exclusion(text: str) -> tuple[str, int, str]:
    match = re.fullmatch(r"(.+?): *(\d{4}) *(?::(.*))?", text, re.DOTALL)
    if not match:
        raise InputError("exclusion-malformed", text=text)
    return match[1].strip(), int(match[2]), (match[3] or "").strip()
