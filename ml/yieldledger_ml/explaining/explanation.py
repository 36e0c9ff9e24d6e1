"""`explain`: verify a model and its data, and write its attributions and diagnostics."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger import InputError, Workspace
from yieldledger.records.zones import zone_key
from yieldledger_ml.data.verified import Provenance
from yieldledger_ml.evaluation.scores import comparable, score
from yieldledger_ml.evaluation.verdict import Verdict
from yieldledger_ml.explaining import charts, diagnostics
from yieldledger_ml.explaining.attributions import attribute
from yieldledger_ml.explaining.drivers import Drivers, drivers_matter
from yieldledger_ml.explaining.stability import stability, trials
from yieldledger_ml.forecasting import open_model
from yieldledger_ml.tables import save


@dataclass(frozen=True)
class Explanation:
    """Each table is also a CSV file of its name in `folder`. docs/explaining.md has the columns."""

    model: str
    year: int
    unit: str | None
    folder: Path
    zones: pl.DataFrame
    effects: pl.DataFrame
    importance: pl.DataFrame
    variables: pl.DataFrame
    saliency: pl.DataFrame
    agreement: pl.DataFrame
    stability: pl.DataFrame
    verdict: Verdict
    drivers_matter: bool
    """False where the predictors have shown no skill: the effects may then be noise."""
    withheld: list[str]
    """The datasets whose values were left out of the files, as they may not be published."""
    provenance: Provenance
    checkpoint: str


def explain(
    model: str,
    year: int,
    out: str | Path,
    *,
    zone: str | None = None,
    forecaster: object = None,
    workspace: Workspace | None = None,
) -> Explanation:
    """Explain a logged model's forecast of `year`, in data files and plots in the folder `out`.

    `zone` gets a plot of its own. By default, that is the zone whose season costs it most.
    """
    stored, fitted, data = open_model(model, year, workspace or Workspace.open(), forecaster)
    prediction = fitted.predict(data.panel, year)
    rows, keys = prediction.zones, prediction.zones["zone"].to_list()
    chosen = None if zone is None else _name_of(zone, rows)
    found = attribute(Drivers.of(prediction.ensemble, keys), rows["name"])
    refits = trials(fitted, data.panel, year, keys)
    summaries = {name: getattr(found, name) for name in ("importance", "variables", "agreement")}
    tables = {
        name: _of_stack(table)
        for name, table in (vars(found) | summaries | {"stability": stability(refits)}).items()
    }
    record = comparable(fitted.fair_record).select(
        pl.col("name").alias("zone"), "year", "observed", *fitted.parts
    )
    scores = score(fitted.fair_record, fitted.parts)
    told = [one.name for one in prediction.ensemble.predictors if data.may_show(one)]
    effects = tables["effects"].with_columns(
        pl.when(pl.col("driver").is_in(told)).then("departure")
    )
    files = tables | {"effects": effects, "refits": _of_stack(refits), "scores": scores}
    save(out, files | ({} if data.withheld_target else {"record": record}))

    matter = drivers_matter(prediction.verdict)
    canvas = charts.Canvas(Path(out), year, fitted.unit, data.synthetic, matter)
    if len(found.effects):
        charts.draw(canvas, found, refits, chosen)
    diagnostics.draw(canvas, record, scores, shows_yields=not data.withheld_target)
    return Explanation(
        model=stored.entry.subject,
        year=year,
        unit=fitted.unit,
        folder=Path(out),
        **tables,
        verdict=prediction.verdict,
        drivers_matter=matter,
        withheld=data.withheld,
        provenance=data.provenance,
        checkpoint=data.checkpoint,
    )


def _of_stack(table: pl.DataFrame) -> pl.DataFrame:
    """As in tables of scores, `stack` names the forecaster's own forecast."""
    return table.select(pl.lit("stack").alias("model"), pl.all())


def _name_of(zone: str, rows: pl.DataFrame) -> str:
    names = rows.filter(zone=zone_key(zone))["name"]
    if names.is_empty():
        raise InputError("zone-not-forecast", zone=zone, some=rows["name"].head(12).to_list())
    return str(names[0])
