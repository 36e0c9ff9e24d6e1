"""SHAP values, which share out the gap between a zone's ordinary season and its forecast."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.drivers import Breakdown, Predict

COALITIONS_PER_DRIVER = 24


class Shapley(NamedTuple):
    """In the yield's unit. A zone's base and values add up to its forecast."""

    bases: Array
    values: Array
    """Of shape (zones, drivers)."""


def shapley(
    predict: Predict, breakdown: Breakdown, seed: int = 0, per_driver: int = COALITIONS_PER_DRIVER
) -> Shapley:
    """Run KernelSHAP once for all zones: they are the outputs of one game between the drivers.

    It treats the model as a black box, so trees and Transformer are explained together. Inputs
    are departures from normal, so a single ordinary season serves as the whole background.
    """
    import shap  # It takes seconds, which a report without drivers needn't spend.

    size = len(breakdown.drivers)
    bases = breakdown.forecasts(predict, ordinary := np.zeros((1, size)))[:, 0]

    def outputs(coalitions: Array) -> Array:
        return breakdown.forecasts(predict, coalitions).swapaxes(0, 1).reshape(len(coalitions), -1)

    explainer = shap.KernelExplainer(outputs, ordinary)
    with _seeded(seed), threadpool_limits(1):  # Its regressions are too small to share out.
        values = explainer.shap_values(np.ones(size), nsamples=per_driver * size, l1_reg=False)
    return Shapley(bases, values.reshape(size, *bases.shape).swapaxes(0, 1))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The shap library draws from NumPy's global generator, so that is put back afterwards."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
