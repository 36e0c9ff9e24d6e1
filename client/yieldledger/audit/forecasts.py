"""A forecast in a trace: its standing among its organisation's others, and its timing."""

from dataclasses import dataclass
from typing import Literal

from yieldledger.audit.evidence import AuditEvidence
from yieldledger.audit.harvest import HarvestTiming, timing
from yieldledger.audit.stores import StoreChecks
from yieldledger.ledger.view import View
from yieldledger.runs.publishing import official
from yieldledger.trust.entries import SignedEntry
from yieldledger_chaincode.messages import Entry, Forecast, Model, Publication, Report, Target

Standing = Literal["official", "superseded", "unpublished"]


@dataclass(frozen=True)
class ForecastSummary:
    """A forecast in brief."""

    signed: SignedEntry
    year: int
    target: Target
    until: str | None
    standing: Standing

    @classmethod
    def of(cls, view: View, forecast: Entry[Forecast]) -> "ForecastSummary":
        model, standing = view.get(Model, forecast.body.model).body, _standing(view, forecast)
        return cls(
            SignedEntry.of(view, forecast), forecast.body.year, model.target, model.until, standing
        )


@dataclass(frozen=True)
class ForecastTrace(ForecastSummary):
    hash: str
    settings: dict[str, str]
    """Its level, and the verdict that its author claims for the readings which it had."""
    harvest: HarvestTiming
    publications: list[SignedEntry]
    official: str | None
    """The forecast that is official for this target, year and cut-off."""
    reports: list[SignedEntry]
    others: list[ForecastSummary]
    """Its organisation's other forecasts for that year, of any model, target or cut-off."""


def trace_forecast(
    found: AuditEvidence, stores: StoreChecks, forecast: Entry[Forecast]
) -> ForecastTrace:
    view, listed = found.view, ForecastSummary.of(found.view, forecast)
    standing = official(view, forecast)
    return ForecastTrace(
        **vars(listed),
        hash=forecast.body.hash,
        settings=forecast.body.settings,
        harvest=timing(found, stores, forecast, listed.target),
        publications=[SignedEntry.of(view, entry) for entry in _publications(view, forecast)],
        official=standing.body.forecast if standing else None,
        reports=reports_of(view, forecast),
        others=[
            ForecastSummary.of(view, other)
            for other in view.in_order(Forecast)
            if (other.org, other.body.year) == (forecast.org, listed.year) and other != forecast
        ],
    )


def reports_of(view: View, forecast: Entry[Forecast]) -> list[SignedEntry]:
    reports = view.in_order(Report, forecast.subject)
    return [
        SignedEntry.of(view, report) for report in reports if report.body.forecast == forecast.id
    ]


def _publications(view: View, forecast: Entry[Forecast]) -> list[Entry[Publication]]:
    return [
        p for p in view.in_order(Publication, forecast.subject) if p.body.forecast == forecast.id
    ]


def _standing(view: View, forecast: Entry[Forecast]) -> Standing:
    standing = official(view, forecast)
    if standing and standing.body.forecast == forecast.id:
        return "official"
    return "superseded" if standing and _publications(view, forecast) else "unpublished"
