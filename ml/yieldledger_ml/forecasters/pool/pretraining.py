"""Make the weights of the pool's network again.

    python -m yieldledger_ml.forecasters.pool.pretraining

It takes about five minutes, and reads nothing but synthetic panels.
"""

from collections.abc import Iterator

import numpy as np
import safetensors.torch
import torch

from yieldledger.storage.files import write_file
from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.ensemble import predicted, readings_of
from yieldledger_ml.forecasters.network import Network, tensor
from yieldledger_ml.forecasters.pool import stacking
from yieldledger_ml.forecasters.pool.network import WEIGHTS, sequences, untrained, weigh
from yieldledger_ml.forecasters.pool.simulation import Simulation
from yieldledger_ml.forecasters.pool.weights import LIMIT_SIGMAS, errors_of
from yieldledger_ml.parallel import on_local_cores

PANELS, UPDATES = 350, 1200
BATCH = 128
RATE = 0.008
ZONES_A_YEAR = 10
"""So that a large panel has no more say than a small one."""


def pretrain(panels: int = PANELS, updates: int = UPDATES) -> Network:
    """Minimise the squared error of the members' weighted mean."""
    examples = zip(*on_local_cores(examples_of, range(panels)), strict=True)
    read, errors = (tensor(np.concatenate(column)) for column in examples)
    network, random = untrained(), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=updates)
    for _ in range(updates):
        rows = random.integers(len(read), size=BATCH)
        optimiser.zero_grad()
        torch.autograd.backward((weigh(network, read[rows]) * errors[rows]).sum(1).square().mean())
        optimiser.step()
        schedule.step()
    return network


def examples_of(seed: int) -> tuple[Array, Array]:
    """Of one synthetic panel: zones' records, and the members' errors in the year that followed."""
    random, read, errors = np.random.default_rng(seed), [], []
    for record, missed in _years(seed):
        zones = random.permutation(np.flatnonzero(~np.isnan(missed.sum(1))))[:ZONES_A_YEAR]
        read.append(sequences(record)[zones])
        errors.append(missed[zones])
    scaled = np.concatenate(errors) / np.sqrt(np.mean(np.concatenate(errors)[:, 0] ** 2))
    far = np.abs(scaled).max(1, keepdims=True) / LIMIT_SIGMAS
    return np.concatenate(read), scaled / np.maximum(far, 1)


def _years(seed: int) -> Iterator[tuple[Array, Array]]:
    """Walk forward. Each year gives the errors before it, and its own in units of the swings."""
    panel, forecaster = Simulation(seed).panel(), stacking(seed)
    record = {member.name: np.full(panel.reported.shape, np.nan) for member in forecaster.members}
    for step in range(2, len(panel.years)):
        data = TrainingData.of(panel, int(panel.years[step]))
        readings, forecasts = readings_of(panel, data)[None], dict[str, Array]()
        for member in forecaster.members:
            forecasts[member.name] = predicted(member.fit(data, {}), readings, forecasts)
        earlier = {name: grid[:, : step + 1] for name, grid in record.items()}
        missed = np.concatenate([*forecasts.values()]).T - panel.yields[:, [step]]
        errors = errors_of(data, forecaster.members, earlier)[:, -forecaster.memory :]
        yield errors, missed / data.swings[:, None]
        for name, forecast in forecasts.items():
            record[name][:, step] = forecast[0]


if __name__ == "__main__":
    write_file(WEIGHTS, safetensors.torch.save(pretrain().state_dict()))
