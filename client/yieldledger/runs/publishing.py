"""Making a forecast its organisation's official one, in the open."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from yieldledger.errors import InputError
from yieldledger.ledger.lookup import look_up
from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.view import View
from yieldledger.runs.artifacts import load_forecast, open_forecast
from yieldledger.trust.policy import require, run_problems
from yieldledger.workspace import Workspace
from yieldledger_chaincode.entries import official_slot
from yieldledger_chaincode.messages import (
    AnyBody,
    Entry,
    Forecast,
    Model,
    Publication,
    Report,
    Target,
)


@dataclass(frozen=True)
class Published:
    id: str
    """Of the publication's own entry."""
    forecast: str
    model: str
    year: int
    until: str | None
    """The cut-off, as `MM-DD`, of a forecast made in season."""
    supersedes: str | None
    """The forecast that was official before."""
    signature: Signature
    checkpoint: str
    also: list["Published"] = field(default_factory=list)
    """The other forecasts of the same report."""


def publish(forecast: str | Path, *, workspace: Workspace | None = None) -> Published:
    """Make a forecast official for its target, year and cut-off, in place of any earlier one.

    `forecast` is its file, its report, or the id of either. A report of several publishes them all.
    Every member can then read its file in the store.
    """
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    entries = _own_forecasts(view, forecast, workspace.org)
    require([problem for entry in entries for problem in run_problems(view, entry)])
    done = []
    for entry in entries:
        published, view = _publish(workspace, view, entry)
        done.append(published)
    return replace(done[0], also=done[1:], checkpoint=str(view.checkpoint))


def official_forecasts(
    workspace: Workspace, target: Target, year: int
) -> list[tuple[Entry[Forecast], Entry[Model]]]:
    """Return what this organisation has published for a target and year, at any cut-off.

    The latest publication comes last. What the trust policy refuses is left out.
    """
    view, found = workspace.ledger.view(), {}
    for publication in reversed(view.in_order(Publication)):
        if publication.org != workspace.org or view.is_stolen(publication):
            continue
        forecast = view.get(Forecast, publication.body.forecast)
        model = view.get(Model, forecast.body.model)
        wanted = (model.body.target, forecast.body.year) == (target, year)
        if wanted and not run_problems(view, forecast):
            found[forecast.id] = forecast, model
    return list(reversed(found.values()))


def _publish(workspace: Workspace, view: View, entry: Entry[Forecast]) -> tuple[Published, View]:
    content, publication = load_forecast(workspace, entry), official(view, entry)
    if publication is None or publication.body.forecast != entry.id or view.is_stolen(publication):
        body = Publication(entry.id, publication.id if publication else None)
        publication, view = workspace.ledger.add(body, view)
    open_forecast(workspace, content)
    earlier = publication.body.supersedes
    published = Published(
        id=publication.id,
        forecast=entry.id,
        model=entry.subject,
        year=entry.body.year,
        until=view.get(Model, entry.body.model).body.until,
        supersedes=earlier and view.get(Publication, earlier).body.forecast,
        signature=Signature.of(view, publication),
        checkpoint=str(view.checkpoint),
    )
    return published, view


def official(view: View, forecast: Entry[Forecast]) -> Entry[Publication] | None:
    """Return the standing publication among a forecast and its rivals."""
    slot = official_slot(view.get(Model, forecast.body.model).body, forecast.body.year)
    return view.latest(Publication, forecast.org, slot)


def _own_forecasts(view: View, named: str | Path, org: str) -> list[Entry[Forecast]]:
    runs = [entry for entry in look_up(view, named, org) if forecast_id(entry)]
    if not runs:
        raise InputError("not-a-forecast", named=str(named))
    found = {entry.id: view.get(Forecast, forecast_id(entry) or "") for entry in runs}
    own = [entry for entry in runs if found[entry.id].org == org]
    if not own:
        raise InputError("not-your-forecast", owner=found[runs[0].id].org, org=org)
    return [found[entry.id] for entry in logged_together(view, own)]


def forecast_id(entry: Entry[AnyBody]) -> str | None:
    """Return a forecast's own id, or that of the forecast that a report is about."""
    if isinstance(entry.body, Report):
        return entry.body.forecast
    return entry.id if isinstance(entry.body, Forecast) else None


def logged_together(view: View, entries: Sequence[Entry[AnyBody]]) -> list[Entry[AnyBody]]:
    """Of the entries that have one file's hash, return those that the file stands for.

    That is the first and, if it is a report, its organisation's others: one for each forecast.
    """
    first, *others = entries
    if not isinstance(first.body, Report):
        return [first]
    reports = (each for each in others if isinstance(each.body, Report) and each.org == first.org)
    return [first, *(report for report in reports if not view.is_stolen(report))]
