"""Whether a record shows skill, with years as the unit of evidence."""

from typing import Literal

import numpy as np
import polars as pl
from msgspec import Struct
from scipy import special

from yieldledger.problems import words
from yieldledger_ml.arrays import Array
from yieldledger_ml.evaluation.scores import best_naive, comparable, rmse

MIN_YEARS = 5
MIN_SKILL = 0.01
"""A smaller difference is none, however steady."""

Outcome = Literal["better", "no clear difference", "worse", "too few years to tell"]


class PairedTest(Struct, frozen=True):
    """A t-test of the model's error minus its rival's, with a 95% interval. Below 0 is better."""

    pairs: int
    difference: float
    lower: float | None = None
    upper: float | None = None
    t: float | None = None
    p: float | None = None

    @classmethod
    def of(cls, differences: Array) -> "PairedTest":
        pairs, mean = len(differences), float(differences.mean())
        if not np.ptp(differences):
            return cls(pairs, mean)
        error = float(differences.std(ddof=1) / np.sqrt(pairs))
        reach = float(special.stdtrit(pairs - 1, 0.975)) * error
        p = float(2 * special.stdtr(pairs - 1, -abs(mean / error)))
        return cls(pairs, mean, mean - reach, mean + reach, mean / error, p)


class Comparison(Struct, frozen=True):
    """One forecast against another. The outcome rests on `by_year` alone."""

    rival: str
    outcome: Outcome
    skill: float
    """The share of the rival's RMSE that the model saves."""
    years_won: int
    by_year: PairedTest
    """Of each year's RMSE."""
    by_row: PairedTest
    """The paper's test, of each zone-year's absolute error. Zones share years, so it flatters."""


class Verdict(Struct, frozen=True):
    """How far to trust a model."""

    naive: Comparison
    """Against the best naive forecast."""
    predictors: Comparison
    """Against the model's own forecast with none of the year's readings."""

    @property
    def sentences(self) -> list[str]:
        naive, credited = self.naive, self.predictors.outcome == "better"
        size = "same" if abs(naive.skill) < MIN_SKILL else "lower" if naive.skill > 0 else "higher"
        return [
            words(f"verdict-{naive.outcome.replace(' ', '-')}"),
            words(
                f"verdict-error-{size}",
                skill=round(100 * abs(naive.skill)),
                rival=words(f"naive-{naive.rival}"),
                won=naive.years_won,
                years=naive.by_year.pairs,
            ),
            words("predictors-add-skill" if credited else "predictors-add-nothing"),
        ]


def judge(record: pl.DataFrame) -> Verdict:
    """Excluded yields count too: leaving out hard cases can't buy a verdict."""
    return Verdict(compare(record, best_naive(record)), compare(record, "history_only"))


def compare(record: pl.DataFrame, rival: str, part: str = "stack") -> Comparison:
    """Set two of a record's forecast columns against each other."""
    rows, observed = comparable(record), pl.col("observed")
    yearly = rows.group_by("year").agg(gap=rmse(part) - rmse(rival)).sort("year")["gap"].to_numpy()
    gaps = rows.select((pl.col(part) - observed).abs() - (pl.col(rival) - observed).abs())
    ours, theirs = rows.select(ours=rmse(part), theirs=rmse(rival)).row(0)
    skill, by_year = 1 - ours / theirs if theirs else 0.0, PairedTest.of(yearly)
    by_row = PairedTest.of(gaps.to_series().to_numpy())
    return Comparison(
        rival, _outcome(by_year, skill), skill, int((yearly < 0).sum()), by_year, by_row
    )


def _outcome(test: PairedTest, skill: float) -> Outcome:
    if test.pairs < MIN_YEARS:
        return "too few years to tell"
    if test.p is None or test.p >= 0.05 or abs(skill) < MIN_SKILL or skill * test.difference > 0:
        return "no clear difference"
    return "better" if skill > 0 else "worse"
