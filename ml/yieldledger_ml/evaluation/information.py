"""Back-tests with the information that a forecast has.

A forecast that lacks August can't be judged by years that had it. So each year of a record is also
forecast with no readings, and again as each group of them arrives, in the season's order. `gains`
keeps how far each arrival moved the forecast. Taking back the gains of the groups that a forecast
lacks gives what would have been forecast without them: exactly so for a season under way, and for
other gaps as far as the readings' effects add up.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.evaluation.calibration import calibrate
from yieldledger_ml.evaluation.walk import Fold

MAX_GROUPS = 48
"""Beyond this, a month's predictors share groups, so that the cost stays linear in them."""
ERROR_STEP = 1.05
"""Zones whose gaps cost within this factor of the same error are calibrated together."""


class Arrivals(Struct, frozen=True):
    """Predictors' names in groups, in the order in which they become known."""

    groups: tuple[tuple[str, ...], ...]
    months: tuple[int | None, ...]
    """Each group's month. Undated readings come last."""

    @classmethod
    def of(
        cls, panel: Panel, predictors: Sequence[Predictor], years: Sequence[int] | None = None
    ) -> Self:
        """Given `years`, predictors share a group where those years never have one alone."""
        months = [m for m in (*panel.season.months, None) if m in {p.month for p in predictors}]
        gaps = np.isnan(panel.columns(tuple(predictors))[:, np.isin(panel.years, years or [])])
        kinds = {
            one.name: one.name if years is None else gaps[..., index].tobytes()
            for index, one in enumerate(predictors)
        }
        found: list[tuple[tuple[str, ...], int | None]] = []
        for month in months:
            names = [one.name for one in predictors if one.month == month]
            size = -(-len(names) * len(months) // MAX_GROUPS)
            groups = [tuple(names[at : at + size]) for at in range(0, len(names), size)]
            for _, alike in groupby(groups, lambda group: {kinds[name] for name in group}):
                found.append((sum(alike, ()), month))
        return cls(*zip(*found or [((), None)], strict=True))

    def with_gains(self, fold: Fold) -> pl.DataFrame:
        """The fold's rows, with `gains`, and as `history_only` its forecast without readings."""
        ensemble = fold.ensemble
        arrived = self._group_of(ensemble.predictors) < np.arange(len(self.groups))[:, None]
        early = ensemble.predict(np.where(arrived[:, None], ensemble.readings, np.nan))
        gains = np.diff([*early, fold.rows["stack"].to_numpy()], axis=0).T.astype(np.float32)
        return fold.rows.with_columns(history_only=early[0], gains=pl.Series(gains))

    def lacking(self, predictors: Sequence[Predictor], readings: Array) -> Array:
        """For each zone, the groups of which it misses any reading: (zones, groups)."""
        members = self._group_of(predictors)[:, None] == np.arange(len(self.groups))
        return np.asarray(np.isnan(readings) @ members)

    def _group_of(self, predictors: Iterable[Predictor]) -> Array:
        """One that is in no group comes with the last."""
        places = {name: place for place, group in enumerate(self.groups) for name in group}
        return np.array([places.get(one.name, len(self.groups) - 1) for one in predictors], int)


def without(record: pl.DataFrame, lacking: Array) -> pl.DataFrame:
    """The record as if it had lacked these groups, which are given for all rows or for each."""
    if not lacking.any():
        return record
    lost = (record["gains"].to_numpy() * lacking).sum(1, float)
    blind = pl.Series(np.broadcast_to(lacking.all(-1), len(record)))
    informed = (pl.col("stack") - lost).clip(0)
    return record.with_columns(stack=pl.when(blind).then("history_only").otherwise(informed))


def as_informed(record: pl.DataFrame, zones: Sequence[str], lacking: Array) -> pl.DataFrame:
    """The record as if each of `zones` had always lacked what it lacks now.

    Any other zone lacks what most of them do.
    """
    usual = len(lacking) < 2 * lacking.sum(0)
    places = record["zone"].replace_strict(zones, range(len(zones)), default=len(zones))
    return without(record, np.vstack([lacking, usual])[places.to_numpy()])


def calibrate_informed(
    rows: pl.DataFrame, record: pl.DataFrame, lacking: Array, level: float
) -> pl.DataFrame:
    """Calibrate each of a year's rows on all zones' earlier errors, under that row's own gaps."""
    earlier = record.filter(pl.col("year") < rows["year"][0])
    patterns, pattern_of = np.unique(lacking, axis=0, return_inverse=True)
    if len(patterns) == 1 or earlier.is_empty():
        return calibrate(rows, without(earlier, patterns[0]), level)
    errors = _mean_squared_errors(earlier, patterns)
    steps = np.ceil(np.log(errors / errors.min()) / 2 / np.log(ERROR_STEP))
    parts = []
    for step in np.unique(steps):
        worst = patterns[np.argmax(errors * (steps == step))]
        calibrated = calibrate(rows, without(earlier, worst), level).with_row_index()
        parts.append(calibrated.filter(steps[pattern_of] == step))
    return pl.concat(parts).sort("index").drop("index")


def _mean_squared_errors(record: pl.DataFrame, patterns: Array) -> Array:
    usable = record.filter(~pl.col("excluded"), ~pl.col("slip"))
    misses = (usable["stack"] - usable["observed"]).to_numpy()
    columns = np.column_stack([misses, -usable["gains"].to_numpy()])
    taken = np.insert(patterns, 0, True, 1)
    squares = ((taken @ (columns.T @ columns)) * taken).sum(1)
    return np.asarray(squares + 1e-6 * squares.max() + 1e-12)
