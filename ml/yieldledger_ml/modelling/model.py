"""A trained model: its stack, its walk-forward record, and the forecasts that follow from both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from yieldledger.errors import InputError
from yieldledger_ml.arrays import count
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task
from yieldledger_ml.modelling.calibration import CALIBRATION_YEARS, National, calibrate, national
from yieldledger_ml.modelling.settings import Settings
from yieldledger_ml.modelling.stack import Stack
from yieldledger_ml.modelling.walk import MIN_HARVESTS, record_of, testable_years, walk, zone_rows
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.scoring.verdict import Verdict, judge

LAPSED_YEARS = 5
"""A zone with no predictors in a year, and no yield for this long before it, is not forecast."""


@dataclass(frozen=True)
class Outlook:
    """One year's forecasts."""

    zones: pl.DataFrame
    """`walk.zone_rows`, calibrated. `last5` is the zone's normal."""
    national: National
    stale: dict[str, list[str]]
    """For each zone that lacks some, by name, the predictors that were taken as normal."""
    new_zones: list[str]
    """Zones without any yield. They have wide intervals, and no normal to give chances against."""
    lapsed_zones: list[str]


@dataclass(frozen=True)
class Model:
    task: Task
    settings: Settings
    through: int
    """The last year whose yields it has seen."""
    unit: str | None
    stack: Stack
    record: pl.DataFrame
    """`walk.Fold.rows` of its last years: each forecast as it would have been made at the time."""

    @property
    def fair_record(self) -> pl.DataFrame:
        """The record's years that had no say in the settings. Only these are scored."""
        return self.record.filter(pl.col("year") > (self.settings.tuned_through or 0))

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.fair_record)

    def outlook(self, panel: Panel, year: int, level: float = 0.8) -> Outlook:
        self.check_year(year)
        self._check_panel(panel, year)
        inputs = self.stack.inputs(panel, year)
        rows = calibrate(zone_rows(panel, year, self.stack, inputs), self.record, level)
        yields = panel.known_in(year).yields
        lately = yields[:, count(yields, 0) > 0][:, -LAPSED_YEARS:]
        exists = panel.exists_in(year)
        current = exists & ((count(lately, 1) > 0) | ~inputs.missing.all(1))
        names, varying = np.array(panel.names), self.stack.selection.varying
        return Outlook(
            zones=rows.filter(current),
            national=national(rows.filter(current), self.record, level),
            stale={
                panel.names[zone]: [varying[index].name for index in np.flatnonzero(gaps)]
                for zone, gaps in enumerate(inputs.missing)
                if current[zone] and gaps.any()
            },
            new_zones=names[current & (count(yields, 1) == 0)].tolist(),
            lapsed_zones=names[exists & ~current & (count(yields, 1) > 0)].tolist(),
        )

    def check_year(self, year: int) -> None:
        if year <= self.through:
            raise InputError(
                f"{year} is no forecast: the model has seen harvests through {self.through}.",
                f"Forecast a later year, or train with --through {year - 1}.",
            )

    def _check_panel(self, panel: Panel, year: int) -> None:
        if panel.unit != self.unit:
            raise InputError(
                f"The model learnt yields in {self.unit}, and they are now in {panel.unit}.",
                "Train it again.",
            )
        if year <= panel.harvests[0]:
            raise InputError(f"The data no longer has any yield before {year} to forecast from.")
        if year > panel.years[-1] + 1:
            raise InputError(f"The data ends in {panel.years[-1]}, too early to forecast {year}.")


def fit_model(
    panel: Panel,
    task: Task,
    settings: Settings,
    through: int | None = None,
    mapper: Mapper = on_local_cores,
) -> Model:
    """Fit on the yields up to `through`, by default all of them, and keep a record of trials."""
    harvests = [year for year in panel.harvests if through is None or year <= through]
    if len(harvests) <= MIN_HARVESTS:
        raise InputError(
            f"Training needs yields from at least {MIN_HARVESTS + 1} years, "
            f"and there are {len(harvests)}{f' through {through}' if through else ''}."
        )
    last = harvests[-1]
    if last <= (settings.tuned_through or 0):
        raise InputError(
            f"These settings were tuned on the years through {settings.tuned_through}, "
            f"so no harvest through {last} can test them."
        )
    trials = [year for year in testable_years(panel) if year <= last][-CALIBRATION_YEARS:]
    *tried, final = walk(panel, [*trials, last + 1], settings, mapper)
    record = record_of(tried)
    if not (record["harvests"] > 0).any():
        raise InputError("No zone has yields in more than one year, so no forecast can be tested.")
    return Model(task, settings, last, panel.unit, final.stack, record)
