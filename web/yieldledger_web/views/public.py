"""The site that a member hosts for everyone.

It shows what the ledger says, which the audit file gives anyway, and two things more: the figures
of official forecasts, and scores from which no private harvest can be worked out.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

import yieldledger
import yieldledger_ml
from yieldledger import Signature, VerificationError, View, Workspace
from yieldledger.records.csv import unguard
from yieldledger_chaincode.messages import Entry, Forecast, Model, Publication
from yieldledger_web.state import Scratch, cached, download, name_of, workspace
from yieldledger_web.views.checking import failure_page, trace_page

pages = Blueprint("public", __name__)

FEWEST_PRIVATE_ZONES = 5
"""A score over fewer would come close to giving their harvests."""
NAIVE = ("mean", "last5", "trend", "recent", "last")
"""The forecasters that only repeat or average harvests, which their figures would give away."""


@dataclass(frozen=True)
class OfficialForecast:
    publication: Entry[Publication]
    forecast: Entry[Forecast]
    model: Model
    signature: Signature
    is_sound: bool
    is_open: bool
    """Whether the harvests that it is scored against are public."""

    @classmethod
    def of(cls, here: Workspace, view: View, entry: Entry[Publication]) -> "OfficialForecast":
        forecast = view.get(Forecast, entry.body.forecast)
        model = view.get(Model, forecast.body.model).body
        is_sound = not (view.is_stolen(entry) or yieldledger.run_problems(view, forecast))
        is_open = _is_open(here, model.target.dataset)
        return cls(entry, forecast, model, Signature.of(view, entry), is_sound, is_open)

    @property
    def repeats_private_harvest(self) -> bool:
        return not self.is_open and self.model.settings.get("forecaster") in NAIVE


@pages.get("/")
def home() -> ResponseReturnValue:
    checkpoint = workspace().ledger.view().checkpoint
    return render_template("public.html", official=_official(), checkpoint=checkpoint)


@pages.get("/forecasts/<id>")
def forecast(id: str) -> ResponseReturnValue:
    here = workspace()
    found = next((each for each in _official() if each.forecast.id == id), None) or abort(404)
    rows = cached(f"forecast {id}", lambda: _figures(here, found))
    synthetic = cached(f"synthetic {id}", lambda: _is_synthetic(here, found.model.target.dataset))
    return render_template("forecast.html", official=found, rows=rows, synthetic=synthetic)


@pages.get("/scorecard")
def scorecard() -> ResponseReturnValue:
    here = workspace()
    rows, unread = cached("scores", lambda: _scores(here))
    return render_template("scorecard.html", rows=rows, unread=unread)


@pages.post("/check")
def check() -> ResponseReturnValue:
    upload = request.files.get("file") or abort(400)
    with Scratch() as scratch:
        try:
            trace = yieldledger.trace(scratch.keep(upload), seals_only=True, workspace=workspace())
        except VerificationError as error:
            if error.problem.code != "file-not-logged":
                raise
            return failure_page(name_of(upload), error.problem)
    return trace_page(name_of(upload), trace)


@pages.get("/checkpoint")
def checkpoint() -> ResponseReturnValue:
    return f"{workspace().ledger.view().checkpoint}\n", {"Content-Type": "text/plain"}


@pages.get("/ledger.audit")
def audit_file() -> ResponseReturnValue:
    here = workspace()

    def export() -> tuple[Path, Scratch]:
        scratch = Scratch()
        return yieldledger.audit_export(scratch.path / "ledger.audit", workspace=here).file, scratch

    file, _scratch = cached("audit", export)
    return download(file, file.name)


def _official() -> list[OfficialForecast]:
    here = workspace()

    def listed() -> list[OfficialForecast]:
        view = here.ledger.view()
        newest_first = sorted(view.heads(Publication), key=view.position, reverse=True)
        return [OfficialForecast.of(here, view, entry) for entry in newest_first]

    return cached("official", listed)


def _is_open(here: Workspace, dataset: str) -> bool:
    return yieldledger.who_may_read(dataset, workspace=here).public


def _is_synthetic(here: Workspace, dataset: str) -> bool:
    try:
        described = yieldledger.fetch(dataset, scope=yieldledger.scope_of(1, 1), workspace=here)
    except VerificationError:
        return False
    return described.table.description.synthetic


def _figures(here: Workspace, official: OfficialForecast) -> list[tuple[Any, ...]] | None:
    """The file's other columns, such as areas and normals, may be private values."""
    if not official.is_sound or official.repeats_private_harvest:
        return None
    try:
        frame = pl.read_csv(yieldledger.load_forecast(here, official.forecast), infer_schema=False)
        numbers = pl.col("forecast", "lower", "upper").cast(float)
        rows = frame.select("zone", pl.when(numbers.is_finite()).then(numbers)).rows()
    except (VerificationError, pl.exceptions.PolarsError):
        return None
    return [(unguard(zone or ""), *figures) for zone, *figures in rows]


def _scores(here: Workspace) -> tuple[list[dict[str, Any]], int]:
    """Of a private harvest, give only shares: an error in tonnes would tell of the harvest."""
    card, rows = yieldledger_ml.scorecard(workspace=here), []
    for row in card.forecasts.iter_rows(named=True):
        if row["against"] == "latest":
            continue
        if not _is_open(here, row["dataset"]):
            too_few = (row["zones"] or 0) < FEWEST_PRIVATE_ZONES
            row |= dict.fromkeys(("mae", "rmse", "bias", *(("coverage", "skill") * too_few)))
        rows.append(row)
    return rows, len(card.unreadable)
