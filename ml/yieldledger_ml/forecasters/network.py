"""The paper's network: MLP embedding, BiLSTM, Transformer encoder, and a stacked head."""

import threading
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from yieldledger_ml.arrays import Array, filled
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.features import LIMIT_SIGMAS
from yieldledger_ml.forecasters.history import normal
from yieldledger_ml.forecasters.settings import HEADS, Settings

STEPS = 4
"""The years in a zone's sequence. The last is the one to forecast."""

_ROWS = 1024
"""Sequences in one pass. More would only take memory."""
_GLOBAL_GENERATOR = threading.Lock()


class Output(NamedTuple):
    departure: Tensor
    good: Tensor
    """The logit of a good year."""
    reconstruction: Tensor


class Network(nn.Module):
    """`injected` is the number of other models' forecasts that join it at its last step."""

    def __init__(self, features: int, injected: int, settings: Settings) -> None:
        super().__init__()
        self.features, self.injected = features, injected
        torch.set_num_threads(1)  # Networks run side by side, and sum alike on any number of cores.
        # Layers draw their first weights from torch's one generator, which threads share.
        with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            width = settings.d_model
            self.embed = nn.Sequential(
                nn.Linear(features, width), nn.GELU(), nn.Linear(width, width)
            )
            self.lstm = self.encoder = None
            if settings.temporal != "transformer":
                self.lstm = nn.LSTM(
                    width, settings.lstm_hidden, batch_first=True, bidirectional=True
                )
                width = 2 * settings.lstm_hidden
            if settings.temporal != "lstm":
                self.positions = nn.Parameter(0.1 * torch.randn(STEPS, width))
                layer = nn.TransformerEncoderLayer(
                    width, HEADS, 2 * width, dropout=0, batch_first=True, norm_first=True
                )
                self.encoder = nn.TransformerEncoder(
                    layer, settings.temporal_layers, enable_nested_tensor=False
                )
            # The head starts at zero, so it adds only what the data pushes it to.
            last = nn.Linear(settings.d_model, 2, bias=False)
            nn.init.zeros_(last.weight)
            self.head = nn.Sequential(
                nn.Linear(width + injected, settings.d_model), nn.Tanh(), last
            )
            self.reconstruct = nn.Linear(width, features)

    def forward(self, sequences: Tensor, injected: Tensor) -> Output:
        """Take (rows, STEPS, features) and (rows, injected)."""
        states = self.embed(sequences)
        if self.lstm is not None:
            states = self.lstm(states)[0]
        if self.encoder is not None:
            states = self.encoder(states + self.positions)
        departure, good = self.head(torch.cat([states[:, -1], injected], 1)).T
        return Output(departure, good, self.reconstruct(states[:, -1]))

    @torch.no_grad()
    def departures(self, steps: Array, anomalies: Array, injected: Array) -> Array:
        """The head's (variants, zones), for each variant of the last step's anomalies."""
        rows = torch.arange(anomalies.shape[0] * anomalies.shape[1])
        recent, last = tensor(steps[:, -STEPS:]), tensor(anomalies).flatten(0, 1)
        beside, departures = tensor(injected).flatten(0, 1), []
        for some in torch.split(rows, _ROWS):
            sequences = recent[some % len(recent)]
            sequences[:, -1, 1:] = last[some]
            departures.append(self(sequences, beside[some]).departure)
        return np.asarray(torch.cat(departures).view(anomalies.shape[:2]), float)


def steps_of(data: TrainingData) -> Array:
    """What the network reads in each year: the last harvest against its normal, then anomalies.

    The shape is (zones, years, features). It begins with `STEPS - 1` blank years, so that every
    year has a whole sequence, and the last year's anomalies are left blank too.
    """
    yields, anomalies = data.known.yields, data.anomalies.earlier
    steps = np.zeros((len(yields), yields.shape[1], 1 + anomalies.shape[2]), np.float32)
    steps[:, :-1, 1:] = anomalies
    for year in range(1, yields.shape[1]):
        surprise = (yields[:, year - 1] - normal(yields[:, : year - 1])) / data.history.scale
        steps[:, year, 0] = filled(surprise).clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)
    return np.pad(steps, ((0, 0), (STEPS - 1, 0), (0, 0)))


def tensor(array: Array) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)
