"""How far to trust a forecast: its walk-forward record, as a reader would ask about it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from yieldledger_ml.evaluation.calibration import calibrate
from yieldledger_ml.evaluation.scores import COVERAGE, bad_years, comparable, shortfalls
from yieldledger_ml.evaluation.totals.groups import WARM_UP_YEARS
from yieldledger_ml.evaluation.verdict import Comparison
from yieldledger_ml.explaining.drivers import drivers_matter
from yieldledger_ml.model import Prediction

MEMBERS_SHOWN = 6


class Alarms(NamedTuple):
    """How the zones' ranges and chances of earlier years turned out."""

    years: int
    coverage: float
    shortfalls: int
    hits: int
    """Shortfalls that had been given as more likely than not."""
    false_alarms: int


class Tried(NamedTuple):
    """A year's national total, as shares over or under its normal."""

    year: int
    observed: float
    forecast: float
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class Trust:
    naive: Comparison
    drivers_matter: bool
    shortfall_rate: float
    alarms: Alarms | None
    totals: list[Tried]
    usual_miss: float | None
    held: tuple[int, int]
    """The years in which the total's range held, and those in which it had one."""
    bad_years: list[int]
    foreseen: float
    """The share of their drop, or NaN without any."""
    weights: dict[str, float]

    @property
    def skilled(self) -> bool:
        return self.naive.outcome == "better"

    @property
    def outcome(self) -> str:
        return self.naive.outcome.replace(" ", "_")

    @property
    def extremes(self) -> list[float | None]:
        """All that a chart of `totals` must reach."""
        return [0, *(share for year in self.totals for share in year[1:])]

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        record, observed = comparable(prediction.fair_record), pl.col("observed")
        totals = prediction.totals.backtest.join(record, "year", "semi").filter(
            pl.col("normal") > 0
        )
        held = totals.select(observed.is_between("lower", "upper")).to_series()
        shares = totals.select("year", pl.col(Tried._fields[1:]) / pl.col("normal") - 1)
        missed, harvested = totals.select(
            missed=(observed - pl.col("forecast")).abs().sum(), harvested=observed.sum()
        ).row(0)
        bad = bad_years(record)
        return cls(
            naive=prediction.verdict.naive,
            drivers_matter=drivers_matter(prediction.verdict),
            shortfall_rate=record.select((observed < 0.9 * pl.col("last5")).mean()).item(),
            alarms=_alarms(prediction),
            totals=[Tried(*row) for row in shares.sort("year").rows()],
            usual_miss=missed / harvested if harvested else None,
            held=(int(held.sum()), held.count()),
            bad_years=bad["year"].to_list(),
            foreseen=bad.select((pl.sum("foreseen") / pl.sum("drop")).clip(0, 1)).item(),
            weights=_largest(prediction.weights),
        )


def _alarms(prediction: Prediction) -> Alarms | None:
    record = prediction.record
    usable = comparable(record).filter(~pl.col("excluded"))["year"].unique().sort()
    if len(usable) <= WARM_UP_YEARS:
        return None
    tested = comparable(prediction.fair_record).filter(pl.col("year") >= usable[WARM_UP_YEARS])
    years = tested.partition_by("year")
    rows = pl.concat(calibrate(year, record, prediction.level) for year in years)
    alarms = shortfalls(rows).filter(below_percent=90, alarm_at=0.5)
    return Alarms(
        len(years),
        rows.select(COVERAGE).item(),
        *alarms.select("shortfalls", "hits", "false_alarms").row(0),
    )


def _largest(weights: dict[str, float]) -> dict[str, float]:
    ranked = sorted(weights.items(), key=lambda one: -one[1])
    shown = {name: weight for name, weight in ranked[:MEMBERS_SHOWN] if weight >= 0.005}
    rest = sum(weights.values()) - sum(shown.values())
    return shown | ({"others": rest} if rest >= 0.005 else {})
