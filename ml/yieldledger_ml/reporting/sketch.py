"""The geometry of a zone's small chart, in the units of its SVG."""

from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array, median

YEARS = 20
LEFT, RIGHT, TOP, BOTTOM = 44, 296, 14, 106
_OFF_SCALE = 3
"""A yield this many times the usual one is marked at the top, so as not to flatten the others."""


@dataclass(frozen=True)
class Sketch:
    first_year: int
    yields: Array
    """From `first_year` to the year before the forecast."""
    top: float

    @classmethod
    def of(cls, earlier: Array, year: int, reach: float) -> "Sketch":
        """`reach` is the highest figure that the forecast year has to show."""
        yields = earlier[-YEARS:]
        limit = _OFF_SCALE * np.fmax(median(yields), reach / 2)
        highest = max([*yields[yields <= limit], reach]) or 1
        steps = 10 ** np.floor(np.log10(highest)) * np.array([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10])
        return cls(year - len(yields), yields, float(f"{steps[steps >= highest][0]:.2g}"))

    def x(self, step: int) -> int:
        return round(LEFT + (RIGHT - LEFT) * step / len(self.yields))

    def y(self, value: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * min(max(value / self.top, 0), 1))

    @property
    def line(self) -> str:
        """It breaks where a year has no yield."""
        shown = self._shown
        return "".join(f"{'L' if step - 1 in shown else 'M'}{at}" for step, at in shown.items())

    @property
    def dots(self) -> str:
        return "".join(f"M{at}h0" for at in self._shown.values())

    @property
    def off_scale(self) -> list[tuple[int, float]]:
        return [(self.x(step), one) for step, one in enumerate(self.yields) if one > self.top]

    @property
    def _shown(self) -> dict[int, str]:
        steps = np.flatnonzero(self.yields <= self.top).tolist()
        return {step: f"{self.x(step)} {self.y(self.yields[step])}" for step in steps}
