"""The entries that an entry rests on, and the cells of its datasets that it used."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from yieldledger.ledger.view import View
from yieldledger.records.cells import Change
from yieldledger.trust.entries import lineage
from yieldledger_chaincode.entries import B
from yieldledger_chaincode.messages import (
    Answer,
    AnyBody,
    Dispute,
    Entry,
    Forecast,
    Input,
    Model,
    Participation,
    Publication,
    RecordName,
    Report,
    Round,
    Scope,
    Target,
    Version,
)


def is_outside(model: Model) -> bool:
    """Whether it stands for forecasts made elsewhere. It then cites only what will score them."""
    return model.settings.get("forecaster") == "outside"


@dataclass(frozen=True)
class Usage:
    """Which of the cells that a run read it really used, by its model's own entry."""

    model: Model | Participation
    last_year: int
    last_harvest: int

    @classmethod
    def in_training(cls, model: Model) -> "Usage":
        return cls(model, model.through, model.through)

    @classmethod
    def in_forecast(cls, model: Model, year: int) -> "Usage":
        """A forecast has its own year's predictors, but only earlier years' harvests."""
        return cls(model, year, year - 1)

    def has_year(self, year: int | None) -> bool:
        return year is None or year <= self.last_year

    def has_cell(self, dataset: str, cell: Change) -> bool:
        """`cell.zone` is a key."""
        model, column = self.model, Target(dataset, cell.attribute)
        if column == model.target:
            excluded = RecordName(dataset, cell.zone, cell.year) in model.exclusions
            return (cell.year or 0) <= self.last_harvest and not excluded
        return self.has_year(cell.year) and column not in model.unused and self._has(cell.period)

    def _has(self, period: str) -> bool:
        month, months, until = period[:2], self.model.months, self.model.until
        if month and months is not None and month not in {f"{number:02}" for number in months}:
            return False
        return not (until and until[:2] == month and period > until)


@dataclass(frozen=True)
class Citation:
    entry: Entry[AnyBody]
    input: Input
    usage: Usage | None
    """None where the entry is no run, so that every cell counts."""


@dataclass(frozen=True)
class Chain:
    entry: Entry[AnyBody]
    runs: Sequence[Entry[AnyBody]] = ()
    """The `lineage` of the run that it is, or that it reports or publishes."""
    data: Input | None = None
    """What an entry that is no run concerns: a version, or one record of it."""

    @classmethod
    def below(cls, view: View, entry: Entry[AnyBody]) -> "Chain":
        def down(kind: type[Forecast | Dispute], id: str) -> "Chain":
            return replace(cls.below(view, view.get(kind, id)), entry=entry)

        match entry.body:
            case Report(forecast=id) | Publication(forecast=id):
                return down(Forecast, id)
            case Version(number=number):
                return cls(entry, data=Input(entry.subject, number, entry.id))
            case Answer(dispute=id):
                return down(Dispute, id)
            case Dispute(record=record, version=number):
                batch = view.version(entry.subject, number).id
                scope = Scope(record.year, record.year, (record.zone,))
                return cls(entry, data=Input(entry.subject, number, batch, scope))
        return cls(entry, lineage(view, entry))

    @property
    def forecast(self) -> Entry[Forecast] | None:
        return next(self._all(Forecast), None)

    @property
    def model(self) -> Entry[Model] | None:
        return next(self._all(Model), None)

    @property
    def round(self) -> Entry[Round] | None:
        return next(self._all(Round), None)

    @property
    def participations(self) -> list[Entry[Participation]]:
        return list(self._all(Participation))

    @property
    def entries(self) -> list[Entry[AnyBody]]:
        return list({entry.id: entry for entry in (self.entry, *self.runs)}.values())

    @property
    def outside(self) -> bool:
        return self.model is not None and is_outside(self.model.body)

    @property
    def last_shared_harvest(self) -> int:
        """A federation's estimate for a year has seen only the harvests before it."""
        if self.forecast:
            return self.forecast.body.year - 1
        return self.model.body.through if self.model else 9999

    def citations(self) -> dict[str, list[Citation]]:
        """Return who cites each dataset, and how."""
        cited = [Citation(self.entry, self.data, None)] if self.data else []
        if (model := self.model) and not self.outside:
            usage = Usage.in_training(model.body)
            cited += [Citation(model, each, usage) for each in model.body.inputs]
            if forecast := self.forecast:
                usage = Usage.in_forecast(model.body, forecast.body.year)
                cited += [Citation(forecast, each, usage) for each in forecast.body.inputs]
        for joined in self.participations:
            last = min(joined.body.through, self.last_shared_harvest)
            usage = Usage(joined.body, last, last)
            cited += [Citation(joined, each, usage) for each in joined.body.inputs]
        by_dataset = defaultdict(list)
        for citation in cited:
            by_dataset[citation.input.dataset].append(citation)
        return by_dataset

    def _all(self, kind: type[B]) -> Iterator[Entry[B]]:
        return (cast(Entry[B], run) for run in self.runs if isinstance(run.body, kind))
