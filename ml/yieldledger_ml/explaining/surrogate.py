"""LIME: a straight line fitted to the model around each zone's season."""

from typing import NamedTuple

import numpy as np
import sklearn
from lime.lime_base import LimeBase
from threadpoolctl import threadpool_limits

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.drivers import Breakdown, Predict

SAMPLES_PER_DRIVER = 16
MIN_SAMPLES = 300
SPREAD = 0.5
"""How far a sample strays from the season, as a share of each driver's departure from normal."""
KERNEL_WIDTH = 0.75
"""Times the root of the number of drivers, as in lime's tabular explainer."""


class Surrogate(NamedTuple):
    values: Array
    """What the line gives each driver's departure, in the yield's unit: (zones, drivers)."""
    fits: Array
    """The R² of each zone's line. Where it is low, no line describes the model there."""


def surrogate(predict: Predict, breakdown: Breakdown, seed: int = 0) -> Surrogate:
    """Make each driver stronger or weaker at random. One set of samples serves every zone."""
    size = len(breakdown.drivers)
    samples = max(SAMPLES_PER_DRIVER * size, MIN_SAMPLES)
    steps = np.random.RandomState(seed).normal(size=(samples, size))
    steps[0] = 0  # The library takes the first sample for the season itself.
    forecasts = np.moveaxis(breakdown.forecasts(predict, 1 + SPREAD * steps), 1, -1)
    distances = np.linalg.norm(steps, axis=1) / (KERNEL_WIDTH * np.sqrt(size))
    lime = LimeBase(lambda distance: np.exp(-(distance**2) / 2))

    def line(outputs: Array) -> list[float]:
        _, slopes, fit, _ = lime.explain_instance_with_data(
            steps, outputs[:, None], distances, 0, size, feature_selection="none"
        )
        return [fit, *(slope / SPREAD for _, slope in sorted(slopes))]

    # Checking its arguments would take scikit-learn longer than fitting so small a line.
    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with unchecked, threadpool_limits(1):
        lines = np.moveaxis(np.apply_along_axis(line, -1, forecasts), -1, 1)
    return Surrogate(lines[:, 1:], lines[:, 0])
