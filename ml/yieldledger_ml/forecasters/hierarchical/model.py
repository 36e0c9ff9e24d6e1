"""The hierarchical model, solved on a panel, and the forecaster that it makes."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from yieldledger_ml.arrays import Array, count, filled, mean, median
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.hierarchical import levels, response
from yieldledger_ml.forecasters.hierarchical.mixed import MixedModel, Posterior, Prior, Variances
from yieldledger_ml.forecasters.hierarchical.response import Response

EXPECTED_GROWTH = 0.01
"""Yields rise by this share a year, until the data says otherwise."""
LOSS_GAIN = 1.2
"""Shrinking the response understates a loss more than a gain, so a loss counts for more."""
TAIL_DEGREES = 4
"""A zone's shocks follow Student's t, so that one odd yield moves little."""
RESPONSE_SPREAD = 1.5
"""A spread that all of the response's variances share, since all of them may be nothing."""
MAX_YEARS = 40
LEARNING_ROWS = 1200
"""The variances are learnt from about this many zone-years, and then applied to all."""


@dataclass(frozen=True)
class Hierarchical(Forecaster):
    """Its file holds the variances. Given those, the model follows from the data in one step."""

    name: str = "hierarchical"
    responds: bool = True

    def fit(self, data: TrainingData, record: Forecasts) -> "Hierarchy":
        return data.once(self, lambda: Hierarchy(self, data, None))

    def from_files(self, files: Files, data: TrainingData) -> "Hierarchy":
        variances = msgspec.json.decode(files[f"{self.name}.json"], type=dict[str, float])
        return Hierarchy(self, data, variances)


HIERARCHICAL = Hierarchical()
LEVEL = Hierarchical("level", responds=False)
"""The same model without predictors."""


class Hierarchy(Fitted):
    """Inside it, yields are in units of each zone's usual swing."""

    def __init__(self, of: Hierarchical, data: TrainingData, variances: Variances | None) -> None:
        """It learns the variances, unless they are given."""
        self._name = of.name
        yields, own = data.known.yields[:, -MAX_YEARS:], ~data.known.inherited[:, -MAX_YEARS:]
        own &= ~np.isnan(yields)
        usual = filled(median(yields, 1), median(yields))
        self._scale = data.swings
        time = np.arange(yields.shape[1])
        expected = mean(mean(yields, 1)) + EXPECTED_GROWTH * np.outer(usual, time - time.mean())
        target = (yields - expected) / self._scale[:, None]

        between = usual[count(yields, 1) > 0].var() / self._scale**2
        local, traits, responses = levels.zone_effects(target, 2 * between), usual[:, None], []
        self._response = None
        if of.responds and data.selection.varying and own.any():
            self._response = Response(data, usual, own[:, :-1])
            target[:, :-1] -= self._response.expected
            traits, responses = self._response.traits, self._response.effects()
        shared = levels.shared_effects(len(time), traits, float(np.median(between)))
        model = MixedModel.of(np.where(own, target, np.nan), local, shared + responses)

        prior = _prior(model)
        variances = variances or model.among(_sample(own)).learn(prior)
        self._variances = dict(zip(prior.names, np.exp(prior.mean).tolist(), strict=True))
        self._variances |= variances
        model = _with_heavy_tails(model, self._variances)
        posterior = Posterior(model, self._variances)

        departure = posterior.local_forecast(target) + model.design[:, -1] @ posterior.weights
        self._level = expected[:, -1] + self._scale * departure
        self._weights = posterior.weights[len(shared) * len(time) :]
        self.shocks = np.full(data.known.yields.shape, np.nan)
        """What neither its level nor the season explains of each yield, or NaN."""
        shocks = posterior.effects([name for name in prior.names if name.endswith("shock")])
        self.shocks[:, -MAX_YEARS:] = np.where(own, self._scale[:, None] * shocks, np.nan)

    def predict(self, readings: Array, members: Forecasts) -> Array:
        if self._response is None:
            return np.tile(self._level, (len(readings), 1))
        change = self._response.to(readings, self._weights)
        return np.asarray(self._level + self._scale * np.minimum(change, LOSS_GAIN * change))

    def to_files(self) -> Files:
        return {f"{self._name}.json": msgspec.json.encode(self._variances)}


def _prior(model: MixedModel) -> Prior:
    priors = levels.PRIORS | response.PRIORS
    names = [name for name in (*model.local, *model.shared) if name in priors]
    medians, spreads = np.array([priors[name] for name in names]).T
    together = RESPONSE_SPREAD * np.isin(names, [*response.PRIORS])
    return Prior(names, np.log(medians), np.diag(spreads**2) + np.outer(together, together))


def _sample(own: Array) -> Array:
    """Zones to learn the variances from: any of those with long histories."""
    zones = np.random.default_rng(0).permutation(len(own))
    years = np.minimum(own.sum(1), 0.7 * own.sum(1).max())[zones]
    return np.asarray(zones[np.argsort(-years, kind="stable")][: LEARNING_ROWS // own.shape[1]])


def _with_heavy_tails(model: MixedModel, variances: Variances) -> MixedModel:
    """Give a surprising yield a larger shock, as one step of EM for Student's t does."""
    surprises = Posterior(model, variances).surprises
    larger = np.maximum((TAIL_DEGREES + surprises) / (TAIL_DEGREES + 1), 1)
    shocks = model.local["zone_shock"] * larger[..., None]
    return replace(model, local={**model.local, "zone_shock": shocks})
