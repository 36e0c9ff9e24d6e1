"""What has changed since the last official forecast, and why."""

import io
import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from yieldledger import (
    DatasetKeyError,
    InputError,
    Signature,
    Workspace,
    fetch_cited,
    fetch_together,
    load_forecast,
    load_model,
    official_forecasts,
    scope_of,
)
from yieldledger.records.csv import unguard_column
from yieldledger.records.zones import zone_key
from yieldledger_chaincode import messages
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.verified import Verified
from yieldledger_ml.evaluation.totals import national_figure
from yieldledger_ml.forecasting import Issued, parsed
from yieldledger_ml.reporting.season import Remainder

_Official = tuple[messages.Entry[messages.Forecast], messages.Entry[messages.Model]]


@dataclass(frozen=True)
class Movement:
    """The national figure, from the last official forecast to this one."""

    forecast: str
    """The id of that forecast."""
    issued: str
    until: str | None
    in_tonnes: bool
    before: float
    after: float
    causes: dict[str, float]
    """`weather`, `corrections`, `figures` (new areas, harvests and zones) and `model`.

    They add up. Where the earlier model can't be run here, `other` has what can't be told apart.
    """

    @classmethod
    def of(cls, issued: Issued, in_tonnes: bool, workspace: Workspace) -> Self | None:
        if not (official := _last_official(issued, workspace)):
            return None
        forecast, model = official
        current, panel = issued.prediction.zones, issued.data.panel
        try:
            steps = [*_steps(issued, official, workspace), ("weather", current, panel)]
        except (InputError, DatasetKeyError):  # It was made elsewhere, or can no longer be read.
            published = _published(load_forecast(workspace, forecast), panel)
            same_zones = current.update(published, "zone")
            steps = [
                ("", published, panel),
                ("figures", same_zones, panel),
                ("other", current, panel),
            ]
        if steps[0][1].is_empty():
            return None
        in_tonnes = in_tonnes and math.isfinite(national_figure(*steps[0][1:], True))
        figures = [national_figure(rows, panel, in_tonnes) for _, rows, panel in steps]
        causes = dict.fromkeys(("weather", "corrections", "figures", "model"), 0.0)
        for (cause, *_), (before, after) in zip(steps[1:], pairwise(figures), strict=True):
            causes[cause] = causes.get(cause, 0) + after - before
        return cls(
            forecast=forecast.id,
            issued=Signature.of(workspace.ledger.local_view(), forecast).claimed_time,
            until=model.body.until,
            in_tonnes=in_tonnes,
            before=figures[0],
            after=figures[-1],
            causes=causes if all(map(math.isfinite, figures)) else {},
        )

    def rounded(self, digits: int) -> dict[str, float]:
        """The causes that show at this precision. The largest takes up the rounding."""
        sizes = {cause: round(size, digits) for cause, size in self.causes.items()}
        if sizes:
            moved = round(self.after, digits) - round(self.before, digits)
            sizes[max(sizes, key=lambda one: abs(self.causes[one]))] += moved - sum(sizes.values())
        return {cause: size for cause, size in sizes.items() if round(size, digits)}


def _last_official(issued: Issued, workspace: Workspace) -> _Official | None:
    """The furthest into the season, short of this one, of those that were published before it."""
    season, target = issued.model.task.season, issued.data.provenance.joining.target

    def progress(until: str | None) -> tuple[int, int]:
        month, day = map(int, until.split("-")) if until else (season.first - 1, 32)
        return (month - season.first) % 12, day

    earlier = []
    for forecast, model in official_forecasts(workspace, target, issued.prediction.year):
        if forecast.id == issued.entry.id:
            break
        if progress(model.body.until) <= progress(season.cut_off):
            earlier.append((forecast, model))
    return max(reversed(earlier), key=lambda one: progress(one[1].body.until), default=None)


def _steps(
    issued: Issued, official: _Official, workspace: Workspace
) -> list[tuple[str, pl.DataFrame, Panel]]:
    """Forecasts that lead from the published one to this one, each with the one cause it adds."""
    (forecast, entry), year, data = official, issued.prediction.year, issued.data
    model = parsed(load_model(workspace, entry.id), workspace)
    cited = {one.dataset: one.batch for one in forecast.body.inputs}
    tables = [table for table in data.tables if table.input.dataset in cited]
    if len(tables) < len(cited):
        tables = fetch_together(cited, scope=scope_of(last_year=year), workspace=workspace)
    now = then = Verified.of(tables, model.task).panel
    if changed := [one for one in forecast.body.inputs if one not in (t.input for t in tables)]:
        same = [table for table in tables if table.input in forecast.body.inputs]
        then = Verified.of([*same, *fetch_cited(changed, workspace)], model.task).panel

    published = _published(load_forecast(workspace, forecast), then)
    steps = [("", published, then)]

    def step(cause: str, forecasts: Array, panel: Panel, zones: pl.DataFrame) -> None:
        rows = pl.DataFrame({"zone": panel.zones, "year": year, "forecast": forecasts})
        steps.append((cause, rows.join(zones, "zone", "semi"), panel))

    current = issued.prediction.zones
    if changed:
        corrected = _corrected(then, now)
        step("corrections", model.ensemble(corrected, year).forecast(), corrected, published)
        ensemble = model.ensemble(now, year)
        earlier = _on_grid_of(now, corrected, corrected.columns(ensemble.predictors), year)
        step("figures", ensemble.predict(earlier[None, :, 0])[0], now, current)
        step("weather", ensemble.forecast(), now, current)

    ensemble, readings = issued.prediction.ensemble, issued.prediction.ensemble.readings
    known, so_far = data.panel.known_in(year), now.known_in(year)
    if model.task.season != issued.model.task.season and known.zones == so_far.zones:
        usual = Remainder(ensemble.predictors, known, so_far).usual()
        readings = np.where(np.isnan(readings), np.nan, usual)
    step("model", ensemble.predict(readings[None])[0], data.panel, current)
    return steps


def _published(file: bytes, panel: Panel) -> pl.DataFrame:
    rows = pl.read_csv(
        io.BytesIO(file), schema_overrides={"zone": pl.String, "forecast": pl.Float64}
    )
    keys = {zone_key(name): key for key, name in zip(panel.zones, panel.names, strict=True)}
    zones = [keys.get(zone_key(name)) for name in unguard_column(rows["zone"])]
    return rows.select("year", "forecast", zone=pl.Series(zones, dtype=pl.String)).drop_nulls()


def _corrected(then: Panel, now: Panel) -> Panel:
    """The cells that were known then, as they stand now."""

    def revised(old: Array, new: Array) -> Array:
        return np.where(np.isnan(old), np.nan, _on_grid_of(then, now, new))

    return replace(
        then,
        reported=revised(then.reported, now.reported),
        area=revised(then.area, now.area),
        values=revised(then.values, now.columns(then.predictors)),
    )


def _on_grid_of(panel: Panel, source: Panel, values: Array, year: int | None = None) -> Array:
    """`values`, which are by the zones and years of `source`, for one year of `panel` or all."""
    places = {zone: place for place, zone in enumerate(source.zones)}
    rows = np.array([places.get(zone, -1) for zone in panel.zones])
    years = panel.years if year is None else np.array([year])
    columns = np.where(np.isin(years, source.years), years - source.first_year, -1)
    margins = [(0, 1), (0, 1), (0, 0)][: values.ndim]
    return np.asarray(np.pad(values, margins, constant_values=np.nan)[np.ix_(rows, columns)])
