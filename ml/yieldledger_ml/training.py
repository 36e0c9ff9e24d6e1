"""`train`: verify the inputs, fit, and log the model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl
from msgspec.structs import asdict

from yieldledger import Workspace, log_model
from yieldledger.records.zones import zone_key
from yieldledger_chaincode.messages import RecordName
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.data.task import Exclusion
from yieldledger_ml.data.verified import Provenance, Verified
from yieldledger_ml.evaluation.experiment import Experiment, ExperimentOptions
from yieldledger_ml.evaluation.scores import score, score_without_exclusions
from yieldledger_ml.evaluation.verdict import Verdict
from yieldledger_ml.libraries import libraries
from yieldledger_ml.model import TrainedModel, fit_model
from yieldledger_ml.notebook import sheet
from yieldledger_ml.parallel import Mapper, on_local_cores


@dataclass(frozen=True)
class Training:
    model: str
    id: str
    """Of its entry on the ledger."""
    hash: str
    forecaster: str
    through: int
    predictors: list[str]
    left_out: dict[str, str]
    """What the leak guards kept out, each with its reason."""
    exclusions: tuple[Exclusion, ...]
    weights: dict[str, float]
    """Each member's, where the forecaster is a pool."""
    scores: pl.DataFrame
    """Of its walk-forward record, excluded yields and all."""
    without_exclusions: pl.DataFrame | None
    verdict: Verdict
    provenance: Provenance
    checkpoint: str

    def _repr_html_(self) -> str:
        weights = pl.DataFrame({"member": [*self.weights], "weight": [*self.weights.values()]})
        about = f"{self.model}, trained through {self.through}."
        return sheet([about, *self.verdict.sentences], {"Scores": self.scores, "Weights": weights})


def train(
    datasets: Experiment | str | Iterable[str],
    target: str | None = None,
    model: str | None = None,
    *,
    through: int | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[ExperimentOptions],
) -> Training:
    """Fit a model on verified datasets, up to the harvest of `through`, and log it as `model`."""
    if model is None:
        raise TypeError("Give the model a name.")
    experiment, workspace = (
        Experiment.of(datasets, target, **options),
        workspace or Workspace.open(),
    )
    name, data = workspace.own(model), experiment.verified(workspace, through)
    fitted = fit_model(
        data.panel, data.task, experiment.forecaster, experiment.settings, through, mapper
    )
    workspace.ledger.expire()
    return log_training(fitted, name, data, workspace)


def log_training(model: TrainedModel, name: str, data: Verified, workspace: Workspace) -> Training:
    """Store a model that was fitted on `data`, and put it on the ledger."""
    logged = log_model(
        workspace,
        name,
        model.to_files(),
        inputs=data.provenance.inputs,
        libraries=libraries(),
        **claims(model, data),
    )
    selection = model.selection
    return Training(
        model=logged.entry.subject,
        id=logged.entry.id,
        hash=logged.entry.body.hash,
        forecaster=model.forecaster.name,
        through=model.through,
        predictors=[predictor.name for predictor in (*selection.varying, *selection.static)],
        left_out=selection.left_out,
        exclusions=data.task.exclusions,
        weights=model.weights,
        scores=score(model.fair_record, model.parts),
        without_exclusions=score_without_exclusions(model.fair_record, model.parts),
        verdict=model.verdict,
        provenance=data.provenance,
        checkpoint=logged.checkpoint,
    )


def claims(model: TrainedModel, data: Verified) -> dict[str, Any]:
    """What a model's entry says of it, as keywords of `log_model`."""
    network = asdict(model.settings) if model.forecaster.name == "paper" else {}
    settings = {key: value for key, value in network.items() if key != "seed" and value is not None}
    if (regressor := getattr(model.forecaster, "regressor", None)) is not None:
        settings["estimator"] = type(regressor).__name__
    return {
        **usage(data, (*model.selection.varying, *model.selection.static)),
        "through": model.through,
        "seed": model.settings.seed,
        "settings": {"forecaster": model.forecaster.name, **settings},
        "scores": _headline(model),
    }


def usage(data: Verified, predictors: Iterable[Predictor]) -> dict[str, Any]:
    """Which cells of its inputs a fit on these predictors uses, as its entry says it."""
    joining, task = data.provenance.joining, data.task
    used = {joining.area, *(one.column for one in predictors)}
    unused = [column for label, column in joining.columns.items() if label not in used]
    excluded = sorted({(zone_key(zone), year) for zone, year, _ in task.exclusions})
    return {
        "target": joining.target,
        "until": task.season.cut_off,
        "months": task.season.months,
        "unused": [column for column in unused if column != joining.target],
        "exclusions": [RecordName(joining.target.dataset, *record) for record in excluded],
    }


def _headline(model: TrainedModel) -> dict[str, object]:
    """Only ratios go on the ledger: an error in t/ha would hint at private yields."""
    [stack] = score(model.fair_record).to_dicts()
    ratios = {
        key: round(stack[key], 3) for key in ("r2", "nrmse", "skill") if stack[key] is not None
    }
    naive = model.verdict.naive
    return ratios | {"years": naive.by_year.pairs, "verdict": naive.outcome}
