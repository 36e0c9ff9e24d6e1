"""What the report says of each zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.explaining.drivers import Drivers
from yieldledger_ml.explaining.methods import shapley
from yieldledger_ml.model import Prediction
from yieldledger_ml.reporting.language import Language
from yieldledger_ml.reporting.phrases import driver_phrase
from yieldledger_ml.reporting.sketch import Sketch

MAIN_DRIVERS = 3
LEAST_EFFECT = 0.15
"""As a share of the zone's usual swing. Columns of pure noise seldom get more."""

_PUBLISHED = ("name", "forecast", "lower", "upper", "p_good", "p_below_90", "p_below_75")


@dataclass(frozen=True)
class Reasons:
    ordinary: float
    """The forecast if every driver were normal."""
    main: list[tuple[str, float]]


@dataclass(frozen=True)
class Zone:
    """A zone without any yield has no normal, and so no chances."""

    key: str
    name: str
    forecast: float
    lower: float
    upper: float
    normal: float | None
    p_good: float | None
    p_below_90: float | None
    p_below_75: float | None
    observed: float | None
    """The harvest that was forecast, where it is certified already."""
    harvests: int
    stale: bool
    sketch: Sketch
    reasons: Reasons | None

    @property
    def thin(self) -> bool:
        """Whether its figures rest on less than a full normal and a full season's data."""
        return self.stale or self.harvests < 5


def ranked_zones(
    panel: Panel, outlook: Prediction, say: Language, with_drivers: bool
) -> list[Zone]:
    """The zones that are forecast, from the likeliest shortfall down."""
    rows = outlook.zones.sort(-pl.col("p_below_90"), "zone", nulls_last=True)
    year: int = rows["year"][0]
    reasons = _reasons(outlook, rows, say) if with_drivers else [None] * len(rows)
    histories = dict(zip(panel.zones, panel.known_in(year + 1).reported[:, :-1], strict=True))

    def zone(row: dict[str, Any], why: Reasons | None) -> Zone:
        earlier, harvest = histories[row["zone"]][:-1], histories[row["zone"]][-1]
        return Zone(
            key=row["zone"],
            normal=row["last5"],
            harvests=row["harvests"],
            **{column: row[column] for column in _PUBLISHED},
            observed=None if np.isnan(harvest) else harvest,
            stale=row["name"] in outlook.stale,
            sketch=Sketch.of(earlier, year, np.nanmax([row["upper"], row["last5"] or 0, harvest])),
            reasons=why,
        )

    return list(map(zone, rows.to_dicts(), reasons))


def _reasons(prediction: Prediction, rows: pl.DataFrame, say: Language) -> Iterator[Reasons]:
    drivers = Drivers.of(prediction.ensemble, rows["zone"].to_list())
    bases, effects = shapley(drivers)
    features = prediction.ensemble.data.anomalies.features
    local, everywhere = drivers.departures, drivers.regional_departures

    def phrase(place: int, zone: int) -> str:
        return driver_phrase(say, features[place], local[zone, place], everywhere[place])

    for zone, (base, own, swing) in enumerate(zip(bases, effects, rows["scale"], strict=True)):
        yield Reasons(base, [(phrase(place, zone), own[place]) for place in _main(own, swing)])


def _main(effects: Array, swing: float) -> list[int]:
    largest = np.argsort(-np.abs(effects))[:MAIN_DRIVERS].tolist()
    return [place for place in largest if abs(effects[place]) >= LEAST_EFFECT * swing]
