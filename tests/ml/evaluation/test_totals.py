"""Totals of forecasts whose errors are known, with no model in the way."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.season import Season
from yieldledger_ml.evaluation.totals import Totals, national_figure
from yieldledger_ml.evaluation.totals.zones import area_forecasts

ZONES, YEARS = 12, 15
YEAR = 2000 + YEARS - 1
LEVELS = np.linspace(1, 2, ZONES)
TONNES = ["production_t", "production_normal", "production_last_year", "area_ha"]


def panel_of(seed=0, shared=0.1, own=0.05, area_swing=0.0, certified=True):
    """The last year's outcome is in it, and a forecast must not look."""
    random = np.random.default_rng(seed)
    errors = random.normal(0, shared, YEARS) + random.normal(0, own, (ZONES, YEARS))
    area = np.linspace(100, 1200, ZONES)[:, None] * np.exp(random.normal(0, area_swing, YEARS))
    outcome = area[:, -1] @ (yields := LEVELS[:, None] * np.exp(errors))[:, -1]
    area[:, -1] *= 1 if certified else np.nan
    names, nowhere = tuple(f"z{zone:02}" for zone in range(ZONES)), np.zeros(yields.shape, bool)
    panel = Panel(
        *(names, names, 2000, "t/ha", yields, nowhere, nowhere, area),
        *((), np.empty((*yields.shape, 0)), Season()),
        regions=("Alone", *["North"] * 5, *["South"] * 6),
        measures="yield",
        in_tonnes=1.0,
        area_unit="ha",
    )
    return panel, outcome


def rows_of(panel, sigma=0.11):
    columns = {"zone": panel.zones, "name": panel.names, "year": YEAR, "forecast": LEVELS}
    reach, forecast = np.exp(1.28 * sigma), pl.col("forecast")
    return pl.DataFrame(columns).with_columns(
        lower=forecast / reach, upper=forecast * reach, last5=forecast,
        p_good=0.5, p_below_90=0.2, p_below_75=0.01,
    )  # fmt: skip


def totals_of(panel, years=12):
    rows = rows_of(panel)
    earlier = pl.DataFrame({"year": range(YEAR - years, YEAR)})
    record = rows.select("zone", stack="forecast", harvests=5).join(earlier, how="cross")
    return Totals(rows, record, panel, 0.8)


def test_production_adds_up_and_yields_combine_by_area():
    table = totals_of(panel_of(area_swing=0.1, certified=False)[0]).table
    nation, regions, zones = table.partition_by("level")
    by_region = zones.group_by("region", maintain_order=True).agg(pl.sum(*TONNES))
    assert regions["zone"].to_list() == ["Alone", "North", "South"]
    assert regions[TONNES].to_numpy() == pytest.approx(by_region[TONNES].to_numpy())
    assert nation[TONNES].row(0) == pytest.approx(zones[TONNES].sum().row(0))
    assert (table["forecast"] * table["area_ha"]).to_list() == pytest.approx(table["production_t"])
    assert regions.select(pl.selectors.float()).row(0) == zones.select(pl.selectors.float()).row(0)


@pytest.mark.parametrize(
    "world",
    [{}, {"shared": 0, "own": 0.11}, {"area_swing": 0.2, "certified": False}],
    ids=["zones miss together", "zones miss apart", "areas are forecast"],
)
def test_the_range_of_production_holds_eight_times_in_ten(world):
    def holds(seed):
        panel, outcome = panel_of(seed, **world)
        whole = totals_of(panel).national
        return whole.production_lower <= outcome <= whole.production_upper

    assert 0.72 <= np.mean([holds(seed) for seed in range(150)]) <= 0.92


def test_this_seasons_certified_area_is_used_and_narrows_the_ranges():
    known, unknown = (
        totals_of(panel_of(area_swing=0.2, certified=certified)[0]).table
        for certified in (True, False)
    )
    areas = panel_of(area_swing=0.2)[0].area[:, -1]
    assert known.filter(level="zone")["area_ha"].to_list() == pytest.approx(areas)
    assert (set(known["area_certified"]), set(unknown["area_certified"])) == ({1}, {0})
    width = pl.col("production_upper") / pl.col("production_lower")
    assert (unknown.select(width).to_series() > 1.1 * known.select(width).to_series()).all()


def test_an_area_that_was_reported_once_is_not_taken_for_certain():
    panel = panel_of(certified=False)[0]
    panel.area[:, :-2] = np.nan
    whole = totals_of(panel).national
    assert whole.production_upper / whole.production_t > 1.1 * whole.upper / whole.forecast


def test_one_lucky_year_does_not_narrow_the_range():
    panel = panel_of(shared=0, own=0)[0]
    whole = totals_of(panel, years=1).national
    assert whole.upper / whole.forecast > 1.1


def test_a_zone_without_an_area_is_named_and_left_out():
    panel = panel_of()[0]
    panel.area[3] = np.nan
    totals = totals_of(panel)
    assert (totals.uncounted, totals.national.zones) == (["z03"], ZONES - 1)
    assert totals.national.production_t == pytest.approx(np.nansum(LEVELS * panel.area[:, -1]))


def test_last_year_is_compared_over_the_zones_that_reported():
    panel = panel_of()[0]
    panel.reported[:, -2] = LEVELS / 1.25
    panel.reported[-1, -2] = np.nan
    nation = totals_of(panel).table.row(0, named=True)
    assert (nation["production_last_year"], nation["vs_last_year"]) == (None, pytest.approx(0.25))


def test_units_areas_and_targets_that_are_productions():
    panel = panel_of()[0]
    in_kilos = totals_of(replace(panel, in_tonnes=0.001)).national
    assert in_kilos.production_t == pytest.approx(LEVELS @ panel.area[:, -1] / 1000)
    bare = replace(panel, area=panel.area * np.nan)
    equally = totals_of(bare).national
    assert (equally.forecast, equally.production_t) == (pytest.approx(1.5), None)
    summed = totals_of(production := replace(bare, measures="production")).national
    assert summed.forecast == summed.production_t == pytest.approx(LEVELS.sum())
    assert national_figure(rows_of(panel), production, False) == pytest.approx(LEVELS.sum())


def test_a_back_tested_year_knows_nothing_of_later_ones():
    panel = panel_of(area_swing=0.1, certified=False)[0]
    before = totals_of(panel).backtest
    panel.reported[:, -3:] *= 1.5
    panel.area[:, -3:] *= 0.7
    after = totals_of(panel).backtest
    assert before["lower"].null_count() == 3
    assert after.drop("observed")[:-1].equals(before.drop("observed")[:-1])


def test_areas_follow_a_drift_and_smooth_over_noise():
    steps = np.arange(20.0)
    assert area_forecasts(np.array([100 + 10 * steps]))[0, -1] == 280
    assert area_forecasts(np.array([100 + 20 * (-1) ** steps]))[0, -1] == pytest.approx(100, abs=5)
