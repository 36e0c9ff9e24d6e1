"""`tune`: search the paper's four settings on the training years, then test the winner once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import optuna
import polars as pl
from msgspec.structs import replace

from yieldledger.errors import InputError
from yieldledger.workspace import Workspace
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task, TaskOptions
from yieldledger_ml.data.verified import verified
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.settings import DEFAULTS, HEADS, Settings
from yieldledger_ml.modelling.settings_file import write_settings
from yieldledger_ml.modelling.walk import fit_fold, last_years, testable_years
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.scoring.scores import rmse
from yieldledger_ml.studies.files import save
from yieldledger_ml.studies.trials import Study, Trials, contrast, scored, seeded

SEARCHED = ("d_model", "lstm_hidden", "temporal_layers", "learning_rate")
SEARCH_YEARS = 5
MAX_TRIALS = 1000
ROUND = 4
"""Trials proposed at once. It is fixed, so that the search doesn't depend on the workers."""

_ADVICE = {
    "better": "That is more than noise: train with the tuned settings.",
    "no clear difference": "That is within noise, so the search gives no reason to change.",
    "worse": "That is more than noise: the search fitted its own years. Don't use its settings.",
    "too few years to tell": "There are too few test years to tell that from noise.",
}


@dataclass(frozen=True)
class Tuning(Study):
    settings: Settings
    """The best of the search, to give to `train`. The test years had no say in it."""
    search_years: list[int]
    trials: pl.DataFrame
    """Each trial's settings and its RMSE over the search years. Trial 0 is the starting point."""
    scores: pl.DataFrame
    """Over the test years, `trials.contrast` of the tuned settings with the starting ones."""


def tune(
    datasets: str | Iterable[str],
    target: str,
    *,
    trials: int = 20,
    seeds: int = 3,
    test_years: int | None = None,
    out: str | Path | None = None,
    settings: Settings = DEFAULTS,
    as_of: int | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[TaskOptions],
) -> Tuning:
    """Search with Optuna on the years before the test years, starting from `settings`."""
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"Give 1 to {MAX_TRIALS:,} trials, not {trials}.")
    starting = seeded(settings, seeds)
    data = verified(datasets, Task.of(target, **options), workspace, as_of=as_of)
    years = last_years(data.panel, test_years, settings.tuned_through)
    # In the first testable year the network has nothing to train on, so no setting matters.
    earlier = [year for year in testable_years(data.panel)[1:] if year < years[0]][-SEARCH_YEARS:]
    if not earlier:
        raise InputError(
            f"Testing from {years[0]} on leaves no earlier year to search on.",
            "Give fewer --test-years." if len(years) > 1 else "Tuning needs five years of yields.",
        )
    fits = Trials.on(data.panel, [*earlier, *years], settings.seed, mapper)
    tried = _search(fits, settings, earlier, trials)
    best = tried.sort("rmse", "trial").row(0, named=True)
    tuned = replace(settings, **{name: best[name] for name in SEARCHED}, tuned_through=earlier[-1])

    runs = fits.run(_rows, [*starting, *seeded(tuned, seeds)], years)
    before, after = (scored([*chain(*half)]) for half in (runs[:seeds], runs[seeds:]))
    record = before.with_columns(starting="stack", tuned=after["stack"])
    scores = pl.DataFrame(
        {"settings": part, **contrast(record, part, "starting")} for part in ("starting", "tuned")
    )
    files = []
    if out is not None:
        files = save(out, {"tuning_trials": tried, "tuning": scores})
        write_settings(path := Path(out, "settings.json"), tuned)
        files.append(path)
    study = Study.of(data, years, _sentences(best, tried, scores), files)
    return Tuning(**vars(study), settings=tuned, search_years=earlier, trials=tried, scores=scores)


def _search(fits: Trials, start: Settings, years: Sequence[int], trials: int) -> pl.DataFrame:
    def errors(variants: Sequence[Settings]) -> list[float]:
        return [
            scored(run).select(rmse("stack")).item() for run in fits.run(_rows, variants, years)
        ]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=2 * ROUND, seed=start.seed)
    study = optuna.create_study(sampler=sampler)
    tried = list(zip([start], errors([start]), strict=True))
    for done in range(0, trials, ROUND):
        asked = [study.ask() for _ in range(min(ROUND, trials - done))]
        variants = [_proposed(trial, start) for trial in asked]
        for trial, variant, error in zip(asked, variants, errors(variants), strict=True):
            study.tell(trial, error)
            tried.append((variant, error))
    return pl.DataFrame(
        {"trial": number, **{name: getattr(variant, name) for name in SEARCHED}, "rmse": error}
        for number, (variant, error) in enumerate(tried)
    )


def _proposed(trial: optuna.Trial, start: Settings) -> Settings:
    return replace(
        start,
        d_model=HEADS * trial.suggest_int("head_width", 8 // HEADS, 128 // HEADS, log=True),
        lstm_hidden=trial.suggest_int("lstm_hidden", 4, 64, log=True),
        temporal_layers=trial.suggest_int("temporal_layers", 1, 3),
        learning_rate=float(f"{trial.suggest_float('learning_rate', 3e-4, 3e-2, log=True):.2g}"),
    )


def _rows(panel: Panel, settings: Settings, bases: Sequence[Base]) -> pl.DataFrame:
    return fit_fold(panel, settings, bases).rows.with_columns(seed=settings.seed)


def _sentences(best: dict[str, Any], tried: pl.DataFrame, scores: pl.DataFrame) -> list[str]:
    if not best["trial"]:
        return [f"None of the {len(tried) - 1} trials beat the starting settings."]
    chosen = ", ".join(f"{name} {best[name]}" for name in SEARCHED)
    searched = best["rmse"] / tried["rmse"][0] - 1
    tested = scores["rmse"][1] / scores["rmse"][0] - 1
    return [
        f"The best of {len(tried) - 1} trials has {chosen}.",
        f"It changed the error by {searched:+.1%} in the years that chose it, which flatters it,"
        f" and by {tested:+.1%} in the test years.",
        _ADVICE[scores["outcome"][1]],
    ]
