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
from msgspec import structs

from yieldledger import InputError, Workspace
from yieldledger.problems import words
from yieldledger_ml.evaluation.experiment import Experiment, ExperimentOptions
from yieldledger_ml.evaluation.walk import Fold, Walk
from yieldledger_ml.forecasters.network import STEPS, Network
from yieldledger_ml.forecasters.paper import FittedPaper
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.studies import charts
from yieldledger_ml.studies.shrinking import narrowed, shrink
from yieldledger_ml.studies.trials import (
    ALONE,
    IN_PRODUCT,
    Study,
    Trials,
    contrast,
    on_paper,
    outcome_words,
    scored,
    seeded,
)
from yieldledger_ml.tables import save

SHARES = (0.25, 0.5, 0.75, 0.875)
_TIMED_ZONES = 1000


@dataclass(frozen=True)
class Pruning(Study):
    sizes: pl.DataFrame
    """For each share of units `pruned`: the widths left, the parameters, bytes and speed."""
    scores: pl.DataFrame
    """For each `role` and share, `trials.contrast` with the whole network."""


def prune(
    datasets: Experiment | str | Iterable[str],
    target: str | None = None,
    *,
    shares: Iterable[float] | None = None,
    seeds: int = 3,
    out: str | Path | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[ExperimentOptions],
) -> Pruning:
    """Take each of `shares` of the units out of each test year's network, and score the rest."""
    experiment = on_paper(datasets, target, **options)
    levels, settings = sorted({0.0, *(shares or SHARES)}), experiment.settings
    if len(levels) < 2 or not all(0 <= share < 1 for share in levels):
        raise InputError("share-out-of-range")
    roles = {
        IN_PRODUCT: seeded(settings, seeds),
        ALONE: seeded(structs.replace(settings, stacked=False), seeds),
    }
    data = experiment.verified(workspace)
    years = experiment.years(data.panel)
    trials, rows = Trials(Walk(data.panel, mapper), settings.seed), []
    for role, variants in roles.items():
        runs = trials.run(variants, years, partial(_pruned, levels, settings))
        record = scored(
            [
                fold.with_columns(seed=variant.seed)
                for variant, run in zip(variants, runs, strict=True)
                for fold, _ in run
            ]
        )
        rows += [{"role": role, "pruned": s, **contrast(record, str(s), "0.0")} for s in levels]
        if role == IN_PRODUCT:
            network = Network(*runs[0][-1][1], settings)
    scores, sizes = pl.DataFrame(rows), pl.DataFrame(_size(network, settings, s) for s in levels)
    files = []
    if out is not None:
        files = save(out, {"pruning": sizes.join(scores, "pruned", maintain_order="right")})
        files.append(charts.pruning(Path(out, "pruning.png"), sizes, scores, data))
    study = Study.of(data, years, _sentences(sizes, scores), files)
    return Pruning(**vars(study), sizes=sizes, scores=scores)


def _pruned(
    levels: Sequence[float], settings: Settings, fold: Fold
) -> tuple[pl.DataFrame, tuple[int, int]]:
    """The fold's rows with a column for each share, and the widths of its network's inputs."""
    ensemble = fold.ensemble
    whole = ensemble.parts[ensemble.name]
    assert isinstance(whole, FittedPaper)

    def forecast(share: float) -> pl.Series:
        small = replace(whole, network=shrink(whole.network, narrowed(settings, share)))
        parts = {**ensemble.parts, ensemble.name: small}
        return pl.Series(str(share), replace(ensemble, parts=parts).forecast())

    widths = whole.network.features, whole.network.injected
    return fold.rows.with_columns(map(forecast, levels)), widths


def _size(network: Network, settings: Settings, share: float) -> dict[str, Any]:
    smaller = narrowed(settings, share)
    small = shrink(network, smaller)
    inputs = (
        torch.ones(_TIMED_ZONES, STEPS, small.features),
        torch.ones(_TIMED_ZONES, small.injected),
    )
    with torch.no_grad():
        seconds = min(timeit.repeat(lambda: small(*inputs), timer=time.thread_time, number=1))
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
        words(
            "pruning-size",
            share=least["pruned"],
            left=least["parameters"],
            whole=whole["parameters"],
            time=least["ms_per_1000_zones"] / (whole["ms_per_1000_zones"] or 1),
        )
    ]
    for (role,), rows in scores.drop_nulls("outcome").group_by("role", maintain_order=True):
        unpruned = scores.filter(role=role)["rmse"][0]
        change = rows["rmse"][-1] / unpruned - 1 if unpruned else 0
        clear = rows.filter(pl.col("outcome").is_in(["better", "worse"]))["pruned", "outcome"]
        if rows["outcome"][0] == "too few years to tell":
            found = words("pruning-too-few-years")
        elif len(clear):
            levels = [f"{share:.0%}: {outcome_words(outcome)}" for share, outcome in clear.rows()]
            found = words("pruning-clear", levels=levels)
        else:
            found = words("pruning-within-noise")
        code = "pruning-alone" if role == ALONE else "pruning-stacked"
        sentences.append(f"{words(code, change=change)} {found}")
    return sentences
