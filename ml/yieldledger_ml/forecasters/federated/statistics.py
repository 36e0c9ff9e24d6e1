"""What a member adds to a federation's sum, and what is learnt from that sum.

The shared weights are those of a linear model, so a panel's whole evidence on them is a matrix and
a vector. These add up over members, so one sum is enough.

Pooled rows would also compare one member's harvest with another's in the same year. The sums that
this takes, of each year's effect on the panel and on neighbours, give away each member's yearly
mean. So each member fits those effects alone, and the result is near the pooled one, not the same.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from yieldledger_ml.arrays import Array, count, filled
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.federated.terms import Estimate, SharedResponse, Terms
from yieldledger_ml.forecasters.hierarchical import levels, response
from yieldledger_ml.forecasters.hierarchical.mixed import Effect, MixedModel, Posterior, Variances
from yieldledger_ml.forecasters.hierarchical.model import MAX_YEARS, Layout, prior_of

FORMAT = 2
"""Of a sum. Members can add up only figures that mean the same."""
OWN_RESPONSE = 1 / 8
"""How far a member's weights differ from the shared ones, as a share of their prior variance.

It also caps a member's evidence, however many rows it has: no eigenvalue of its matrix is over 8.
"""
OWN_YEARS = 0.7
"""The share of the variance of a member's good and bad years that is its own."""
LEAST_ZONES, MOST_ZONES = 20, 100
"""A member counts by its zones, as in pooled rows, but never so much that the sum is its update."""
MOST_GAIN = 2
"""Members with many zones count up to double, for the comparisons between them that a sum lacks."""
ZONES_TO_WIDEN = 5
"""With so few zones, a member has little evidence besides its years', so it widens nothing."""
LIMIT = 256.0
"""No figure that a member adds is larger."""
ABSURD_SIGMAS = 12.0
"""Weights this far from what agronomy expects come from no harvest."""

_ROUNDING = 1e-2


@dataclass(frozen=True)
class Statistics:
    """One member's, or the sum of several, from the harvests before one year."""

    gram: Array
    """With `moment`, the evidence on the weights, in units in which their prior is N(0, I).

    Both are multiplied by `weight`.
    """
    moment: Array
    logs: Array
    """The logarithms of the levels' variances and of the predictors' spreads, times `says`."""
    says: Array
    """For each of those, the share of `MAX_YEARS` that it was learnt from."""
    weight: float
    members: float

    @classmethod
    def of(cls, terms: Terms, data: TrainingData, among: int) -> Self:
        """The statistics of one of `among` members."""
        alone = partial(SharedResponse, terms, np.zeros(terms.size), np.ones(len(terms.predictors)))
        layout = Layout(data, alone)
        variances = layout.learn()
        zones = int(layout.own.any(1).sum())
        widening = min(max(zones / ZONES_TO_WIDEN, 1), among)
        own = _widened(without_shared(variances), widening) | dict.fromkeys(response.PRIORS, 0.0)
        gram, moment = Posterior(layout.with_heavy_tails(variances), own).evidence

        years = layout.own.shape[1]
        shared = np.r_[:years, np.arange(len(moment))[layout.response_weights]]
        root = _root(terms)[MAX_YEARS - years :][: len(shared)]  # It may have no predictors.
        gram, moment = root.T @ gram[np.ix_(shared, shared)] @ root, root.T @ moment[shared]
        weight = np.clip(zones, LEAST_ZONES, MOST_ZONES) / MOST_ZONES
        discount = weight * np.linalg.inv(np.eye(terms.size) + OWN_RESPONSE * gram)

        learnt = [variances.get(name, np.nan) for name in levels.PRIORS]
        logs = np.log(np.r_[learnt, terms.spreads_in(data)])
        says = ~np.isnan(logs) * harvests_in(data) / MAX_YEARS
        return cls(discount @ gram, discount @ moment, filled(logs) * says, says, weight, 1)

    @staticmethod
    def length(terms: Terms) -> int:
        scales = len(levels.PRIORS) + len(terms.predictors)
        return terms.size * (terms.size + 3) // 2 + 2 * scales + 2

    def to_vector(self) -> Array:
        upper = self.gram[np.triu_indices_from(self.gram)]
        return np.concatenate(
            [upper, self.moment, self.logs, self.says, [self.weight, self.members]]
        )

    @classmethod
    def from_vector(cls, terms: Terms, vector: Array) -> Self:
        rows, columns = np.triu_indices(terms.size)
        upper, moment, scales = np.split(vector[:-2], [len(rows), len(rows) + terms.size])
        gram = np.zeros((terms.size, terms.size))
        gram[rows, columns] = gram[columns, rows] = upper
        logs, says = np.split(scales, 2)
        return cls(gram, moment, logs, says, *vector[-2:])

    def is_plausible(self, members: int) -> bool:
        """Whether so many members' harvests could have given these figures."""
        if not (np.abs(self.to_vector()) <= members * LIMIT).all():
            return False
        least = self.members * LEAST_ZONES / MOST_ZONES - _ROUNDING
        if self.members not in range(members + 1) or not least < self.weight <= self.members:
            return False
        lowest, *_, highest = np.linalg.eigvalsh(self.gram)
        if not -_ROUNDING < lowest <= highest < self.weight / OWN_RESPONSE + _ROUNDING:
            return False
        gram, moment = self._evidence
        weights = np.linalg.solve(gram + np.eye(len(gram)), moment)
        says = (self.says >= 0) & (self.says <= self.members) & (abs(self.logs) <= 30 * self.says)
        return bool(np.abs(weights).max() < ABSURD_SIGMAS and says.all())

    def estimate(self, terms: Terms) -> Estimate:
        """Learn the shared weights' variances by marginal likelihood, and then the weights."""
        gram, moment = self._evidence
        strengths, directions = np.linalg.eigh(gram)
        told = strengths > _ROUNDING
        roots, directions = np.sqrt(strengths[told, None]), directions[:, told].T
        # Rows with noise of variance 1, whose evidence is the same as that of all the members' own.
        design = roots * directions @ np.linalg.inv(_root(terms))
        target = directions @ moment[:, None] / roots
        effect = Effect(design[:, None], terms.covariances)
        model = MixedModel.of(target, {"noise": np.eye(1)}, [effect])
        weights = Posterior(model, model.learn(prior_of(terms.covariances))).weights

        means = np.exp(self.logs / np.where(self.says > 0, self.says, np.nan))
        scales = [None if np.isnan(one) else one for one in means.tolist()]
        variances = {k: v for k, v in zip(levels.PRIORS, scales, strict=False) if v is not None}
        return Estimate(weights.tolist(), variances, scales[len(levels.PRIORS) :])

    @property
    def _evidence(self) -> tuple[Array, Array]:
        """`gram` and `moment`, scaled so that members of `LEAST_ZONES` count once each."""
        most = MOST_GAIN if self.members > 1 else 1
        gain = min(MOST_ZONES / LEAST_ZONES, most * self.members / (self.weight or 1))
        return gain * self.gram, gain * self.moment


def harvests_in(data: TrainingData) -> int:
    """How many years of yields the hierarchical model learns from."""
    return int((count(data.known.observed[:, -MAX_YEARS:], 0) > 0).sum())


def without_shared(variances: Variances) -> dict[str, float]:
    """The variances of the levels, less the part of each year that all members share."""
    own = {name: one for name, one in variances.items() if name in levels.PRIORS}
    return own | {name: OWN_YEARS * one for name, one in own.items() if name.startswith("panel")}


def _widened(variances: Variances, times: float) -> dict[str, float]:
    """Members fit their own copies of effects that pooled rows have once, so each copy is wider.

    Otherwise, a bad year that they all had would count as so many bad years.
    """
    gains = {"zone": 1, "panel": times, "neighbours": times**2}
    return {name: one * gains[name.partition("_")[0]] for name, one in variances.items()}


def _root(terms: Terms) -> Array:
    """A square root of the weights' prior covariance."""
    priors = levels.PRIORS | response.PRIORS
    total = sum(priors[name][0] * matrix for name, matrix in terms.covariances.items())
    return np.linalg.cholesky(total)
