"""`ablate`: what the BiLSTM, the Transformer and the stacking each add."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import polars as pl
import torch
from msgspec import structs

from yieldledger.workspace import Workspace
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task, TaskOptions
from yieldledger_ml.data.verified import verified
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.network import UPDATES
from yieldledger_ml.modelling.settings import DEFAULTS, Settings, Temporal
from yieldledger_ml.modelling.walk import fit_fold, last_years
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.scoring.scores import best_naive, rmse
from yieldledger_ml.studies import charts
from yieldledger_ml.studies.backbone import ALONE, BRIEFLY, IN_PRODUCT, Backbone
from yieldledger_ml.studies.files import save
from yieldledger_ml.studies.trials import Study, Trials, contrast, scored, seeded

_BOTH, _STACKED, _NO_NETWORK = "LSTM + Transformer", "stacked with the trees", "no network"
_BACKBONES: dict[Temporal, str] = {
    "lstm": "LSTM only",
    "transformer": "Transformer only",
    "both": _BOTH,
}
_VARIANTS = {
    IN_PRODUCT: [_NO_NETWORK, *_BACKBONES.values(), _STACKED],
    BRIEFLY: [*_BACKBONES.values()],
    ALONE: [_NO_NETWORK, *_BACKBONES.values()],
}


@dataclass(frozen=True)
class Ablation(Study):
    scores: pl.DataFrame
    """For each `role` and `variant`, `trials.contrast` with that role's LSTM + Transformer."""
    by_seed: pl.DataFrame
    naive_rmse: float


def ablate(
    datasets: str | Iterable[str],
    target: str,
    *,
    seeds: int = 3,
    test_years: int | None = None,
    out: str | Path | None = None,
    settings: Settings = DEFAULTS,
    as_of: int | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[TaskOptions],
) -> Ablation:
    """Forecast the last years with each backbone, inside the product and on its own."""
    variants = seeded(structs.replace(settings, stacked=True), seeds)
    data = verified(datasets, Task.of(target, **options), workspace, as_of=as_of)
    years = last_years(data.panel, test_years, settings.tuned_through)
    runs = Trials.on(data.panel, years, settings.seed, mapper).run(_every_variant, variants, years)
    record = scored([rows for run in runs for rows in run])
    labels = [{"role": role, "variant": one} for role, some in _VARIANTS.items() for one in some]
    scores = pl.DataFrame(
        label | contrast(record, _column(**label), _column(label["role"], _BOTH))
        for label in labels
    )
    by_seed = pl.DataFrame(
        label | {"seed": seed, "rmse": rows.select(rmse(_column(**label))).item()}
        for label in labels
        for (seed,), rows in record.group_by("seed", maintain_order=True)
    )
    naive = record.select(rmse(best_naive(record))).item()
    files = []
    if out is not None:
        files = save(out, {"ablation": scores, "ablation_by_seed": by_seed})
        files.append(charts.ablation(Path(out, "ablation.png"), scores, by_seed, naive, data))
    study = Study.of(data, years, _sentences(scores), files)
    return Ablation(**vars(study), scores=scores, by_seed=by_seed, naive_rmse=naive)


def _column(role: str, variant: str) -> str:
    return f"{role}: {variant}"


def _every_variant(panel: Panel, settings: Settings, bases: Sequence[Base]) -> pl.DataFrame:
    folds, forecasts = {}, {_column(ALONE, _NO_NETWORK): bases[-1].plain_level}
    for temporal, name in _BACKBONES.items():
        variant = structs.replace(settings, temporal=temporal)
        folds[name] = fit_fold(panel, variant, bases)
        forecasts[_column(IN_PRODUCT, name)] = folds[name].rows["network"].to_numpy()
        forecasts[_column(BRIEFLY, name)] = Backbone.fit(panel, variant, bases, UPDATES).predict()
        forecasts[_column(ALONE, name)] = Backbone.fit(panel, variant, bases).predict()
    both = folds[_BOTH]
    silent = replace(both.stack, network=copy.deepcopy(both.stack.network))
    for weight in silent.network.parameters():
        torch.nn.init.zeros_(weight)
    values = silent.inputs(panel, both.year).values
    forecasts[_column(IN_PRODUCT, _NO_NETWORK)] = silent.predict_alone(values)
    forecasts[_column(IN_PRODUCT, _STACKED)] = both.rows["stack"].to_numpy()
    return both.rows.with_columns(**forecasts, seed=settings.seed)


def _sentences(scores: pl.DataFrame) -> list[str]:
    sentences = []
    for (role,), rows in scores.group_by("role", maintain_order=True):
        backbones = rows.filter(pl.col("variant").is_in(list(_BACKBONES.values())))
        spread, noise = backbones.select(
            spread=pl.max("rmse") / pl.min("rmse") - 1, noise=pl.max("seed_range") / pl.min("rmse")
        ).row(0)
        sentences.append(
            f"{role.capitalize()}: the three backbones' errors are within {spread:.1%} of each"
            f" other, and the seed alone moves one by up to {noise:.1%}."
        )
        judged = rows.drop_nulls("outcome").group_by("outcome", maintain_order=True).agg("variant")
        sentences += [
            f"  {outcome.capitalize()}, against {_BOTH}: {'; '.join(variants)}."
            for outcome, variants in judged.iter_rows()
        ]
    return sentences
