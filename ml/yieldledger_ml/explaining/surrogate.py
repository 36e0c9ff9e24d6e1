"""LIME: a straight line fitted to the model around each zone's season."""

from typing import NamedTuple

import numpy as np
from lime.lime_tabular import LimeTabularExplainer

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.drivers import Breakdown, Predict
from yieldledger_ml.parallel import on_local_cores

SAMPLES_PER_DRIVER = 16
MIN_SAMPLES = 300


class Surrogate(NamedTuple):
    values: Array
    """What the line gives each driver's departure, in the yield's unit: (zones, drivers)."""
    fits: Array
    """The R² of each zone's line. Where it is low, no line describes the model there."""


def surrogate(predict: Predict, breakdown: Breakdown, seed: int = 0) -> Surrogate:
    """Make each driver stronger or weaker at random, by about half of its departure from normal."""
    size = len(breakdown.drivers)
    normal, actual = np.zeros(size), np.ones(size)

    def around(zone: int) -> tuple[Array, float]:
        # A new explainer for each zone: a seeded one answers differently on its second call.
        explainer = LimeTabularExplainer(
            np.stack([normal, actual]),
            mode="regression",
            feature_selection="none",
            discretize_continuous=False,
            sample_around_instance=True,
            random_state=seed,
        )
        line = explainer.explain_instance(
            actual,
            lambda strengths: predict(breakdown.mixed(zone, strengths)),
            num_samples=max(SAMPLES_PER_DRIVER * size, MIN_SAMPLES),
        )
        slopes = [slope for _, slope in sorted(line.local_exp[1])]
        return slopes / explainer.scaler.scale_, line.score

    values, fits = zip(*on_local_cores(around, breakdown.zones.tolist()), strict=True)
    return Surrogate(np.array(values), np.array(fits))
