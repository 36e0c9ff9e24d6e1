"""Which of the cells that a run read it really used, by its model's own entry."""

from dataclasses import dataclass

from yieldledger.records.cells import Change
from yieldledger_chaincode.messages import Model, RecordName, Target


@dataclass(frozen=True)
class Usage:
    model: Model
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
