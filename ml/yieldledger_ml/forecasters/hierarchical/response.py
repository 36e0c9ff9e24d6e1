"""How yields may respond to a season: the terms of the response, and what agronomy expects."""

from collections import defaultdict
from typing import NamedTuple, Protocol

import numpy as np

from yieldledger_ml.arrays import Array, filled, mean
from yieldledger_ml.data.kinds import Kind
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.hierarchical.mixed import Effect

PRIORS = {
    "months_alike": (0.03, 1.3),
    "month": (0.005, 1.3),
    "season": (0.04, 1.3),
    "regional": (0.02, 1.3),
    "climate": (0.015, 1.3),
    "shape": (0.07, 1.3),
    "favourable": (0.03, 1.3),
    "stress": (0.003, 1.3),
}
"""The median of each variance, in squared swings, and the standard deviation of its logarithm."""
EXPECTED_SLOPES: dict[Kind | None, float] = {
    "greenness": 0.45,
    "rain": 0.22,
    "water_balance": 0.22,
    "soil_moisture": 0.22,
    "heat": -0.18,
    "temperature": -0.18,
    "evaporation": -0.18,
    "dry_spell": -0.18,
}
"""A yield's swings for a standard deviation of the season, until the data says otherwise."""
EXPECTED_STRESS = -0.06
"""The same for the square of an unfavourable season: losses grow faster than gains."""
RAIN_SIGMAS = 0.5
"""Beyond this much over normal, rain brings diminishing returns."""
MONTHS_ALIKE = 1.5
"""Months this far apart have much the same effect."""
LANDMARKS, SHAPE_LENGTH = 30, 1.8
"""The earlier seasons that a smooth shape is built on, and how far the effect of each reaches."""
MAX_WEIGHTS = 64
"""A term with more columns keeps its leading directions, so the cost is linear in predictors."""

_LIMIT_SIGMAS = 3.5
_WARMING = ("heat", "temperature", "degree_days")
_WARMING_PRIOR = 200.0


class _Terms(NamedTuple):
    """Each has the shape (years or variants, zones, columns)."""

    months: Array
    seasons: Array
    regional: Array
    """The months and seasons of all zones together."""
    climate: Array
    """The seasons times each zone's climate: rain counts for more where it is dry."""
    likeness: Array
    """How like each of a few earlier seasons it is, so that the response may bend."""
    agronomy: Array
    """How favourable the season is by `EXPECTED_SLOPES`, and the square of an unfavourable one."""


class AnyResponse(Protocol):
    """What the hierarchical model asks of a response. `Response` says what each part is."""

    @property
    def traits(self) -> Array: ...

    @property
    def expected(self) -> Array: ...

    def effects(self) -> list[Effect]: ...

    def to(self, readings: Array, weights: Array) -> Array: ...


class Response:
    """The terms of the earlier years as effects, and the same terms for any other season."""

    def __init__(self, data: TrainingData, levels: Array, seen: Array) -> None:
        """`seen` marks the zone-years to learn from, in the last years before the forecast."""
        anomalies, self._seen = data.anomalies, seen.T
        self._anomalies = anomalies
        predictors, years = data.selection.varying, seen.shape[1]
        self._humps, self._alike, kinds = seasons_of(predictors)
        self._slopes = expected_slopes(kinds)

        self._predictors = predictors
        read = ~np.isnan(data.known.columns(predictors)[:, -years - 1 : -1].swapaxes(0, 1))
        earlier = self._diminished(anomalies.earlier[:, -years:].swapaxes(0, 1))
        usual = usual_anomalies(np.where(read, earlier, np.nan), predictors)
        (earlier, read), self._usual = completed(earlier - usual[:-1, None], read), usual[-1]

        self._humps /= self._spread(earlier @ self._humps)
        self._favourable = self._spread(earlier @ self._humps @ self._slopes[:, None])[0]
        climate = np.column_stack([levels, anomalies.normals @ self._humps])
        climate = filled(climate - mean(climate, 0))
        climate = (climate / (climate.std(0) + 1e-9)).clip(-2.5, 2.5)
        self._climate = climate @ _leading(climate, 4) / np.sqrt(climate.shape[1])
        rows = with_seasons(earlier, self._humps)[1][self._seen]
        self._landmarks = np.random.default_rng(0).permutation(rows)[:LANDMARKS]
        terms = self._terms(earlier)
        self._means = [term[self._seen].mean(0) for term in terms]
        self._earlier = self._centred(terms, read)
        self._bases = [_leading(term[self._seen], MAX_WEIGHTS) for term in self._earlier]

    @property
    def traits(self) -> Array:
        """A row for each zone. Neighbours have like rows: their weather has moved together."""
        weather = self._earlier.months.swapaxes(0, 1).reshape(len(self._climate), -1)
        weather = weather / np.linalg.norm(weather, axis=1, keepdims=True).clip(1e-9)
        return np.column_stack([weather, self._climate / 2])

    @property
    def expected(self) -> Array:
        """The response that is assumed before any data, of shape (zones, earlier years)."""
        return self._expected(self._earlier).T

    def effects(self) -> list[Effect]:
        """What the data may add to `expected`. Their designs end with a normal year."""
        sizes = [term.shape[2] for term in self._earlier]
        months = self._earlier.months[self._seen]
        alike = self._alike / max(((months @ self._alike) * months).sum(1).mean(), 1e-9)
        likeness = likeness_to(self._landmarks, self._landmarks)
        covariances = [
            {"months_alike": alike, "month": np.eye(sizes[0]) / sizes[0]},
            {"season": np.eye(sizes[1]) / sizes[1]},
            {"regional": np.eye(sizes[2])},
            {"climate": np.eye(sizes[3]) / sizes[1]},
            {"shape": np.linalg.inv(likeness + 1e-3 * np.eye(len(likeness)))},
            {"favourable": np.diag([1.0, 0]), "stress": np.diag([0, 1.0])},
        ]
        return [
            Effect(
                np.pad((term @ basis).swapaxes(0, 1), ((0, 0), (0, 1), (0, 0))),
                {name: basis.T @ matrix @ basis for name, matrix in named.items()},
            )
            for term, basis, named in zip(self._earlier, self._bases, covariances, strict=True)
        ]

    def to(self, readings: Array, weights: Array) -> Array:
        """The response to each variant of readings, from the weights of `effects`."""
        months = self._diminished(self._anomalies.transform(readings))
        months, read = completed(months - self._usual, ~np.isnan(readings))
        terms = self._centred(self._terms(months), read)
        parts = np.split(weights, np.cumsum([basis.shape[1] for basis in self._bases])[:-1])
        learnt = zip(terms, self._bases, parts, strict=True)
        return np.asarray(self._expected(terms) + sum(t @ (b @ w) for t, b, w in learnt))

    def _diminished(self, features: Array) -> Array:
        """Each reading's own anomaly."""
        return diminished(features[..., : len(self._predictors)].astype(float), self._predictors)

    def _terms(self, months: Array) -> _Terms:
        seasons, both = with_seasons(months, self._humps)
        favourable = seasons @ self._slopes / self._favourable
        return _Terms(
            months,
            seasons,
            np.broadcast_to(both.mean(1, keepdims=True), both.shape),
            (seasons[..., None] * self._climate[:, None]).reshape(*seasons.shape[:2], -1),
            (likeness_to(both, self._landmarks) - likeness_to(0 * both[:1, :1], self._landmarks)),
            np.dstack([favourable, np.minimum(favourable, 0) ** 2]),
        )

    def _centred(self, terms: _Terms, read: Array) -> _Terms:
        """So that a season of which nothing is known gets the mean response, and not the best."""
        known = read.mean(2, keepdims=True)
        return _Terms(
            *(term - known * usual for term, usual in zip(terms, self._means, strict=True))
        )

    def _expected(self, terms: _Terms) -> Array:
        return np.asarray(terms.agronomy @ [self._favourable, EXPECTED_STRESS])

    def _spread(self, values: Array) -> Array:
        return np.asarray(np.sqrt((values[self._seen] ** 2).mean(0)) + 1e-9)


def diminished(months: Array, predictors: tuple[Predictor, ...]) -> Array:
    """More rain helps less the wetter the month already is."""
    wet = np.array([one.kind == "rain" for one in predictors])
    wetter = np.arcsinh(months.clip(0) / RAIN_SIGMAS) * RAIN_SIGMAS
    return np.where(wet & (months > 0), wetter, months)


def with_seasons(months: Array, humps: Array) -> tuple[Array, Array]:
    """Each variable over the season, and those beside the months with an equal say."""
    seasons = (months @ humps).clip(-_LIMIT_SIGMAS, _LIMIT_SIGMAS)
    return seasons, np.dstack([one / np.sqrt(one.shape[2]) for one in (months, seasons)])


def expected_slopes(kinds: list[Kind | None]) -> Array:
    """For each variable's season. Several variables tell much the same, so they share the say."""
    slopes = np.array([EXPECTED_SLOPES.get(kind, 0.0) for kind in kinds])
    return np.asarray(slopes / np.sqrt(np.count_nonzero(slopes) or 1))


def completed(months: Array, read: Array) -> tuple[Array, Array]:
    """A zone's gap takes the other zones' anomaly, or else is normal. Also, what any zone has."""
    zones = read.sum(1, keepdims=True)
    others = (read * months).sum(1, keepdims=True) / (zones + 1)
    return np.where(read, months, others), zones > 0


def usual_anomalies(earlier: Array, predictors: tuple[Predictor, ...]) -> Array:
    """What to expect of each anomaly in each year, and in the next: (years + 1, predictors).

    A warming climate would pass for the yields' own trend, so heat counts from its trend.
    """
    time = np.arange(len(earlier) + 1) - (len(earlier) - 1) / 2
    rise = time[:-1] @ filled(mean(earlier, 1)) / (time[:-1] @ time[:-1] + _WARMING_PRIOR)
    warms = [one.kind in _WARMING for one in predictors]
    return np.asarray(filled(mean(earlier, (0, 1))) + np.outer(time, rise * warms))


def seasons_of(predictors: tuple[Predictor, ...]) -> tuple[Array, Array, list[Kind | None]]:
    """For each variable, its months' weights in the season, how alike they are, and its kind.

    The middle of a season counts for more than its ends.
    """
    places = defaultdict(list)
    for place, predictor in enumerate(predictors):
        places[predictor.variable].append(place)
    humps, alike = np.zeros((len(predictors), len(places))), np.zeros((len(predictors),) * 2)
    for variable, months in enumerate(places.values()):
        steps = np.arange(len(months))
        humps[months, variable] = np.sin(np.pi * (steps + 0.7) / (len(months) + 0.2))
        alike[np.ix_(months, months)] = np.exp(
            -(((steps[:, None] - steps) / MONTHS_ALIKE) ** 2) / 2
        )
    return humps, alike, [predictors[months[0]].kind for months in places.values()]


def likeness_to(seasons: Array, landmarks: Array) -> Array:
    """A Gaussian kernel, from (..., columns) and (landmarks, columns) to (..., landmarks)."""
    squares = (
        (seasons**2).sum(-1, keepdims=True) + (landmarks**2).sum(1) - 2 * seasons @ landmarks.T
    )
    return np.asarray(np.exp(-squares / (2 * SHAPE_LENGTH**2)))


def _leading(rows: Array, size: int) -> Array:
    """An orthonormal basis for about the `size` directions in which the rows vary most."""
    if rows.shape[1] <= size:
        return np.eye(rows.shape[1])
    sketch = rows @ np.random.default_rng(0).standard_normal((rows.shape[1], size))
    return np.linalg.qr(rows.T @ sketch).Q
