"""The default forecaster: a mean of many others, weighted by their walk-forward record."""

from yieldledger_ml.forecasters.hierarchical import HIERARCHICAL
from yieldledger_ml.forecasters.history import NAIVE
from yieldledger_ml.forecasters.naive import Naive
from yieldledger_ml.forecasters.pool.weights import Pool
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.forecasters.trees import tree_models


def pool(settings: Settings) -> Pool:
    return Pool("pool", (HIERARCHICAL, *tree_models(settings.seed), *map(Naive, NAIVE)))
