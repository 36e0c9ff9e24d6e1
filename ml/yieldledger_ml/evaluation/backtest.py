"""The walk-forward test of a panel, and everything that is read from it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.guards import select
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.evaluation import scores
from yieldledger_ml.evaluation.calibration import CALIBRATION_YEARS
from yieldledger_ml.evaluation.information import (
    Arrivals,
    as_informed,
    calibrate_informed,
    without,
)
from yieldledger_ml.evaluation.totals import Totals, national_figure
from yieldledger_ml.evaluation.verdict import Verdict, judge
from yieldledger_ml.evaluation.walk import Fold, Walk, record_of, testable_years
from yieldledger_ml.forecasters.base import Forecaster
from yieldledger_ml.forecasters.registry import with_members
from yieldledger_ml.parallel import Mapper, on_local_cores


@dataclass(frozen=True)
class Backtest:
    """Every table of scores has the columns of `scores.score`."""

    forecaster: str
    verdict: Verdict
    overall: pl.DataFrame
    without_exclusions: pl.DataFrame | None
    """`overall` counts excluded yields too. This leaves them out, where the test years hold any."""
    by_year: pl.DataFrame
    by_zone: pl.DataFrame
    worst_years: list[int]
    in_worst_years: pl.DataFrame
    bad_years: pl.DataFrame
    """`scores.bad_years`. The next two are its sums."""
    bad_drop: float
    bad_foreseen: float
    weights: pl.DataFrame
    """Each `member`'s `weight` in each test `year`, where the forecaster is a pool."""
    by_lead_time: pl.DataFrame
    """The forecaster's scores when the months after each cut-off are still missing."""
    shortfalls: pl.DataFrame
    national: pl.DataFrame
    level: float
    coverage: float
    left_out: dict[str, str]
    """Predictors that the guards kept out in some test year, each with its reason."""


class _Tested(NamedTuple):
    """What is kept of a fold."""

    rows: pl.DataFrame
    lacking: Array
    weights: dict[str, float]
    left_out: dict[str, str]


def backtest(
    panel: Panel,
    forecaster: Forecaster,
    years: list[int],
    level: float = 0.8,
    mapper: Mapper = on_local_cores,
) -> tuple[pl.DataFrame, Backtest]:
    """Forecast each of the last `years` from those before it. Return the rows and their scores."""
    arrivals = Arrivals.of(panel, select(panel.known_in(years[-1])).varying, years)
    walked = with_calibration_years(panel, years)
    [folds] = Walk(panel, mapper).run([forecaster], walked, partial(_tested, arrivals))
    record, tested = record_of(fold.rows for fold in folds), folds[-len(years) :]
    rows = record_of(calibrate_informed(one.rows, record, one.lacking, level) for one in tested)
    parts = scores.parts_of(rows, (member.name for member in with_members(forecaster)))
    worst, bad = scores.worst_years(rows), scores.bad_years(rows)
    weights = [
        (year, *member)
        for year, fold in zip(years, tested, strict=True)
        for member in fold.weights.items()
    ]
    return rows, Backtest(
        forecaster=forecaster.name,
        verdict=judge(rows),
        overall=scores.score(rows, parts),
        without_exclusions=scores.score_without_exclusions(rows, parts),
        by_year=scores.score(rows, parts, ["year"]),
        by_zone=scores.score(rows, parts, ["name"]).rename({"name": "zone"}),
        worst_years=worst,
        in_worst_years=scores.score(rows.filter(pl.col("year").is_in(worst)), parts),
        bad_years=bad,
        bad_drop=float(bad["drop"].sum()),
        bad_foreseen=float(bad["foreseen"].sum()),
        weights=pl.DataFrame(weights, {"year": int, "member": str, "weight": float}, orient="row"),
        by_lead_time=_by_lead_time(panel, rows, arrivals),
        shortfalls=scores.shortfalls(rows),
        national=_national(panel, tested, rows, record, level),
        level=level,
        coverage=rows.filter(~pl.col("slip")).select(scores.COVERAGE).item(),
        left_out={name: why for fold in tested for name, why in fold.left_out.items()},
    )


def with_calibration_years(panel: Panel, years: list[int]) -> list[int]:
    """The test years, after the earlier ones whose errors calibrate them."""
    return [
        *[year for year in testable_years(panel) if year < years[0]][-CALIBRATION_YEARS:],
        *years,
    ]


def _tested(arrivals: Arrivals, fold: Fold) -> _Tested:
    ensemble = fold.ensemble
    lacking = arrivals.lacking(ensemble.predictors, ensemble.readings)
    left_out = ensemble.data.selection.left_out
    return _Tested(arrivals.with_gains(fold), lacking, ensemble.weights, left_out)


def _national(
    panel: Panel, tested: list[_Tested], rows: pl.DataFrame, record: pl.DataFrame, level: float
) -> pl.DataFrame:
    def of(year: pl.DataFrame, informed: pl.DataFrame) -> dict[str, float]:
        figure = Totals(year, informed, panel, level).national
        observed = national_figure(year.with_columns(forecast="observed"), panel, False)
        bounds = {"forecast": figure.forecast, "lower": figure.lower, "upper": figure.upper}
        return {"year": year["year"][0], **bounds, "observed": observed}

    return pl.DataFrame(
        of(year, as_informed(record, fold.rows["zone"].to_list(), fold.lacking))
        for fold in tested
        if len(year := scores.comparable(rows.filter(year=fold.rows["year"][0])))
    )


def _by_lead_time(panel: Panel, rows: pl.DataFrame, arrivals: Arrivals) -> pl.DataFrame:
    last_groups = {month: place for place, month in enumerate(arrivals.months) if month}
    cuts = [
        without(rows, np.arange(len(arrivals.groups)) > step).with_columns(
            step=step, until=pl.lit(f"{month:02}-{panel.season.last_day(month):02}")
        )
        for month, step in last_groups.items()
    ]
    if not cuts:
        return pl.DataFrame()
    return scores.score(pl.concat(cuts), ["stack"], ["step", "until"]).drop("step")
