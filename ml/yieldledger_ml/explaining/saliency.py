"""Gradients of the forecast through the network. Trees have none, so they are held still."""

from typing import NamedTuple

import numpy as np
import torch

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.drivers import Breakdown
from yieldledger_ml.modelling.stack import Stack


class Saliency(NamedTuple):
    gradients: Array
    """The yield for one standard deviation of each input: (zones, steps, features)."""
    values: Array
    """The gradient times each driver's departure, in the yield's unit: (zones, drivers)."""


def saliency(stack: Stack, breakdown: Breakdown, model: int) -> Saliency:
    """`model` is a place in `MODELS`."""
    values = breakdown.inputs.values[breakdown.zones]
    sequences = torch.tensor(values, requires_grad=True)
    forecasts = stack.forward(sequences, stack.corrections(values))[:, model]
    gradients = torch.autograd.grad(forecasts.sum(), sequences)[0].numpy()
    along = [
        np.tensordot(breakdown.parts(zone), gradient)
        for zone, gradient in zip(breakdown.zones, gradients, strict=True)
    ]
    return Saliency(gradients, np.array(along, float))
