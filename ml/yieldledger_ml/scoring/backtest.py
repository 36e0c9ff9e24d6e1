"""The walk-forward test of a panel, and everything that is read from it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from yieldledger_ml.data.panel import Panel
from yieldledger_ml.modelling.calibration import calibrate, national
from yieldledger_ml.modelling.settings import Settings
from yieldledger_ml.modelling.walk import Fold, last_years, walk_with_record
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.scoring import scores
from yieldledger_ml.scoring.verdict import Verdict, judge


@dataclass(frozen=True)
class Backtest:
    """Every table of scores has the columns of `scores.score`."""

    verdict: Verdict
    overall: pl.DataFrame
    without_exclusions: pl.DataFrame | None
    """`overall` counts excluded yields too. This leaves them out, where the test years hold any."""
    by_year: pl.DataFrame
    by_zone: pl.DataFrame
    worst_years: list[int]
    in_worst_years: pl.DataFrame
    by_lead_time: pl.DataFrame
    """The stack's scores when the months after each cut-off are still missing."""
    shortfalls: pl.DataFrame
    national: pl.DataFrame
    level: float
    coverage: float
    left_out: dict[str, str]
    """Predictors that the guards kept out in some test year, each with its reason."""


def backtest(
    panel: Panel,
    test_years: int | None,
    settings: Settings,
    level: float = 0.8,
    mapper: Mapper = on_local_cores,
) -> tuple[pl.DataFrame, Backtest]:
    """Forecast each of the last years from those before it. Return the rows and their scores."""
    years = last_years(panel, test_years, settings.tuned_through)
    tested, record = walk_with_record(panel, years, settings, mapper)
    rows = pl.concat(calibrate(fold.rows, record, level) for fold in tested).drop_nulls("observed")
    worst = scores.worst_years(rows)
    return rows, Backtest(
        verdict=judge(rows),
        overall=scores.score(rows),
        without_exclusions=scores.score_without_exclusions(rows),
        by_year=scores.score(rows, ["year"]),
        by_zone=scores.score(rows, ["name"]).rename({"name": "zone"}),
        worst_years=worst,
        in_worst_years=scores.score(rows.filter(pl.col("year").is_in(worst))),
        by_lead_time=_by_lead_time(panel, tested, mapper),
        shortfalls=scores.shortfalls(rows),
        national=_national(rows, record, level),
        level=level,
        coverage=rows.select(scores.COVERAGE).item(),
        left_out={k: v for fold in tested for k, v in fold.stack.selection.left_out.items()},
    )


def _national(rows: pl.DataFrame, record: pl.DataFrame, level: float) -> pl.DataFrame:
    def of(year: pl.DataFrame) -> dict[str, float]:
        figure = national(year, record, level)
        observed = national(year.with_columns(stack="observed"), record, level).forecast
        bounds = {"forecast": figure.forecast, "lower": figure.lower, "upper": figure.upper}
        return {"year": year["year"][0], **bounds, "observed": observed}

    return pl.DataFrame([of(year) for year in scores.comparable(rows).partition_by("year")])


def _by_lead_time(panel: Panel, folds: list[Fold], mapper: Mapper) -> pl.DataFrame:
    dated = {predictor.month for fold in folds for predictor in fold.stack.selection.varying}
    months = [month for month in panel.season.months if month in dated]
    if not months:
        return pl.DataFrame()
    rows = pl.concat(mapper(partial(_at_each_cut_off, panel, months), folds)).drop_nulls("observed")
    return scores.score(rows, ["step", "until"], ["stack"]).drop("step")


def _at_each_cut_off(panel: Panel, months: list[int], fold: Fold) -> pl.DataFrame:
    known, static = panel.known_in(fold.year), fold.stack.selection.static
    cuts = []
    for step, month in enumerate(months):
        seen = [p.month in months[: step + 1] or p in static for p in panel.predictors]
        inputs = fold.stack.inputs(known.with_readings(~np.array(seen)), fold.year)
        until = f"{month:02}-{panel.season.last_day(month):02}"
        forecast = fold.stack.predict(inputs.values)
        cuts.append(fold.rows.with_columns(stack=forecast, step=step, until=pl.lit(until)))
    return pl.concat(cuts)
