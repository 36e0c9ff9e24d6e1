"""`explain`: verify a model and its data, and write its attributions and diagnostics."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger.errors import InputError
from yieldledger.records.csv import frame_csv
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import write_file
from yieldledger.workspace import Workspace
from yieldledger_ml.data.verified import Provenance
from yieldledger_ml.explaining import charts, diagnostics
from yieldledger_ml.explaining.attributions import attribute
from yieldledger_ml.explaining.canvas import Canvas
from yieldledger_ml.explaining.drivers import Breakdown, drivers_matter
from yieldledger_ml.explaining.stability import stability, trials
from yieldledger_ml.forecasting import open_model
from yieldledger_ml.scoring.scores import PARTS, comparable, score
from yieldledger_ml.scoring.verdict import Verdict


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
    provenance: Provenance
    checkpoint: str


def explain(
    model: str,
    year: int,
    out: str | Path,
    *,
    zone: str | None = None,
    workspace: Workspace | None = None,
) -> Explanation:
    """Explain a logged model's forecast of `year`, in data files and plots in the folder `out`.

    `zone` gets a plot of its own. By default, that is the zone whose season costs it most.
    """
    stored, fitted, data = open_model(model, year, workspace or Workspace.open())
    rows = fitted.outlook(data.panel, year).zones
    chosen = None if zone is None else _name_of(zone, rows)
    breakdown = Breakdown.of(fitted.stack, data.panel, year, rows["zone"].to_list())
    found = attribute(fitted.stack, breakdown, rows["name"], year)
    refits = trials(fitted, data.panel, year, rows["zone"])
    tables = {
        **vars(found),
        "importance": found.importance,
        "variables": found.variables,
        "agreement": found.agreement,
        "stability": stability(refits),
    }
    record = comparable(fitted.fair_record).select(
        pl.col("name").alias("zone"), "year", "observed", *PARTS
    )
    plotted = {"refits": refits, "record": record, "scores": score(fitted.fair_record)}
    for name, table in (tables | plotted).items():
        write_file(Path(out, f"{name}.csv"), frame_csv(table))

    matter = drivers_matter(fitted.verdict)
    canvas = Canvas(Path(out), year, fitted.unit, data.synthetic, matter)
    charts.draw(canvas, found, refits, chosen)
    diagnostics.draw(canvas, record, plotted["scores"])
    return Explanation(
        model=stored.entry.subject,
        year=year,
        unit=fitted.unit,
        folder=Path(out),
        **tables,
        verdict=fitted.verdict,
        drivers_matter=matter,
        provenance=data.provenance,
        checkpoint=data.checkpoint,
    )


def _name_of(zone: str, rows: pl.DataFrame) -> str:
    names = rows.filter(zone=zone_key(zone))["name"]
    if names.is_empty():
        some = ", ".join(rows["name"].head(12))
        raise InputError(f"No zone called {zone} is forecast.", f"Its zones include: {some}.")
    return str(names[0])
