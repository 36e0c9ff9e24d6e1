"""A response whose terms follow from the predictors' names alone, so all members have the same."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from yieldledger_ml.arrays import Array, filled, mean
from yieldledger_ml.data.kinds import measured_kind
from yieldledger_ml.data.panel import Predictor, dated_name
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.features import LIMIT_SIGMAS
from yieldledger_ml.forecasters.hierarchical import levels, response
from yieldledger_ml.forecasters.hierarchical.mixed import Effect
from yieldledger_ml.forecasters.hierarchical.model import MAX_YEARS

SHAPE_GAIN, CLIMATE_GAIN = 3.0, 4.0
"""Several members' seasons can bear more of a curve than one's, and their climates differ more."""
MIDDLING_RAIN_MM = 70
"""In a month. Rain that helps a zone with less may harm one with more."""


class Estimate(Struct, frozen=True, forbid_unknown_fields=True):
    """What a federation learnt from the harvests before one year."""

    weights: list[float]
    """Of `Terms`: the last `MAX_YEARS` years, which end with that one, and then the response."""
    variances: dict[str, float]
    """Those of the levels."""
    spreads: list[float | None]
    """Each predictor's standard deviation."""


class Terms:
    """The weights that members share, and their prior covariances.

    Weights mean what this makes of them, so any change needs new formats of the sum and the result.
    """

    def __init__(self, predictors: Sequence[Predictor]) -> None:
        self.predictors = tuple(predictors)
        humps, alike, kinds = response.seasons_of(self.predictors)
        months, seasons = humps.shape
        weather = (alike + np.eye(months)) / 2  # It stands in for the months' correlations.
        self._humps = humps / np.sqrt((humps * (weather @ humps)).sum(0))
        # No member's seasons may be the landmarks. This generator is the one that never changes.
        drawn = np.random.RandomState(0).standard_normal((1, response.LANDMARKS, months))
        drawn = drawn @ np.linalg.cholesky(weather).T
        [self._landmarks] = response.with_seasons(drawn, self._humps)[1]
        likeness = response.likeness_to(self._landmarks, self._landmarks)
        slopes = response.expected_slopes(kinds)
        self._favourable = slopes / (np.linalg.norm(slopes) or 1)
        self.expected = np.r_[
            np.zeros(months + 2 * seasons + len(likeness)),
            np.linalg.norm(slopes),
            response.EXPECTED_STRESS,
        ]
        """The response's weights before any data."""
        self.response = _joined(
            {"months_alike": alike / months, "month": np.eye(months) / months},
            {"season": np.eye(seasons) / seasons},
            {"climate": CLIMATE_GAIN * np.eye(seasons) / seasons},
            {"shape": SHAPE_GAIN * np.linalg.inv(likeness + 1e-2 * np.eye(len(likeness)))},
            {"favourable": np.diag([1.0, 0]), "stress": np.diag([0, 1.0])},
        )
        years = levels.over_time(np.arange(MAX_YEARS)[::-1])
        self.covariances = _joined({f"panel_{k}": one for k, one in years.items()}, self.response)
        self.size = MAX_YEARS + len(self.expected)

    def of(self, months: Array, wetness: Array) -> Array:
        """From anomalies to the response's terms: (years, zones, predictors) to (..., weights)."""
        seasons, both = response.with_seasons(months, self._humps)
        favourable = seasons @ self._favourable
        shape, normal = (response.likeness_to(x, self._landmarks) for x in (both, 0 * both[:1, :1]))
        climate, stress = seasons * wetness[:, None], np.minimum(favourable, 0) ** 2
        return np.dstack([months, seasons, climate, shape - normal, favourable, stress])

    def columns_in(self, data: TrainingData) -> list[int]:
        """Where each predictor lies among those that passed a member's leak guards, or -1."""
        own = {common_name(one): place for place, one in enumerate(data.selection.varying)}
        return [own.get(one.name, -1) for one in self.predictors]

    def spreads_in(self, data: TrainingData) -> Array:
        """Each predictor's standard deviation over a member's zones, or NaN."""
        spreads = _pick(data.anomalies.spreads, self.columns_in(data))
        return np.asarray(np.sqrt((spreads**2).mean(0)))


class SharedResponse:
    """A member's response on the shared terms: the federation's, plus what its own data adds."""

    def __init__(
        self,
        terms: Terms,
        weights: Array,
        widening: Array,
        data: TrainingData,
        levels: Array,
        seen: Array,
    ) -> None:
        """`weights` are the federation's, and `widening` multiplies each predictor's spread."""
        self._terms, self._anomalies = terms, data.anomalies
        self._columns, years = terms.columns_in(data), seen.shape[1]
        self._spreads = _pick(data.anomalies.spreads, self._columns) * widening
        self._weights = terms.expected + weights[MAX_YEARS:]
        self._years = weights[MAX_YEARS - years - 1 : MAX_YEARS - 1] - weights[MAX_YEARS - 1]

        earlier = self._months(data.known.columns(data.selection.varying).swapaxes(0, 1))
        earlier = earlier[-years - 1 : -1]
        usual = response.usual_anomalies(earlier, terms.predictors)
        self._usual = usual[-1]
        months, read = _completed(earlier - usual[:-1, None])
        self._wetness = _wetness(data, self._columns)
        design = terms.of(months, self._wetness)
        self._means = design[seen.T].mean(0)
        self._design = (design - read * self._means).swapaxes(0, 1)

        weather = months.swapaxes(0, 1).reshape(len(levels), -1)
        weather /= np.linalg.norm(weather, axis=1, keepdims=True).clip(1e-9)
        height = ((levels - levels.mean()) / (levels.std() + 1e-9)).clip(-2.5, 2.5)
        self.traits = np.column_stack([weather, height / 4])

    @property
    def expected(self) -> Array:
        return np.asarray(self._design @ self._weights + self._years)

    def effects(self) -> list[Effect]:
        return [Effect(np.pad(self._design, ((0, 0), (0, 1), (0, 0))), self._terms.response)]

    def to(self, readings: Array, weights: Array) -> Array:
        months, read = _completed(self._months(readings) - self._usual)
        design = self._terms.of(months, self._wetness) - read * self._means
        return np.asarray(design @ (self._weights + weights))

    def _months(self, readings: Array) -> Array:
        gaps = _pick(self._anomalies.gaps(readings), self._columns)
        months = (gaps / self._spreads).clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)
        return response.diminished(months, self._terms.predictors)


def common_name(predictor: Predictor) -> str:
    """Members' datasets have different names, so only the column's counts."""
    return dated_name(predictor.attribute, predictor.month)


def _wetness(data: TrainingData, columns: list[int]) -> Array:
    """Each zone's climate, on a scale that needs no other member's figures. 0 if it is unknown."""
    monthly = ((at, one) for at, one in enumerate(data.selection.varying) if one.month)
    rain = [at for at, one in monthly if (measured_kind(one.attribute), one.unit) == ("rain", "mm")]
    normal = mean(data.anomalies.normals[:, [at for at in rain if at in columns]], 1).clip(1)
    return filled(2 * np.log(normal / MIDDLING_RAIN_MM)).clip(-LIMIT_SIGMAS, LIMIT_SIGMAS)


def _pick(values: Array, columns: list[int]) -> Array:
    """Column -1 is one of gaps."""
    return np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], -1)[..., columns]


def _completed(months: Array) -> tuple[Array, Array]:
    """Without gaps, and with the share of the predictors that any zone has."""
    months, read = response.completed(filled(months), ~np.isnan(months))
    return months, read.mean(2, keepdims=True)


def _joined(*blocks: dict[str, Array]) -> dict[str, Array]:
    """Each block's matrices, placed on the diagonal of one that holds all blocks."""
    sizes = np.array([len(next(iter(block.values()))) for block in blocks])
    return {
        name: np.pad(matrix, (end - size, sizes.sum() - end))
        for block, size, end in zip(blocks, sizes, sizes.cumsum(), strict=True)
        for name, matrix in block.items()
    }
