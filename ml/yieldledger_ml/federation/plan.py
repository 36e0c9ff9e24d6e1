"""What a set of members sums: only years and predictors that enough of them have."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from yieldledger_chaincode.messages import LEAST_MEMBERS
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.federated.model import SharedModel
from yieldledger_ml.forecasters.federated.statistics import Statistics, harvests_in
from yieldledger_ml.forecasters.federated.terms import Terms

T = TypeVar("T")

ESTIMATES = 21
"""A model back-tests twelve years, and its pool weighs each by the eight before it."""


class Holding(NamedTuple):
    """What a member says that it has."""

    years: Collection[int]
    predictors: Collection[str]


@dataclass(frozen=True)
class Plan:
    """Each member works it out for itself, from the ledger."""

    predictors: list[Predictor]
    years: list[int]
    """The harvests that count."""
    cut_offs: list[int]
    """Each gets a sum over the harvests before it."""

    @classmethod
    def of(cls, predictors: Sequence[Predictor], holdings: Sequence[Holding]) -> Self:
        """Neither a sum, nor its step from the one before, comes from too few members."""
        held = _common([one.predictors for one in holdings])
        years = _common([one.years for one in holdings])
        # A member's first harvest only sets its levels.
        telling = _common([sorted(years.intersection(one.years))[1:] for one in holdings])
        return cls(
            [one for one in predictors if one.name in held],
            sorted(years),
            [year + 1 for year in sorted(telling)[-ESTIMATES:]],
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Of an update, and of the sum."""
        return len(self.cut_offs), Statistics.length(self._terms)

    def update(self, panel: Panel) -> Array:
        """A member's statistics for each cut-off."""
        counted = np.where(np.isin(panel.years, self.years), panel.reported, np.nan)
        panel, update = replace(panel, reported=counted), np.zeros(self.shape)
        with threadpool_limits(1):
            for row, year in zip(update, self.cut_offs, strict=True):
                if year - 1 <= panel.first_year or len(panel.known_in(year).harvests) < 2:
                    continue
                data = TrainingData.of(panel, year)
                if harvests_in(data) > 1 and max(self._terms.columns_in(data)) >= 0:
                    row[:] = Statistics.of(self._terms, data).to_vector()
        return update

    def is_plausible(self, figures: Array, members: int) -> bool:
        rows = (Statistics.from_vector(self._terms, row) for row in figures)
        return figures.shape == self.shape and all(row.is_plausible(members) for row in rows)

    def result(self, total: Array) -> bytes:
        """The shared model, from the sum of the members' updates."""
        rows = (Statistics.from_vector(self._terms, row) for row in total)
        with threadpool_limits(1):
            estimates = {
                year: row.estimate(self._terms)
                for year, row in zip(self.cut_offs, rows, strict=True)
                if row.says.any()
            }
        return msgspec.json.encode(SharedModel(self.predictors, estimates))

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self.predictors)


def _common(holdings: Sequence[Collection[T]]) -> set[T]:
    counts = Counter(one for holding in holdings for one in set(holding))
    return {one for one, members in counts.items() if members >= LEAST_MEMBERS}
