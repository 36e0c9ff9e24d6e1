"""Panels for tests of the model, read from frames as a user's would be."""

import numpy as np
import polars as pl

from yieldledger.reading import ReadOptions, read
from yieldledger_ml.data.assembly import assemble
from yieldledger_ml.data.task import Task
from yieldledger_ml.modelling.settings import DEFAULTS
from yieldledger_ml.scoring.backtest import backtest

YIELD = pl.col("yield_t_ha")
WEATHER = pl.selectors.starts_with("rain_", "tmax_")


def table_of(source):
    [reading] = read(source, ReadOptions(), lambda part: None)
    return reading.table


def joined(*sources, **options):
    tables = {f"org/data{index}": table_of(source) for index, source in enumerate(sources)}
    return assemble(tables, Task.of("yield_t_ha", **options))


def panel_of(*sources, **options):
    return joined(*sources, **options)[0]


def backtest_of(source, years, **options):
    return backtest(panel_of(source, **options), years, DEFAULTS)


def noise(frame, seed=0):
    return pl.Series(np.random.default_rng(seed).normal(size=len(frame)))


def at(zone, year):
    return (pl.col("zone") == zone) & (pl.col("year") == year)
