"""Making a forecast its organisation's official one, in the open."""

from dataclasses import dataclass
from pathlib import Path

from yieldledger.errors import InputError
from yieldledger.ledger.lookup import look_up
from yieldledger.ledger.signatures import Signature
from yieldledger.ledger.thefts import is_stolen
from yieldledger.ledger.view import View
from yieldledger.runs.artifacts import require_unstolen
from yieldledger.workspace import Workspace
from yieldledger_chaincode.entries import official_slot
from yieldledger_chaincode.messages import Entry, Forecast, Model, Publication, Report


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


def publish(forecast: str | Path, *, workspace: Workspace | None = None) -> Published:
    """Make a forecast official for its target, year and cut-off, in place of any earlier one.

    `forecast` is its file, its report, or the id of either.
    """
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    entry = _own_forecast(view, forecast, workspace.org)
    model = view.get(Model, entry.body.model)
    require_unstolen(view, model)
    require_unstolen(view, entry)

    publication = official(view, entry)
    if publication is None or publication.body.forecast != entry.id or is_stolen(view, publication):
        body = Publication(entry.id, publication.id if publication else None)
        publication, view = workspace.ledger.add(body, view)
    earlier = publication.body.supersedes
    return Published(
        id=publication.id,
        forecast=entry.id,
        model=entry.subject,
        year=entry.body.year,
        until=model.body.until,
        supersedes=earlier and view.get(Publication, earlier).body.forecast,
        signature=Signature.of(view, publication),
        checkpoint=str(view.checkpoint),
    )


def official(view: View, forecast: Entry[Forecast]) -> Entry[Publication] | None:
    """Return the standing publication among a forecast and its rivals."""
    slot = official_slot(view.get(Model, forecast.body.model).body, forecast.body.year)
    return view.latest(Publication, forecast.org, slot)


def _own_forecast(view: View, named: str | Path, org: str) -> Entry[Forecast]:
    found = [
        view.get(Forecast, entry.body.forecast if isinstance(entry.body, Report) else entry.id)
        for entry in look_up(view, named, org)
        if isinstance(entry.body, Forecast | Report)
    ]
    if not found:
        raise InputError(f"{named} isn't a forecast.", "Give a forecast's file, report or id.")
    own = [entry for entry in found if entry.org == org]
    if not own:
        raise InputError(f"Only {found[0].org} publishes that forecast; this is {org}.")
    return own[0]
