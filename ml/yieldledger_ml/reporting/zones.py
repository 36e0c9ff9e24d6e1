"""A zone's card: its harvests, and the reasons for its forecast."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.explaining.drivers import Drivers
from yieldledger_ml.explaining.methods import shapley
from yieldledger_ml.model import Prediction
from yieldledger_ml.reporting.language import Language
from yieldledger_ml.reporting.phrases import driver_phrase

MAX_CARDS = 300
"""For each crop, from the likeliest shortfall down. The table has every zone."""
YEARS_SHOWN = 20
MAIN_DRIVERS = 3
LEAST_EFFECT = 0.15
"""As a share of the zone's usual swing. Columns of pure noise seldom get more."""

Row = dict[str, Any]
"""Of `Totals.table`. A zone's also has `key`, `harvests`, `scale`, `stale`, `thin` and `card`."""


@dataclass(frozen=True)
class Reasons:
    ordinary: float
    """The forecast if every driver were normal."""
    main: list[tuple[str, float]]


@dataclass(frozen=True)
class Card:
    row: Row
    history: dict[int, float]
    observed: float | None
    """The harvest that was forecast, where it is certified already."""
    reasons: Reasons | None


def cards(
    rows: list[Row], panel: Panel, reasons: Iterator[Reasons | None], with_yields: bool
) -> list[Card]:
    year, places = rows[0]["year"], {key: place for place, key in enumerate(panel.zones)}
    known = panel.known_in(year + 1)
    # Slips and excluded yields are named under the sources, and would flatten a chart.
    yields, years = known.yields[:, :-1], known.years[:-1]

    def card(row: Row, why: Reasons | None) -> Card:
        own = yields[places[row["key"]]]
        certified = ~np.isnan(own) & (years >= year - YEARS_SHOWN) & with_yields
        history = dict(zip(years[certified].tolist(), own[certified].tolist(), strict=True))
        observed = history.pop(year, None)
        return Card(row, history, observed, why)

    return list(map(card, rows, reasons))


def reasons_for(
    rows: list[Row], prediction: Prediction, say: Language, shown: Callable[[Predictor], bool]
) -> Iterator[Reasons]:
    """`shown` says whether a driver's reading may be told."""
    drivers = Drivers.of(prediction.ensemble, [row["key"] for row in rows])
    bases, effects = shapley(drivers)
    hidden = np.where([*map(shown, drivers.predictors)], 0, np.nan)
    own, everywhere = drivers.departures + hidden, drivers.regional_departures + hidden

    def phrase(place: int, zone: int) -> str:
        return driver_phrase(say, drivers.predictors[place], own[zone, place], everywhere[place])

    for zone, (base, sizes, row) in enumerate(zip(bases, effects, rows, strict=True)):
        main = _main(sizes, row["scale"])
        yield Reasons(base, [(phrase(place, zone), sizes[place]) for place in main])


def _main(effects: Array, swing: float) -> list[int]:
    largest = np.argsort(-np.abs(effects))[:MAIN_DRIVERS].tolist()
    return [place for place in largest if abs(effects[place]) >= LEAST_EFFECT * swing]
