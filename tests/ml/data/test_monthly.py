from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.ml.panels import joined
from yieldledger.errors import InputError
from yieldledger_ml.data.guards import select
from yieldledger_ml.data.season import Season

YIELDS = pl.DataFrame({"zone": "Thiès", "year": [2020, 2021], "yield_t_ha": [0.6, 0.7]})
DATE = pl.col("date")


def days(first=date(2020, 1, 1), last=date(2021, 12, 31), every="1d", **columns):
    dates = pl.date_range(first, last, every, eager=True)
    return pl.DataFrame({"zone": "Thiès", "date": dates}).with_columns(**columns)


def dekads(**columns):
    return days(**columns).filter(DATE.dt.day().is_in([1, 11, 21]))


def figures(weather, year=2021, **options):
    panel, _ = joined(YIELDS, weather, **options)
    row = panel.values[0, year - panel.first_year]
    return {p.name: v for p, v in zip(panel.predictors, row, strict=True) if not np.isnan(v)}


def test_rain_is_summed_and_temperature_averaged():
    found = figures(days(rain_mm=2.0, tmax_c=DATE.dt.day() + 10.0))
    assert (found["rain_mm_m08"], found["rain_mm_m02"], found["tmax_c_m08"]) == (62, 56, 26)


def test_days_give_dry_spells_and_heat_days():
    rain = pl.when(DATE.dt.day().is_between(5, 16)).then(0.2).otherwise(9.0)
    found = figures(days(rain_mm=rain, tmax_c=DATE.dt.day() + 10.0))
    assert found["rain_mm_dry_spell_m08"] == 12
    assert (found["tmax_c_days_over_30_m08"], found["tmax_c_days_over_35_m08"]) == (11, 6)


def test_dekads_add_up_and_give_no_dry_spells():
    found = figures(dekads(rain_mm=10.0), months="02-08")
    assert found == {f"rain_mm_m{month:02}": 30 for month in range(2, 9)}


@pytest.mark.parametrize(
    "weather",
    [
        days(last=date(2021, 8, 29), rain_mm=2.0, tmax_c=30.0),
        dekads(last=date(2021, 8, 11), rain_mm=2.0, tmax_c=30.0),
    ],
)
def test_an_unfinished_month_is_missing(weather):
    found = figures(weather)
    assert {"rain_mm_m07", "tmax_c_m07"} <= found.keys()
    assert not [name for name in found if name.endswith("m08")]


def test_a_small_gap_is_bridged_and_a_wide_one_spoils_a_total():
    weather = days(rain_mm=2.0, tmax_c=30.0).filter(
        date(2021, 7, 9) != DATE, ~DATE.is_between(date(2021, 8, 3), date(2021, 8, 9))
    )
    found = figures(weather)
    assert (found["rain_mm_m07"], found["tmax_c_m08"]) == (62, 30)
    assert "rain_mm_m08" not in found


@pytest.mark.parametrize("year", [2020, 2021])
@pytest.mark.parametrize(
    ("weather", "until", "august"),
    [
        (days(rain_mm=2.0), "08-15", 30),
        (dekads(rain_mm=10.0), "08-31", 30),
        (dekads(rain_mm=10.0), "08-30", 20),
        (dekads(rain_mm=10.0), "08-15", 10),
        (dekads(rain_mm=10.0), "08-09", None),
        (dekads(rain_mm=10.0).with_columns(DATE - pl.duration(days=1)), "08-20", 20),
        (dekads(rain_mm=10.0).with_columns(DATE - pl.duration(days=1)), "08-31", 30),
        (days(every="1mo", rain_mm=50.0), "08-30", None),
        (days(every="1mo", rain_mm=50.0), "08-31", 50),
    ],
)
def test_a_cut_off_keeps_only_the_readings_that_have_ended(weather, until, august, year):
    found = figures(weather, year, until=until)
    assert found.get("rain_mm_m08") == august
    assert "rain_mm_m07" in found
    assert "rain_mm_m09" not in found


def test_a_composite_that_runs_past_the_cut_off_is_not_used():
    composites = days(first=date(2021, 1, 1), every="16d", ndvi=DATE.dt.day() / 100)
    assert figures(composites)["ndvi_m08"] == pytest.approx((0.13 + 0.29) / 2)
    assert figures(composites, until="08-31")["ndvi_m08"] == 0.13


def test_november_sowing_belongs_to_the_next_harvest():
    found = figures(days(tmax_c=DATE.dt.year() - 2000.0), months="11-03", until="01-31")
    assert {k: v for k, v in found.items() if "days" not in k} == {
        "tmax_c_m11": 20,
        "tmax_c_m12": 20,
        "tmax_c_m01": 21,
    }


@pytest.mark.parametrize(
    ("months", "until", "words"),
    [("May", None, "two months"), (None, "31-08", "not a day"), ("05-10", "11-15", "outside")],
)
def test_a_season_that_makes_no_sense_is_refused(months, until, words):
    with pytest.raises(InputError, match=words):
        Season.parse(months, until)


@pytest.mark.parametrize("change", [date(2020, 3, 1), date(2021, 7, 1)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_move_between_dekads_and_days_is_no_drought(change, order):
    before, after = (dekads(first=date(2000, 1, 1), rain_mm=20.0), days(rain_mm=2.0))[::order]
    weather = pl.concat([before.filter(change > DATE), after.filter(change <= DATE)])
    found = figures(weather.filter(date(2021, 8, 15) > DATE), months="06-08")
    assert found["rain_mm_m06"] == 60
    assert found["rain_mm_m07"] in (60, 62)
    assert "rain_mm_m08" not in found


def test_a_daily_gauge_that_misses_every_other_day_gives_no_total():
    lost = (DATE.dt.month() == 8) & (DATE.dt.day() % 2 == 0)
    assert "rain_mm_m08" not in figures(days(rain_mm=2.0).filter(~lost))


def test_dry_and_hot_days_are_judged_in_the_columns_own_unit():
    found = figures(days(rain_in=0.5, tmax_f=90.0))
    assert found["rain_in_dry_spell_m08"] == 0
    assert (found["tmax_f_days_over_30_m08"], found["tmax_f_days_over_35_m08"]) == (31, 0)


def test_degree_days_follow_a_sine_between_the_days_low_and_high():
    found = figures(days(tmax_c=36.0, tmin_c=24.0))
    assert found["tmax_c_extreme_degree_days_m08"] == pytest.approx(31 * 6 / np.pi)
    assert found["tmax_c_degree_days_m08"] == pytest.approx(31 * (20 - 6 / np.pi))


def test_the_soil_carries_a_wet_month_into_a_dry_one():
    rain = pl.when(DATE.dt.month() == 7).then(20.0).otherwise(0.0)
    found = figures(days(rain_mm=rain, tmax_c=34.0, tmin_c=24.0), months="04-10")
    june, july, august, october = (found[f"rain_mm_water_balance_m{m:02}"] for m in (6, 7, 8, 10))
    assert max(june, october) < 0.01
    assert july > 0.95
    assert august == pytest.approx(95 / (31 * 5.14), abs=0.05)


def test_a_false_day_is_left_out_of_its_month():
    tmax = pl.when(date(2021, 8, 9) == DATE).then(0.0).otherwise(33.0)
    assert figures(days(tmax_c=tmax))["tmax_c_m08"] == 33


def test_a_rate_of_rain_counts_for_the_days_that_it_spans():
    daily = days(last=date(2020, 12, 31), rain_mm_day=5.0)
    weather = pl.concat([daily, dekads(first=date(2021, 1, 1), rain_mm_day=5.0)])
    assert [figures(weather, year)["rain_mm_day_in_month_m08"] for year in (2020, 2021)] == [
        155
    ] * 2
    varied = weather.with_columns(pl.col("rain_mm_day") + DATE.dt.year() % 2)
    chosen = select(joined(YIELDS, varied)[0].known_in(2022)).varying
    assert {one.variable for one in chosen} == {"rain_mm_day_in_month"}
