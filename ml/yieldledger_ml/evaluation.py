"""`evaluate`: verify the inputs, and score the model year by year. It logs nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl

from yieldledger.records.csv import frame_csv
from yieldledger.storage.files import write_file
from yieldledger.workspace import Workspace
from yieldledger_ml.data.task import Exclusion, Task, TaskOptions
from yieldledger_ml.data.verified import Provenance, verified
from yieldledger_ml.modelling.calibration import check_level, published
from yieldledger_ml.modelling.settings import DEFAULTS, Settings
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.scoring.backtest import Backtest, backtest


@dataclass(frozen=True)
class Evaluation(Backtest):
    predictions: pl.DataFrame
    """A forecast file's columns, and `observed`."""
    unit: str | None
    exclusions: tuple[Exclusion, ...]
    provenance: Provenance
    checkpoint: str


def evaluate(
    datasets: str | Iterable[str],
    target: str,
    *,
    test_years: int | None = None,
    predictions: str | Path | None = None,
    level: float = 0.8,
    settings: Settings = DEFAULTS,
    as_of: int | None = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
    **options: Unpack[TaskOptions],
) -> Evaluation:
    """Forecast each of the last `test_years` (up to ten by default) from the years before it."""
    check_level(level)
    task = Task.of(target, **options)
    data = verified(datasets, task, workspace, as_of=as_of)
    rows, scores = backtest(data.panel, test_years, settings, level, mapper)
    table = published(rows).with_columns(rows["observed"])
    if predictions is not None:
        write_file(Path(predictions), frame_csv(table))
    return Evaluation(
        **vars(scores),
        predictions=table,
        unit=data.panel.unit,
        exclusions=task.exclusions,
        provenance=data.provenance,
        checkpoint=data.checkpoint,
    )
