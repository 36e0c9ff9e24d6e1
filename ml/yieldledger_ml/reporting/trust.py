"""How far to trust a model: its walk-forward record, as a reader would ask about it."""

from dataclasses import dataclass

import polars as pl

from yieldledger_ml.evaluation.calibration import calibrate
from yieldledger_ml.evaluation.scores import COVERAGE, comparable, rmse, shortfalls
from yieldledger_ml.evaluation.verdict import Comparison
from yieldledger_ml.explaining.drivers import drivers_matter
from yieldledger_ml.model import Prediction

WARM_UP_YEARS = 3
"""The record's first years only give the errors that later intervals are made from."""


@dataclass(frozen=True)
class Warnings:
    """How the intervals and chances of earlier years turned out."""

    years: int
    coverage: float
    shortfalls: int
    hits: int
    """Shortfalls that had been given as more likely than not."""
    false_alarms: int


@dataclass(frozen=True)
class Trust:
    naive: Comparison
    drivers_matter: bool
    errors: list[tuple[int, float, float]]
    """Each year, the model's RMSE in it, and the best naive forecast's."""
    shortfall_rate: float
    warnings: Warnings | None

    @property
    def skilled(self) -> bool:
        return self.naive.outcome == "better"

    @classmethod
    def of(cls, prediction: Prediction, level: float) -> "Trust":
        verdict, record = prediction.verdict, comparable(prediction.fair_record)
        errors = record.group_by("year").agg(rmse("stack"), rmse(verdict.naive.rival)).sort("year")
        return cls(
            naive=verdict.naive,
            drivers_matter=drivers_matter(verdict),
            errors=errors.rows(),
            shortfall_rate=record.select(
                (pl.col("observed") < 0.9 * pl.col("last5")).mean()
            ).item(),
            warnings=_warnings(prediction, level),
        )


def _warnings(prediction: Prediction, level: float) -> Warnings | None:
    usable = comparable(prediction.record).filter(~pl.col("excluded"))["year"].unique().sort()
    if len(usable) <= WARM_UP_YEARS:
        return None
    tested = comparable(prediction.fair_record).filter(pl.col("year") >= usable[WARM_UP_YEARS])
    years = tested.partition_by("year")
    rows = pl.concat(calibrate(year, prediction.record, level) for year in years)
    alarms = shortfalls(rows).filter(below_percent=90, alarm_at=0.5)
    return Warnings(
        len(years),
        rows.select(COVERAGE).item(),
        *alarms.select("shortfalls", "hits", "false_alarms").row(0),
    )
