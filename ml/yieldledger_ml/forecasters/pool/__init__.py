"""The default forecaster: a mean of many others, weighted by their walk-forward record."""

from yieldledger_ml.forecasters.hierarchical import HIERARCHICAL
from yieldledger_ml.forecasters.history import NAIVE
from yieldledger_ml.forecasters.naive import Naive
from yieldledger_ml.forecasters.pool.network import Stacking
from yieldledger_ml.forecasters.pool.weights import Pool
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.forecasters.trees import tree_models


def pool(settings: Settings) -> Pool:
    network = stacking(settings.seed)
    return Pool("pool", (*network.members, network))


def stacking(seed: int) -> Stacking:
    return Stacking("network", (HIERARCHICAL, *tree_models(seed), *map(Naive, NAIVE)))
