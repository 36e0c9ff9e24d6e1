"""`log_outside`: put a forecast that was made elsewhere on the ledger, to publish and score it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from yieldledger import InputError, ReadOptions, Source, Workspace, log_forecast, log_model, read
from yieldledger.records.boundaries import Boundaries, is_zone_table
from yieldledger.records.csv import frame_csv
from yieldledger.records.table import Table
from yieldledger.storage.files import write_file
from yieldledger_ml.arrays import latest, median
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.slips import gross_slips
from yieldledger_ml.data.task import Task
from yieldledger_ml.data.verified import Provenance, verified
from yieldledger_ml.model import FORMAT, OUTSIDE

_COLUMNS = ("forecast", "lower", "upper", "p_good", "p_below_90", "p_below_75")
_OTHER_UNIT = 5
"""Forecasts that are typically so many times the last harvests, or as far under, are no yields."""


@dataclass(frozen=True)
class OutsideForecast:
    model: str
    year: int
    id: str
    """Of its entry on the ledger."""
    hash: str
    """The SHA-256 of the file."""
    file: Path
    zones: pl.DataFrame
    """The file's rows."""
    provenance: Provenance
    """Of the yields that it will be scored against. Nothing shows what it was made from."""
    checkpoint: str


def log_outside(
    source: Source,
    dataset: str,
    target: str,
    model: str,
    out: str | Path,
    *,
    months: str | None = None,
    until: str | None = None,
    zone_table: str | None = None,
    reading: ReadOptions | None = None,
    workspace: Workspace | None = None,
) -> OutsideForecast:
    """Log one year's forecasts of `target` in `dataset`, and write them to `out` as logged.

    `source` has a zone, a year and a `forecast`, and may have a forecast file's other columns.
    """
    workspace = workspace or Workspace.open()
    name, table = workspace.own(model), _table(source, reading or ReadOptions())
    [year] = table.frame["year"].unique()
    task = Task.of(target, months=months, until=until, zone_table=zone_table)
    data = verified(dataset, task, workspace)
    for one in data.tables:
        table = Boundaries(one.table).align(table) if is_zone_table(one.table) else table
    zones = _rows(table, data.panel, year)

    joining, season = data.provenance.joining, data.task.season
    entry = log_model(
        workspace,
        name,
        {"model.json": msgspec.json.encode({"format": FORMAT, "forecaster": OUTSIDE})},
        target=joining.target,
        inputs=data.provenance.inputs,
        through=year - 1,
        until=season.cut_off,
        months=season.months,
        unused=[column for column in joining.columns.values() if column != joining.target],
        settings={"forecaster": OUTSIDE},
        seed=0,
        libraries={},
        scores={},
    ).entry
    content = frame_csv(zones)
    logged = log_forecast(workspace, entry, year, content, data.provenance.inputs, {})
    write_file(Path(out), content)
    hash, id = logged.entry.body.hash, logged.entry.id
    return OutsideForecast(
        name, year, id, hash, Path(out), zones, data.provenance, logged.checkpoint
    )


def _table(source: Source, options: ReadOptions) -> Table:
    [first, *others] = (one.table for one in read(source, options))
    frame = first.frame
    if frame.schema.get("forecast") != pl.Float64:
        raise InputError("outside-lacks-forecast", columns=list(first.description.attributes))
    if others or frame["year"].n_unique() != 1 or frame["year"][0] is None or any(frame["period"]):
        raise InputError("outside-not-one-year")
    return first


def _rows(table: Table, panel: Panel, year: int) -> pl.DataFrame:
    """In a forecast file's columns, with the zones spelt as the yields spell them."""
    given = [name for name in _COLUMNS if table.frame.schema.get(name) == pl.Float64]
    rows = table.frame.select("zone", "year", *given).drop_nulls("forecast").sort("zone")
    rows = rows.with_columns(
        pl.lit(None, pl.Float64).alias(one) for one in _COLUMNS if one not in given
    )
    if unknown := sorted({*rows["zone"]} - {*panel.zones}):
        raise InputError("outside-zones-unknown", zones=[table.names[key] for key in unknown[:12]])
    forecast, chances = pl.col("forecast"), pl.col(_COLUMNS[3:])
    faults = forecast < 0, forecast < pl.col("lower"), forecast > pl.col("upper")
    for zone in rows.filter(pl.any_horizontal(*faults, ~chances.is_between(0, 1)))["zone"][:1]:
        raise InputError("outside-row-impossible", zone=table.names[zone])

    history = panel.known_in(year).yields
    harvests = dict(zip(panel.zones, latest(history), strict=True))
    last = np.array([harvests[zone] or np.nan for zone in rows["zone"]])
    ratio = float(median(rows["forecast"].to_numpy() / last))
    if ratio > _OTHER_UNIT or ratio < 1 / _OTHER_UNIT:
        raise InputError("outside-other-unit", ratio=ratio, unit=panel.unit)
    places = [panel.zones.index(zone) for zone in rows["zone"]]
    history[places, -1] = rows["forecast"]
    slips = gross_slips(history, adds_up=panel.adds_up)[places, -1]
    for zone, value in rows.filter(slips).select("zone", "forecast").head(1).rows():
        raise InputError("outside-slip", zone=table.names[zone], value=value)
    names = pl.col("zone").replace_strict(panel.zones, panel.names)
    return rows.select(names, "year", *_COLUMNS)
