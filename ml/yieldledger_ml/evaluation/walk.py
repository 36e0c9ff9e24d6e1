"""Walking forward: each year is forecast by a forecaster fitted on the years before it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from yieldledger import InputError, Problem
from yieldledger_ml.arrays import Array, count, latest
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.forecasters.base import Fitted, Forecaster, TrainingData
from yieldledger_ml.forecasters.ensemble import Ensemble, predicted, readings_of
from yieldledger_ml.forecasters.history import NAIVE, naive_forecasts
from yieldledger_ml.forecasters.registry import with_members
from yieldledger_ml.parallel import Mapper, R, on_local_cores, run_all

MIN_HARVESTS = 2
"""The years of yields that the first fit needs."""


@dataclass(frozen=True)
class Fold:
    """One year's fit, and its forecasts for every zone."""

    year: int
    ensemble: Ensemble
    rows: pl.DataFrame
    """`zone_rows`, with a column for each member, and `observed`, `excluded` and `slip`."""


def testable_years(panel: Panel) -> list[int]:
    """The years with a yield to score and enough earlier ones to fit on."""
    scored = panel.years[count(panel.observed, 0) > 0]
    after = panel.harvests[MIN_HARVESTS - 1 : MIN_HARVESTS]
    return [int(year) for year in scored if after and year > after[0]]


def last_years(
    panel: Panel, wanted: int | None = None, tuned_through: int | None = None
) -> list[int]:
    """The last `wanted` years that have yields: by default ten, or fewer in a short panel."""
    possible = testable_years(panel)[1:]
    years = [year for year in possible if year > (tuned_through or 0)]
    if wanted is None:
        wanted = max(min(len(possible) - 2, len(years), 10), 1)
    if 1 <= wanted <= len(years):
        return years[-wanted:]
    if not possible:
        raise InputError("no-year-to-test", years=len(panel.harvests), least=MIN_HARVESTS + 2)
    if not years:
        raise InputError("tuned-on-every-year", tuned=tuned_through, last=possible[-1])
    if years != possible:
        raise InputError("test-years-tuned", wanted=wanted, tuned=tuned_through, most=len(years))
    raise InputError("test-years-too-many", wanted=wanted, most=len(years))


def walk(
    panel: Panel, years: Sequence[int], forecaster: Forecaster, mapper: Mapper = on_local_cores
) -> list[Fold]:
    """Forecast each of `years` from the years before it."""
    return Walk(panel, mapper).run([forecaster], years, _itself)[0]


def zone_rows(ensemble: Ensemble, forecast: Array | None = None) -> pl.DataFrame:
    """A row for each zone: its forecast as `stack`, the naive ones, and what sizes its error."""
    data, known, missing = ensemble.data, ensemble.known, np.isnan(ensemble.readings)
    earlier, extra = known.yields[:, :-1], ensemble.parts[ensemble.name].columns
    columns = {
        "zone": known.zones,
        "name": known.names,
        "year": np.full(len(earlier), data.year),
        "stack": ensemble.forecast() if forecast is None else forecast,
        **naive_forecasts(earlier),
        "area": latest(known.area),
        "harvests": count(earlier, 1),
        "idle_years": np.isnan(earlier[:, ::-1]).argmin(1),
        "scale": data.for_all_zones(data.swings),
        "missing": missing.sum(1) / max(missing.shape[1], 1),
        **{name: data.for_all_zones(column) for name, column in extra.items()},
    }
    return pl.DataFrame(columns, nan_to_null=True)


def record_of(rows: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The rows of several folds that have a harvest to be judged by."""
    return pl.concat(rows).drop_nulls("observed").rechunk()


@dataclass
class _Year:
    """What has been worked out for one year."""

    year: int
    selection: Selection | None = None
    forecasts: dict[Forecaster, Array] = field(default_factory=dict)
    data: TrainingData | None = None
    fitted: dict[Forecaster, Fitted] = field(default_factory=dict)
    """These two are large, so they are kept only for a year that is to be forecast."""


@dataclass(frozen=True)
class _Task:
    """Forecasters to fit for a year, in order, each with its members' earlier forecasts."""

    state: _Year
    records: Mapping[Forecaster, Mapping[str, Array]]
    keep: bool


class Walk:
    """Walks through one panel. A member is fitted once for each year, however many need it."""

    def __init__(self, panel: Panel, mapper: Mapper = on_local_cores) -> None:
        self.panel, self._mapper = panel, mapper
        self._testable = testable_years(panel)
        self._years: dict[int, _Year] = {}

    def run(
        self, forecasters: Sequence[Forecaster], years: Sequence[int], then: Callable[[Fold], R]
    ) -> list[list[R]]:
        """For each forecaster, what `then` makes of each year's fold. All run side by side."""
        self._fit_members(forecasters, years)
        tasks = [self._task(year, [one], keep=True) for one in forecasters for year in years]
        fold, doing = partial(_fold, self.panel, then), Problem.of("forecasting-years")
        results = iter(run_all(self._mapper, fold, tasks, doing))
        return [[next(results) for _ in years] for _ in forecasters]

    def _fit_members(self, forecasters: Sequence[Forecaster], years: Sequence[int]) -> None:
        """Fit all that `forecasters` are built on, for `years` and the earlier ones they read."""
        wanted: dict[Forecaster, set[int]] = defaultdict(set)
        for forecaster in forecasters:
            for one in reversed(with_members(forecaster)):
                own = years if one == forecaster else wanted[one]
                read = {earlier for year in own for earlier in self._before(year, one.memory)}
                for member in one.members:
                    wanted[member] |= {*own, *read}
        order = dict.fromkeys(one for top in forecasters for one in with_members(top)[:-1])
        for stage in sorted({*map(_stage, order)}):
            due: dict[int, list[Forecaster]] = defaultdict(list)
            for one in (one for one in order if _stage(one) == stage):
                for year in wanted[one]:
                    state = self._years.setdefault(year, _Year(year))
                    if one not in (state.fitted if year in years else state.forecasts):
                        due[year].append(one)
            # The latest years take longest, so they go first.
            tasks = [self._task(year, due[year], year in years) for year in sorted(due)[::-1]]
            fit, doing = partial(_fit, self.panel), Problem.of("fitting-members")
            self._years |= {one.year: one for one in run_all(self._mapper, fit, tasks, doing)}

    def _before(self, year: int, memory: int) -> list[int]:
        return [one for one in self._testable if one < year][::-1][:memory]

    def _task(self, year: int, forecasters: Sequence[Forecaster], keep: bool) -> _Task:
        def record(member: Forecaster, memory: int) -> Array:
            grid = np.full((len(self.panel.zones), year + 1 - self.panel.first_year), np.nan)
            for one in self._before(year, memory):
                grid[:, one - self.panel.first_year] = self._years[one].forecasts[member]
            return grid

        records = {
            one: {member.name: record(member, one.memory) for member in one.members}
            for one in forecasters
        }
        state = self._years.get(year, _Year(year))
        return _Task(state, records, keep or bool(state.fitted))


def _stage(forecaster: Forecaster) -> int:
    """One that learns from its members' earlier years must wait until all of those are done."""
    return max(map(_stage, forecaster.members), default=0) + bool(forecaster.memory)


def _fit(panel: Panel, task: _Task) -> _Year:
    state = task.state
    data = state.data or TrainingData.of(panel, state.year, state.selection)
    readings = readings_of(panel, data)[None, data.present]
    fitted, forecasts = dict(state.fitted), dict(state.forecasts)
    for one, record in task.records.items():
        fitted[one] = one.fit(data, {name: grid[data.present] for name, grid in record.items()})
        members = {member.name: forecasts[member][None, data.present] for member in one.members}
        forecasts[one] = data.for_all_zones(predicted(fitted[one], readings, members)[0])
    if task.keep:
        return _Year(state.year, data.selection, forecasts, data, fitted)
    return _Year(state.year, data.selection, forecasts)


def _fold(panel: Panel, then: Callable[[Fold], R], task: _Task) -> R:
    [forecaster], state = task.records, _fit(panel, task)
    assert state.data
    ensemble = Ensemble.of(forecaster, state.fitted.__getitem__, state.data, panel)
    after = panel.known_in(state.year + 1)
    observed, excluded = after.observed[:, -2], after.excluded[:, -2]
    members = [one for one in with_members(forecaster)[:-1] if one.name not in NAIVE]
    columns = {
        **{member.name: state.forecasts[member] for member in members},
        "observed": observed,
        "excluded": excluded,
        "slip": ~np.isnan(observed) & ~excluded & np.isnan(after.yields[:, -2]),
    }
    rows = zone_rows(ensemble, state.forecasts[forecaster])
    return then(Fold(state.year, ensemble, rows.hstack(pl.DataFrame(columns, nan_to_null=True))))


def _itself(fold: Fold) -> Fold:
    return fold
