"""A linear mixed model on a grid of zones and years, which costs time linear in the zones.

The covariance of the yields is `B + X S X'`. `B` has a block for each zone, for the effects that a
zone has alone. `X` is the design of the effects that zones share, and `S` the prior covariance of
their weights. Both `B` and `S` are sums of known matrices, each times a variance to be learnt.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from yieldledger_ml.arrays import Array, filled

Variances = Mapping[str, float]

NEWTON_STEPS = 5
_MAX_STEP = 1.5
_DAMPING = 0.3


class Effect(NamedTuple):
    """Weights that all zones share. Their covariance sums each named matrix times its variance."""

    design: Array
    """Of shape (zones, years, weights)."""
    covariances: Mapping[str, Array]


class Prior(NamedTuple):
    """A normal distribution over the logarithms of the variances with these names."""

    names: Sequence[str]
    mean: Array
    covariance: Array


@dataclass(frozen=True)
class MixedModel:
    """A variance that has no value counts as 1: it belongs to a wide prior, which isn't learnt."""

    target: Array
    """Of shape (zones, years), with NaN where there is nothing to learn from."""
    local: Mapping[str, Array]
    """Each zone's covariances over the years, of shape (zones, years, years)."""
    design: Array
    shared: Mapping[str, Array]

    @classmethod
    def of(cls, target: Array, local: Mapping[str, Array], effects: Sequence[Effect]) -> Self:
        design = np.concatenate([effect.design for effect in effects], 2, dtype=float)
        shared: dict[str, Array] = {}
        start, size = 0, design.shape[2]
        for effect in effects:
            block = slice(start, start := start + effect.design.shape[2])
            for name, covariance in effect.covariances.items():
                shared.setdefault(name, np.zeros((size, size)))[block, block] = covariance
        blocks = (*target.shape, target.shape[1])
        local = {name: np.broadcast_to(one, blocks) for name, one in local.items()}
        return cls(target, local, design, shared)

    def among(self, zones: Array) -> Self:
        local = {name: blocks[zones] for name, blocks in self.local.items()}
        return replace(self, target=self.target[zones], local=local, design=self.design[zones])

    def learn(self, prior: Prior) -> dict[str, float]:
        """The most probable variances: the marginal likelihood times the prior, by Newton steps."""
        logs, precision = prior.mean, np.linalg.inv(prior.covariance)
        for _ in range(NEWTON_STEPS):
            posterior = Posterior(self, dict(zip(prior.names, np.exp(logs), strict=True)))
            score, information = posterior.score_and_information(prior.names)
            curvature = information + precision + _DAMPING * np.diag(np.abs(score))
            step = np.linalg.solve(curvature, score - precision @ (logs - prior.mean))
            logs = logs + step.clip(-_MAX_STEP, _MAX_STEP)
        return dict(zip(prior.names, np.exp(logs).tolist(), strict=True))


class Posterior:
    """The model, solved for given variances by Woodbury's identity."""

    def __init__(self, model: MixedModel, variances: Variances) -> None:
        self._model, self._variances = model, variances
        self._local = self._sum(model.local)
        self._precision = _inverse_where_seen(self._local, model.target)
        self._weighted = self._precision @ model.design
        self._gram = _flat(model.design).T @ _flat(self._weighted)
        prior = self._sum(model.shared)
        self._covariance = np.linalg.solve(np.eye(len(prior)) + prior @ self._gram, prior)
        self.weights: Array = self._covariance @ (
            filled(model.target).ravel() @ _flat(self._weighted)
        )
        """The mean of the shared effects' weights."""

    def effects(self, names: Sequence[str]) -> Array:
        """The mean of the effects that have these variances, added up: (zones, years)."""
        return np.asarray(sum(self._effect(name) for name in names))

    def local_forecast(self, target: Array) -> Array:
        """The last year's mean of each zone's own effects, given `target` and the shared ones."""
        rest = filled(target - self._model.design @ self.weights)
        precision = _inverse_where_seen(self._local, target)
        return np.asarray((self._local[:, -1:] @ precision @ rest[..., None])[:, 0, 0])

    @property
    def surprises(self) -> Array:
        """Each target's squared distance from what its zone's others suggest, in their variance."""
        precision = np.einsum("zyy->zy", self._precision)
        return np.asarray(self._dual**2 / np.where(precision > 0, precision, 1))

    @property
    def evidence(self) -> tuple[Array, Array]:
        """`X'V⁻¹X` and `X'V⁻¹y`: all that the yields say of further weights on the same design.

        Those of independent panels add up.
        """
        return self._gram - self._gram @ self._covariance @ self._gram, self._shared_dual

    def score_and_information(self, names: Sequence[str]) -> tuple[Array, Array]:
        """The marginal likelihood's gradient and average information, in the variances' logs."""
        model, weighted = self._model, self._weighted
        blocks = self._precision - weighted @ self._covariance @ weighted.swapaxes(1, 2)
        gram = self.evidence[0]
        traces = [
            self._variances[name]
            * (
                blocks * model.local[name] if name in model.local else gram * model.shared[name]
            ).sum()
            for name in names
        ]
        effects = np.dstack([self._effect(name) for name in names])
        explained = self._covariance @ (_flat(weighted).T @ _flat(effects))
        solved = _flat(self._precision @ effects) - _flat(weighted) @ explained
        return (self._dual.ravel() @ _flat(effects) - traces) / 2, _flat(effects).T @ solved / 2

    @cached_property
    def _dual(self) -> Array:
        """The inverse of the yields' covariance times the target."""
        rest = filled(self._model.target) - self._model.design @ self.weights
        return np.asarray((self._precision @ rest[..., None])[..., 0])

    @cached_property
    def _shared_dual(self) -> Array:
        return np.asarray(self._dual.ravel() @ _flat(self._model.design))

    def _effect(self, name: str) -> Array:
        model, variance = self._model, self._variances[name]
        if name in model.local:
            return np.asarray(variance * (model.local[name] @ self._dual[..., None])[..., 0])
        return np.asarray(model.design @ (variance * model.shared[name] @ self._shared_dual))

    def _sum(self, matrices: Mapping[str, Array]) -> Array:
        return np.asarray(sum(self._variances.get(name, 1) * one for name, one in matrices.items()))


def _inverse_where_seen(blocks: Array, target: Array) -> Array:
    """Each block's inverse over the years that have a target, and zero for the others."""
    seen = ~np.isnan(target)
    both = seen[:, :, None] & seen[:, None]
    return np.asarray(np.linalg.inv(np.where(both, blocks, np.eye(seen.shape[1]))) * both)


def _flat(grid: Array) -> Array:
    return grid.reshape(-1, grid.shape[2])
