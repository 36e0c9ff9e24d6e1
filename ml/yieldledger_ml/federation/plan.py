"""What a set of members sums: only years and predictors that enough of them have."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import msgspec
import numpy as np

from yieldledger_chaincode.messages import LEAST_MEMBERS
from yieldledger_ml.arrays import Array, count, spread
from yieldledger_ml.data.guards import Selection, select
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.federated.model import SharedModel
from yieldledger_ml.forecasters.federated.statistics import Statistics
from yieldledger_ml.forecasters.federated.terms import Terms, common_name
from yieldledger_ml.forecasters.hierarchical.model import MAX_YEARS
from yieldledger_ml.parallel import one_thread

ESTIMATES = 21
"""A model back-tests twelve years, and its pool weighs each by the eight before it."""


class Holding(NamedTuple):
    """What a member can add to a sum, as it says on the ledger."""

    years: Collection[int]
    """Those of its harvests."""
    predictors: Mapping[str, Collection[int]]
    """For each, the harvests that have a reading of it which the leak guards let through."""

    @classmethod
    def of(cls, panel: Panel, wanted: Collection[str]) -> Self:
        harvests, held = panel.harvests, defaultdict(list)
        for year in harvests[-ESTIMATES - MAX_YEARS :]:
            # Nothing is seen to vary before the second harvest.
            passed = select(panel.known_in(max(year, harvests[1]) + 1)).varying
            read = count(panel.columns(passed)[:, year - panel.first_year], 0) > 0
            for name in {*map(common_name, compress(passed, read))}.intersection(wanted):
                held[name].append(year)
        return cls(harvests, dict(sorted(held.items())))


class _Common(NamedTuple):
    """The years in which enough members have something."""

    years: set[int]
    telling: set[int]
    """Those in which enough have an earlier one too. A first year only sets a member's normal."""

    @classmethod
    def of(cls, holdings: Sequence[Collection[int]]) -> Self:
        years = _of_enough(holdings)
        return cls(years, _of_enough([sorted(years.intersection(one))[1:] for one in holdings]))


@dataclass(frozen=True)
class Plan:
    """Each member works it out for itself, from the ledger."""

    predictors: list[Predictor]
    years: list[int]
    """The harvests that count."""
    readings: dict[str, _Common]
    cut_offs: list[int]
    """Each gets a sum over the harvests before it."""
    members: int

    @classmethod
    def of(cls, predictors: Sequence[Predictor], holdings: Sequence[Holding]) -> Self:
        """No part of a sum, nor its step from the one before, comes from too few members."""
        harvests = _Common.of([one.years for one in holdings])
        readings = {
            one.name: _Common.of([held.predictors.get(one.name, ()) for held in holdings])
            for one in predictors
        }
        return cls(
            [one for one in predictors if readings[one.name].telling],
            sorted(harvests.years),
            readings,
            [year + 1 for year in sorted(harvests.telling)[-ESTIMATES:]],
            len(holdings),
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Of an update, and of the sum."""
        return len(self.cut_offs), Statistics.length(self._terms)

    def update(self, panel: Panel) -> Array:
        """A member's statistics for each cut-off."""
        counted, update = self._counted(panel), np.zeros(self.shape)
        with one_thread():
            for row, year in zip(update, self.cut_offs, strict=True):
                if sum(year - MAX_YEARS < one < year for one in counted.harvests) > 1:
                    data = TrainingData.of(counted, year, self._selection(panel, counted, year))
                    row[:] = Statistics.of(self._terms, data, self.members).to_vector()
        return update

    def is_plausible(self, figures: Array, members: int) -> bool:
        rows = (Statistics.from_vector(self._terms, row) for row in figures)
        return figures.shape == self.shape and all(row.is_plausible(members) for row in rows)

    def result(self, total: Array) -> bytes:
        """The shared model, from the sum of the members' updates."""
        rows = (Statistics.from_vector(self._terms, row) for row in total)
        with one_thread():
            estimates = {
                year: row.estimate(self._terms)
                for year, row in zip(self.cut_offs, rows, strict=True)
                if row.says.any()
            }
        return msgspec.json.encode(SharedModel(self.predictors, estimates))

    def _counted(self, panel: Panel) -> Panel:
        """Without the harvests and readings that too few members have."""
        values = np.full_like(panel.values, np.nan)
        for place, predictor in enumerate(panel.predictors):
            if common := self.readings.get(common_name(predictor)):
                years = np.isin(panel.years, [*common.years])
                values[:, years, place] = panel.values[:, years, place]
        reported = np.where(np.isin(panel.years, self.years), panel.reported, np.nan)
        return replace(panel, reported=reported, values=values)

    def _selection(self, panel: Panel, counted: Panel, year: int) -> Selection:
        """The guards see the whole panel, as they did for the member's `Holding`."""
        shared = {name for name, common in self.readings.items() if year - 1 in common.telling}
        passed = select(panel.known_in(year)).varying
        readings = counted.known_in(year).columns(passed)[:, :-1]
        varies = np.asarray((spread(readings, 1) > 0).any(0))
        return Selection(tuple(p for p in compress(passed, varies) if common_name(p) in shared))

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self.predictors)


def _of_enough(holdings: Sequence[Collection[int]]) -> set[int]:
    counts = Counter(one for holding in holdings for one in set(holding))
    return {one for one, members in counts.items() if members >= LEAST_MEMBERS}
