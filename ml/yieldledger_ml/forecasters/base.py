"""The one interface of naive forecasts, the pool, the paper's model and an analyst's own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar, cast

import numpy as np

from yieldledger_ml.arrays import Array, count
from yieldledger_ml.data.guards import Selection, select
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.forecasters.features import Anomalies
from yieldledger_ml.forecasters.history import History, swings

T = TypeVar("T")

Files = Mapping[str, bytes]
Forecasts = Mapping[str, Array]
"""Arrays by the name of the forecaster that made them."""


@dataclass(frozen=True)
class TrainingData:
    """All that a forecaster may learn from, to forecast one year. Its members share it."""

    known: Panel
    """`Panel.known_in(year)`, with the predictors of `selection` alone: varying, then static.

    The year's own readings are blank. They reach a forecaster through `Fitted.predict`.
    """
    selection: Selection
    present: Array
    """Which of the panel's zones `known` has. One that appears only later must sway no fit."""
    _made: dict[Hashable, object] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, panel: Panel, year: int, selection: Selection | None = None) -> Self:
        """Without a `selection`, the leak guards make one."""
        known = panel.known_in(year)
        selection = selection or select(known)
        predictors = (*selection.varying, *selection.static)
        values = known.columns(predictors)
        present = count(known.reported, 1) + count(values, (1, 2)) > 0
        values[:, -1, : len(selection.varying)] = np.nan
        known = replace(known, predictors=predictors, values=values)
        return cls(known if present.all() else known.among(present), selection, present)

    @property
    def year(self) -> int:
        return int(self.known.years[-1])

    @cached_property
    def history(self) -> History:
        return History.of(self.known)

    @cached_property
    def swings(self) -> Array:
        return swings(self.known)

    @cached_property
    def anomalies(self) -> Anomalies:
        return Anomalies(self.known, self.selection)

    def for_all_zones(self, values: Array, axis: int = -1) -> Array:
        """Widen an axis of `known`'s zones to the panel's. The others get their mean."""
        if self.present.all():
            return values
        padded = np.concatenate([values, values.mean(axis, keepdims=True)], axis)
        return padded.take(np.where(self.present, self.present.cumsum() - 1, -1), axis)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Work that several members need is done for the first of them."""
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])


class Fitted(ABC):
    """A forecaster that is ready to forecast the year of its `TrainingData`."""

    @abstractmethod
    def predict(self, readings: Array, members: Forecasts) -> Array:
        """Every zone's yield under each variant of the year's readings: (variants, zones).

        `readings` has the shape (variants, zones, varying predictors), with NaN for a missing
        one. `members` has what each member that it `needs` forecasts from the same variants.
        """

    def to_files(self) -> Files:
        """What was learnt, as plain data. No other forecaster's files have the same names."""
        return {}

    @property
    def needs(self) -> Collection[str]:
        """The members that `predict` reads. A model keeps, and imports libraries for, no others."""
        return ()

    @property
    def weights(self) -> Mapping[str, float]:
        """Each member's share of the forecast, where that is their weighted mean."""
        return {}

    @property
    def columns(self) -> Mapping[str, Array]:
        """Further figures for each zone, which the walk-forward record keeps for calibration."""
        return {}


@dataclass(frozen=True)
class Forecaster(ABC):
    """A way to forecast. Equal forecasters give equal forecasts, so each is fitted once a year."""

    name: str
    members: tuple["Forecaster", ...] = ()
    """The forecasters that it is built on."""
    memory: int = 0
    """How many earlier years of its members' forecasts it learns from."""

    @abstractmethod
    def fit(self, data: TrainingData, record: Forecasts) -> Fitted:
        """`record` has each member's out-of-fold forecasts on the grid of `data.known`, or NaN."""

    @abstractmethod
    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        """Apply what `Fitted.to_files` kept to `data`, which may have other zones and years."""
