"""The paper's model as a forecaster: its network, stacked on the four tree models."""

import copy
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.features import LIMIT_SIGMAS
from yieldledger_ml.forecasters.hierarchical import LEVEL
from yieldledger_ml.forecasters.history import normal
from yieldledger_ml.forecasters.network import STEPS, Network, steps_of, tensor
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings
from yieldledger_ml.forecasters.trees import tree_models

BATCH = 64
GOOD_YEAR_WEIGHT = 0.2
RECONSTRUCTION_WEIGHT = 0.1
INPUT_DROPOUT = 0.3
HELD_OUT_EVERY = 4
"""One year in so many, from the latest back, is held out to tell when to stop."""
HELD_OUT_ROWS = 1024
ROUND_UPDATES = 16
"""The most updates between two looks at the held-out years. A small panel has one each epoch."""
PATIENCE, MAX_ROUNDS = 5, 100

_FILE = "paper.safetensors"


def paper(settings: Settings) -> "Paper":
    trees = tree_models(settings.seed) if settings.stacked else ()
    return Paper("paper", (LEVEL, *trees), 20, settings)


@dataclass(frozen=True)
class Paper(Forecaster):
    """It predicts each zone's departure from its first member, and injects the others."""

    settings: Settings = DEFAULTS

    def fit(self, data: TrainingData, record: Forecasts) -> "FittedPaper":
        fitted = self._untrained(data)
        usable = data.history.evidence & ~np.isnan(record[LEVEL.name][:, :-1])
        years = np.flatnonzero(usable.any(0))
        if len(years) > 1:  # With fewer, nothing could tell learning from learning by heart.
            held_out = np.isin(np.arange(usable.shape[1]), years[::-HELD_OUT_EVERY])
            learnt, tested = (fitted.examples(record, usable & on) for on in (~held_out, held_out))
            _train(fitted.network, learnt, tested, self.settings)
        return fitted

    def from_files(self, files: Files, data: TrainingData) -> "FittedPaper":
        fitted = self._untrained(data)
        fitted.network.load_state_dict(safetensors.torch.load(files[_FILE]))
        return fitted

    def _untrained(self, data: TrainingData) -> "FittedPaper":
        steps, injected = steps_of(data), tuple(member.name for member in self.members[1:])
        return FittedPaper(
            Network(steps.shape[2], len(injected), self.settings), injected, data, steps
        )


class _Examples(NamedTuple):
    """Earlier zone-years. No forecast in them saw the year that it predicts."""

    sequences: Tensor
    injected: Tensor
    departures: Tensor
    """What the mean of the injected forecasts left to explain."""
    good: Tensor

    def sample(self, random: np.random.Generator, size: int) -> "_Examples":
        rows = random.permutation(len(self.good))[:size]
        return _Examples(*(column[rows] for column in self))


@dataclass(frozen=True)
class FittedPaper(Fitted):
    network: Network
    injected: tuple[str, ...]
    data: TrainingData
    steps: Array

    @property
    def needs(self) -> Collection[str]:
        return (LEVEL.name, *self.injected)

    def predict(self, readings: Array, members: Forecasts) -> Array:
        injected, anomalies = self._scaled(members), self.data.anomalies.transform(readings)
        departures = _skip(injected) + self.network.departures(self.steps, anomalies, injected)
        return np.asarray(members[LEVEL.name] + self.data.history.scale * departures)

    def to_files(self) -> Files:
        return {_FILE: safetensors.torch.save(self.network.state_dict())}

    def gradients(self, readings: Array, members: Forecasts) -> Array:
        """The yield for one standard deviation of each input, with the members held still.

        It takes one variant, and gives the shape (zones, STEPS, features).
        """
        sequences = torch.tensor(self.steps[:, -STEPS:])
        sequences[:, -1, 1:] = tensor(self.data.anomalies.transform(readings)[0])
        output = self.network(sequences.requires_grad_(), tensor(self._scaled(members)[0]))
        yields = output.departure @ tensor(self.data.history.scale)
        return torch.autograd.grad(yields, sequences)[0].numpy()

    def examples(self, record: Forecasts, chosen: Array) -> _Examples:
        """For the zone-years that `chosen` marks."""
        (zones, years), yields = np.nonzero(chosen), self.data.known.yields
        injected = self._scaled({name: one.T for name, one in record.items()})[years, zones]
        departures = (yields - record[LEVEL.name]) / self.data.history.scale[:, None]
        normals = np.column_stack([normal(yields[:, :year]) for year in range(yields.shape[1])])
        columns = (
            self.steps[zones[:, None], years[:, None] + np.arange(STEPS)],
            injected,
            departures[zones, years].clip(-LIMIT_SIGMAS, LIMIT_SIGMAS) - _skip(injected),
            (yields >= normals)[zones, years],
        )
        return _Examples(*map(tensor, columns))

    def _scaled(self, forecasts: Forecasts) -> Array:
        """From arrays whose last axis is the zones, the injected departures on a further one."""
        stacked = np.stack([forecasts[name] for name in self.needs], -1)
        return np.asarray((stacked[..., 1:] - stacked[..., :1]) / self.data.history.scale[:, None])


def _skip(injected: Array) -> Array:
    return np.asarray(injected.sum(-1) / max(injected.shape[-1], 1))


def _train(network: Network, learnt: _Examples, held_out: _Examples, settings: Settings) -> None:
    """Keep the weights that forecast the held-out years best, once they have stopped improving."""
    random, step = np.random.default_rng(settings.seed), _Adam(network, settings.learning_rate)
    held_out = held_out.sample(random, HELD_OUT_ROWS)
    least, best, best_round = np.inf, copy.deepcopy(network.state_dict()), 0
    for round in range(MAX_ROUNDS):
        for _ in range(min(-(-len(learnt.good) // BATCH), ROUND_UPDATES)):
            step(_loss(network, learnt.sample(random, BATCH), random))
        with torch.no_grad():
            departures = network(held_out.sequences, held_out.injected).departure
        if (error := float(functional.mse_loss(departures, held_out.departures))) < least:
            least, best, best_round = error, copy.deepcopy(network.state_dict()), round
        elif round - best_round >= PATIENCE:
            break
    network.load_state_dict(best)


def _loss(network: Network, batch: _Examples, random: np.random.Generator) -> Tensor:
    """The paper's three terms: yield error, good-year cross-entropy, and reconstruction."""
    kept = torch.from_numpy(random.random(batch.sequences.shape) >= INPUT_DROPOUT)
    output = network(batch.sequences * kept / (1 - INPUT_DROPOUT), batch.injected)
    return (
        functional.mse_loss(output.departure, batch.departures)
        + GOOD_YEAR_WEIGHT * functional.binary_cross_entropy_with_logits(output.good, batch.good)
        + RECONSTRUCTION_WEIGHT * functional.mse_loss(output.reconstruction, batch.sequences[:, -1])
    )


class _Adam:
    """Torch's functional Adam, because building its optimiser class imports its compiler."""

    def __init__(self, network: Network, rate: float) -> None:
        self._weights: list[Tensor] = list(network.parameters())
        self._moments = [[torch.zeros_like(weight) for weight in self._weights] for _ in range(2)]
        self._counters, self._rate = [torch.zeros(()) for _ in self._weights], rate

    @torch.no_grad()
    def __call__(self, loss: Tensor) -> None:
        first, second = self._moments
        adam(
            self._weights,
            list(torch.autograd.grad(loss, self._weights)),
            first,
            second,
            [],
            self._counters,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
