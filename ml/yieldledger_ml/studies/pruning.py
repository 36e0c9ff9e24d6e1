"""`prune`: accuracy, size and speed as the trained network loses units."""

import time
import timeit
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl
import safetensors.torch
import torch

from yieldledger.errors import InputError
from yieldledger.workspace import Workspace
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task, TaskOptions
from yieldledger_ml.data.verified import verified
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.network import STEPS, Network
from yieldledger_ml.modelling.settings import DEFAULTS, Settings
from yieldledger_ml.modelling.trees import TREES
from yieldledger_ml.modelling.walk import fit_fold, last_years
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.studies import charts
from yieldledger_ml.studies.backbone import ALONE, IN_PRODUCT, Backbone
from yieldledger_ml.studies.files import save
from yieldledger_ml.studies.shrinking import narrowed, shrink
from yieldledger_ml.studies.trials import Study, Trials, contrast, scored, seeded

SHARES = (0.25, 0.5, 0.75, 0.875)
_TIMED_ZONES = 1000


@dataclass(frozen=True)
class Pruning(Study):
    sizes: pl.DataFrame
    """For each share of units `pruned`: the widths left, the parameters, bytes and speed."""
    scores: pl.DataFrame
    """For each `role` and share, `trials.contrast` with the whole network."""


def prune(
    datasets: str | Iterable[str],
    target: str,
    *,
    shares: Iterable[float] | None = None,
    seeds: int = 3,
    test_years: int | None = None,
    out: str | Path | None = None,
    settings: Settings = DEFAULTS,
    as_of: int | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[TaskOptions],
) -> Pruning:
    """Take each of `shares` of the units out of each test year's network, and score the rest."""
    levels, variants = sorted({0.0, *(shares or SHARES)}), seeded(settings, seeds)
    if len(levels) < 2 or not all(0 <= share < 1 for share in levels):
        raise InputError("A share to prune must be above 0 and under 1, such as 0.5.")
    data = verified(datasets, Task.of(target, **options), workspace, as_of=as_of)
    years = last_years(data.panel, test_years, settings.tuned_through)
    trials = Trials.on(data.panel, years, settings.seed, mapper)
    runs = trials.run(partial(_pruned_fold, levels), variants, years)
    record = scored([rows for run in runs for rows, _ in run])
    scores = pl.DataFrame(
        {"role": role, "pruned": share, **contrast(record, f"{role} {share}", f"{role} 0.0")}
        for role in (IN_PRODUCT, ALONE)
        for share in levels
    )
    _, network = runs[0][-1]
    sizes = pl.DataFrame(_size(network, settings, share) for share in levels)
    files = []
    if out is not None:
        files = save(out, {"pruning": sizes.join(scores, "pruned", maintain_order="right")})
        files.append(charts.pruning(Path(out, "pruning.png"), sizes, scores, data))
    study = Study.of(data, years, _sentences(sizes, scores), files)
    return Pruning(**vars(study), sizes=sizes, scores=scores)


def _pruned_fold(
    levels: Sequence[float], panel: Panel, settings: Settings, bases: Sequence[Base]
) -> tuple[pl.DataFrame, Network]:
    fold, backbone = fit_fold(panel, settings, bases), Backbone.fit(panel, settings, bases)
    values, forecasts = fold.stack.inputs(panel, fold.year).values, {}
    for share in levels:
        smaller = narrowed(settings, share)
        stack = replace(fold.stack, network=shrink(fold.stack.network, smaller))
        alone = replace(backbone, network=shrink(backbone.network, smaller))
        forecasts[f"{IN_PRODUCT} {share}"] = stack.predict(values)
        forecasts[f"{ALONE} {share}"] = alone.predict()
    return fold.rows.with_columns(**forecasts, seed=settings.seed), fold.stack.network


def _size(network: Network, settings: Settings, share: float) -> dict[str, Any]:
    smaller = narrowed(settings, share)
    small = shrink(network, smaller)
    sequences = torch.ones(_TIMED_ZONES, STEPS, small.reconstruct.out_features)
    trees = torch.ones(_TIMED_ZONES, len(TREES))
    with torch.no_grad():
        timer = timeit.Timer(lambda: small(sequences, trees[:, 0], trees), timer=time.thread_time)
        seconds = min(timer.repeat(repeat=5, number=5)) / 5
    return {
        "pruned": share,
        "d_model": smaller.d_model,
        "lstm_hidden": smaller.lstm_hidden,
        "parameters": sum(weight.numel() for weight in small.parameters()),
        "bytes": len(safetensors.torch.save(small.state_dict())),
        "ms_per_1000_zones": 1000 * seconds,
    }


def _sentences(sizes: pl.DataFrame, scores: pl.DataFrame) -> list[str]:
    whole, least = sizes.row(0, named=True), sizes.row(-1, named=True)
    sentences = [
        f"With {least['pruned']:.0%} of its units gone, the network has {least['parameters']:,} of"
        f" its {whole['parameters']:,} parameters, and takes"
        f" {least['ms_per_1000_zones'] / whole['ms_per_1000_zones']:.0%} of the time."
    ]
    for (role,), rows in scores.drop_nulls("outcome").group_by("role", maintain_order=True):
        unpruned = scores.filter(role=role)["rmse"][0]
        change = rows["rmse"][-1] / unpruned - 1 if unpruned else 0
        clear = rows.filter(pl.col("outcome").is_in(["better", "worse"]))["pruned", "outcome"]
        found = ", ".join(f"{outcome} at {share:.0%}" for share, outcome in clear.iter_rows())
        if rows["outcome"][0] == "too few years to tell":
            found = "There are too few years to tell that from noise"
        elif found:
            found = f"Beyond noise, it is {found}"
        else:
            found = "No level differs from the whole network by more than noise"
        sentences.append(f"{role.capitalize()}, that changes its error by {change:+.1%}. {found}.")
    return sentences
