"""A trained model: its forecaster's files, its walk-forward record, and what follows from both."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import msgspec
import numpy as np
import polars as pl
import safetensors.numpy

from yieldledger import SHARED_MODEL, InputError
from yieldledger_ml.arrays import count
from yieldledger_ml.data.guards import Selection, select
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task
from yieldledger_ml.evaluation.calibration import CALIBRATION_YEARS
from yieldledger_ml.evaluation.experiment import chosen
from yieldledger_ml.evaluation.information import Arrivals, as_informed, calibrate_informed
from yieldledger_ml.evaluation.scores import parts_of
from yieldledger_ml.evaluation.totals import National, Totals
from yieldledger_ml.evaluation.verdict import Verdict, judge
from yieldledger_ml.evaluation.walk import (
    MIN_HARVESTS,
    Fold,
    Walk,
    record_of,
    testable_years,
    zone_rows,
)
from yieldledger_ml.forecasters.base import Files, Forecaster
from yieldledger_ml.forecasters.boosters import BOOSTERS
from yieldledger_ml.forecasters.ensemble import Ensemble
from yieldledger_ml.forecasters.registry import named, shared_model, with_members
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings
from yieldledger_ml.parallel import Mapper, on_local_cores

FORMAT = 2
OUTSIDE = "outside"
"""What stands for the forecaster of a forecast that was made elsewhere."""
LAPSED_YEARS = 5
"""A zone with no predictors in a year, and no yield for this long before it, is not forecast."""


@dataclass(frozen=True)
class Prediction:
    """One year's forecasts, and the back-tests that had the same information."""

    year: int
    level: float
    zones: pl.DataFrame
    """`walk.zone_rows`, calibrated. `last5` is the zone's normal."""
    totals: Totals
    stale: dict[str, list[str]]
    """For each zone that lacks some, by name, the predictors that were taken as normal."""
    new_zones: list[str]
    """Zones without any yield. They have wide intervals, and no normal to give chances against."""
    lapsed_zones: list[str]
    ensemble: Ensemble
    record: pl.DataFrame
    """`TrainedModel.record`, as it would be if each zone had always lacked what it lacks now."""
    fair_record: pl.DataFrame
    verdict: Verdict

    @property
    def national(self) -> National:
        return self.totals.national

    @property
    def weights(self) -> dict[str, float]:
        return self.ensemble.weights


class _ModelHeader(msgspec.Struct):
    format: int
    forecaster: str = ""


class _Manifest(_ModelHeader, kw_only=True):
    """`model.json`. The defaults are for format 1."""

    task: Task
    settings: Settings
    through: int
    unit: str | None
    selection: Selection
    members: tuple[str, ...] = ("linear", *BOOSTERS, "network")
    weights: dict[str, float] = msgspec.field(default_factory=dict, name="member_weights")
    arrivals: Arrivals = Arrivals(((),), (None,))


@dataclass(frozen=True)
class TrainedModel:
    task: Task
    forecaster: Forecaster
    settings: Settings
    through: int
    """The last year whose yields it has seen."""
    unit: str | None
    selection: Selection
    files: Files
    """What the forecaster learnt. Every forecast is made from these, stored or not."""
    members: tuple[str, ...]
    weights: dict[str, float]
    arrivals: Arrivals
    record: pl.DataFrame
    """`walk.Fold.rows` of its last years: each forecast as it would have been made at the time."""
    format: int = FORMAT

    @property
    def fair_record(self) -> pl.DataFrame:
        """The record's years that had no say in the settings. Only these are scored."""
        return self._fair(self.record)

    @property
    def parts(self) -> list[str]:
        """The record's columns of forecasts."""
        return parts_of(self.record, self.members)

    @cached_property
    def verdict(self) -> Verdict:
        """With all of each year's readings. A forecast that has fewer has a verdict of its own."""
        return judge(self.fair_record)

    def ensemble(self, panel: Panel, year: int) -> Ensemble:
        """Levels and normals come from the panel's years before `year`, as they stand."""
        return Ensemble.from_files(self.forecaster, self.files, self.selection, panel, year)

    def predict(self, panel: Panel, year: int, level: float = 0.8) -> Prediction:
        self.check_year(year)
        self._check_panel(panel, year)
        ensemble = self.ensemble(panel, year)
        missing, yields = np.isnan(ensemble.readings), ensemble.known.yields
        lately = yields[:, count(yields, 0) > 0][:, -LAPSED_YEARS:]
        exists, names = panel.exists_in(year), np.array(panel.names)
        current = exists & ((count(lately, 1) > 0) | ~missing.all(1))
        lacking = self.arrivals.lacking(ensemble.predictors, ensemble.readings)
        rows = calibrate_informed(zone_rows(ensemble), self.record, lacking, level).filter(current)
        record = as_informed(self.record, rows["zone"].to_list(), lacking[current])
        return Prediction(
            year=year,
            level=level,
            zones=rows,
            totals=Totals(rows, record, panel, level),
            stale={
                panel.names[zone]: [ensemble.predictors[at].name for at in np.flatnonzero(gaps)]
                for zone, gaps in enumerate(missing)
                if current[zone] and gaps.any()
            },
            new_zones=names[current & (count(yields, 1) == 0)].tolist(),
            lapsed_zones=names[exists & ~current & (count(yields, 1) > 0)].tolist(),
            ensemble=ensemble,
            record=record,
            fair_record=self._fair(record),
            verdict=judge(self._fair(record)),
        )

    def reseeded(self, seed: int) -> Forecaster:
        """Its forecaster under another seed."""
        given = getattr(self.forecaster, "regressor", self.forecaster.name)
        settings = msgspec.structs.replace(self.settings, seed=seed)
        return chosen(given, settings, shared_model(self.forecaster))

    def check_year(self, year: int) -> None:
        if year <= self.through:
            raise InputError("year-already-seen", year=year, through=self.through, before=year - 1)

    def to_files(self) -> dict[str, bytes]:
        """As plain data. The same model always gives the same bytes."""
        own = {name: getattr(self, name) for name in _Manifest.__struct_fields__}
        own["forecaster"] = self.forecaster.name
        gains = np.ascontiguousarray(self.record["gains"].to_numpy())
        return {
            "model.json": msgspec.json.encode(_Manifest(**own)),
            "record.json": msgspec.json.encode(self.record.drop("gains").to_dict(as_series=False)),
            "gains.safetensors": safetensors.numpy.save({"gains": gains}),
            **self.files,
        }

    @classmethod
    def from_files(
        cls, files: Mapping[str, bytes], forecaster: object = None, own: bool = False
    ) -> Self:
        """Parse files whose hash has been checked.

        No code is imported because they name it. An analyst's estimator that has code of its own
        is given again as `forecaster`. `own` says that the reader's organisation signed them.
        """
        header = msgspec.json.decode(files["model.json"], type=_ModelHeader)
        if not 1 <= header.format <= FORMAT:
            raise InputError("model-format-unknown", format=header.format)
        if header.forecaster == OUTSIDE:
            raise InputError("model-is-outside")
        manifest = msgspec.json.decode(files["model.json"], type=_Manifest)
        record = pl.DataFrame(msgspec.json.decode(files["record.json"]))
        record = record.with_columns(pl.selectors.by_dtype(pl.Null).cast(pl.Float64))
        if header.format == 1:
            manifest.task = msgspec.structs.replace(manifest.task, of_format_1=True)
            gains = record.select(pl.col("stack") - pl.col("history_only")).to_numpy()
            # It has no `last`, the rival that it may lose to. Its own harvests give all but a year.
            last = pl.col("observed").shift().over("zone").fill_null(pl.col("recent"))
            record = record.with_columns(slip=False, last=last)
        else:
            gains = safetensors.numpy.load(files["gains.safetensors"])["gains"]
        fields = msgspec.structs.asdict(manifest)
        fields["forecaster"] = _forecaster(manifest, files, forecaster, own)
        return cls(**fields, files=files, record=record.with_columns(gains=pl.Series(gains)))

    def _fair(self, record: pl.DataFrame) -> pl.DataFrame:
        return record.filter(pl.col("year") > (self.settings.tuned_through or 0))

    def _check_panel(self, panel: Panel, year: int) -> None:
        if panel.unit != self.unit:
            raise InputError("yield-unit-changed", learnt=self.unit, unit=panel.unit)
        if year <= panel.harvests[0]:
            raise InputError("no-yield-before", year=year)
        if year > panel.years[-1] + 1:
            raise InputError("data-ends-too-early", last=int(panel.years[-1]), year=year)


def fit_model(
    panel: Panel,
    task: Task,
    forecaster: Forecaster,
    settings: Settings = DEFAULTS,
    through: int | None = None,
    mapper: Mapper = on_local_cores,
) -> TrainedModel:
    """Fit on the yields up to `through`, by default all of them, and back-test the fit."""
    harvests = [year for year in panel.harvests if through is None or year <= through]
    if len(harvests) <= MIN_HARVESTS:
        last = through or panel.harvests[-1]
        raise InputError("too-few-harvests", least=MIN_HARVESTS + 1, years=len(harvests), last=last)
    last = harvests[-1]
    if last <= (settings.tuned_through or 0):
        raise InputError("tuned-on-every-year", tuned=settings.tuned_through, last=last)
    selection = select(panel.known_in(last + 1))
    arrivals = Arrivals.of(panel, selection.varying)
    years = [
        *[year for year in testable_years(panel) if year <= last][-CALIBRATION_YEARS:],
        last + 1,
    ]
    [folds] = Walk(panel, mapper).run([forecaster], years, partial(_kept, arrivals, last))
    record = record_of(rows for rows, *_ in folds[:-1])
    if not (record["harvests"] > 0).any():
        raise InputError("no-zone-to-test")
    members = tuple(member.name for member in with_members(forecaster)[:-1])
    _, files, weights = folds[-1]
    if shared := shared_model(forecaster):
        files = {**files, SHARED_MODEL: shared}
    return TrainedModel(
        task,
        forecaster,
        settings,
        last,
        panel.unit,
        selection,
        files,
        members,
        weights,
        arrivals,
        record,
    )


def _forecaster(manifest: _Manifest, files: Files, given: object, own: bool) -> Forecaster:
    shared = files.get(SHARED_MODEL)
    if given is not None:
        if chosen(given, shared=shared).name != manifest.forecaster:
            raise InputError("model-of-other-forecaster", name=manifest.forecaster or "stack")
        return chosen(given, manifest.settings, shared)
    if manifest.format == 1:
        from yieldledger_ml.forecasters.released import Released

        return Released()
    if manifest.forecaster == "estimator":
        from yieldledger_ml.forecasters.estimator import Estimator

        return Estimator.stored(files, manifest.settings.seed, own)
    return named(manifest.forecaster, manifest.settings, shared)


def _kept(
    arrivals: Arrivals, through: int, fold: Fold
) -> tuple[pl.DataFrame, Files, dict[str, float]]:
    """Of a back-test its rows, and of the last fit its files and weights."""
    if fold.year > through:
        return fold.rows, fold.ensemble.to_files(), fold.ensemble.weights
    return arrivals.with_gains(fold), {}, {}
