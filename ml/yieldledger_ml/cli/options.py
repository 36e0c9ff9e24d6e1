"""Options that several of this package's commands take."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

from yieldledger.errors import InputError
from yieldledger_ml.settings import DEFAULTS, Settings, Temporal

Datasets = Annotated[
    list[str], typer.Option("--dataset", help="NAME or ORG/NAME. Repeat it for more.")
]
TargetColumn = Annotated[str, typer.Option("--target", metavar="COLUMN", help="The yield.")]
ModelName = Annotated[str, typer.Option("--model", metavar="NAME", help="The model's name.")]
Year = Annotated[int, typer.Option("--year", min=1, max=9999, help="The harvest to forecast.")]
Level = Annotated[float, typer.Option(help="The chance that an interval holds the harvest.")]
TestYears = Annotated[
    int | None, typer.Option(help="How many of the last years to forecast. Up to 10 by default.")
]


def _option(kind: Any, panel: str, text: str, metavar: str | None = None) -> Any:
    return Annotated[kind, typer.Option(help=text, metavar=metavar, rich_help_panel=panel)]


_DATA, _NETWORK = "Choosing the data", "The network (the defaults serve every data set)"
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
_SETTINGS = {
    "d_model": _option(int, _NETWORK, "The width of the embedding."),
    "lstm_hidden": _option(int, _NETWORK, "The width of each direction of the BiLSTM."),
    "temporal_layers": _option(int, _NETWORK, "The number of Transformer layers."),
    "learning_rate": _option(float, _NETWORK, "Adam's first step size."),
    "temporal": _option(Temporal, _NETWORK, "The parts that read the sequence."),
    "stacked": _option(bool, _NETWORK, "Whether the tree models join the network."),
    "seed": _option(int, _NETWORK, "The same data and seed give the same model."),
}


def fits_models(command: Callable[..., None]) -> Callable[..., None]:
    """Put options in place of a command's `task: TaskOptions` and, if it has one, `settings`."""
    signature = inspect.signature(command, eval_str=True)
    own = [one for name, one in signature.parameters.items() if name not in ("task", "settings")]
    network = _SETTINGS if "settings" in signature.parameters else {}
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(DEFAULTS, name, None),
            annotation=kind,
        )
        for name, kind in (_TASK | network).items()
    ]

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        task = {name: value for name in _TASK if (value := arguments.pop(name)) is not None}
        task["exclude"] = [_exclusion(text) for text in task.get("exclude", ())]
        if network:
            arguments["settings"] = Settings(**{name: arguments.pop(name) for name in network})
        command(**arguments, task=task)

    with_options.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_options


def _exclusion(text: str) -> tuple[str, int, str]:
    match = re.fullmatch(r"(.+?): *(\d{4}) *(?::(.*))?", text, re.DOTALL)
    if not match:
        raise InputError(f"--exclude {text!r} needs the form ZONE:YEAR:REASON.")
    return match[1].strip(), int(match[2]), (match[3] or "").strip()
