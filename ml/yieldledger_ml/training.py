"""`train`: verify the inputs, fit, and log the model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl
from msgspec.structs import asdict

from yieldledger.datasets.fetch import scope_of
from yieldledger.records.zones import zone_key
from yieldledger.runs.artifacts import log_model
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import RecordName
from yieldledger_ml.data.task import Exclusion, Task, TaskOptions
from yieldledger_ml.data.verified import Provenance, Verified, verified
from yieldledger_ml.modelling.libraries import libraries
from yieldledger_ml.modelling.model import Model, fit_model
from yieldledger_ml.modelling.model_files import to_files
from yieldledger_ml.modelling.settings import DEFAULTS, Settings
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.scoring.scores import score, score_without_exclusions
from yieldledger_ml.scoring.verdict import Verdict


@dataclass(frozen=True)
class Training:
    model: str
    id: str
    """Of its entry on the ledger."""
    hash: str
    through: int
    predictors: list[str]
    left_out: dict[str, str]
    """What the leak guards kept out, each with its reason."""
    exclusions: tuple[Exclusion, ...]
    scores: pl.DataFrame
    """Of its walk-forward record, excluded yields and all."""
    without_exclusions: pl.DataFrame | None
    verdict: Verdict
    provenance: Provenance
    checkpoint: str


def train(
    datasets: str | Iterable[str],
    target: str,
    model: str,
    *,
    through: int | None = None,
    settings: Settings = DEFAULTS,
    as_of: int | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[TaskOptions],
) -> Training:
    """Fit a model on verified datasets, up to the harvest of `through`, and log it as `model`."""
    workspace = workspace or Workspace.open()
    name, scope = workspace.own(model), scope_of(last_year=through)
    data = verified(datasets, Task.of(target, **options), workspace, scope=scope, as_of=as_of)
    fitted = fit_model(data.panel, data.task, settings, through, mapper)
    logged = log_model(
        workspace,
        name,
        to_files(fitted),
        inputs=data.provenance.inputs,
        libraries=libraries(),
        **claims(fitted, data),
    )
    selection = fitted.stack.selection
    return Training(
        model=name,
        id=logged.entry.id,
        hash=logged.entry.body.hash,
        through=fitted.through,
        predictors=[predictor.name for predictor in (*selection.varying, *selection.static)],
        left_out=selection.left_out,
        exclusions=data.task.exclusions,
        scores=score(fitted.fair_record),
        without_exclusions=score_without_exclusions(fitted.fair_record),
        verdict=fitted.verdict,
        provenance=data.provenance,
        checkpoint=logged.checkpoint,
    )


def claims(model: Model, data: Verified) -> dict[str, Any]:
    """What a model's entry says of it, as keywords of `log_model`."""
    joining, selection = data.provenance.joining, model.stack.selection
    used = {joining.area, *(one.column for one in (*selection.varying, *selection.static))}
    unused = [column for label, column in joining.columns.items() if label not in used]
    excluded = sorted({(zone_key(zone), year) for zone, year, _ in model.task.exclusions})
    settings = {key: value for key, value in asdict(model.settings).items() if value is not None}
    return {
        "target": joining.target,
        "through": model.through,
        "until": model.task.season.cut_off,
        "months": model.task.season.months,
        "unused": [column for column in unused if column != joining.target],
        "exclusions": [RecordName(joining.target.dataset, *record) for record in excluded],
        "seed": settings.pop("seed"),
        "settings": settings,
        "scores": _headline(model),
    }


def _headline(model: Model) -> dict[str, object]:
    """Only ratios go on the ledger: an error in t/ha would hint at private yields."""
    [stack] = score(model.fair_record, parts=["stack"]).to_dicts()
    ratios = {
        key: round(stack[key], 3) for key in ("r2", "nrmse", "skill") if stack[key] is not None
    }
    naive = model.verdict.naive
    return ratios | {"years": naive.by_year.pairs, "verdict": naive.outcome}
