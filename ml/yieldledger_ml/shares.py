"""How much of each part to believe, from how much of it came true in years that it hadn't seen."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from yieldledger_ml.arrays import Array
from yieldledger_ml.linear import moments

MEMORY = 0.85
LIMIT_SIGMAS = 5.0
MAX_SHARE = 1.25
PRIOR_EVIDENCE = np.array([30.0, 30.0, 30.0, 5.0])
"""The squared signal that it takes to move each share halfway from its default."""


class Shares(Struct, frozen=True):
    """The defaults hold until earlier years show otherwise."""

    trend: float = 0.0
    last5: float = 0.0
    """These two pull the level towards naive forecasts, which win where zones drift far apart."""
    linear: float = 1.0
    trees: float = 0.3

    @classmethod
    def fit(cls, years: Sequence[Array]) -> "Shares":
        """Each year has a row for each zone: the four parts, then what they had to explain."""
        total = np.zeros((5, 5))
        for rows in years:
            total = MEMORY * total + moments(rows.clip(-LIMIT_SIGMAS, LIMIT_SIGMAS))
        prior = PRIOR_EVIDENCE * cls().vector
        shares = np.linalg.solve(total[:4, :4] + np.diag(PRIOR_EVIDENCE), total[:4, 4] + prior)
        shares = shares.clip(0, MAX_SHARE)
        shares[:2] /= max(shares[:2].sum(), 1)
        return cls(*shares.tolist())

    @property
    def vector(self) -> Array:
        return np.array([self.trend, self.last5, self.linear, self.trees])

    def pulled(self, naive: Array, level: Array) -> Array:
        """`level`, moved towards the columns of `History.naive`."""
        return np.asarray(level + np.nan_to_num(naive - level[:, None]) @ self.vector[:2])
