"""`ablate`: what the BiLSTM, the Transformer and the stacking each add to the paper's model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl
from msgspec.structs import replace

from yieldledger import Workspace
from yieldledger.problems import words
from yieldledger_ml.evaluation.experiment import Experiment, ExperimentOptions
from yieldledger_ml.evaluation.scores import best_naive, rmse
from yieldledger_ml.evaluation.walk import Walk
from yieldledger_ml.forecasters.boosters import BOOSTERS
from yieldledger_ml.forecasters.hierarchical import LEVEL
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.studies import charts
from yieldledger_ml.studies.trials import (
    ALONE,
    IN_PRODUCT,
    Study,
    Trials,
    contrast,
    on_paper,
    outcome_words,
    seeded,
)
from yieldledger_ml.tables import save

_BOTH, _STACKED, _NO_NETWORK = "LSTM + Transformer", "stacked with the trees", "no network"
_BACKBONES = {"LSTM only": "lstm", "Transformer only": "transformer", _BOTH: "both"}
_VARIANTS = {ALONE: [_NO_NETWORK, *_BACKBONES], IN_PRODUCT: [_NO_NETWORK, _STACKED]}


@dataclass(frozen=True)
class Ablation(Study):
    scores: pl.DataFrame
    """For each `role` and `variant`, `trials.contrast` with LSTM + Transformer on its own."""
    by_seed: pl.DataFrame
    naive_rmse: float


def ablate(
    datasets: Experiment | str | Iterable[str],
    target: str | None = None,
    *,
    seeds: int = 3,
    out: str | Path | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[ExperimentOptions],
) -> Ablation:
    """Forecast the last years with each backbone on its own, and with both stacked on the trees."""
    experiment = on_paper(datasets, target, **options)
    settings = replace(experiment.settings, temporal="both", stacked=True)
    networks = {_column(IN_PRODUCT, _STACKED): settings} | {
        _column(ALONE, name): replace(settings, temporal=temporal, stacked=False)
        for name, temporal in _BACKBONES.items()
    }
    variants = [variant for one in networks.values() for variant in seeded(one, seeds)]
    data = experiment.verified(workspace)
    years = experiment.years(data.panel)
    runs = Trials(Walk(data.panel, mapper), settings.seed).records(variants, years)
    records = [pl.concat(runs[at : at + seeds], rechunk=True) for at in range(0, len(runs), seeds)]
    record = records[0].with_columns(
        *(one["stack"].alias(name) for name, one in zip(networks, records, strict=True)),
        pl.col(LEVEL.name).alias(_column(ALONE, _NO_NETWORK)),
        pl.mean_horizontal(*BOOSTERS).alias(_column(IN_PRODUCT, _NO_NETWORK)),
    )
    labels = [{"role": role, "variant": one} for role, some in _VARIANTS.items() for one in some]
    scores = pl.DataFrame(
        label | contrast(record, _column(**label), _column(ALONE, _BOTH)) for label in labels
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
    study = Study.of(data, years, [*_sentences(scores)], files)
    return Ablation(**vars(study), scores=scores, by_seed=by_seed, naive_rmse=naive)


def _column(role: str, variant: str) -> str:
    return f"{role}: {variant}"


def _sentences(scores: pl.DataFrame) -> Iterator[str]:
    backbones, least = scores.filter(pl.col("variant").is_in([*_BACKBONES])), pl.min("rmse")
    spread, noise = backbones.select(
        spread=pl.max("rmse") / least - 1, noise=pl.max("seed_range") / least
    ).row(0)
    yield words("ablation-backbones", spread=spread, noise=noise)
    named = scores.drop_nulls("outcome").with_columns(pl.format("{} ({})", "variant", "role"))
    for outcome, variants in named.group_by("outcome", maintain_order=True).agg("variant").rows():
        yield words("ablation-outcome", outcome=outcome_words(outcome), variants=variants)
