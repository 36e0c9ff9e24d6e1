"""`outlook`: verify once, then train, forecast and log every crop, and write one bulletin."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger import (
    InputError,
    Problem,
    VerifiedTable,
    Workspace,
    fetch_together,
    load_federation,
    scope_of,
    verifying_once,
)
from yieldledger.progress import track, watching
from yieldledger.records.csv import frame_csv
from yieldledger.records.vocabulary import slug
from yieldledger_chaincode import messages
from yieldledger_ml.data.assembly import Cache
from yieldledger_ml.data.verified import Verified
from yieldledger_ml.evaluation.calibration import check_level
from yieldledger_ml.evaluation.experiment import Experiment
from yieldledger_ml.exports import file_rows, geojson, hand_out, workbook, zones_on
from yieldledger_ml.forecasters.naive import check_discreet
from yieldledger_ml.forecasting import Issued, LoggedForecast, log_prediction
from yieldledger_ml.model import Prediction, TrainedModel, fit_model
from yieldledger_ml.notebook import framed
from yieldledger_ml.outlooks.recipe import Crop, Recipe
from yieldledger_ml.reporting import Lang
from yieldledger_ml.reporting.changes import Movement
from yieldledger_ml.reporting.crops import CropPage
from yieldledger_ml.reporting.language import Language
from yieldledger_ml.reporting.page import Masthead, render
from yieldledger_ml.reporting.report import Writer
from yieldledger_ml.training import log_training


@dataclass(frozen=True)
class CropOutlook:
    forecast: LoggedForecast
    summary: list[str]
    """Its figures and caveats, in the bulletin's words."""
    change: Movement | None
    """Since the last official forecast."""
    endings: list[float] | None
    """The national figure if the rest of the season is dry, normal or wet."""
    withheld: list[str]
    """Datasets whose values may not be published, and are left out of the files."""


@dataclass(frozen=True)
class Outlook:
    title: str
    year: int
    until: str | None
    crops: dict[str, CropOutlook]
    table: pl.DataFrame
    """The rows of `outlook.csv`."""
    bulletin: Path
    files: list[Path]
    """All that was written, the bulletin first. `publish` and `trace` take any of them."""
    unmapped_zones: list[str]
    checkpoint: str

    def _repr_html_(self) -> str:
        return framed(self.bulletin)


def outlook(
    recipe: Recipe | str | Path,
    year: int,
    out: str | Path,
    *,
    until: str | None = None,
    lang: Lang = "en",
    workspace: Workspace | None = None,
) -> Outlook:
    """Forecast `year` for every crop of a recipe, and write the bulletin and its files to `out`.

    Nothing is logged until every crop is forecast. `yieldledger.watching` follows and cancels it.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.read(recipe)
    workspace = workspace or Workspace.open()
    check_level(recipe.level)
    names = ["bulletin.html", "outlook.csv", "outlook.xlsx", "outlook.geojson"]
    files = [Path(out, name) for name in names[: None if recipe.map else -1]]
    writer = Writer(lang, recipe.map, files, workspace)
    say = writer.say

    with verifying_once(workspace):
        issued = _issue(recipe, year, until, writer, workspace)
        named = [(crop.name or say.crop(key), issued[key]) for key, crop in recipe.crops.items()]
        pages = dict(zip(issued, writer.pages(named), strict=True))
        table = pl.concat(
            file_rows(page.table, page.issued.data, key, recipe.level, page.issued.entry)
            for key, page in pages.items()
        )
        matched = zones_on(writer.outlines, [one.data.panel for one in issued.values()], table)
        masthead = Masthead(recipe.title, recipe.issuer, recipe.site)
        notes = _notes(recipe, [*pages.values()], say)
        contents = [
            render(masthead, [*pages.values()], matched, say, workspace),
            frame_csv(table),
            workbook({say("workbook.outlook"): table, say("workbook.notes"): notes}),
            *([geojson(table, matched)] if matched else []),
        ]
        entries = [one.entry for one in issued.values()]
        logged = hand_out(dict(zip(files, contents, strict=True)), entries, workspace)
    return Outlook(
        title=recipe.title,
        year=year,
        until=table["until"][0],
        crops={
            key: CropOutlook(
                page.made,
                [*page.opening, *page.caveats],
                page.change,
                page.endings,
                page.shown.withheld,
            )
            for key, page in pages.items()
        },
        table=table,
        bulletin=files[0],
        files=files,
        unmapped_zones=matched.absent if matched else [],
        checkpoint=logged[-1].checkpoint,
    )


def _issue(
    recipe: Recipe, year: int, until: str | None, writer: Writer, workspace: Workspace
) -> dict[str, Issued]:
    """Check all that is quick to check, then fit every crop, and only then log them."""
    experiments, data = {}, {}
    for key, crop in recipe.crops.items():
        with _naming(key):
            experiments[key] = _experiment(recipe, crop, until, workspace)
    tables = fetch_together(recipe.datasets, scope=scope_of(last_year=year), workspace=workspace)
    for key, experiment in experiments.items():
        with _naming(key):
            data[key] = _verified(experiment, tables, writer.cache)
            check_discreet(experiment.forecaster, data[key].withheld_target)
    _check_targets(data)
    zones_on(writer.outlines, [one.panel for one in data.values()])

    fitted: dict[str, tuple[TrainedModel, Prediction]] = {}
    for key in track([*data], Problem.of("forecasting-crops")):
        with _naming(key):
            panel, forecaster = data[key].panel, experiments[key].forecaster
            model = fit_model(panel, data[key].task, forecaster, through=year - 1)
            fitted[key] = model, model.predict(panel, year, recipe.level)

    issued = {}
    workspace.ledger.expire()
    with watching(None):
        for number, (key, (model, prediction)) in enumerate(fitted.items(), 1):
            name = "outlook_" + ("_".join(re.findall("[a-z0-9]+", slug(key)))[:80] or str(number))
            logged = log_training(model, name, data[key], workspace)
            entry = workspace.ledger.local_view().get(messages.Model, logged.id)
            issued[key] = log_prediction(prediction, model, entry, data[key], workspace)
    return issued


def _experiment(recipe: Recipe, crop: Crop, until: str | None, workspace: Workspace) -> Experiment:
    datasets = [*map(workspace.qualify, recipe.datasets_of(crop))]
    return Experiment.of(
        datasets,
        crop.target,
        months=crop.months or recipe.months,
        until=until,
        zone_table=recipe.zones and workspace.qualify(recipe.zones),
        area=crop.area,
        leave_out=crop.leave_out,
        trust=crop.trust,
        exclude=crop.exclude,
        forecaster=crop.forecaster,
        federation=load_federation(crop.federation, workspace) if crop.federation else None,
    )


def _verified(experiment: Experiment, tables: list[VerifiedTable], cache: Cache) -> Verified:
    own = [table for table in tables if table.input.dataset in experiment.datasets]
    data = Verified.of(own, experiment.task, cache)
    data.check_exclusions()
    experiment.check_fits(data)
    return data


def _check_targets(data: Mapping[str, Verified]) -> None:
    """Only one forecast of a target can be official."""
    seen: dict[messages.Target, str] = {}
    for key, one in data.items():
        if (other := seen.setdefault(one.provenance.joining.target, key)) != key:
            raise InputError("crops-share-target", crop=key, other=other)


@contextmanager
def _naming(crop: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError("in-crop", crop=crop, cause=error.problem, remedy=error.advice) from error


def _notes(recipe: Recipe, pages: list[CropPage], say: Language) -> pl.DataFrame:
    """What a workbook that travels alone must say of itself."""
    first = pages[0]
    issued = say("page.issued", date=say.date(pages[-1].signature.claimed_time))
    rows = [
        (say("page.title", year=first.made.year), recipe.title),
        (recipe.issuer or first.signature.org, issued),
        *(
            (table.input.dataset, say("page.synthetic"))
            for page in pages
            for table in page.issued.data.tables
            if table.table.description.synthetic
        ),
        *((page.title, text) for page in pages for text in (*page.warnings, *page.caveats)),
        *say.words["column"].items(),
    ]
    return pl.DataFrame(
        [*dict.fromkeys(rows)], [say("workbook.item"), say("workbook.meaning")], orient="row"
    )
