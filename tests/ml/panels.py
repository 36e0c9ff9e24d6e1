"""Panels for tests of the model, read from frames as a user's would be."""

import numpy as np
import polars as pl

from yieldledger.reading import ReadOptions, read
from yieldledger_ml.data.assembly import assemble
from yieldledger_ml.data.task import Task
from yieldledger_ml.evaluation.backtest import backtest
from yieldledger_ml.evaluation.experiment import chosen
from yieldledger_ml.evaluation.walk import last_years
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.model import fit_model

YIELD = pl.col("yield_t_ha")
WEATHER = pl.selectors.starts_with("rain_", "tmax_")
TINY = Settings(d_model=8, lstm_hidden=4, temporal_layers=1, learning_rate=0.01)


def table_of(source):
    [reading] = read(source, ReadOptions(), lambda part: None)
    return reading.table


def joined(*sources, **options):
    tables = {f"org/data{index}": table_of(source) for index, source in enumerate(sources)}
    return assemble(tables, Task.of("yield_t_ha", **options))


def panel_of(*sources, **options):
    return joined(*sources, **options)[0]


def forecaster_of(name):
    """The paper's network is tiny here."""
    return chosen(name, TINY) if name == "paper" else chosen(name)


def backtest_of(source, years, forecaster="pool", **options):
    panel = panel_of(source, **options)
    return backtest(panel, forecaster_of(forecaster), last_years(panel, years))


def model_of(panel, forecaster="pool", **options):
    settings = TINY if forecaster == "paper" else Settings()
    return fit_model(panel, Task("yield_t_ha"), forecaster_of(forecaster), settings, **options)


def noise(frame, seed=0):
    return pl.Series(np.random.default_rng(seed).normal(size=len(frame)))


def noisy(frame):
    """With noise in place of the weather."""
    names = frame.select(WEATHER).columns
    return frame.with_columns((30 + noise(frame, i)).alias(name) for i, name in enumerate(names))


def at(zone, year):
    return (pl.col("zone") == zone) & (pl.col("year") == year)
