"""The pool and its network weigh members by their record. The panels are synthetic."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.pool import stacking
from yieldledger_ml.forecasters.pool.network import pretrained, untrained, weigh
from yieldledger_ml.forecasters.pool.pretraining import PANELS, examples_of, pretrain
from yieldledger_ml.forecasters.pool.simulation import Simulation
from yieldledger_ml.forecasters.registry import named

PANEL = Simulation(1001).panel()
DATA = TrainingData.of(PANEL, int(PANEL.years[-1]))
examples = cache(examples_of)


def record_of(forecaster, good=None, years=8):
    """Every member misses by the same, except the `good` one, which misses by a tenth of it."""
    random, yields = np.random.default_rng(0), DATA.known.yields
    shared = 0.3 * random.normal(size=yields.shape)
    tested = np.arange(yields.shape[1]) >= yields.shape[1] - 1 - years
    return {
        one.name: np.where(tested, yields + (0.1 if one.name == good else 1) * shared, np.nan)
        for one in forecaster.members
    }


def test_without_a_record_the_pool_is_the_hierarchical_model():
    pool = named("pool")
    assert pool.fit(DATA, record_of(pool, years=0)).needs == ["hierarchical"]


@pytest.mark.parametrize("good", ["last", "xgboost", "network"])
def test_a_member_earns_weight_year_by_year(good):
    pool = named("pool")
    weights = [pool.fit(DATA, record_of(pool, good, years)).weights for years in (1, 8)]
    assert 0 < weights[0][good] < 0.5 < weights[1][good]
    assert sum(weights[1].values()) == pytest.approx(1)


def error_of(network, seeds):
    read, errors = (
        torch.as_tensor(np.concatenate(c)) for c in zip(*map(examples, seeds), strict=True)
    )
    return (weigh(network, read) * errors).sum(1).square().mean()


def test_the_shipped_network_beats_an_untrained_one_on_panels_it_has_not_met():
    unseen = range(PANELS, PANELS + 4)
    assert error_of(pretrained(), unseen) < error_of(untrained(), unseen)


def test_pretraining_lowers_the_error():
    assert error_of(pretrain(panels=1, updates=20), [0]) < error_of(untrained(), [0])


def test_a_stored_network_forecasts_the_same_and_takes_a_new_zone():
    network = stacking(0)
    fitted = network.fit(DATA, record_of(network, "last"))
    members = {
        name: np.full((1, len(PANEL.zones)), 1.0 + at) for at, name in enumerate(fitted.needs)
    }
    renamed = TrainingData.of(replace(PANEL, zones=("new", *PANEL.zones[1:])), DATA.year)
    [before], [after] = (
        one.predict(None, members)
        for one in (fitted, network.from_files(fitted.to_files(), renamed))
    )
    assert after[1:] == pytest.approx(before[1:])
    assert after[0] == pytest.approx(before.mean())
