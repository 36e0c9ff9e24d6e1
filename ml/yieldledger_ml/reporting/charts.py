"""The geometry of the bulletin's small charts, in the units of their SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

Series = Iterable[tuple[int, float | None]]


@dataclass(frozen=True)
class Axes:
    """Whole steps across, such as years, and round figures up."""

    WIDTH: ClassVar = 340
    HEIGHT: ClassVar = 160
    LEFT: ClassVar = 46
    TOP: ClassVar = 12
    BOTTOM: ClassVar = 138

    first: int
    last: int
    ticks: list[float]
    right: int

    @classmethod
    def of(cls, steps: Sequence[int], values: Iterable[float | None], margin: int = 4) -> Self:
        """`margin` is the room on the right, for a figure beside the last step."""
        known = [value for value in values if value is not None and math.isfinite(value)]
        low, high = min(known), max(known)
        span = (high - low) or abs(high) or 1
        power = 10.0 ** math.floor(math.log10(span / 3))
        step = next(power * one for one in (1, 2, 5, 10) if power * one >= span / 3.5)
        lowest = math.floor(low / step)
        places = range(lowest, max(math.ceil(high / step), lowest + 1) + 1)
        return cls(min(steps), max(steps), [step * place for place in places], cls.WIDTH - margin)

    def x(self, step: float) -> int:
        share = (step - self.first + 0.5) / (self.last - self.first + 1)
        return round(self.LEFT + (self.right - self.LEFT) * share)

    def y(self, value: float) -> int:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.BOTTOM - (self.BOTTOM - self.TOP) * share)

    @property
    def labelled(self) -> range:
        """Steps far enough apart for a year's digits, from the last."""
        every = math.ceil(46 * (self.last - self.first + 1) / (self.right - self.LEFT))
        return range(self.last, self.first - 1, -every)

    def line(self, series: Series) -> str:
        """It breaks at a step that has no value."""
        points = self._points(series)
        return "".join(f"{'L' if step - 1 in points else 'M'}{at}" for step, at in points.items())

    def dots(self, series: Series) -> str:
        return "".join(f"M{at}h0" for at in self._points(series).values())

    def bars(self, ranges: Iterable[tuple[int, float | None, float | None]]) -> str:
        return "".join(
            f"M{self.x(step)} {self.y(low)}V{self.y(high)}"
            for step, low, high in ranges
            if low is not None and high is not None
        )

    def _points(self, series: Series) -> dict[int, str]:
        return {step: f"{self.x(step)} {self.y(one)}" for step, one in series if one is not None}
