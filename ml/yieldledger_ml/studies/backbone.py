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
from yieldledger_ml.modelling.features import LIMIT_SIGMAS
from yieldledger_ml.modelling.inputs import EXPECTED, LAST_YIELD, SCALE, Evidence
from yieldledger_ml.modelling.naive import normal
from yieldledger_ml.modelling.network import Examples, Network, train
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
        years = [_examples(evidence, one) for one in earlier]
        if any(len(year.good) for year in years):
            columns = zip(*(vars(year).values() for year in years), strict=True)
            train(network, Examples(*map(np.concatenate, columns)), settings, updates)
        return cls(network, values)

    def predict(self) -> Array:
        sequences, zeros = torch.from_numpy(self.values), torch.zeros(len(self.values), len(TREES))
        with torch.no_grad():  # In training mode, which keeps all that the head has learnt.
            output = self.network.train()(sequences[..., LAST_YIELD:], zeros[:, 0], zeros)
        last = sequences[:, -1]
        forecast = last[:, EXPECTED] + last[:, SCALE] * output.alone[:, 0]
        return np.asarray(forecast.clamp(min=0).double())


def _examples(evidence: Evidence, base: Base) -> Examples:
    step, yields = base.year - evidence.known.first_year, evidence.known.yields
    usual = normal(yields[:, :step])
    rows = evidence.history.evidence[:, step] & ~np.isnan(usual)
    departures = (yields[:, step] - base.plain_level) / evidence.history.scale
    return Examples(
        sequences=evidence.sequences(step, base.plain_level)[rows, :, LAST_YIELD:],
        linear=np.zeros(rows.sum()),
        trees=np.zeros((rows.sum(), len(TREES))),
        departures=departures[rows].clip(-LIMIT_SIGMAS, LIMIT_SIGMAS),
        good=(yields[:, step] >= usual)[rows],
    )
