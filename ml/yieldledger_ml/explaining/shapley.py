"""SHAP values, which share out the gap between a zone's ordinary season and its forecast."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.drivers import Breakdown, Predict
from yieldledger_ml.parallel import on_local_cores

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

    def forecasts(coalitions: Array) -> Array:
        zones = on_local_cores(
            lambda zone: predict(breakdown.mixed(zone, coalitions)), breakdown.zones.tolist()
        )
        return np.column_stack(list(zones))

    size = len(breakdown.drivers)
    explainer = shap.KernelExplainer(forecasts, np.zeros((1, size)))
    with _seeded(seed):
        values = explainer.shap_values(np.ones(size), nsamples=per_driver * size, l1_reg=False)
    return Shapley(np.atleast_1d(explainer.expected_value), values.reshape(size, -1).T)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The shap library draws from NumPy's global generator, so that is put back afterwards."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
