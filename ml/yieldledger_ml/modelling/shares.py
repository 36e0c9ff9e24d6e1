"""How much of each part to believe, from how much of it came true in years that it hadn't seen."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy import special

from yieldledger_ml.arrays import Array
from yieldledger_ml.modelling.linear import moments

MEMORY = 0.85
LIMIT_SIGMAS = 5.0
MAX_SHARE = 1.25
PRIOR_EVIDENCE = np.array([30.0, 30.0, 30.0, 5.0])
"""The squared signal that it takes to move each share halfway from its default."""
SIGNAL, SIGNAL_SPREAD = np.array([0.7, 0.2]), 0.3
"""The shares of the line and the trees that real predictors tend to earn."""


class Shares(Struct, frozen=True):
    """The defaults are what is assumed of real predictors until earlier years show otherwise."""

    trend: float = 0.0
    last5: float = 0.0
    """These two pull the level towards naive forecasts, which win where zones drift far apart."""
    linear: float = 1.0
    trees: float = 0.3

    @classmethod
    def fit(cls, years: Sequence[Array]) -> "Shares":
        """Each year has a row for each zone: the four parts, then what they had to explain."""
        recent, total = np.zeros((2, 5, 5))
        for rows in years:
            year = moments(rows.clip(-LIMIT_SIGMAS, LIMIT_SIGMAS))
            recent, total = MEMORY * recent + year, total + year
        prior = PRIOR_EVIDENCE * cls().vector
        shares = np.linalg.solve(recent[:4, :4] + np.diag(PRIOR_EVIDENCE), recent[:4, 4] + prior)
        shares = shares.clip(0, MAX_SHARE)
        shares[:2] /= max(shares[:2].sum(), 1)
        shares[2:] *= _chance_of_signal(total[2:, 2:], sum(map(len, years)))
        return cls(*shares.tolist())

    @property
    def vector(self) -> Array:
        return np.array([self.trend, self.last5, self.linear, self.trees])

    def pulled(self, naive: Array, level: Array) -> Array:
        """`level`, moved towards the columns of `History.naive`."""
        return np.asarray(level + np.nan_to_num(naive - level[:, None]) @ self.vector[:2])


def _chance_of_signal(products: Array, rows: int) -> float:
    """The chance that the line and the trees found anything at all, from even odds.

    It is the Bayes factor of shares near `SIGNAL` against shares of zero. Only its square root
    counts, because neighbouring zones repeat each other's evidence.
    """
    products = products / max(products[2, 2] / max(rows, 1), 1e-12)
    prior = SIGNAL_SPREAD**-2
    precision, pull = products[:2, :2] + prior * np.eye(2), products[:2, 2] + prior * SIGNAL
    fit = pull @ np.linalg.solve(precision, pull) - prior * SIGNAL @ SIGNAL
    log_factor = (fit - np.linalg.slogdet(precision / prior)[1]) / 2
    return float(special.expit(log_factor / 2))
