"""The naive forecasts as forecasters."""

from dataclasses import dataclass

from yieldledger import InputError
from yieldledger_ml.arrays import Array, filled, mean
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.history import naive_forecasts


@dataclass(frozen=True)
class Naive(Forecaster):
    """Its name is one of `history.NAIVE`. A zone without a yield gets the mean of the others."""

    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        forecast = naive_forecasts(data.known.yields[:, :-1])[self.name]
        return _Constant(filled(forecast, mean(forecast)))

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        return self.fit(data, {})


def check_discreet(forecaster: Forecaster, withheld: str | None) -> None:
    """Naive forecasts are yields, or give them by subtraction. `withheld` names their dataset."""
    if withheld and isinstance(forecaster, Naive):
        raise InputError("forecaster-repeats-values", name=forecaster.name, dataset=withheld)


@dataclass(frozen=True)
class _Constant(Fitted):
    forecast: Array

    def predict(self, readings: Array, members: Forecasts) -> Array:
        return self.forecast[None].repeat(len(readings), 0)
