"""Scores of a walk-forward record, as polars frames."""

from collections.abc import Sequence

import polars as pl

from yieldledger_ml.modelling.naive import NAIVE
from yieldledger_ml.modelling.trees import TREES

PARTS = (*NAIVE, "history_only", "linear", *TREES, "network", "stack")
"""The record's forecasts, from the plainest to the product's."""

ALARM_CHANCES = (0.25, 0.5)

_OBSERVED = pl.col("observed")

COVERAGE = _OBSERVED.is_between("lower", "upper").mean()
"""The share of calibrated rows whose interval held the harvest."""


def comparable(record: pl.DataFrame) -> pl.DataFrame:
    """The rows on which every forecast can be scored: naive ones need an earlier yield."""
    return record.filter(pl.col("harvests") > 0)


def rmse(part: str) -> pl.Expr:
    return (pl.col(part) - _OBSERVED).pow(2).mean().sqrt()


def best_naive(record: pl.DataFrame) -> str:
    """The naive forecast that did best, picked in hindsight, which can only favour it."""
    return min(NAIVE, key=lambda part: comparable(record).select(rmse(part)).item())


def score(
    record: pl.DataFrame, by: Sequence[str] = (), parts: Sequence[str] = PARTS
) -> pl.DataFrame:
    """A row for each group and part. `skill` is the share of the best naive RMSE that it saves."""
    rows, naive = comparable(record), best_naive(record)

    def of(part: str) -> pl.DataFrame:
        figures = {
            "model": pl.lit(part),
            "rows": pl.len(),
            "mae": (pl.col(part) - _OBSERVED).abs().mean(),
            "rmse": rmse(part),
            "r2": 1 - _ratio(rmse(part).pow(2), _OBSERVED.var(ddof=0)),
            "nrmse": 100 * _ratio(rmse(part), _OBSERVED.mean()),
            "skill": 1 - _ratio(rmse(part), rmse(naive)),
        }
        return rows.group_by(by).agg(**figures) if by else rows.select(**figures)

    table = pl.concat(map(of, parts))
    return table.sort(by, maintain_order=True) if by else table


def score_without_exclusions(record: pl.DataFrame) -> pl.DataFrame | None:
    """None where no excluded yield is in the record."""
    kept = comparable(record).filter(~pl.col("excluded"))
    return score(kept) if 0 < len(kept) < len(comparable(record)) else None


def worst_years(record: pl.DataFrame) -> list[int]:
    """The quarter of the years whose harvests fell furthest under normal."""
    years = comparable(record).group_by("year").agg(share=_OBSERVED.sum() / pl.sum("last5"))
    return sorted(years.sort("share", "year")["year"].head(max(len(years) // 4, 1)))


def shortfalls(predictions: pl.DataFrame) -> pl.DataFrame:
    """Hits and false alarms, if an alarm were raised at each chance of each shortfall."""

    def of(percent: int, chance: float) -> pl.DataFrame:
        short = percent / 100 * pl.col("last5") > _OBSERVED
        alarm = pl.col(f"p_below_{percent}") >= chance
        return comparable(predictions).select(
            below_percent=percent,
            alarm_at=chance,
            shortfalls=short.sum(),
            hits=(short & alarm).sum(),
            false_alarms=(~short & alarm).sum(),
            other_harvests=(~short).sum(),
        )

    return pl.concat(of(percent, chance) for percent in (90, 75) for chance in ALARM_CHANCES)


def _ratio(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom > 0).then(top / bottom)
