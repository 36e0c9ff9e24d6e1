"""The paper's network: MLP embedding, BiLSTM, Transformer encoder, and stacked heads."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.adam import adam

from yieldledger_ml.arrays import Array
from yieldledger_ml.modelling.settings import HEADS, Settings
from yieldledger_ml.modelling.trees import TREES

STEPS = 4
"""The years in a zone's sequence. The last is the one to forecast."""

UPDATES = 30
BATCH = 128
GOOD_YEAR_WEIGHT = 0.2
RECONSTRUCTION_WEIGHT = 0.1
INPUT_DROPOUT = 0.3
OWN_SHARE = 0.3
"""The part of what the heads have learnt that a forecast keeps: a few decades teach little."""

_GLOBAL_GENERATOR = threading.Lock()


class Output(NamedTuple):
    """`alone` and `stacked` have two columns: the departure, and the logit of a good year."""

    alone: Tensor
    stacked: Tensor
    reconstruction: Tensor


class Network(nn.Module):
    """One backbone under two sets of heads: with the trees' predictions, and without them."""

    linear_share: Tensor
    tree_share: Tensor

    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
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
            self.alone = _head(width + 1, settings.d_model)
            self.stacked = _head(width + 1 + len(TREES), settings.d_model)
            self.reconstruct = nn.Linear(width, features)
        self.register_buffer("linear_share", torch.tensor(1.0))
        self.register_buffer("tree_share", torch.tensor(0.0))

    def forward(self, sequences: Tensor, linear: Tensor, trees: Tensor) -> Output:
        """Take (rows, STEPS, features), the linear response (rows,) and the trees' (rows, 4)."""
        states = self.embed(sequences)
        if self.lstm is not None:
            states = self.lstm(states)[0]
        if self.encoder is not None:
            states = self.encoder(states + self.positions)
        last = torch.cat([states[:, -1], linear[:, None]], 1)
        skip = self.linear_share * linear[:, None]
        own = 1.0 if self.training else OWN_SHARE
        stacked = own * self.stacked(torch.cat([last, trees], 1))
        return Output(
            alone=skip + own * self.alone(last),
            stacked=skip + self.tree_share * trees.mean(1, keepdim=True) + stacked,
            reconstruction=self.reconstruct(states[:, -1]),
        )


def _head(inputs: int, hidden: int) -> nn.Sequential:
    """It starts at zero, so the network departs from its skip only as far as the data pushes it."""
    last = nn.Linear(hidden, 2, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), last)


class Examples(NamedTuple):
    """Earlier zone-years. The linear response and the trees' never saw the year they predict."""

    sequences: Array
    linear: Array
    trees: Array
    departures: Array
    good: Array


def train(
    network: Network, years: Sequence[Examples], settings: Settings, updates: int = UPDATES
) -> None:
    """Minimise the paper's three terms: yield error, good-year cross-entropy, reconstruction."""
    if not any(len(year.good) for year in years):
        return
    examples = Examples(*map(np.concatenate, zip(*years, strict=True)))
    random = np.random.default_rng(settings.seed)
    weights: list[Tensor] = list(network.parameters())
    # The functional Adam, because building torch's optimiser class imports its compiler (seconds).
    first, second = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counters = [torch.zeros(()) for _ in weights]
    for update in range(updates):
        rows = random.permutation(len(examples.good))[:BATCH]
        sequences, linear, trees, departures, good = (
            torch.as_tensor(array[rows], dtype=torch.float32) for array in examples
        )
        kept = torch.from_numpy(random.random(sequences.shape) >= INPUT_DROPOUT)
        output = network(sequences * kept / (1 - INPUT_DROPOUT), linear, trees)
        loss = RECONSTRUCTION_WEIGHT * functional.mse_loss(output.reconstruction, sequences[:, -1])
        for head in (output.alone, output.stacked):
            loss += functional.mse_loss(head[:, 0], departures)
            loss += GOOD_YEAR_WEIGHT * functional.binary_cross_entropy_with_logits(head[:, 1], good)
        with torch.no_grad():
            adam(
                weights,
                list(torch.autograd.grad(loss, weights)),
                first,
                second,
                [],
                counters,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=settings.learning_rate * (1 - update / updates),
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
