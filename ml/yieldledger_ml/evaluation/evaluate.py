"""`evaluate`: verify the inputs, and score a forecaster year by year. It logs nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl

from yieldledger import Workspace
from yieldledger.records.csv import frame_csv
from yieldledger.storage.files import write_file
from yieldledger_ml.data.task import Exclusion
from yieldledger_ml.data.verified import Provenance
from yieldledger_ml.evaluation.backtest import Backtest, backtest
from yieldledger_ml.evaluation.calibration import check_level, published
from yieldledger_ml.evaluation.experiment import Experiment, ExperimentOptions
from yieldledger_ml.forecasters.naive import check_discreet
from yieldledger_ml.notebook import ranges, sheet
from yieldledger_ml.parallel import Mapper, on_local_cores


@dataclass(frozen=True)
class Evaluation(Backtest):
    predictions: pl.DataFrame
    """A forecast file's columns, and `observed`."""
    withheld: str | None
    """The dataset whose yields were left out of the file, as they may not be published."""
    unit: str | None
    exclusions: tuple[Exclusion, ...]
    provenance: Provenance
    checkpoint: str

    def _repr_html_(self) -> str:
        title = f"All zones, each year forecast from those before it ({self.unit or 'no unit'})"
        plot = ranges(self.national, "year", title, self.provenance.joining.synthetic)
        tables = {
            "Scores": self.overall,
            "Bad years": self.bad_years,
            "Shortfalls": self.shortfalls,
        }
        return sheet(self.verdict.sentences, tables, plot)


def evaluate(
    datasets: Experiment | str | Iterable[str],
    target: str | None = None,
    *,
    predictions: str | Path | None = None,
    level: float = 0.8,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[ExperimentOptions],
) -> Evaluation:
    """Forecast each of the last `test_years` (up to ten by default) from the years before it."""
    check_level(level)
    experiment = Experiment.of(datasets, target, **options)
    data = experiment.verified(workspace)
    if predictions is not None:
        check_discreet(experiment.forecaster, data.withheld_target)
    years = experiment.years(data.panel)
    rows, scores = backtest(data.panel, experiment.forecaster, years, level, mapper)
    table = published(rows).with_columns(rows["observed"])
    if predictions is not None:
        shown = table.with_columns(observed=None) if data.withheld_target else table
        write_file(Path(predictions), frame_csv(shown))
    return Evaluation(
        **vars(scores),
        predictions=table,
        withheld=None if predictions is None else data.withheld_target,
        unit=data.panel.unit,
        exclusions=data.task.exclusions,
        provenance=data.provenance,
        checkpoint=data.checkpoint,
    )
