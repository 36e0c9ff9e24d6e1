"""How yields move apart from the season: in each zone, among neighbours, and over the panel."""

import numpy as np

from yieldledger_ml.arrays import Array, count, filled, mean, median
from yieldledger_ml.forecasters.hierarchical.mixed import Effect

PRIORS = {
    "zone_shock": (0.25, 2.6),
    "zone_spell": (0.08, 2.0),
    "zone_drift": (0.1, 2.0),
    "zone_trend": (0.02, 1.3),
    "neighbours_shock": (0.1, 2.0),
    "neighbours_drift": (0.02, 1.3),
    "neighbours_trend": (0.02, 1.3),
    "panel_shock": (0.12, 1.6),
    "panel_spell": (0.05, 1.3),
    "panel_drift": (0.06, 1.3),
    "panel_trend": (0.25, 1.3),
}
"""The median of each variance, in squared swings, and the standard deviation of its logarithm."""
SPELL_MEMORY = 0.75
"""How much of a run of good or bad years is left a year later."""
NEIGHBOUR_SCORES = 3

_SAMPLED_ZONES = 100


def zone_effects(target: Array, between: Array) -> dict[str, Array]:
    """Each zone's own covariances over the years. Its level has the prior variance `between`."""
    years = target.shape[1]
    steps = _steps(target[:, :-1])
    # A year is calm if the step before it or the one after it is.
    calm = np.minimum(1.5 * np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1])), 1)
    effects = over_time(np.arange(years)[::-1])
    effects |= {name: effects[name] * np.outer(calm, calm) for name in ("shock", "spell")}
    effects["drift"] = over_time(np.append(np.cumsum(steps[::-1] ** 2)[::-1], 0))["drift"]
    effects["level"] = np.multiply.outer(1 + between, np.ones((years, years)))
    return {f"zone_{name}": covariance for name, covariance in effects.items()}


def shared_effects(years: int, traits: Array, between: float) -> list[Effect]:
    """Effects of each year on the whole panel, and on zones with like `traits`."""

    def effect(scope: str, scores: Array, level: float) -> Effect:
        named = {f"{scope}_{k}": one for k, one in over_time(np.arange(years)[::-1]).items()}
        learnt = {name: covariance for name, covariance in named.items() if name in PRIORS}
        wide = {f"{scope}_level": np.full((years, years), level)}
        return Effect(np.multiply.outer(scores, np.eye(years)), wide | learnt)

    neighbours = (effect("neighbours", scores, between) for scores in _scores(traits).T)
    return [effect("panel", np.ones(len(traits)), 2), *neighbours]


def over_time(ago: Array) -> dict[str, Array]:
    """The covariances of a year's shock, a spell of years, a lasting drift and a straight trend."""
    return {
        "shock": np.eye(len(ago)),
        "spell": SPELL_MEMORY ** np.abs(ago[:, None] - ago),
        "drift": np.minimum(ago[:, None], ago) / 10,
        "trend": np.outer(ago, ago) / 100,
    }


def _steps(earlier: Array) -> Array:
    """How far zones moved apart from each year to the next, against the usual. The last repeats.

    Statistics change their methods. Where a survey gives way to small updates of last year's
    figure, that figure is the best guide, and the older swings are none.
    """
    changes = np.diff(earlier)
    zones, steps = count(changes, 0), mean(np.abs(changes - median(changes, 0)), 0)
    steps = filled(steps / np.fmax(mean(steps), 1e-9), 1).clip(0.03)
    steps = steps ** (np.maximum(zones - 1, 0) / (zones + 5))  # A few zones can agree by chance.
    return np.append(steps, steps[-1] if len(steps) else 1)


def _scores(traits: Array) -> Array:
    """The zones' leading principal components, which stand in for a map."""
    traits = traits - traits.mean(0)
    sample = traits[:: -(-len(traits) // _SAMPLED_ZONES)]
    directions = np.linalg.svd(sample, full_matrices=False).Vh
    scores = traits @ directions[: min(NEIGHBOUR_SCORES, len(traits) // 3)].T
    return np.asarray(scores / (np.sqrt((scores**2).sum(1).mean()) + 1e-9))
