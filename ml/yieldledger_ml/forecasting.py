"""`forecast`: verify the model and today's data, forecast a year, and log the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from yieldledger import (
    StoredModel,
    VerificationError,
    Workspace,
    YieldLedgerError,
    fetch_together,
    load_model,
    log_forecast,
    scope_of,
)
from yieldledger.records.csv import frame_csv
from yieldledger.storage.files import write_file
from yieldledger_chaincode import messages
from yieldledger_ml.data.verified import Provenance, Verified
from yieldledger_ml.evaluation.calibration import check_level, published
from yieldledger_ml.evaluation.totals import National
from yieldledger_ml.evaluation.verdict import Verdict
from yieldledger_ml.exports import forecast_file, hand_out, is_csv, read_map, zones_on
from yieldledger_ml.forecasters.naive import check_discreet
from yieldledger_ml.model import Prediction, TrainedModel
from yieldledger_ml.notebook import ranges, sheet

if TYPE_CHECKING:
    from yieldledger_ml.outlines import Outlines


@dataclass(frozen=True)
class LoggedForecast:
    model: str
    year: int
    id: str
    """Of its entry on the ledger."""
    hash: str
    """The SHA-256 of its CSV file."""
    file: Path | None
    zones: pl.DataFrame
    """That file's rows."""
    unit: str | None
    level: float
    national: National
    stale: dict[str, list[str]]
    new_zones: list[str]
    lapsed_zones: list[str]
    verdict: Verdict
    """From back-tests that lacked the readings which this forecast lacks."""
    provenance: Provenance
    checkpoint: str

    def _repr_html_(self) -> str:
        zones = self.zones.sort("p_below_90", descending=True, nulls_last=True)
        title = f"{self.model}, {self.year}: the zones most at risk ({self.unit or 'no unit'})"
        plot = ranges(zones, "zone", title, self.provenance.joining.synthetic)
        return sheet(self.verdict.sentences, {"Zones": zones}, plot)


@dataclass(frozen=True)
class Issued:
    """A logged forecast, with the checked model and data that it came from."""

    forecast: LoggedForecast
    entry: messages.Entry[messages.Forecast]
    model: TrainedModel
    data: Verified
    prediction: Prediction


def forecast(
    model: str,
    year: int,
    *,
    out: str | Path | None = None,
    level: float = 0.8,
    forecaster: object = None,
    geojson: str | Path | None = None,
    workspace: Workspace | None = None,
) -> LoggedForecast:
    """Forecast `year` with a logged model. The file is on the ledger before it is written.

    `out` is CSV, or else `.xlsx` or `.geojson` with totals too. `geojson` has the zones' outlines.
    `forecaster` is the analyst's estimator again, for a model that needs its code.
    """
    workspace = workspace or Workspace.open()
    if out is None or is_csv(Path(out), with_map=geojson is not None):
        return issue(model, year, out, level, workspace, forecaster).forecast
    outlines = read_map(geojson if Path(out).suffix.lower() == ".geojson" else None)
    issued = issue(model, year, None, level, workspace, forecaster, outlines)
    content = forecast_file(issued.prediction.totals, issued.data, level, issued.entry, outlines)
    [logged] = hand_out({Path(out): content}, [issued.entry], workspace)
    return replace(issued.forecast, file=Path(out), checkpoint=logged.checkpoint)


def issue(
    model: str,
    year: int,
    out: str | Path | None,
    level: float,
    workspace: Workspace,
    forecaster: object = None,
    outlines: "Outlines | None" = None,
) -> Issued:
    """Nothing is logged if `outlines` has none of the zones."""
    check_level(level)
    stored, fitted, data = open_model(model, year, workspace, forecaster)
    zones_on(outlines, [data.panel])
    with distrusting(stored):
        prediction = fitted.predict(data.panel, year, level)
    return log_prediction(prediction, fitted, stored.entry, data, workspace, out)


def log_prediction(
    prediction: Prediction,
    model: TrainedModel,
    entry: messages.Entry[messages.Model],
    data: Verified,
    workspace: Workspace,
    out: str | Path | None = None,
) -> Issued:
    """Log what `model`, whose entry is `entry`, forecast from `data`. Then write it to `out`."""
    zones, year, level = published(prediction.zones), prediction.year, prediction.level
    content = frame_csv(zones)
    inputs = data.provenance.inputs
    naive = prediction.verdict.naive  # The model's entry claims what it does with every reading.
    facts = {"level": level, "skill": round(naive.skill, 3), "verdict": naive.outcome}
    logged = log_forecast(workspace, entry, year, content, inputs, facts)
    if out is not None:
        write_file(Path(out), content)
    made = LoggedForecast(
        model=entry.subject,
        year=year,
        id=logged.entry.id,
        hash=logged.entry.body.hash,
        file=None if out is None else Path(out),
        zones=zones,
        unit=model.unit,
        level=level,
        national=prediction.national,
        stale=prediction.stale,
        new_zones=prediction.new_zones,
        lapsed_zones=prediction.lapsed_zones,
        verdict=prediction.verdict,
        provenance=data.provenance,
        checkpoint=logged.checkpoint,
    )
    return Issued(made, logged.entry, model, data, prediction)


def open_model(
    name: str, year: int, workspace: Workspace, forecaster: object = None
) -> tuple[StoredModel, TrainedModel, Verified]:
    """A logged model, with its datasets as they stand now, up to `year`. All of it is checked."""
    stored = load_model(workspace, name)
    model = parsed(stored, workspace, forecaster)
    model.check_year(year)
    datasets = [cited.dataset for cited in stored.entry.body.inputs]
    tables = fetch_together(datasets, scope=scope_of(last_year=year), workspace=workspace)
    data = Verified.of(tables, model.task)
    check_discreet(model.forecaster, data.withheld_target)
    return stored, model, data


def parsed(stored: StoredModel, workspace: Workspace, forecaster: object = None) -> TrainedModel:
    with distrusting(stored):
        return TrainedModel.from_files(
            stored.files, forecaster, own=stored.entry.org == workspace.org
        )


@contextmanager
def distrusting(stored: StoredModel) -> Iterator[None]:
    """Its files match the ledger, but their author chose them, and they may be anything."""
    try:
        yield
    except (YieldLedgerError, ImportError):
        raise
    except Exception as error:  # Several libraries parse them, and each has errors of its own.
        model = stored.entry.subject
        raise VerificationError("not-a-model", model=model, reason=repr(error)) from error
