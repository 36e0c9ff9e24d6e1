"""Walking forward: each year is forecast by a model fitted on the years before it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from yieldledger.errors import InputError
from yieldledger.progress import track
from yieldledger_ml.arrays import count, latest
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.modelling.base import Base, fit_base
from yieldledger_ml.modelling.calibration import CALIBRATION_YEARS
from yieldledger_ml.modelling.hindcast import Hindcast
from yieldledger_ml.modelling.inputs import SCALE, Evidence, Inputs
from yieldledger_ml.modelling.naive import naive_forecasts
from yieldledger_ml.modelling.settings import Settings
from yieldledger_ml.modelling.stack import Stack, fit_stack, history_only
from yieldledger_ml.modelling.trees import TREES
from yieldledger_ml.parallel import Mapper, on_local_cores

MIN_HARVESTS = 2
"""The years of yields that the first fit needs."""
MEMORY_YEARS = 20
"""The earlier years whose out-of-fold predictions a network trains on."""


@dataclass(frozen=True)
class Fold:
    """One year's model, and its forecasts for every zone."""

    year: int
    stack: Stack
    rows: pl.DataFrame
    """`zone_rows`, with `observed`, `excluded` and a column for each part of the model."""


def testable_years(panel: Panel) -> list[int]:
    """The years with a yield to score and enough earlier ones to fit on."""
    scored = panel.years[count(panel.observed, 0) > 0]
    after = panel.harvests[MIN_HARVESTS - 1 : MIN_HARVESTS]
    return [int(year) for year in scored if after and year > after[0]]


def last_years(
    panel: Panel, wanted: int | None = None, tuned_through: int | None = None
) -> list[int]:
    """The last `wanted` years that have yields: by default ten, or fewer in a short panel."""
    possible = testable_years(panel)[1:]
    years = [year for year in possible if year > (tuned_through or 0)]
    if wanted is None:
        wanted = max(min(len(possible) - 2, len(years), 10), 1)
    if not 1 <= wanted <= len(years):
        cause = (
            f"the settings were tuned on the years through {tuned_through}"
            if years != possible
            else f"the yields cover {len(panel.harvests)}, and training needs {MIN_HARVESTS + 1}"
        )
        raise InputError(
            f"Can't test on {wanted} of the years: {cause}.",
            f"Give --test-years from 1 to {len(years)}." if years else None,
        )
    return years[-wanted:]


def fit_bases(
    panel: Panel, years: Sequence[int], seed: int = 0, mapper: Mapper = on_local_cores
) -> dict[int, Base]:
    """The first stages that the networks of `years` need. They serve any settings of one seed."""
    needed = sorted({one for year in years for one in _years_behind(panel, year)})
    fits = mapper(partial(fit_base, panel, seed=seed), needed)
    return {base.year: base for base in track(fits, "Fitting the trees", len(needed))}


def behind(panel: Panel, bases: Mapping[int, Base], year: int) -> list[Base]:
    """The first stages that the network of `year` trains on, and last its own."""
    return [bases[one] for one in _years_behind(panel, year)]


def _years_behind(panel: Panel, year: int) -> list[int]:
    return [*[one for one in testable_years(panel) if one < year][-MEMORY_YEARS:], year]


def walk(
    panel: Panel,
    years: Sequence[int],
    settings: Settings,
    mapper: Mapper = on_local_cores,
    bases: Mapping[int, Base] | None = None,
) -> list[Fold]:
    """Forecast each of `years` from the years before it. `bases` saves fitting them again."""
    bases = bases or fit_bases(panel, years, settings.seed, mapper)
    tasks = [behind(panel, bases, year) for year in years]
    folds = mapper(partial(fit_fold, panel, settings), tasks)
    return list(track(folds, "Training the network", len(tasks)))


def walk_with_record(
    panel: Panel, years: Sequence[int], settings: Settings, mapper: Mapper
) -> tuple[list[Fold], pl.DataFrame]:
    """The folds of `last_years`, and a record that reaches back far enough to calibrate them."""
    folds = walk(panel, testable_years(panel)[-len(years) - CALIBRATION_YEARS :], settings, mapper)
    return folds[-len(years) :], record_of(folds)


def record_of(folds: Iterable[Fold]) -> pl.DataFrame:
    """The folds' rows that have a harvest to be judged by."""
    return pl.concat(fold.rows for fold in folds).drop_nulls("observed").rechunk()


def zone_rows(panel: Panel, year: int, stack: Stack, inputs: Inputs) -> pl.DataFrame:
    """A row for each zone: the stack's forecast, the naive ones, and what sizes its error."""
    known = panel.known_in(year)
    earlier = known.yields[:, :-1]
    columns = {
        "zone": panel.zones,
        "name": panel.names,
        "year": np.full(len(earlier), year),
        "stack": stack.predict(inputs.values),
        **naive_forecasts(earlier),
        "area": latest(known.area),
        "harvests": count(earlier, 1),
        "idle_years": np.isnan(earlier[:, ::-1]).argmin(1),
        "scale": inputs.values[:, -1, SCALE].astype(float),
        "missing": inputs.missing.sum(1) / max(inputs.missing.shape[1], 1),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def fit_fold(panel: Panel, settings: Settings, bases: Sequence[Base]) -> Fold:
    """Forecast the year of the last of `bases`."""
    base = bases[-1]
    evidence = Evidence.of(panel.known_in(base.year), base.selection)
    earlier = [Hindcast(evidence, one) for one in bases[:-1]]
    stack = fit_stack(evidence, base, earlier, settings)
    inputs = evidence.inputs(stack.linear, stack.shares)
    line, after = base.level + base.response, panel.known_in(base.year + 1)
    parts = {
        "history_only": history_only(base, earlier),
        "linear": line,
        **dict(zip(TREES, line + base.corrections.T, strict=True)),
        "network": stack.predict_alone(inputs.values),
        "observed": after.observed[:, -2],
        "excluded": after.excluded[:, -2],
    }
    rows = zone_rows(panel, base.year, stack, inputs).hstack(pl.DataFrame(parts, nan_to_null=True))
    return Fold(base.year, stack, rows)
