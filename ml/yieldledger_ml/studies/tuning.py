"""`tune`: search the paper's four settings on the training years, then test the winner once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import optuna
import polars as pl
from msgspec.structs import replace

from yieldledger import InputError, Workspace
from yieldledger.problems import words
from yieldledger_ml.evaluation.experiment import Experiment, ExperimentOptions
from yieldledger_ml.evaluation.scores import rmse
from yieldledger_ml.evaluation.walk import Walk, testable_years
from yieldledger_ml.forecasters.settings import HEADS, Settings, write_settings
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.studies.trials import Study, Trials, contrast, on_paper, seeded
from yieldledger_ml.tables import save

SEARCHED = ("d_model", "lstm_hidden", "temporal_layers", "learning_rate")
SEARCH_YEARS = 5
MAX_TRIALS = 1000
MAX_WIDTH = 256
ROUND = 4
"""Trials proposed at once. It is fixed, so that the search doesn't depend on the workers."""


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
    datasets: Experiment | str | Iterable[str],
    target: str | None = None,
    *,
    trials: int = 20,
    seeds: int = 3,
    out: str | Path | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[ExperimentOptions],
) -> Tuning:
    """Search with Optuna on the years before the test years, starting from `settings`."""
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError("trials-out-of-range", trials=trials, most=MAX_TRIALS)
    experiment = on_paper(datasets, target, **options)
    settings = experiment.settings
    starting, data = seeded(settings, seeds), experiment.verified(workspace)
    years = experiment.years(data.panel)
    # In the first two testable years the network has nothing to train on, so no setting matters.
    earlier = [year for year in testable_years(data.panel)[2:] if year < years[0]][-SEARCH_YEARS:]
    if not earlier:
        raise InputError("no-year-to-search", year=years[0])
    fits = Trials(Walk(data.panel, mapper), settings.seed)
    tried = _search(fits, settings, earlier, trials)
    best = tried.sort("rmse", "trial").row(0, named=True)
    tuned = replace(settings, **{name: best[name] for name in SEARCHED}, tuned_through=earlier[-1])

    runs = fits.records([*starting, *seeded(tuned, seeds)], years)
    before, after = (pl.concat(half, rechunk=True) for half in (runs[:seeds], runs[seeds:]))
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
        return [run.select(rmse("stack")).item() for run in fits.records(variants, years)]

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
        d_model=HEADS * trial.suggest_int("head_width", 8 // HEADS, MAX_WIDTH // HEADS, log=True),
        lstm_hidden=trial.suggest_int("lstm_hidden", 4, MAX_WIDTH // 2, log=True),
        temporal_layers=trial.suggest_int("temporal_layers", 1, 3),
        learning_rate=float(f"{trial.suggest_float('learning_rate', 1e-4, 1e-2, log=True):.2g}"),
    )


def _sentences(best: dict[str, Any], tried: pl.DataFrame, scores: pl.DataFrame) -> list[str]:
    if not best["trial"]:
        return [words("tuning-no-gain", trials=len(tried) - 1)]
    chosen = [f"{name} {best[name]}" for name in SEARCHED]
    searched = best["rmse"] / tried["rmse"][0] - 1
    tested = scores["rmse"][1] / (scores["rmse"][0] or 1) - 1
    return [
        words("tuning-best", trials=len(tried) - 1, chosen=chosen),
        words("tuning-change", searched=searched, tested=tested),
        words(f"tuning-{scores['outcome'][1].replace(' ', '-')}"),
    ]
