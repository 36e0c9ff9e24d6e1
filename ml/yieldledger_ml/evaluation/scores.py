"""Scores of a walk-forward record, as polars frames."""

from collections.abc import Iterable, Sequence

import polars as pl

from yieldledger_ml.forecasters.history import NAIVE

BAD_YEAR_DROP = 0.1
ALARM_CHANCES = (0.25, 0.5)

_OBSERVED = pl.col("observed")

COVERAGE = _OBSERVED.is_between("lower", "upper").mean()
"""The share of calibrated rows whose interval held the harvest."""


def parts_of(record: pl.DataFrame, members: Iterable[str]) -> list[str]:
    """A record's columns of forecasts, from the plainest to `stack`, the forecaster's own."""
    names = dict.fromkeys((*NAIVE, "history_only", *members, "stack"))
    return [name for name in names if name in record.columns]


def comparable(record: pl.DataFrame) -> pl.DataFrame:
    """The rows that can be scored: a slip is no harvest, and a naive forecast needs a past."""
    return record.filter(pl.col("harvests") > 0, ~pl.col("slip"))


def rmse(part: str) -> pl.Expr:
    return (pl.col(part) - _OBSERVED).pow(2).mean().sqrt()


def best_naive(record: pl.DataFrame) -> str:
    """The naive forecast that did best, picked in hindsight, which can only favour it."""
    errors = comparable(record).select(rmse(part) for part in NAIVE)
    return min(errors.columns, key=lambda part: errors[part].item())


def score(
    record: pl.DataFrame, parts: Sequence[str] = ("stack",), by: Sequence[str] = ()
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


def score_without_exclusions(record: pl.DataFrame, parts: Sequence[str]) -> pl.DataFrame | None:
    """None where no excluded yield is in the record."""
    kept = comparable(record).filter(~pl.col("excluded"))
    return score(kept, parts) if 0 < len(kept) < len(comparable(record)) else None


def worst_years(record: pl.DataFrame) -> list[int]:
    """The quarter of the years whose harvests fell furthest under normal."""
    years = comparable(record).group_by("year").agg(share=_OBSERVED.sum() / pl.sum("last5"))
    return sorted(years.sort("share", "year")["year"].head(max(len(years) // 4, 1)))


def bad_years(record: pl.DataFrame) -> pl.DataFrame:
    """The years whose mean yield fell over a tenth under normal.

    `drop` is that fall and `foreseen` the one that was forecast, both as shares of normal.
    """
    normal = pl.sum("last5")
    years = (
        comparable(record)
        .group_by("year")
        .agg(drop=1 - _ratio(_OBSERVED.sum(), normal), foreseen=1 - _ratio(pl.sum("stack"), normal))
    )
    return years.filter(pl.col("drop") > BAD_YEAR_DROP).sort("year")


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
