"""The ways in which the stress test makes a panel unlike the one that a model knows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from yieldledger import InputError
from yieldledger.records.vocabulary import quantity
from yieldledger.records.zones import zone_key
from yieldledger_ml.arrays import Array, count, filled, mean
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.data.task import several

REGIONS = 4


def named_regions(panel: Panel, regions: Mapping[str, Iterable[str]]) -> dict[str, Array]:
    """For each region, which of the panel's zones are in it."""
    found = {}
    for region, names in regions.items():
        keys = {zone_key(name): name for name in several(names)}
        if unknown := sorted(keys.keys() - set(panel.zones)):
            raise InputError("region-zone-unknown", region=region, zone=keys[unknown[0]])
        found[region] = np.isin(panel.zones, list(keys))
    return found


def natural_regions(panel: Panel, before: int) -> dict[str, Array]:
    """Cut the zones in four along the main gradient of their usual weather, soil and yield.

    A held-out region is then unlike the others, which a random quarter of the zones is not.
    """
    earlier = panel.years < before
    usual = mean(np.dstack([panel.yields, panel.values])[:, earlier], 1)
    farmed = np.flatnonzero(count(panel.observed, 1))
    gaps = filled(usual[farmed] - mean(usual[farmed], 0))
    scaled = gaps / (gaps.std(0) + 1e-9)
    gradient = scaled @ np.linalg.svd(scaled, full_matrices=False).Vh[0]
    gradient *= np.sign(gradient @ scaled[:, 0]) or 1  # Region 1 is at the low-yielding end.
    groups = np.array_split(farmed[np.argsort(gradient, kind="stable")], min(REGIONS, len(farmed)))
    zones = np.arange(len(panel.zones))
    return {f"region {n}": np.isin(zones, group) for n, group in enumerate(groups, 1)}


def driest_first(panel: Panel) -> tuple[str, list[int]]:
    """The harvest years in order of rain, or of the best sign of it that the panel has."""
    measures = {
        kind: panel.values[..., [_measures(one, kind) for one in panel.predictors]]
        for kind in ("rain", "ndvi")
    } | {"yield": panel.observed[..., None]}
    wetness = {
        kind: np.nansum(mean(values - mean(values, 1)[:, None], 0), 1)
        for kind, values in measures.items()
    }
    kind = next((kind for kind, series in wetness.items() if np.ptp(series) > 1e-9), "yield")
    years = panel.years[np.argsort(wetness[kind], kind="stable")]
    return kind, [int(year) for year in years if year in panel.harvests]


def without_yields(panel: Panel, hidden: Array) -> Panel:
    """`hidden` broadcasts to (zones, years)."""
    return replace(panel, reported=np.where(hidden, np.nan, panel.reported))


def sensor(predictor: Predictor) -> str:
    return predictor.column or predictor.variable


def faults(known: Panel, sensors: Sequence[str]) -> Iterator[tuple[str, Panel]]:
    """Spoil the last year's readings, a sensor at a time. A bias is one standard deviation.

    Dry spells and heat days are lost with their sensor. A bias leaves them as they were.
    """
    variables = np.array([predictor.variable for predictor in known.predictors])
    sources = np.array([sensor(predictor) for predictor in known.predictors])
    earlier, readings = known.values[:, :-1], known.values[:, -1]
    spread = np.sqrt(filled(mean((earlier - mean(earlier, 1)[:, None]) ** 2, (0, 1))))
    floor = np.where((known.values < 0).any((0, 1)), -np.inf, 0)
    high, low = readings + spread, np.maximum(readings - spread, floor)
    for name in sensors:
        yield f"{name} missing", known.with_readings(sources == name)
        yield f"{name} reads high", known.with_readings(variables == name, high)
        yield f"{name} reads low", known.with_readings(variables == name, low)
    if len(sensors) > 1:
        yield "every sensor missing", known.with_readings(np.isin(sources, sensors))


def _measures(predictor: Predictor, kind: str) -> bool:
    measured = predictor.variable == sensor(predictor)
    return measured and quantity(predictor.attribute) == kind
