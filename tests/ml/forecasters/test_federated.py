"""The mathematics of a federation, with no ledger and no network."""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest

from tests.ml.panels import WEATHER, YIELD, noise, panel_of
from tests.synthetic import senegal
from yieldledger import InputError
from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.evaluation.walk import walk
from yieldledger_ml.federation.plan import Holding, Plan
from yieldledger_ml.forecasters.base import TrainingData
from yieldledger_ml.forecasters.federated import Federated, with_federation
from yieldledger_ml.forecasters.federated.model import SharedModel
from yieldledger_ml.forecasters.federated.statistics import Statistics
from yieldledger_ml.forecasters.federated.terms import Terms
from yieldledger_ml.forecasters.hierarchical import HIERARCHICAL
from yieldledger_ml.forecasters.hierarchical.mixed import Effect, MixedModel, Posterior
from yieldledger_ml.forecasters.pool.weights import Pool

FRAME = senegal(years=20)
ZONES = FRAME["zone"].unique(maintain_order=True).to_list()
YEAR = pl.col("year")
PREDICTORS = [Predictor(name, month) for name in ("rain_mm", "tmax_c") for month in range(6, 11)]
NAMES = [one.name for one in PREDICTORS]
TESTED = [2019, 2020, 2021, 2022, 2023]


def part(number, frame=FRAME):
    return frame.filter(pl.col("zone").is_in(ZONES[number::4]))


def shared_by(frames, cut_offs=TESTED):
    panels = [panel_of(frame) for frame in frames]
    plan = Plan.of(PREDICTORS, [Holding.of(panel, NAMES) for panel in panels])
    plan = replace(plan, cut_offs=cut_offs)
    return plan.result(sum(map(plan.update, panels)))


@pytest.fixture(scope="module")
def shared():
    return shared_by([part(number) for number in range(3)])


def rmse(folds):
    rows = pl.concat(fold.rows for fold in folds)
    return ((rows["stack"] - rows["observed"]) ** 2).mean() ** 0.5


def test_members_evidence_adds_up_to_that_of_their_pooled_rows():
    random = np.random.default_rng(0)
    target, design = random.normal(size=(6, 5)), random.normal(size=(6, 5, 3))
    local = {"shock": np.eye(5), "level": np.ones((5, 5))}
    model = MixedModel.of(target, local, [Effect(design, {"slopes": np.eye(3)})])
    halves = (model.among(zones) for zones in np.split(np.arange(6), 2))
    gram, moment = map(
        sum, zip(*(Posterior(h, {"slopes": 0}).evidence for h in halves), strict=True)
    )
    assert np.linalg.solve(gram + np.eye(3), moment) == pytest.approx(Posterior(model, {}).weights)


def test_the_terms_of_format_1_never_change():
    """Stored weights, and other members' sums, mean something only on the same terms."""
    terms = Terms(PREDICTORS)
    [[row]] = terms.of(np.linspace(-2, 1, 10)[None, None], np.ones(1))
    variance = sum(matrix.trace() for matrix in terms.covariances.values())
    figures = [row @ np.cos(np.arange(len(row))), row @ terms.expected, variance]
    assert figures == pytest.approx([0.0470887768, -0.58191736, 1648.840679])


def test_a_short_history_gains_from_the_others(shared):
    short = [(panel_of(part(3).filter(year - 5 <= YEAR)), year) for year in TESTED]

    def error(forecaster):
        return rmse(walk(panel, [year], forecaster, map)[0] for panel, year in short)

    assert error(with_federation(Pool("pool", (HIERARCHICAL,)), shared)) < 0.9 * error(HIERARCHICAL)


def test_an_estimate_has_seen_no_harvest_of_its_year_or_later(shared):
    later = FRAME.with_columns(YIELD * (1 + (YEAR >= 2021) * noise(FRAME).abs()))
    other = shared_by([part(number, later) for number in range(3)])
    before, after = (SharedModel.parse(one).estimates for one in (shared, other))
    assert [year for year in TESTED if before[year] == after[year]] == [2019, 2020, 2021]

    panel = panel_of(part(3))
    used = [Federated(shared=shared).estimate_for(TrainingData.of(panel, y)) for y in (2018, 2021)]
    assert used == [None, 2021]


def test_a_result_that_misleads_loses_its_weight():
    years = list(range(2013, 2024))
    model = SharedModel.parse(shared_by([part(number) for number in range(3)], years))
    for estimate in model.estimates.values():
        estimate.weights[:] = [-8 * weight for weight in estimate.weights]
    pool = with_federation(Pool("pool", (HIERARCHICAL,)), msgspec.json.encode(model))
    folds = walk(panel_of(part(3).filter(YEAR >= 2016)), [2018, 2021, 2023], pool, map)
    untried, tried, known = (fold.ensemble.weights["federated"] for fold in folds)
    assert (0.8 < untried < 0.9, tried < 0.25, known < 0.1) == (True, True, True)


def test_a_member_with_other_units_or_nonsense_leaves_the_rest_better_off_than_alone():
    odd = part(3).with_columns(
        (1 + noise(part(3)).abs()).alias("yield_t_ha"), pl.selectors.starts_with("rain") / 25
    )
    spoilt, panel = shared_by([*map(part, range(3)), odd]), panel_of(part(0).filter(YEAR >= 2014))
    assert rmse(walk(panel, TESTED, Federated(shared=spoilt), map)) < rmse(
        walk(panel, TESTED, HIERARCHICAL, map)
    )


def test_a_member_counts_by_its_zones_within_bounds():
    def weight(zones):
        one = part(0).filter(YEAR >= 2020, zone=ZONES[0])
        panel = panel_of(pl.concat(one.with_columns(zone=pl.lit(f"z{n}")) for n in range(zones)))
        return Statistics.of(Terms(PREDICTORS), TrainingData.of(panel, 2024), 3).weight

    assert [weight(zones) for zones in (2, 50, 150)] == [0.2, 0.5, 1]


def test_a_member_cannot_claim_more_weight_or_more_members():
    own = Statistics.of(Terms(PREDICTORS), TrainingData.of(panel_of(part(0)), 2024), 3)
    claims = [{}, {"weight": 1.5}, {"weight": 0}, {"members": 2}, {"members": 0.5}]
    assert [replace(own, **claim).is_plausible(1) for claim in claims] == [True, *[False] * 4]


def test_only_what_three_members_have_is_summed():
    held = [
        (range(1990, 2011), NAMES),
        (range(2000, 2010), NAMES[:3]),
        ([2004, 2005, 2007, 2008, 2009, 2010], NAMES[1:]),
    ]
    plan = Plan.of(PREDICTORS, [Holding(years, dict.fromkeys(of, years)) for years, of in held])
    assert (plan.predictors, plan.years) == (PREDICTORS[1:3], [2004, 2005, 2007, 2008, 2009])
    assert plan.cut_offs == [2006, 2008, 2009, 2010]


def test_a_harvest_that_too_few_have_is_in_no_update():
    years = range(2016, 2020)
    plan = Plan.of(PREDICTORS, [Holding(years, dict.fromkeys(NAMES, years))] * 3)
    older = part(0).with_columns(YIELD * (1 + (YEAR < 2016) / 5))
    assert (plan.update(panel_of(part(0))) == plan.update(panel_of(older))).all()


@pytest.mark.parametrize("late", [WEATHER, pl.selectors.starts_with("rain")], ids=["all", "some"])
def test_no_figure_of_a_sum_is_one_members_where_the_others_readings_start_late(late):
    recent = FRAME.filter(YEAR >= 2015)
    gaps = recent.with_columns(pl.when(YEAR >= 2019).then(late).name.keep())
    panels = [panel_of(frame) for frame in (part(0, recent), part(1, gaps), part(2, gaps))]
    plan = Plan.of(PREDICTORS, [Holding.of(panel, NAMES) for panel in panels])
    updates = [plan.update(panel) for panel in panels]
    assert all(plan.is_plausible(update, 1) for update in updates)
    assert set(sum(one != 0 for one in np.round(updates, 12)).ravel()) == {0, 3}


@pytest.mark.parametrize(
    "change", [(b'"format":1', b'"format":2'), (b'"weights":[', b'"weights":[0,')]
)
def test_a_result_that_cannot_be_used_is_refused(shared, change):
    with pytest.raises(InputError, match="can't be used"):
        SharedModel.parse(shared.replace(*change))
