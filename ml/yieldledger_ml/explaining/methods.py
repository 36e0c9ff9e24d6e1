"""SHAP, LIME and gradients, for any forecaster. Effects are in the yield's unit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.drivers import Drivers
from yieldledger_ml.parallel import one_thread

COALITIONS_PER_DRIVER = 24
SAMPLES_PER_DRIVER = 16
MIN_SAMPLES = 300
SPREAD = 0.5
"""How far a sample strays from the season, as a share of each driver's departure from normal."""
KERNEL_WIDTH = 0.75
"""Times the root of the number of drivers, as in lime's tabular explainer."""
STEP = 0.25
"""Half the span of a central difference. Trees are flat over a much shorter one."""

_GLOBAL_GENERATOR = threading.Lock()


class Shapley(NamedTuple):
    """A zone's base and values add up to its forecast."""

    bases: Array
    values: Array
    """Of shape (zones, drivers)."""


def shapley(drivers: Drivers, seed: int = 0, per_driver: int = COALITIONS_PER_DRIVER) -> Shapley:
    """Run KernelSHAP once for all zones: they are the outputs of one game between the drivers.

    It treats the forecaster as a black box. A single ordinary season is the whole background.
    """
    size = len(drivers.predictors)
    [bases] = drivers.forecasts(ordinary := np.zeros((1, size)))
    if not size:
        return Shapley(bases, np.empty((len(bases), 0)))
    import shap  # It takes seconds, which a report without drivers needn't spend.

    explainer = shap.KernelExplainer(drivers.forecasts, ordinary)
    with _seeded(seed), one_thread():  # Its regressions are too small to share out.
        values = explainer.shap_values(np.ones(size), nsamples=per_driver * size, l1_reg=False)
    return Shapley(bases, values.reshape(size, len(bases)).T)


class Surrogate(NamedTuple):
    values: Array
    """What the line gives each driver's departure: (zones, drivers)."""
    fits: Array
    """The R² of each zone's line. Where it is low, no line describes the forecaster there."""


def surrogate(drivers: Drivers, seed: int = 0) -> Surrogate:
    """LIME: make each driver stronger or weaker at random. One set of samples serves every zone."""
    import sklearn
    from lime.lime_base import LimeBase

    size = len(drivers.predictors)
    if not size:
        return Surrogate(np.empty((len(drivers.zones), 0)), np.ones(len(drivers.zones)))
    samples = max(SAMPLES_PER_DRIVER * size, MIN_SAMPLES)
    steps = np.random.RandomState(seed).normal(size=(samples, size))
    steps[0] = 0  # The library takes the first sample for the season itself.
    distances = np.linalg.norm(steps, axis=1) / (KERNEL_WIDTH * np.sqrt(size))
    lime = LimeBase(lambda distance: np.exp(-(distance**2) / 2))

    def line(outputs: Array) -> list[float]:
        _, slopes, fit, _ = lime.explain_instance_with_data(
            steps, outputs[:, None], distances, 0, size, feature_selection="none"
        )
        return [fit, *(slope / SPREAD for _, slope in sorted(slopes))]

    forecasts = drivers.forecasts(1 + SPREAD * steps)
    # Checking its arguments would take scikit-learn longer than fitting so small a line.
    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with unchecked, one_thread():
        lines = np.array([line(outputs) for outputs in forecasts.T])
    return Surrogate(lines[:, 1:], lines[:, 0])


def slopes(drivers: Drivers, sizes: Array) -> Array:
    """The forecast's gradient along each driver, times that driver's `sizes`: (zones, drivers)."""
    steps = STEP * np.eye(len(drivers.predictors))
    rise = drivers.shifted(steps, sizes) - drivers.shifted(-steps, sizes)
    return np.asarray(rise.T / (2 * STEP))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The shap library draws from NumPy's global generator, so that is put back afterwards."""
    with _GLOBAL_GENERATOR:
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)
