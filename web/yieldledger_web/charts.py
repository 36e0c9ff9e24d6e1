"""One attribute over time, as positions in hundredths of a chart that a template draws."""

import math
from dataclasses import dataclass

import polars as pl

from yieldledger_web.wording import figure, period

_POINTS = 750
_DOTS = 60
_LABELS = 5


@dataclass(frozen=True)
class Chart:
    line: list[tuple[float, float]]
    """One zone's figures, or else the median of all zones."""
    band: list[tuple[float, float]]
    """The outline of the lowest and the highest zone."""
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]
    is_cut: bool
    """Whether earlier dates were left out."""

    @property
    def dots(self) -> list[tuple[float, float]]:
        return self.line if len(self.line) <= _DOTS else []


def chart(frame: pl.DataFrame, attribute: str, zone: str | None) -> Chart | None:
    value = pl.col("value")
    cells = frame.select("zone", "year", "period", value=pl.col(attribute)).drop_nulls()
    own = value.filter(pl.col("zone") == zone).first() if zone else value.median()
    series = cells.group_by("year", "period").agg(own=own, low=value.min(), high=value.max())
    rows = series.sort("year", "period").tail(_POINTS).rows()
    if not rows:
        return None
    times = [_time(year, when) for year, when, *_ in rows]
    ticks = _ticks(min(row[3] for row in rows), max(row[4] for row in rows))
    span = max(times) - min(times)
    xs = [round(100 * (time - min(times)) / span, 2) if span else 50 for time in times]

    def y(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 2)

    def points(column: int) -> list[tuple[float, float]]:
        return [(x, y(r[column])) for x, r in zip(xs, rows, strict=True) if r[column] is not None]

    labels: dict[str, float] = {}
    for x, (year, when, *_) in zip(xs, rows, strict=True):
        label = period(when) if when and span < 1 else str(year)
        if not labels or x - max(labels.values()) >= 100 / _LABELS:
            labels.setdefault(label, x)
    return Chart(
        line=points(2),
        band=points(3) + points(4)[::-1] if cells["zone"].n_unique() > 1 else [],
        across=[(x, label) for label, x in labels.items()],
        up=[(y(tick), figure(tick)) for tick in ticks],
        is_cut=len(series) > _POINTS,
    )


def _time(year: int, when: str) -> float:
    month, day = int(when[:2] or 1), int(when[3:] or 1)
    return year + (month - 1 + (day - 1) / 31) / 12


def _ticks(low: float, high: float) -> list[float]:
    """Round figures that take in zero and the whole range."""
    low, high = min(low, 0), max(high, 0)
    rough = max(high / 4 - low / 4, 1e-300) if high > low else 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [float(f"{number * step:.3g}") for number in range(first, last + 1)]
