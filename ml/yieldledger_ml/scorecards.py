"""`scorecard`: published forecasts against the harvests that followed. It needs no ML library."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger import Problem, VerificationError, View, Workspace, load_forecast, may_publish
from yieldledger.records.csv import frame_csv, unguard
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import write_file
from yieldledger_chaincode.messages import AnyBody, Entry, Forecast, Model, Publication, Version
from yieldledger_ml.evaluation.harvests import Harvests

_SERIES = ("org", "dataset", "attribute", "until")
_BOUNDS = ("forecast", "lower", "upper")
_ERRORS = ("mae", "rmse", "bias", "skill")
_FEWEST_ZONES = 5
"""The errors of fewer, with the published forecasts, give their harvests away."""


@dataclass(frozen=True)
class Scorecard:
    forecasts: pl.DataFrame
    """Each publication and its marks, scored `against` the first and the latest harvest figures."""
    by_lead_time: pl.DataFrame
    """The same over those that count: the official ones when their year's first figure came."""
    unreadable: dict[str, str]
    """Forecasts that couldn't be scored, by id, each with what failed to verify."""
    withheld: list[str]
    """The datasets whose errors over few zones were left out of the file."""
    checkpoint: str


def scorecard(
    *,
    dataset: str | None = None,
    org: str | None = None,
    out: str | Path | None = None,
    workspace: Workspace | None = None,
) -> Scorecard:
    """Score every published forecast, or those of one `dataset` of yields, or by one `org`."""
    workspace = workspace or Workspace.open()
    view = workspace.ledger.view()
    harvests = Harvests(workspace, view)
    wanted = None if dataset is None else harvests.dataset(dataset).name
    publications = view.in_order(Publication)
    successors = {one.body.supersedes: one for one in publications}
    labels, zones, unreadable = [], [], {}
    for publication in publications:
        forecast = view.get(Forecast, publication.body.forecast)
        model = view.get(Model, forecast.body.model).body
        if org not in (None, publication.org) or wanted not in (None, model.target.dataset):
            continue
        try:
            predicted = _read(workspace, forecast)
            first, figures = harvests.of(model.target, forecast.body)
        except VerificationError as error:
            unreadable[forecast.id] = error.message
            continue
        marks = _marks(view, first, forecast, publication, successors.get(publication.id))
        labels.append(_label(publication, forecast, model) | marks)
        zones.append(
            figures.join(predicted, "zone", "left").with_columns(id=pl.lit(publication.id))
        )
    forecasts, by_lead_time = _tables(labels, zones) if labels else (pl.DataFrame(),) * 2
    withheld = [] if out is None else _write(Path(out), forecasts, workspace)
    return Scorecard(forecasts, by_lead_time, unreadable, withheld, str(view.checkpoint))


def _write(file: Path, forecasts: pl.DataFrame, workspace: Workspace) -> list[str]:
    """Return the datasets that some errors were left out for."""
    few = pl.col("zones").is_between(1, _FEWEST_ZONES - 1)
    datasets = {*forecasts.filter(few)["dataset"]} if len(forecasts) else set()
    if withheld := sorted(one for one in datasets if not may_publish(one, workspace=workspace)):
        telling = few & pl.col("dataset").is_in(withheld)
        forecasts = forecasts.with_columns(pl.when(~telling).then(pl.col(_ERRORS)))
    write_file(file, frame_csv(forecasts))
    return withheld


def _read(workspace: Workspace, forecast: Entry[Forecast]) -> pl.DataFrame:
    """The ledger holds only its hash, so the file may be anything."""
    content = load_forecast(workspace, forecast)
    problem = Problem.of("forecast-file-unusable", id=forecast.id)
    try:
        rows = pl.read_csv(content, infer_schema=False).select("zone", pl.col(_BOUNDS).cast(float))
    except pl.exceptions.PolarsError as error:
        raise VerificationError(problem) from error
    keys = pl.Series([zone_key(unguard(name or "")) for name in rows["zone"]], dtype=pl.String)
    finite = rows.select(pl.all_horizontal(pl.col(_BOUNDS).is_finite().all())).item()
    if keys.is_duplicated().any() or not finite or rows["forecast"].has_nulls():
        raise VerificationError(problem)
    return rows.with_columns(zone=keys)


def _label(
    publication: Entry[Publication], forecast: Entry[Forecast], model: Model
) -> dict[str, object]:
    month, day = map(int, (model.until or "0-0").split("-"))
    opening = model.months[0] if model.months else 1
    return {
        "id": publication.id,
        "org": publication.org,
        "dataset": model.target.dataset,
        "attribute": model.target.attribute,
        "year": forecast.body.year,
        "until": model.until or "season's end",
        "day_of_season": 31 * ((month - opening) % 12 if model.until else 12) + day,
        "model": forecast.subject,
        "forecast_id": forecast.id,
        "outside": model.settings.get("forecaster") == "outside",
    }


def _marks(
    view: View,
    first: Entry[Version] | None,
    forecast: Entry[Forecast],
    publication: Entry[Publication],
    successor: Entry[Publication] | None,
) -> dict[str, bool]:
    """Once a harvest is known, no successor or report of theft takes a forecast off the record."""

    def late(entry: Entry[AnyBody]) -> bool:
        return first is not None and view.position(entry) > view.position(first)

    return {
        "logged_late": late(forecast),
        "published_late": late(publication),
        "superseded": successor is not None,
        "stolen_key": view.is_stolen(forecast) or view.is_stolen(publication),
        "counts": not late(publication) and (successor is None or late(successor)),
    }


def _tables(
    labels: Sequence[dict[str, object]], zones: Sequence[pl.DataFrame]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    listed, rows = pl.DataFrame(labels), pl.concat(zones)
    scores = rows.group_by("id", "against").agg(**_scores())
    forecasts = listed.with_row_index().join(scores, "id", "left")
    forecasts = forecasts.sort(
        "org", "dataset", "attribute", "year", "day_of_season", "index", "against"
    )
    by_lead_time = (
        rows.join(listed.filter("counts"), "id")
        .group_by(*_SERIES, "against")
        .agg(pl.min("day_of_season"), years=pl.n_unique("year"), **_scores())
        .sort("org", "dataset", "attribute", "day_of_season", "against")
    )
    return forecasts.drop("index", "day_of_season"), by_lead_time.drop("day_of_season")


def _scores() -> dict[str, pl.Expr]:
    """`skill` is the share of the normal's RMSE that the forecast saves."""
    harvest = pl.col("harvest")
    error, naive = pl.col("forecast") - harvest, pl.col("normal") - harvest
    ours, theirs = (
        one.filter((error + naive).is_not_null()).pow(2).sum() for one in (error, naive)
    )
    return {
        "zones": error.count(),
        "not_forecast": error.null_count(),
        "mae": error.abs().mean(),
        "rmse": error.pow(2).mean().sqrt(),
        "bias": error.mean(),
        "coverage": harvest.is_between("lower", "upper").mean(),
        "skill": pl.when(theirs > 0).then(1 - (ours / theirs).sqrt()),
    }
