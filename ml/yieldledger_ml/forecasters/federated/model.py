"""A federation's result, the forecaster that a member makes of it, and its place in the pool."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal, Self

import msgspec
import numpy as np

from yieldledger import InputError
from yieldledger_ml.arrays import Array, filled
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.federated.statistics import (
    OWN_RESPONSE,
    harvests_in,
    without_shared,
)
from yieldledger_ml.forecasters.federated.terms import Estimate, SharedResponse, Terms
from yieldledger_ml.forecasters.hierarchical import HIERARCHICAL, response
from yieldledger_ml.forecasters.hierarchical.model import MAX_YEARS, Hierarchy
from yieldledger_ml.forecasters.pool.weights import Pool

EVEN_YEARS = 8
"""With this many harvests, a member trusts its own experience as much as the federation's."""
MOST_WEIGHT = 0.875
"""Without a record, a pool keeps some weight for the member's own model, which limits any harm."""
ODD_SPREAD = 0.9
"""Past this gap between the logarithms of two spreads, someone's units are the likelier cause."""


class SharedModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`federation.json`."""

    predictors: list[Predictor]
    estimates: dict[int, Estimate]
    """Each was learnt from the harvests before its year."""
    format: Literal[1] = 1

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            return msgspec.json.decode(content, type=cls)
        except msgspec.DecodeError as error:
            raise InputError("shared-model-unusable", reason=str(error)) from error

    def __post_init__(self) -> None:
        size = Terms(self.predictors).size if self.predictors else None
        for one in self.estimates.values():
            scales = [*one.variances.values(), *(s for s in one.spreads if s is not None)]
            if (len(one.weights), len(one.spreads)) != (size, len(self.predictors)):
                raise ValueError("Its weights don't fit its predictors")
            if not all(0 < scale < 1e15 for scale in scales) or max(map(abs, one.weights)) > 1e3:
                raise ValueError("A figure is out of range")


@dataclass(frozen=True)
class Federated(Forecaster):
    """The hierarchical model, started from what a federation learnt before the year."""

    name: str = "federated"
    members: tuple[Forecaster, ...] = (HIERARCHICAL,)
    shared: bytes = field(kw_only=True, repr=False)
    """A `SharedModel`."""

    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        if not (year := self.estimate_for(data)):
            return _Alone()
        own = without_shared(HIERARCHICAL.fit(data, {}).variances)
        shared, lent = without_shared(self._model.estimates[year].variances), borrowed(data)
        levels = {k: one ** (1 - lent) * shared.get(k, one) ** lent for k, one in own.items()}
        slopes = {name: OWN_RESPONSE * median for name, (median, _) in response.PRIORS.items()}
        return self._solved(data, year, levels | slopes)

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        year, file = self.estimate_for(data), files.get(f"{self.name}.json")
        if not year or not file:
            return _Alone()
        return self._solved(data, year, msgspec.json.decode(file, type=dict[str, float]))

    def estimate_for(self, data: TrainingData) -> int | None:
        """The year of the latest estimate that saw no harvest of the year to forecast, or later."""
        if max(self._terms.columns_in(data)) < 0:
            return None
        return max((year for year in self._model.estimates if year <= data.year), default=None)

    def _solved(self, data: TrainingData, year: int, variances: dict[str, float]) -> Hierarchy:
        estimate = self._model.estimates[year]
        years, slopes = np.split(np.array(estimate.weights), [MAX_YEARS])
        # Of the years since the estimate, the federation knows no more than of its own.
        years = np.pad(years, (0, data.year - year), "edge")[-MAX_YEARS:]
        gaps = filled(np.log(np.array(estimate.spreads, float) / self._terms.spreads_in(data)))
        wider = np.exp(borrowed(data) * gaps * np.exp(-((gaps / ODD_SPREAD) ** 4)))
        respond = partial(SharedResponse, self._terms, np.r_[years, slopes], wider)
        return Hierarchy(self.name, data, respond, variances)

    @cached_property
    def _model(self) -> SharedModel:
        return SharedModel.parse(self.shared)

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self._model.predictors)


class _Alone(Fitted):
    """For a year before the federation's first estimate."""

    @property
    def needs(self) -> Collection[str]:
        return [HIERARCHICAL.name]

    def predict(self, readings: Array, members: Forecasts) -> Array:
        return members[HIERARCHICAL.name]


@dataclass(frozen=True)
class _FederatedPool(Pool):
    def prior_weights(self, data: TrainingData) -> Array:
        """A short history has no record to judge by, and the most to gain."""
        weights, federated = super().prior_weights(data), self.members[-1]
        if isinstance(federated, Federated) and federated.estimate_for(data):
            share = MOST_WEIGHT * borrowed(data)
            weights[[0, -1]] = 1 - share, share
        return weights


def with_federation(pool: Pool, shared: bytes) -> Pool:
    return _FederatedPool(pool.name, (*pool.members, Federated(shared=shared)))


def borrowed(data: TrainingData) -> float:
    """How far a member leans on the federation: 0.8 with five harvests, and 0.06 with twenty."""
    return 1 / (1 + (harvests_in(data) / EVEN_YEARS) ** 3)
