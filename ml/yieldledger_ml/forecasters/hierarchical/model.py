"""The hierarchical model, solved on a panel, and the forecaster that it makes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from yieldledger_ml.arrays import Array, count, filled, mean, median
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.hierarchical import levels, response
from yieldledger_ml.forecasters.hierarchical.mixed import MixedModel, Posterior, Prior, Variances
from yieldledger_ml.forecasters.hierarchical.response import AnyResponse, Response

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

Responder = Callable[[TrainingData, Array, Array], AnyResponse]


@dataclass(frozen=True)
class Hierarchical(Forecaster):
    """Its file holds the variances. Given those, the model follows from the data in one step."""

    name: str = "hierarchical"
    respond: Responder | None = Response

    def fit(self, data: TrainingData, record: Forecasts) -> "Hierarchy":
        return data.once(self, lambda: Hierarchy(self.name, data, self.respond, None))

    def from_files(self, files: Files, data: TrainingData) -> "Hierarchy":
        variances = msgspec.json.decode(files[f"{self.name}.json"], type=dict[str, float])
        return Hierarchy(self.name, data, self.respond, variances)


HIERARCHICAL = Hierarchical()
LEVEL = Hierarchical("level", respond=None)
"""The same model without predictors."""


class Layout:
    """A panel's last years as a mixed model. In it, yields are in units of each zone's swing."""

    def __init__(self, data: TrainingData, respond: Responder | None) -> None:
        yields, own = data.known.yields[:, -MAX_YEARS:], ~data.known.inherited[:, -MAX_YEARS:]
        self.own = own & ~np.isnan(yields)
        usual = filled(median(yields, 1), median(yields))
        time = np.arange(yields.shape[1])
        self.expected = mean(mean(yields, 1)) + EXPECTED_GROWTH * np.outer(
            usual, time - time.mean()
        )
        self.target = (yields - self.expected) / data.swings[:, None]

        between = usual[count(yields, 1) > 0].var() / data.swings**2
        local, traits, responses = levels.zone_effects(self.target, 2 * between), usual[:, None], []
        self.response = None
        if respond and data.selection.varying and self.own.any():
            self.response = respond(data, usual, self.own[:, :-1])
            self.target[:, :-1] -= self.response.expected
            traits, responses = self.response.traits, self.response.effects()
        shared = levels.shared_effects(len(time), traits, float(np.median(between)))
        self.response_weights = slice(len(shared) * len(time), None)
        """Where they lie among the model's weights. The panel's years come first."""
        self._model = MixedModel.of(
            np.where(self.own, self.target, np.nan), local, shared + responses
        )
        self.prior = prior_of([*self._model.local, *self._model.shared])

    def learn(self) -> dict[str, float]:
        return self._model.among(_sample(self.own)).learn(self.prior)

    def with_heavy_tails(self, variances: Variances) -> MixedModel:
        """Give a surprising yield a larger shock, as one step of EM for Student's t does."""
        model = self._model
        surprises = Posterior(model, variances).surprises
        larger = np.maximum((TAIL_DEGREES + surprises) / (TAIL_DEGREES + 1), 1)
        shocks = model.local["zone_shock"] * larger[..., None]
        return replace(model, local={**model.local, "zone_shock": shocks})


class Hierarchy(Fitted):
    def __init__(
        self, name: str, data: TrainingData, respond: Responder | None, variances: Variances | None
    ) -> None:
        """It learns the variances, unless they are given."""
        layout = Layout(data, respond)
        self._name, self._scale, self._response = name, data.swings, layout.response
        prior = layout.prior
        self.variances = dict(zip(prior.names, np.exp(prior.mean).tolist(), strict=True))
        self.variances |= variances or layout.learn()
        model = layout.with_heavy_tails(self.variances)
        posterior = Posterior(model, self.variances)

        shared = model.design[:, -1] @ posterior.weights
        departure = posterior.local_forecast(layout.target) + shared
        self._level = layout.expected[:, -1] + self._scale * departure
        self._weights = posterior.weights[layout.response_weights]
        self.shocks = np.full(data.known.yields.shape, np.nan)
        """What neither its level nor the season explains of each yield, or NaN."""
        shocks = posterior.effects([name for name in prior.names if name.endswith("shock")])
        self.shocks[:, -MAX_YEARS:] = np.where(layout.own, self._scale[:, None] * shocks, np.nan)

    def predict(self, readings: Array, members: Forecasts) -> Array:
        if self._response is None:
            return np.tile(self._level, (len(readings), 1))
        change = self._response.to(readings, self._weights)
        return np.asarray(self._level + self._scale * np.minimum(change, LOSS_GAIN * change))

    def to_files(self) -> Files:
        return {f"{self._name}.json": msgspec.json.encode(self.variances)}


def prior_of(variances: Iterable[str]) -> Prior:
    """Over those of the named variances that are learnt."""
    priors = levels.PRIORS | response.PRIORS
    names = [name for name in variances if name in priors]
    medians, spreads = np.array([priors[name] for name in names]).T
    together = RESPONSE_SPREAD * np.isin(names, [*response.PRIORS])
    return Prior(names, np.log(medians), np.diag(spreads**2) + np.outer(together, together))


def _sample(own: Array) -> Array:
    """Zones to learn the variances from: any of those with long histories."""
    zones = np.random.default_rng(0).permutation(len(own))
    years = np.minimum(own.sum(1), 0.7 * own.sum(1).max())[zones]
    return np.asarray(zones[np.argsort(-years, kind="stable")][: LEARNING_ROWS // own.shape[1]])
