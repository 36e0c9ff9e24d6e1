"""`run` and `demo`: from a file and an empty folder to a logged forecast and its report."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from yieldledger.datasets.certify import certify
from yieldledger.datasets.planning import Preview
from yieldledger.errors import InputError
from yieldledger.reading import ReadOptions, Source
from yieldledger.records.csv import frame_csv
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import write_file
from yieldledger.workspace import HOME, Workspace
from yieldledger.workspace.founding import init
from yieldledger_ml.data.assembly import find_column
from yieldledger_ml.data.synthetic import senegal
from yieldledger_ml.data.task import Task, TaskOptions
from yieldledger_ml.data.verified import verified
from yieldledger_ml.evaluation.calibration import check_level
from yieldledger_ml.evaluation.experiment import chosen
from yieldledger_ml.evaluation.walk import MIN_HARVESTS
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings
from yieldledger_ml.forecasting import Forecast, issue
from yieldledger_ml.reporting import Lang
from yieldledger_ml.reporting.report import Report, Writer
from yieldledger_ml.training import Training, train


@dataclass(frozen=True)
class Run:
    certified: Preview
    held_out: bool
    """True where the year that was forecast has yields already, which the model was not shown."""
    training: Training
    forecast: Forecast
    report: Report
    checkpoint: str


def run(
    source: Source,
    target: str,
    out: str | Path,
    *,
    dataset: str | None = None,
    reason: str | None = None,
    level: float = 0.8,
    lang: Lang = "en",
    geojson: str | Path | None = None,
    settings: Settings = DEFAULTS,
    forecaster: object = None,
    reading: ReadOptions | None = None,
    approve: Callable[[list[Preview]], bool] = lambda previews: True,
    workspace: Workspace | None = None,
    **options: Unpack[TaskOptions],
) -> Run:
    """Certify a file or frame, train on it verified, and write `forecast.csv` and `report.html`.

    The dataset and the model take the file's name unless `dataset` gives one. Where there is no
    workspace, one is made in the current folder.
    """
    check_level(level)
    task, writer = Task.of(target, **options), Writer(lang, geojson)
    chosen(forecaster, settings)
    workspace = workspace or Workspace.find() or init("local")

    def check(previews: list[Preview]) -> bool:  # A slip in the command must leave no trace.
        if len(previews) > 1:
            raise InputError("`run` takes one crop and season.", "Choose with --crop or --only.")
        find_column({name: name for name in previews[0].description.attributes}, target)
        return approve(previews)

    [certified] = certify(
        source,
        dataset or _name_of(source),
        reason=reason,
        options=reading,
        approve=check,
        workspace=workspace,
    ).datasets
    name = certified.dataset
    panel = verified(name, task, workspace).panel
    year = panel.open_year or _year_to_hold_out(panel.harvests)
    training = train(
        name,
        target,
        name,
        through=year - 1,
        forecaster=forecaster,
        settings=settings,
        workspace=workspace,
        **options,
    )
    issued = issue(training.id, year, Path(out, "forecast.csv"), level, workspace)
    written = writer.write(issued, Path(out, "report.html"), workspace)
    held_out = year in panel.harvests
    return Run(certified, held_out, training, issued.forecast, written, written.checkpoint)


def demo(out: str | Path, *, lang: Lang = "en") -> Run:
    """Run on a synthetic panel of Senegal's departments, in a workspace of its own in `out`."""
    file = Path(out, "synthetic_senegal_millet.csv")
    write_file(file, frame_csv(senegal()))
    workspace = Workspace.open(out) if Path(out, HOME).is_dir() else init("demo", out)
    reading = ReadOptions(crop="millet", synthetic=True)
    return run(file, "yield_t_ha", out, lang=lang, reading=reading, workspace=workspace)


def _year_to_hold_out(harvests: list[int]) -> int:
    if len(harvests) <= MIN_HARVESTS + 1:
        raise InputError(
            f"No year after {harvests[-1]} has predictors, so that one is held out, which leaves "
            f"{len(harvests) - 1} of the {MIN_HARVESTS + 1} years of yields that training needs.",
            "Add earlier years, or next season's predictors.",
        )
    return harvests[-1]


def _name_of(source: Source) -> str:
    stem = Path(source).stem if isinstance(source, str | Path) else ""
    return "_".join(re.findall("[a-z0-9]+", zone_key(stem)))[:60] or "panel"
