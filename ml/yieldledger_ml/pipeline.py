"""`run`: from a file and an empty folder to a logged forecast and its report."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from yieldledger import (
    InputError,
    Preview,
    ReadOptions,
    Source,
    StoredFederation,
    Workspace,
    certify,
    init,
    verify,
    verifying_once,
)
from yieldledger.records.cells import label
from yieldledger.records.zones import zone_key
from yieldledger_chaincode.messages import Version
from yieldledger_ml.arrays import spread
from yieldledger_ml.data.columns import find_column
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task, TaskOptions
from yieldledger_ml.data.verified import verified
from yieldledger_ml.evaluation.calibration import check_level
from yieldledger_ml.evaluation.experiment import chosen
from yieldledger_ml.evaluation.walk import MIN_HARVESTS
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings
from yieldledger_ml.forecasting import LoggedForecast, issue
from yieldledger_ml.reporting import Lang
from yieldledger_ml.reporting.report import Writer, WrittenReport
from yieldledger_ml.training import Training, train


@dataclass(frozen=True)
class Run:
    certified: Preview
    held_out: bool
    """True where the year that was forecast has yields already, which the model was not shown."""
    training: Training
    forecast: LoggedForecast
    report: WrittenReport
    checkpoint: str

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def run(
    source: Source,
    target: str,
    out: str | Path,
    *,
    year: int | None = None,
    dataset: str | None = None,
    reason: str | None = None,
    level: float = 0.8,
    lang: Lang = "en",
    geojson: str | Path | None = None,
    settings: Settings = DEFAULTS,
    forecaster: object = None,
    federation: StoredFederation | None = None,
    reading: ReadOptions | None = None,
    approve: Callable[[list[Preview]], bool] = lambda previews: True,
    workspace: Workspace | None = None,
    **options: Unpack[TaskOptions],
) -> Run:
    """Certify a file or frame, train on it verified, and write `forecast.csv` and `report.html`.

    The dataset and the model take the file's name unless `dataset` gives one. Where there is no
    workspace, one is made in the current folder. It stops if the dataset holds more than the file.
    """
    check_level(level)
    task, files = Task.of(target, **options), [Path(out, "forecast.csv"), Path(out, "report.html")]
    chosen(forecaster, settings, federation.content if federation else None)
    workspace = workspace or Workspace.find() or init("local")
    writer, name = Writer(lang, geojson, files, workspace), dataset or _name_of(source)

    def require_whole(certified: str) -> None:
        if workspace.ledger.view().latest(Version, certified):
            [found] = verify(source, name, options=reading, workspace=workspace).datasets
            if lacking := [label(one.zone, one.year) for one in found.left_out]:
                raise InputError(
                    "file-lacks-certified",
                    dataset=certified,
                    count=len(lacking),
                    records=lacking[:5],
                )

    def check(previews: list[Preview]) -> bool:  # A slip in the command must leave no trace.
        if len(previews) > 1:
            raise InputError("run-takes-one-crop")
        find_column({name: name for name in previews[0].description.attributes}, target)
        require_whole(previews[0].dataset)
        approved = approve(previews)
        workspace.ledger.expire()
        return approved

    with verifying_once(workspace):
        [certified] = certify(
            source,
            name,
            reason=reason,
            options=reading,
            approve=check,
            workspace=workspace,
        ).datasets
        if certified.revised:  # A record that was changed shows what else it lacks only now.
            require_whole(certified.dataset)
        name = certified.dataset
        panel = verified(name, task, workspace).panel
        year = year or _year_to_forecast(panel)
        training = train(
            name,
            target,
            name,
            through=year - 1,
            forecaster=forecaster,
            federation=federation,
            settings=settings,
            workspace=workspace,
            **options,
        )
        issued = issue(training.id, year, files[0], level, workspace, forecaster, writer.outlines)
        written = writer.report(issued, files[1])
    held_out = year in panel.harvests
    return Run(certified, held_out, training, issued.forecast, written, written.checkpoint)


def _year_to_forecast(panel: Panel) -> int:
    """The coming season, unless there are predictors and it has none: then the last harvest."""
    harvests = panel.harvests
    if panel.open_year or not (spread(panel.values, 1) > 0).any():
        return panel.open_year or harvests[-1] + 1
    if len(harvests) <= MIN_HARVESTS + 1:
        raise InputError(
            "holding-out-leaves-too-few",
            year=harvests[-1],
            left=len(harvests) - 1,
            least=MIN_HARVESTS + 1,
            following=harvests[-1] + 1,
        )
    return harvests[-1]


def _name_of(source: Source) -> str:
    stem = Path(source).stem if isinstance(source, str | Path) else ""
    return "_".join(re.findall("[a-z0-9]+", zone_key(stem)))[:60] or "panel"
