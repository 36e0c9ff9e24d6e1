"""The entries that an entry rests on."""

from collections import defaultdict
from dataclasses import dataclass

from yieldledger.audit.inputs import Citation
from yieldledger.audit.usage import Usage
from yieldledger.ledger.view import View
from yieldledger_chaincode.messages import (
    Answer,
    AnyBody,
    Dispute,
    Entry,
    Forecast,
    Input,
    Model,
    Publication,
    Report,
    Scope,
    Version,
)


@dataclass(frozen=True)
class Chain:
    entry: Entry[AnyBody]
    forecast: Entry[Forecast] | None = None
    model: Entry[Model] | None = None
    data: Input | None = None
    """What an entry that is no run concerns: a version, or one record of it."""

    @classmethod
    def below(cls, view: View, entry: Entry[AnyBody]) -> "Chain":
        def down(kind: type[Forecast | Model | Dispute], id: str) -> "Chain":
            lower = cls.below(view, view.get(kind, id))
            return cls(entry, lower.forecast, lower.model, lower.data)

        match entry.body:
            case Report(forecast=id) | Publication(forecast=id):
                return down(Forecast, id)
            case Forecast(model=id):
                return cls(entry, view.get(Forecast, entry.id), view.get(Model, id))
            case Model():
                return cls(entry, model=view.get(Model, entry.id))
            case Version(number=number):
                return cls(entry, data=Input(entry.subject, number, entry.id))
            case Answer(dispute=id):
                return down(Dispute, id)
            case Dispute(record=record, version=number):
                batch = view.version(entry.subject, number).id
                scope = Scope(record.year, record.year, (record.zone,))
                return cls(entry, data=Input(entry.subject, number, batch, scope))
        return cls(entry)

    @property
    def entries(self) -> list[Entry[AnyBody]]:
        found = (self.entry, self.forecast, self.model)
        return list({entry.id: entry for entry in found if entry}.values())

    def citations(self) -> dict[str, list[Citation]]:
        """Return who cites each dataset, and how."""
        cited = [Citation(self.entry, self.data, None)] if self.data else []
        if model := self.model:
            usage = Usage.in_training(model.body)
            cited += [Citation(model, each, usage) for each in model.body.inputs]
            if forecast := self.forecast:
                usage = Usage.in_forecast(model.body, forecast.body.year)
                cited += [Citation(forecast, each, usage) for each in forecast.body.inputs]
        by_dataset = defaultdict(list)
        for citation in cited:
            by_dataset[citation.input.dataset].append(citation)
        return by_dataset
