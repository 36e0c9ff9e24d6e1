"""`stress`: how forecasts and their intervals hold up in conditions unlike the training data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from yieldledger.workspace import Workspace
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task, TaskOptions
from yieldledger_ml.data.verified import verified
from yieldledger_ml.modelling.calibration import calibrate, check_level
from yieldledger_ml.modelling.settings import DEFAULTS, Settings
from yieldledger_ml.modelling.stack import Stack
from yieldledger_ml.modelling.walk import (
    Fold,
    last_years,
    testable_years,
    walk,
    walk_with_record,
    zone_rows,
)
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.scoring.scores import COVERAGE, best_naive, rmse
from yieldledger_ml.scoring.verdict import compare
from yieldledger_ml.studies import charts, shifts
from yieldledger_ml.studies.files import save
from yieldledger_ml.studies.trials import Study, scored

_SHIFTS = "held-out region", "new region", "driest years", "sensor"
_REGION, _NEW, _DROUGHT, _SENSOR = _SHIFTS
_DRY_BY = {
    "rain": "rain",
    "ndvi": "NDVI, as the data has no rain",
    "yield": "yield, as the data has neither rain nor NDVI",
}


@dataclass(frozen=True)
class Stress(Study):
    scores: pl.DataFrame
    """For each `shift` and `scenario`: its RMSE, beside the same rows' without it and naive."""
    level: float
    regions: dict[str, list[str]]
    dry_years: list[int]


def stress(
    datasets: str | Iterable[str],
    target: str,
    *,
    regions: Mapping[str, Iterable[str]] | None = None,
    test_years: int | None = None,
    level: float = 0.8,
    out: str | Path | None = None,
    settings: Settings = DEFAULTS,
    as_of: int | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[TaskOptions],
) -> Stress:
    """Forecast the last years in unseen regions, in the driest years, and with faulty sensors.

    `regions` maps a name to its zones. By default, zones are grouped by climate and yield.
    """
    check_level(level)
    data = verified(datasets, Task.of(target, **options), workspace, as_of=as_of)
    panel = data.panel
    years = last_years(panel, test_years, settings.tuned_through)
    groups = (
        shifts.named_regions(panel, regions) if regions else shifts.natural_regions(panel, years[0])
    )
    measure, by_dryness = shifts.driest_first(panel)
    dry = sorted(_quarter([year for year in by_dryness if year in years] or years))

    tested, record = walk_with_record(panel, years, settings, mapper)
    bench = _Bench(panel, settings, record, level)
    usual = pl.concat(bench.forecast(fold, fold.stack, panel) for fold in tested)
    sensors = sorted(
        {shifts.sensor(one) for fold in tested for one in fold.stack.selection.varying}
    )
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
        f"The driest test years, by {_DRY_BY[measure]}: {', '.join(map(str, dry))}.",
        *_sentences(scores, list(groups), level),
    ]
    study = Study.of(data, years, sentences, files)
    return Stress(**vars(study), scores=scores, level=level, regions=members, dry_years=dry)


@dataclass(frozen=True)
class _Bench:
    """Intervals rest on the usual record: a forecaster doesn't know that a shift has come."""

    panel: Panel
    settings: Settings
    record: pl.DataFrame
    level: float

    def forecast(self, fold: Fold, stack: Stack, panel: Panel) -> pl.DataFrame:
        """The usual fold's rows, with what `stack` forecasts from `panel` beside them."""
        rows = zone_rows(panel, fold.year, stack, stack.inputs(panel, fold.year))
        bounded = calibrate(rows, self.record, self.level)
        return fold.rows.hstack(bounded.select("forecast", "lower", "upper"))

    def held_out(
        self, folds: Sequence[Fold], region: str, zones: Array, mapper: Mapper
    ) -> Iterator[pl.DataFrame]:
        """Fit without a region's yields. Forecast it with its own history, and with none."""
        blind = shifts.without_yields(self.panel, zones[:, None])
        for fold, stack in self._refitted(folds, blind, mapper):
            for shift, panel in ((_REGION, self.panel), (_NEW, blind)):
                yield _labelled(self.forecast(fold, stack, panel).filter(zones), shift, region)

    def untaught(
        self, folds: Sequence[Fold], dry_years: Sequence[int], mapper: Mapper
    ) -> Iterator[pl.DataFrame]:
        blind = shifts.without_yields(self.panel, np.isin(self.panel.years, dry_years))
        for fold, stack in self._refitted(folds, blind, mapper):
            rows = self.forecast(fold, stack, self.panel)
            yield _labelled(rows, _DROUGHT, "trained without dry years")

    def faulty(self, sensors: Sequence[str], fold: Fold) -> list[pl.DataFrame]:
        return [
            _labelled(self.forecast(fold, fold.stack, panel), _SENSOR, scenario)
            for scenario, panel in shifts.faults(self.panel.known_in(fold.year), sensors)
        ]

    def _refitted(
        self, folds: Sequence[Fold], blind: Panel, mapper: Mapper
    ) -> list[tuple[Fold, Stack]]:
        """Each fold that enough earlier yields are left for, with a stack fitted on those."""
        first = min(testable_years(blind), default=np.inf)
        possible = [fold for fold in folds if fold.year >= first]
        again = walk(blind, [fold.year for fold in possible], self.settings, mapper)
        return [(fold, refit.stack) for fold, refit in zip(possible, again, strict=True)]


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
        yield f"Too few yields to hold out {', '.join(untested)}."
    for shift in _SHIFTS:
        rows = scores.filter(shift=shift).sort(
            pl.col("rmse") / pl.col("unshifted_rmse"), maintain_order=True
        )
        if rows.is_empty():
            yield f"{shift.capitalize()}: the data allows no such test."
            continue
        worst = rows.row(-1, named=True)
        yield (
            "{shift}, at worst ({scenario}): an RMSE of {rmse:.3f} against {unshifted_rmse:.3f}"
            " unshifted ({outcome}) and {naive_rmse:.3f} naive."
            " Its {level:.0%} intervals held {coverage:.0%}."
        ).format_map(
            worst
            | {
                "shift": shift.capitalize(),
                "outcome": worst["outcome"] or "the same",
                "level": level,
            }
        )
