"""A zone's inputs as an ordinary season plus a part for each driver, such as August's rain.

The model reads August's rain four times: in the zone and over all zones, alone and within the
season's total. A person knows it as one thing, so every method here moves the four together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel, dated_name
from yieldledger_ml.modelling.features import Feature
from yieldledger_ml.modelling.inputs import LAST_YIELD, Inputs
from yieldledger_ml.modelling.stack import Stack
from yieldledger_ml.parallel import on_local_cores
from yieldledger_ml.scoring.verdict import Verdict

Predict = Callable[[Array], Array]
"""`Stack.predict`, or `Stack.predict_both`, whose column for each model becomes a last axis."""

_BATCH = 2048
"""Sequences in one call of a model. With far fewer, the call costs more than they do."""


class Driver(Struct, frozen=True):
    variable: str
    month: int | None = None

    @classmethod
    def of(cls, feature: Feature) -> "Driver":
        return cls(feature.variable, feature.month)

    @property
    def name(self) -> str:
        return dated_name(self.variable, self.month)


EARLIER = Driver("earlier_years")
"""All that the network reads of the three years before the one to forecast."""


def drivers_matter(verdict: Verdict) -> bool:
    """Any model has attributions. They speak of the crop only if its predictors have skill."""
    return verdict.naive.outcome == verdict.predictors.outcome == "better"


@dataclass(frozen=True)
class Breakdown:
    """Some zones' inputs for one year, split between their drivers."""

    inputs: Inputs
    zones: Array
    """Their places in the panel."""
    drivers: tuple[Driver, ...]
    owners: Array
    """Of shape (drivers, steps, features): True where a driver has an input to itself."""
    totals: Array
    """Of shape (drivers, features): True for the season's totals that a driver is a month of."""
    in_totals: Array
    """Of shape (13, zones of the panel, features): what each month brings to those totals."""

    @classmethod
    def of(cls, stack: Stack, panel: Panel, year: int, zones: Sequence[str]) -> "Breakdown":
        inputs = stack.inputs(panel, year)
        features = inputs.features
        own = [one for one in features[LAST_YIELD:] if one.kind != "season"]
        drivers = (*dict.fromkeys(map(Driver.of, own)), EARLIER)
        owners = np.zeros((len(drivers), *inputs.values.shape[1:]), bool)
        totals = np.zeros((len(drivers), len(features)), bool)
        for column, feature in enumerate(features[LAST_YIELD:], LAST_YIELD):
            owners[drivers.index(EARLIER), :-1, column] = feature.kind != "static"
            if feature.kind == "season":
                totals[:, column] = [d.variable == feature.variable and d.month for d in drivers]
            else:
                steps = slice(None) if feature.kind == "static" else -1
                owners[drivers.index(Driver.of(feature)), steps, column] = True
        place = {zone: index for index, zone in enumerate(panel.zones)}
        in_totals = _in_totals(stack, panel.known_in(year), inputs)
        return cls(inputs, np.array([place[z] for z in zones]), drivers, owners, totals, in_totals)

    def reading(self, driver: Driver, regional: bool = False) -> tuple[Feature | None, Array]:
        """A driver's feature, and each zone's departure as that tells it, or NaN."""
        for column, feature in enumerate(self.inputs.features):
            if (Driver.of(feature), feature.regional) == (driver, regional):
                return feature, self.inputs.departures[self.zones, column]
        return None, np.full(len(self.zones), np.nan)

    def parts(self, zone: int) -> Array:
        """What each driver adds to a zone's ordinary season: (drivers, steps, features)."""
        parts = self.owners * self.inputs.values[zone]
        months = [driver.month or 0 for driver in self.drivers]
        parts[:, -1] += self.totals * self.in_totals[months, zone]
        return np.asarray(parts)

    def mixed(self, zone: int, strengths: Array) -> Array:
        """A sequence for each row of `strengths`, where 0 makes a driver normal and 1 leaves it."""
        removed = np.tensordot((1 - strengths).astype(np.float32), self.parts(zone), 1)
        return np.asarray(self.inputs.values[zone] - removed)

    def forecasts(self, predict: Predict, strengths: Array) -> Array:
        """Every zone's forecast under each row of `strengths`, of shape (zones, rows)."""

        def of(zones: Array) -> Array:
            flat = predict(np.concatenate([self.mixed(zone, strengths) for zone in zones]))
            return flat.reshape(len(zones), len(strengths), *flat.shape[1:])

        size = max(_BATCH // len(strengths), 1)
        batches = [self.zones[start : start + size] for start in range(0, len(self.zones), size)]
        return np.concatenate(list(on_local_cores(of, batches)))


def _in_totals(stack: Stack, known: Panel, inputs: Inputs) -> Array:
    """A month's part in a total is what the total would be if every other month were normal."""
    parts = np.zeros((13, *inputs.values[:, -1].shape), np.float32)
    for month in {feature.month for feature in inputs.features if feature.month}:
        others = np.array([predictor.month != month for predictor in known.predictors])
        parts[month] = stack.inputs(known.with_readings(others), known.years[-1]).values[:, -1]
    # Extreme totals are capped, so the parts can miss the whole. They share the gap by their size.
    sizes = np.abs(parts)
    return np.asarray(
        parts + (inputs.values[:, -1] - parts.sum(0)) * sizes / (sizes.sum(0) + 1e-12)
    )
