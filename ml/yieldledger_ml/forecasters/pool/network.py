"""The paper's stacked network as a member of the pool: it weighs the others, zone by zone.

A panel holds too few seasons to train it, so it comes pretrained on synthetic ones. It reads one
member's record at a time, with that member's kind injected at the last step, and gives it a score.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.boosters import BOOSTERS
from yieldledger_ml.forecasters.history import NAIVE
from yieldledger_ml.forecasters.pool.weights import LIMIT_SIGMAS, errors_of
from yieldledger_ml.forecasters.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from yieldledger_ml.forecasters.network import Network

WEIGHTS = Path(__file__).with_name("network.safetensors")
SIZE = Settings(d_model=16, lstm_hidden=8, temporal_layers=1)
FADING = 0.8
HEAD_START = 2.5
"""Added to the first member's score, which gives it over half the weight before any training."""

_KINDS = np.eye(2 + len(NAIVE))[[0, *[1] * len(BOOSTERS), *range(2, 2 + len(NAIVE))]]
_FEATURES = 15
_ZONES_A_PASS = 200
_FILE = "network.json"


@dataclass(frozen=True)
class Stacking(Forecaster):
    """Its members are the hierarchical model, the tree models and the naive forecasts, in order."""

    memory: int = 8

    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        import torch

        read = torch.from_numpy(sequences(errors_of(data, self.members, record)))
        with torch.no_grad():
            weights = torch.cat(
                [weigh(pretrained(), some) for some in torch.split(read, _ZONES_A_PASS)]
            )
        return self._fitted(data, weights.double().numpy().round(6))

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        """A zone that is new since training gets the others' mean weights."""
        stored = msgspec.json.decode(files[_FILE], type=dict[str, list[float]])
        usual = np.mean([*stored.values()], 0)
        return self._fitted(data, np.array([stored.get(zone, usual) for zone in data.known.zones]))

    def _fitted(self, data: TrainingData, weights: Array) -> Fitted:
        return _FittedStacking(tuple(one.name for one in self.members), data.known.zones, weights)


@dataclass(frozen=True)
class _FittedStacking(Fitted):
    members: tuple[str, ...]
    zones: tuple[str, ...]
    by_zone: Array

    @property
    def needs(self) -> Collection[str]:
        return self.members

    def predict(self, readings: Array, members: Forecasts) -> Array:
        forecasts = np.dstack([members[name] for name in self.members])
        return np.asarray((forecasts * self.by_zone).sum(2) / self.by_zone.sum(1))

    def to_files(self) -> Files:
        weights = dict(zip(self.zones, self.by_zone.tolist(), strict=True))
        return {_FILE: msgspec.json.encode(weights)}


def untrained() -> "Network":
    from yieldledger_ml.forecasters.network import Network

    return Network(_FEATURES, _KINDS.shape[1], SIZE)


def weigh(network: "Network", read: "Tensor") -> "Tensor":
    """From `sequences` to weights of shape (zones, members), which add up to one."""
    kinds = read.new_tensor(_KINDS)
    scores: Tensor = network(read.flatten(0, 1), kinds.repeat(len(read), 1)).departure
    return (scores.view(len(read), -1) + HEAD_START * kinds[:, 0]).softmax(1)


def sequences(errors: Array) -> Array:
    """From errors of shape (zones, years, members) to (zones, members, steps, features).

    A step tells how far the member moved from the first one in a year, and how much of that move
    came true: in the zone, in all zones, and in their mean. It has the same as fading sums.
    """
    from yieldledger_ml.forecasters.network import STEPS

    size = np.sqrt(mean(errors[..., :1] ** 2, 0))
    errors = errors / (size + 0.1 * filled(mean(size)) + 1e-9)
    errors /= np.fmax(np.abs(errors).max(2, keepdims=True) / LIMIT_SIGMAS, 1)
    first = errors[..., :1]
    moves = errors - first

    def told(moves: Array, first: Array) -> Array:
        return np.stack([moves**2, -moves * first], -1)

    panel = np.dstack([mean(told(moves, first), 0), told(mean(moves, 0), mean(first, 0))])
    parts = told(moves, first), ~np.isnan(moves[..., None]), np.repeat([panel], len(errors), 0)
    yearly = filled(np.concatenate(parts, 3))
    ago = np.arange(errors.shape[1])[:, None] - np.arange(errors.shape[1])
    sums = np.einsum("ts,zsmf->ztmf", np.tril(FADING ** np.abs(ago)), yearly, optimize=True)
    zones = np.broadcast_to(count(errors, 0)[..., None] / 20, (*errors.shape, 1))
    steps = np.arcsinh(np.concatenate([2 * yearly, sums, zones], 3), dtype=np.float32)
    return np.pad(steps, ((0, 0), (STEPS, 0), (0, 0), (0, 0)))[:, -STEPS:].swapaxes(1, 2).copy()


@cache
def pretrained() -> "Network":
    import safetensors.torch

    network = untrained()
    network.load_state_dict(safetensors.torch.load_file(WEIGHTS))
    return network
