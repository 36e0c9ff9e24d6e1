"""`forecast`: verify the model and today's data, forecast a year, and log the file."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger.datasets.fetch import fetch_together, scope_of
from yieldledger.records.csv import frame_csv
from yieldledger.runs.artifacts import StoredModel, load_model, log_forecast
from yieldledger.storage.files import write_file
from yieldledger.workspace import Workspace
from yieldledger_chaincode import messages
from yieldledger_ml.data.verified import Provenance, Verified
from yieldledger_ml.modelling.calibration import National, check_level, published
from yieldledger_ml.modelling.model import Model, Outlook
from yieldledger_ml.modelling.model_files import from_files
from yieldledger_ml.scoring.verdict import Verdict


@dataclass(frozen=True)
class Forecast:
    model: str
    year: int
    id: str
    """Of its entry on the ledger."""
    hash: str
    """The SHA-256 of the file."""
    file: Path | None
    zones: pl.DataFrame
    """The file's rows."""
    unit: str | None
    level: float
    national: National
    stale: dict[str, list[str]]
    new_zones: list[str]
    lapsed_zones: list[str]
    verdict: Verdict
    provenance: Provenance
    checkpoint: str


@dataclass(frozen=True)
class Issued:
    """A logged forecast, with the checked model and data that it came from."""

    forecast: Forecast
    entry: messages.Entry[messages.Forecast]
    model: Model
    data: Verified
    outlook: Outlook


def forecast(
    model: str,
    year: int,
    *,
    out: str | Path | None = None,
    level: float = 0.8,
    workspace: Workspace | None = None,
) -> Forecast:
    """Forecast `year` with a logged model. The file is on the ledger before it is written."""
    return issue(model, year, out, level, workspace or Workspace.open()).forecast


def issue(
    model: str, year: int, out: str | Path | None, level: float, workspace: Workspace
) -> Issued:
    check_level(level)
    stored, fitted, data = open_model(model, year, workspace)
    outlook = fitted.outlook(data.panel, year, level)
    zones = published(outlook.zones)
    content = frame_csv(zones)
    inputs = data.provenance.inputs
    logged = log_forecast(workspace, stored.entry, year, content, inputs, {"level": level})
    if out is not None:
        write_file(Path(out), content)
    made = Forecast(
        model=stored.entry.subject,
        year=year,
        id=logged.entry.id,
        hash=logged.entry.body.hash,
        file=None if out is None else Path(out),
        zones=zones,
        unit=fitted.unit,
        level=level,
        national=outlook.national,
        stale=outlook.stale,
        new_zones=outlook.new_zones,
        lapsed_zones=outlook.lapsed_zones,
        verdict=fitted.verdict,
        provenance=data.provenance,
        checkpoint=logged.checkpoint,
    )
    return Issued(made, logged.entry, fitted, data, outlook)


def open_model(name: str, year: int, workspace: Workspace) -> tuple[StoredModel, Model, Verified]:
    """A logged model, with its datasets as they stand now, up to `year`. All of it is checked."""
    stored = load_model(workspace, name)
    model = from_files(stored.files)
    model.check_year(year)
    datasets = [cited.dataset for cited in stored.entry.body.inputs]
    tables = fetch_together(datasets, scope=scope_of(last_year=year), workspace=workspace)
    return stored, model, Verified.of(tables, model.task)
