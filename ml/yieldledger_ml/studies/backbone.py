"""The network on its own, as the paper's ablation has it: no line, no trees, no shrinking.

In the product the network only corrects other models, so little of its design reaches a forecast.
Here it must read the whole season by itself, and its design has room to show.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.modelling.base import Base
from yieldledger_ml.modelling.hindcast import Hindcast
from yieldledger_ml.modelling.inputs import EXPECTED, LAST_YIELD, SCALE, Evidence
from yieldledger_ml.modelling.network import Network, train
from yieldledger_ml.modelling.settings import Settings
from yieldledger_ml.modelling.trees import TREES

IN_PRODUCT, BRIEFLY, ALONE = "in the product", "on its own, briefly trained", "on its own"
"""The roles in which a study scores a network."""

SETTLED = 100
"""Updates enough to show what a backbone can learn. The product's fewer show how fast it does."""


@dataclass(frozen=True)
class Backbone:
    """A network that predicts each zone's departure from the level of its earlier yields."""

    network: Network
    values: Array
    """The sequences of the year to forecast, as in `Inputs.values`."""

    @classmethod
    def fit(
        cls, panel: Panel, settings: Settings, bases: Sequence[Base], updates: int = SETTLED
    ) -> "Backbone":
        """Train on the years of `bases` but the last, which is the one to forecast."""
        *earlier, base = bases
        evidence = Evidence.of(panel.known_in(base.year), base.selection)
        values = evidence.sequences(base.year - panel.first_year, base.plain_level)
        network = Network(values.shape[2] - LAST_YIELD, settings)
        years = [Hindcast(evidence, one).plain_examples() for one in earlier]
        train(network, years, settings, updates)
        return cls(network, values)

    def predict(self) -> Array:
        sequences, zeros = torch.from_numpy(self.values), torch.zeros(len(self.values), len(TREES))
        with torch.no_grad():  # In training mode, which keeps all that the head has learnt.
            output = self.network.train()(sequences[..., LAST_YIELD:], zeros[:, 0], zeros)
        last = sequences[:, -1]
        forecast = last[:, EXPECTED] + last[:, SCALE] * output.alone[:, 0]
        return np.asarray(forecast.clamp(min=0).double())
