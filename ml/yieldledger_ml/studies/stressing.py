"""`stress`: how forecasts and their intervals hold up in conditions unlike the training data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from yieldledger import Workspace
from yieldledger.problems import words
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.evaluation.backtest import with_calibration_years
from yieldledger_ml.evaluation.calibration import check_level
from yieldledger_ml.evaluation.experiment import Experiment, ExperimentOptions
from yieldledger_ml.evaluation.information import Arrivals, calibrate_informed
from yieldledger_ml.evaluation.scores import COVERAGE, best_naive, rmse
from yieldledger_ml.evaluation.verdict import compare
from yieldledger_ml.evaluation.walk import Fold, record_of, testable_years, walk, zone_rows
from yieldledger_ml.forecasters.base import Forecaster
from yieldledger_ml.forecasters.ensemble import Ensemble, readings_of
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.studies import charts, shifts
from yieldledger_ml.studies.trials import Study, outcome_words, scored
from yieldledger_ml.tables import save

_SHIFTS = "held-out region", "new region", "driest years", "sensor"
_REGION, _NEW, _DROUGHT, _SENSOR = _SHIFTS


@dataclass(frozen=True)
class Stress(Study):
    scores: pl.DataFrame
    """For each `shift` and `scenario`: its RMSE, beside the same rows' without it and naive."""
    level: float
    regions: dict[str, list[str]]
    dry_years: list[int]


def stress(
    datasets: Experiment | str | Iterable[str],
    target: str | None = None,
    *,
    regions: Mapping[str, Iterable[str]] | None = None,
    level: float = 0.8,
    out: str | Path | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[ExperimentOptions],
) -> Stress:
    """Forecast the last years in unseen regions, in the driest years, and with faulty sensors.

    `regions` maps a name to its zones. By default, zones are grouped by climate and yield.
    """
    check_level(level)
    experiment = Experiment.of(datasets, target, **options)
    data = experiment.verified(workspace)
    panel, years = data.panel, experiment.years(data.panel)
    groups = (
        shifts.named_regions(panel, regions) if regions else shifts.natural_regions(panel, years[0])
    )
    measure, by_dryness = shifts.driest_first(panel)
    dry = sorted(_quarter([year for year in by_dryness if year in years] or years))

    folds = walk(panel, with_calibration_years(panel, years), experiment.forecaster, mapper)
    tested = folds[-len(years) :]
    arrivals = Arrivals.of(panel, tested[-1].ensemble.predictors)
    record = record_of(map(arrivals.with_gains, folds))
    bench = _Bench(panel, experiment.forecaster, arrivals, record, level)
    usual = pl.concat(bench.calibrated(fold, fold.ensemble) for fold in tested)
    sensors = sorted({shifts.sensor(one) for fold in tested for one in fold.ensemble.predictors})
    cases = [
        _labelled(usual, "none", "as usual"),
        *(rows for one in groups.items() for rows in bench.held_out(tested, *one, mapper)),
        _labelled(usual.filter(pl.col("year").is_in(dry)), _DROUGHT, "trained as usual"),
        *bench.untaught([f for f in tested if f.year in dry], _quarter(by_dryness), mapper),
        *(rows for year in mapper(partial(bench.faulty, sensors), tested) for rows in year),
    ]
    naive = best_naive(outcomes := scored(cases))
    scores = pl.DataFrame(_score(one, naive) for one in outcomes.partition_by("shift", "scenario"))
    scores = scores.sort(pl.col("shift").cast(pl.Enum(["none", *_SHIFTS])), maintain_order=True)

    members = {name: np.array(panel.names)[zones].tolist() for name, zones in groups.items()}
    files = []
    if out is not None:
        listed = pl.DataFrame({"region": list(members), "zone": list(members.values())})
        files = save(out, {"stress": scores, "regions": listed.explode("zone")})
        files.append(charts.stress(Path(out, "stress.png"), scores, level, data))
    sentences = [
        words(f"stress-driest-by-{measure}", years=dry),
        *_sentences(scores, list(groups), level),
    ]
    study = Study.of(data, years, sentences, files)
    return Stress(**vars(study), scores=scores, level=level, regions=members, dry_years=dry)


@dataclass(frozen=True)
class _Bench:
    """Intervals rest on the usual record. A forecaster can see a gap, but no other shift."""

    panel: Panel
    forecaster: Forecaster
    arrivals: Arrivals
    record: pl.DataFrame
    level: float

    def calibrated(self, fold: Fold, ensemble: Ensemble) -> pl.DataFrame:
        """The usual fold's rows, with what `ensemble` forecasts beside them."""
        rows = fold.rows if ensemble is fold.ensemble else zone_rows(ensemble)
        lacking = self.arrivals.lacking(ensemble.predictors, ensemble.readings)
        bounded = calibrate_informed(rows, self.record, lacking, self.level)
        return fold.rows.hstack(bounded.select("forecast", "lower", "upper"))

    def applied(self, fold: Fold, fit: Ensemble, panel: Panel) -> pl.DataFrame:
        """The same, with what was learnt in `fit` applied to another panel."""
        files, selection = fit.to_files(), fit.data.selection
        ensemble = Ensemble.from_files(self.forecaster, files, selection, panel, fold.year)
        return self.calibrated(fold, ensemble)

    def held_out(
        self, folds: Sequence[Fold], region: str, zones: Array, mapper: Mapper
    ) -> Iterator[pl.DataFrame]:
        """Fit without a region's yields. Forecast it with its own history, and with none."""
        blind = shifts.without_yields(self.panel, zones[:, None])
        for fold, fit in self._refitted(folds, blind, mapper):
            for shift, panel in ((_REGION, self.panel), (_NEW, blind)):
                yield _labelled(self.applied(fold, fit, panel).filter(zones), shift, region)

    def untaught(
        self, folds: Sequence[Fold], dry_years: Sequence[int], mapper: Mapper
    ) -> Iterator[pl.DataFrame]:
        blind = shifts.without_yields(self.panel, np.isin(self.panel.years, dry_years))
        for fold, fit in self._refitted(folds, blind, mapper):
            rows = self.applied(fold, fit, self.panel)
            yield _labelled(rows, _DROUGHT, "trained without dry years")

    def faulty(self, sensors: Sequence[str], fold: Fold) -> list[pl.DataFrame]:
        cases = []
        for scenario, panel in shifts.faults(self.panel.known_in(fold.year), sensors):
            spoilt = replace(fold.ensemble, readings=readings_of(panel, fold.ensemble.data))
            cases.append(_labelled(self.calibrated(fold, spoilt), _SENSOR, scenario))
        return cases

    def _refitted(
        self, folds: Sequence[Fold], blind: Panel, mapper: Mapper
    ) -> list[tuple[Fold, Ensemble]]:
        """Each fold that enough earlier yields are left for, with a fit on those."""
        first = min(testable_years(blind), default=np.inf)
        possible = [fold for fold in folds if fold.year >= first]
        again = walk(blind, [fold.year for fold in possible], self.forecaster, mapper)
        return [(fold, refit.ensemble) for fold, refit in zip(possible, again, strict=True)]


def _quarter(years: Sequence[int]) -> Sequence[int]:
    return years[: -(-len(years) // 4)]


def _labelled(rows: pl.DataFrame, shift: str, scenario: str) -> pl.DataFrame:
    return rows.with_columns(shift=pl.lit(shift), scenario=pl.lit(scenario))


def _score(rows: pl.DataFrame, naive: str) -> dict[str, Any]:
    shifted = (rows["forecast"] != rows["stack"]).any()
    return rows.select(
        pl.first("shift", "scenario"),
        rows=pl.len(),
        rmse=rmse("forecast"),
        unshifted_rmse=rmse("stack"),
        naive_rmse=rmse(naive),
        bias=(pl.col("forecast") - pl.col("observed")).mean(),
        coverage=COVERAGE,
    ).row(0, named=True) | {
        "outcome": compare(rows, "stack", "forecast").outcome if shifted else None
    }


def _sentences(scores: pl.DataFrame, regions: Sequence[str], level: float) -> Iterator[str]:
    if untested := [region for region in regions if region not in scores["scenario"]]:
        yield words("stress-too-few-yields", regions=untested)
    for shift in _SHIFTS:
        rows = scores.filter(shift=shift).sort(
            pl.col("rmse") / pl.col("unshifted_rmse"), maintain_order=True
        )
        name = words(f"shift-{shift.replace(' ', '-')}")
        if rows.is_empty():
            yield words("stress-no-such-test", shift=name)
            continue
        worst = rows.row(-1, named=True)
        outcome = outcome_words(worst["outcome"] or "the same")
        yield words("stress-worst", **worst | {"shift": name, "outcome": outcome}, level=level)
