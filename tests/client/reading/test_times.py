"""One grammar of time, in rows, in headers and in both."""

from datetime import date

import polars as pl
import pytest

import yieldledger
from tests.client.reading.support import cells, notes, offered, refusal, stop, table_of, values
from yieldledger.reading import ReadOptions


def times(source, known=None, **options):
    return {key[1:3]: value for key, value in cells(source, known, **options).items()}


@pytest.mark.parametrize(
    "text",
    [
        "zone,year,month,dekad,rain\nA,2020,juin,D2,7\n",
        "zone,year,month,dekad,rain\nA,2020,6,II,7\n",
        "zone,year,period,rain\nA,2020,2e décade juin,7\n",
        "zone,date,rain\nA,2020-06-D2,7\n",
        "zone,date,dekad,rain\nA,2020-06,2,7\n",
        "zone,dekad,rain\nA,202017,7\n",
        "zone,year,month,pentad,rain\nA,2020,6,3,7\n",
        "zone,año,mes,dia,rain\nA,2020,junio,11,7\n",
        "zone,YYYY,MM,DD,rain\nA,2020,06,11,7\n",
        "zone,year,day,rain\nA,2020,163,7\n",
        "zone,year,rain_jun_d1,rain_jun_d2\nA,2020,,7\n",
        "zone,year,rain dekad 16,rain dekad 17\nA,2020,,7\n",
        "zone,year,month,rain_d1,rain_d2,rain_d3\nA,2020,6,,7,\n",
        "zone,year,dekad,rain_may,rain_jun\nA,2020,2,,7\n",
        "zone,year,Date,rain_may,rain_jun\nA,2020,11,,7\n",
        "zone,period,rain_2019,rain_2020\nA,06-11,,7\n",
        "zone,variable,date,2019,2020\nA,rain,11 Jun,,7\n",
        "zone,20200601_rain,20200611_rain\nA,,7\n",
        "zone,variable,01/06/2020,11/06/2020,21/06/2020\nA,rain,,7,\n",
        "zone,variable,year,June,,\n,,,1-10,11-20,21-30\nA,rain,2020,,7,\n",
        ",,2020,,,\n,,May,,June,\nzone,variable,D1,D2,D1,D2\nA,rain,,,,7\n",
        "zone,variable,2020,,,\n,,May,,June,\n,,D1,D2,D1,D2\nA,rain,,,,7\n",
        "zone,date,time,rain\nA,2020-06-11,06:00,3\nA,2020-06-11,18:00,4\n",
        "zone,year,doy,HR,rain\nA,2020,163,0,3\nA,2020,163,1,4\n",
        "zone,variable,date,06:00,18:00\nA,rain,2020-06-11,3,4\n",
    ],
)
def test_11_june_2020(file, text):
    assert cells(file(text)) == {("A", 2020, "06-11", "rain"): 7}


def test_days_down_and_months_across(file):
    sheet = (
        "station,lat,year,day,Jan,Feb\nA,9.5,2021,28,1,2\nA,9.5,2021,30,3,{}\nA,,2021,Total,4,2\n"
    )
    assert cells(file(sheet.format(0)), attribute="rain") == {
        ("A", 2021, "", "lat"): 9.5,
        ("A", 2021, "01-28", "rain"): 1,
        ("A", 2021, "02-28", "rain"): 2,
        ("A", 2021, "01-30", "rain"): 3,
    }
    assert 'line 3, column "Feb"' in refusal(file(sheet.format(4)), attribute="rain")


def test_days_across_and_months_down(file):
    header = ",".join(map(str, range(1, 32)))
    path = file(f"zone,year,month,{header}\nA,2021,3,{header}\n")
    assert times(path, attribute="x") == {(2021, f"03-{day:02}"): day for day in range(1, 32)}


def test_days_of_the_year_follow_each_years_calendar(file):
    path = file("DOY,2019,2020\n60,1,2\n")
    assert times(path, zone="A", attribute="x") == {(2019, "03-01"): 1, (2020, "02-29"): 2}


def test_weeks_and_pentads(file):
    path = file("zone,year,week,x\nA,2020,1,5\n")
    assert times(path) == {(2020, "01-01"): 5}
    assert "Week 1 begins on 1 January" in notes(path)
    assert (
        times(path, weeks="iso")
        == times(file("zone,date,x\nA,2020-W01,5\n"))
        == {(2019, "12-30"): 5}
    )
    path = file("zone,year,pentad,x\nA,2020,37,5\n")
    assert offered(path) == ["--pentads 72", "--pentads 73"]
    assert times(path, pentads="72") == {(2020, "07-01"): 5}
    assert times(path, pentads="73") == {(2020, "06-30"): 5}


@pytest.mark.parametrize(
    ("lengths", "start"),
    [
        ({2019: 52, 2020: 53, 2021: 52}, (2019, "12-30")),
        ({2019: 53, 2020: 53, 2021: 53}, (2020, "01-01")),
        ({2019: 52, 2020: 52, 2021: 52}, (2020, "01-01")),
        ({2019: 53, 2020: 52, 2021: 52}, (2020, "01-01")),
    ],
)
def test_the_years_with_a_week_53_tell_iso_weeks(file, lengths, start):
    rows = [
        f"A,{year},{week},{year * 100 + week}\n"
        for year, length in lengths.items()
        for week in range(1, length + 1)
    ]
    path = file("zone,year,week,x\n" + "".join(rows))
    assert times(path)[start] == 202001
    assert times(path, weeks="january")[2020, "01-01"] == 202001


def iso_weeks(padding=None):
    """Each figure spells its year and week. Only 2020 has a week 53."""
    rows = [
        ("A", year, week, str(year * 100 + week) if week < 53 or year == 2020 else padding)
        for year in (2019, 2020, 2021)
        for week in range(1, 54)
    ]
    return pl.DataFrame(rows, ["zone", "year", "week", "x"], orient="row").drop_nulls()


def are_iso(found):
    return (len(found), found[2019, "12-30"], found[2020, "12-28"]) == (157, 202001, 202053)


@pytest.mark.parametrize("padding", ["", "NA", "-99", "-999", "-1"])
@pytest.mark.parametrize("across", [None, "year", "week"])
def test_iso_weeks_are_told_in_every_layout(file, across, padding):
    table = iso_weeks(padding)
    if across:
        prefix = "rain_week" if across == "week" else "rain_"
        headers = pl.format(prefix + "{}", across).alias(across)
        table = table.with_columns(headers).pivot(across, values="x")
    assert are_iso(times(file(table.rename({"x": "rain"}, strict=False).write_csv())))


def test_iso_weeks_are_told_across_the_files_of_a_folder(file):
    for (year,), rows in iso_weeks().group_by("year"):
        path = file(rows.write_csv(), f"{year}.csv")
    assert are_iso(times(path.parent))


def test_a_week_53_of_zeros_may_be_padding_or_figures(file):
    path = file(iso_weeks("0").write_csv())
    assert offered(path) == ["--weeks iso", "--weeks january"]
    assert are_iso(times(path, weeks="iso"))
    assert times(path, weeks="january")[2019, "12-31"] == 0


def test_a_dataset_never_changes_its_weeks_on_a_guess(file):
    whole, next_year = (
        file(iso_weeks().write_csv()),
        file("zone,year,week,x\nA,2022,1,5\n", "b.csv"),
    )
    assert times(next_year, table_of(whole).description) == {(2022, "01-03"): 5}
    from_january = table_of(next_year).description
    assert offered(whole, from_january) == ["--weeks iso", "--weeks january"]


def test_a_part_of_a_split_file_never_changes_its_weeks_on_a_guess(workspace, file):
    yieldledger.certify(file("zone,year,week,x\nA,2019,1,5\n"), "d-millet")
    path = file(iso_weeks().with_columns(crop=pl.lit("millet")).write_csv())
    with pytest.raises(yieldledger.InputError, match="already holds weeks"):
        yieldledger.certify(path, "d", options=ReadOptions(split_by="crop"))


@pytest.mark.parametrize(("first", "second"), [("iso", "january"), ("january", "iso")])
@pytest.mark.parametrize("weeks", [[30], range(1, 53)])
def test_weeks_that_are_counted_another_way_are_not_signed_twice(
    workspace, file, first, second, weeks
):
    def send(way, weeks, plus):
        rows = "".join(f"A,2021,{week},{week % 5 + plus}\n" for week in weeks)
        path, options = file(f"zone,year,week,rain\n{rows}"), ReadOptions(weeks=way)
        yieldledger.certify(path, "d", options=options, reason="Revised")

    send(first, range(1, 53), 0)
    with pytest.raises(yieldledger.InputError, match="each week twice") as caught:
        send(second, weeks, 1)
    (choice,) = caught.value.problem.values["choices"]
    send(choice.value, weeks, 1)
    rain = yieldledger.fetch("d").table.frame["rain"]
    assert (len(rain), rain.sum()) == (52, 103 + len(weeks))


def test_a_weekly_visit_may_slip_to_another_day(workspace, file):
    """The Fridays of 2021 begin its weeks that count from 1 January."""
    mondays = "".join(f"A,2021-08-{day:02},0.{day}\n" for day in (2, 9, 16, 23))
    yieldledger.certify(file(f"zone,date,ndvi\n{mondays}"), "d")
    yieldledger.certify(file("zone,date,ndvi\nA,2021-08-27,0.4\n"), "d")
    assert len(yieldledger.fetch("d").table.frame) == 5


@pytest.mark.parametrize(("header", "aggregate"), [("rain_mm", "last"), ("et0 (mm/day)", "mean")])
def test_running_totals_and_rates_in_iso_weeks_are_not_summed(file, header, aggregate):
    path = file(iso_weeks().with_columns(x=pl.col("week") * 10).rename({"x": header}).write_csv())
    (attribute,) = table_of(path).description.attributes.values()
    assert attribute.aggregate == aggregate


@pytest.mark.parametrize("iso", [True, False])
def test_daily_figures_beside_weekly_ones_say_nothing_of_the_weeks(file, iso):
    """The days end on 30 December but in 2020, as if only that year had a week 53."""
    days = pl.date_range(date(2019, 1, 1), date(2021, 12, 30 + iso), eager=True).alias("date")
    daily = days.to_frame().with_columns(zone=pl.lit("A"), tmax=pl.col("date").dt.day())
    file(daily.filter(iso | (pl.col("date") != date(2019, 12, 31))).write_csv(), "daily.csv")
    weekly = iso_weeks("NA").filter(iso | (pl.col("week") < 53))
    found = cells(file(weekly.write_csv(), "weekly.csv").parent)
    assert found[("A", 2019, "12-30", "x") if iso else ("A", 2020, "01-01", "x")] == 202001


def test_what_holds_all_year_may_fill_a_week_that_does_not_exist(file):
    path = file(iso_weeks("NA").with_columns(area_ha=pl.col("year") - 1900).write_csv())
    assert cells(path)["A", 2019, "12-30", "x"] == 202001
    assert "area_ha: left out 2 cells" in notes(path)


def test_iso_weeks_are_told_though_the_long_year_has_only_zeros(file):
    table = iso_weeks("NA").with_columns(x=pl.when(year=2020).then(pl.lit("0")).otherwise("x"))
    assert times(file(table.write_csv()))[2021, "01-04"] == 202101


def test_a_remark_on_a_week_that_does_not_exist_gets_advice(file):
    remark = pl.when(x="NA").then(pl.lit("no such week"))
    path = file(iso_weeks("NA").with_columns(remark=remark).write_csv())
    assert offered(path) == ["--ignore remark", "--weeks january"]
    assert are_iso(times(path, ignore=("remark",)))


@pytest.mark.parametrize(
    ("text", "options", "start"),
    [
        ("zone,year,iso_week,x\nA,2021,1,5\n", {}, "01-04"),
        ("zone,year,rain_iso_week1,rain_iso_week2\nA,2021,5,\n", {}, "01-04"),
        ("zone,year,WeekISO,x\nA,2021,1,5\n", {"columns": {"week": "WeekISO"}}, "01-04"),
        ("zone,year,ISO,x\nA,2021,1,5\n", {"columns": {"week": "ISO"}}, "01-04"),
        ("zone,year,sem. saison,x\nA,2021,1,5\n", {"columns": {"week": "sem. saison"}}, "01-01"),
        ("zone,iso,year,week,x\nA,,2021,1,5\n", {}, "01-01"),
    ],
)
def test_a_header_may_say_that_weeks_are_iso(file, text, options, start):
    assert times(file(text), **options) == {(2021, start): 5}


def test_a_header_that_says_iso_is_remembered(file):
    known = table_of(file("zone,year,iso_week,x\nA,2021,1,5\n")).description
    assert times(file("zone,year,week,x\nA,2021,2,6\n"), known) == {(2021, "01-11"): 6}


def test_a_week_beside_a_date_is_an_attribute(file):
    assert values(file("zone,date,week,x\nA,2020-07-01,27,5\n")) == [27, 5]


def test_hours_combine_by_what_they_measure(file):
    text = "zone,time,rain_mm,rain (mm/h),tmax,wind\n"
    text += "A,2020-07-01 9:00,0.1,1,20,1\nA,2020-07-01 12:00,0.2,3,30,2\n"
    assert values(file(text)) == [0.3, 2, 30, 1.5]
    assert values(file(text), aggregates={"wind": "last"})[-1] == 2
    assert "no effect" in refusal(file(text), keep="last")
    assert "given twice" in refusal(file(text + "A,2020-07-01 12:00,5,5,5,5\n"))


def two_hours(file, header, first=10, second=30):
    return file(f'zone,time,"{header}"\nA,2020-07-01 9:00,{first}\nA,2020-07-01 10:00,{second}\n')


@pytest.mark.parametrize(
    ("header", "day"),
    [
        ("Température maximale (°C)", 30),
        ("TEMPERATURA MÍNIMA NA HORA (°C)", 10),
        ("tempmax", 30),
        ("rh_min", 10),
        ("wind gusts (km/h)", 30),
        ("sunshine (min)", 40),
        ("rain_10_min", 40),
        ("TotalRainfall", 40),
        ("radiation (W/m2)", 20),
        ("PRESSAO (mB)", 20),
        ("soil_moisture", 20),
    ],
)
def test_hours_give_a_day_its_extreme_its_total_or_its_mean(file, header, day):
    assert values(two_hours(file, header)) == [day]


@pytest.mark.parametrize(
    "header", ["radiation (kJ/m²)", "soil heat (MJ/m2)", "sw_dir", "wetness (min)"]
)
def test_hours_that_may_add_up_are_not_averaged_on_a_guess(file, header):
    path = two_hours(file, header)
    assert stop(path).problem.code == "sum-or-mean"
    assert values(path, aggregates={header: "sum"}) == [40]


@pytest.mark.parametrize(("first", "second", "day"), [(350, 10, 0), (340, 0, 350), (90, 180, 135)])
def test_directions_are_averaged_round_the_compass(file, first, second, day):
    assert values(two_hours(file, "wind direction (°)", first, second)) == [day]


def test_opposite_winds_have_no_direction(file):
    text = "zone,time,wind_dir,wind\nA,2020-07-01 9:00,90,1\nA,2020-07-01 10:00,270,3\n"
    assert cells(file(text)) == {("A", 2020, "07-01", "wind"): 2}


@pytest.mark.parametrize("header", ["campaña", "campagne"])
def test_harvests_under_the_first_year_of_their_season_are_asked_about(file, header):
    text = f"zone,year,{header},yield\nA,2018,2018/19,1.5\nA,2019,2019/20,2.5\n"
    path = file(text)
    assert stop(path).problem.code == "year-of-sowing"
    by_season = cells(path, columns={"year": header}, harvest_year="second")
    assert by_season["A", 2019, "", "yield"] == 1.5
    as_written = table_of(path, text=(header,))
    assert cells(path, as_written.description)["A", 2018, "", "yield"] == 1.5
    assert cells(file(text.replace("year", "harvest year")))["A", 2018, "", "yield"] == 1.5
    assert cells(file(f"zone,year,{header},yield\nA,2019,2018/19,1.5\n"))


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("zone,variable,{0}-07,{1}-07,{2}-07\nA,rain,900,800,700\n", "07"),
        ("zone,date,rain\nA,{0}-12-31,900\nA,{1}-12-31,800\nA,{2}-12-31,700\n", "12-31"),
    ],
)
def test_one_date_a_year_may_stand_for_the_year(file, text, period):
    path = file(text.format(2000, 2001, 2002))
    assert offered(path) == ["--figures yearly", "--figures dated"]
    assert times(path, figures="dated")[2001, period] == 800
    assert times(path, figures="yearly") == {(2000, ""): 900, (2001, ""): 800, (2002, ""): 700}
    known = table_of(path, figures="yearly").description
    assert times(file(f"zone,date,rain\nA,2003-{period},600\n"), known) == {(2003, ""): 600}
    assert times(file("zone,date,rain\nA,2003-08,60\n"), known) == {(2003, "08"): 60}


def test_harvests_stay_yearly_when_their_day_changes(file):
    known = table_of(file("zone,date,yield\nA,2020-11-15,1\n"), figures="yearly").description
    assert times(file("zone,date,yield\nA,2021-11-20,2\n"), known) == {(2021, ""): 2}


def test_a_named_month_in_every_year_is_that_month(file):
    rows = "".join(f"A,{year},July,90\n" for year in (2000, 2001, 2002))
    assert times(file(f"zone,year,month,rain\n{rows}"))[2001, "07"] == 90


def test_a_season_is_not_a_month(file):
    path = file("zone,date,x\nA,2005-06,1\nA,2006-07,2\n")
    assert offered(path) == ["--harvest-year first", "--harvest-year second", "--column month=date"]
    assert times(path, harvest_year="second") == {(2006, ""): 1, (2007, ""): 2}
    assert times(path, columns={"month": "date"}) == {(2005, "06"): 1, (2006, "07"): 2}
    assert (2005, "06") in times(file("zone,date,x\nA,2005-06,1\nA,2005-07,2\n"))


def test_five_digits_that_could_be_a_year_and_its_day(file):
    path = file("zone,date,x\nA,20183,1\n")
    assert offered(path) == ["--column yyddd=date", "--column date=date"]
    assert times(path, columns={"yyddd": "date"}) == {(2020, "07-01"): 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("zone,year,month,period,x\nA,2020,6,2,1\n", "disagrees"),
        ("zone,date,month,x\nA,2020-06-01,7,1\n", "disagrees"),
        ("zone,year,period,x\nA,2020,Q1,1\n", "not a date"),
        ("zone,variable,year,Jul,Aug est\nA,x,2020,1,2\n", "more than a time"),
        ("zone,date,x\nA,Jan-20,1\n", "not a date"),
        ("zone,month,x\nA,2005-06,1\nA,2006-07,1\n", "spans two years"),
        ("zone,variable,year,Nov (Y-1),Dec (Y-1),Jan\nA,x,2020,1,2,3\n", "more than a time"),
        ("zone,variable,year,11,12,1\nA,x,2020,1,2,3\n", "over New Year"),
        ("zone,date,x\nA,25/01/49,1\n", "four digits"),
        ("zone,variable,2020,2020.1\nA,x,1,2\n", "names no attribute"),
        ("zone,variable,year,Jun 1,Jun 2,Jun 3\nA,x,2020,1,2,3\n", "names no attribute"),
    ],
)
def test_a_time_that_is_not_understood_stops(file, text, cause):
    assert cause in refusal(file(text))


def test_a_month_in_a_name_dates_nothing_where_the_rows_do(file):
    found = cells(file("zone,date,Pluie depuis mai\nA,2015-08-01,350\n"))
    assert found == {("A", 2015, "08-01", "pluie_depuis_mai"): 350}


def test_a_yield_beside_its_month_of_release_is_the_years(file):
    path = file("zone,year,month,yield,area\nA,2019,4,1,5\nA,2020,11,2,6\n")
    yearly = {("A", 2019, "", "yield"): 1, ("A", 2020, "", "yield"): 2}
    assert cells(path) == yearly | {("A", 2019, "", "area"): 5, ("A", 2020, "", "area"): 6}
    assert "signed as the whole year" in notes(path)
    assert set(times(path, figures="dated")) == {(2019, "04"), (2020, "11")}
    known = table_of(path).description
    assert times(file("zone,year,month,yield\nA,2021,4,3\n"), known) == {(2021, ""): 3}
    assert "twice" in refusal(file("zone,year,month,yield\nA,2021,4,3\nA,2021,5,4\n"), known)


def test_a_harvest_repeated_beside_each_months_rain_is_signed_once(file):
    path = file("zone,year,month,rain,production\nA,2020,6,10,700\nA,2020,7,20,700\n")
    assert offered(path) == ["--figures yearly", "--figures dated"]
    assert times(path, figures="yearly") == {(2020, ""): 700, (2020, "06"): 10, (2020, "07"): 20}


def test_a_repeated_yield_goes_to_the_year_of_its_seasons_harvest(file):
    path = file("zone,year,month,rain,yield\nA,2019,12,10,3\nA,2019,1,20,3\n")
    assert times(path, year_is="sowing") == {(2020, ""): 3, (2019, "12"): 10, (2020, "01"): 20}


def test_yields_that_all_have_one_date_are_asked_about(file):
    path = file("zone,date,yield\nA,2019-01-01,1\nA,2020-01-01,2\n")
    assert '"1" as the figure of 2019-01-01 alone' in refusal(path)
    assert times(path, figures="yearly") == {(2019, ""): 1, (2020, ""): 2}
    known = table_of(path, figures="dated").description
    assert times(file("zone,date,yield\nA,2021-01-01,3\n"), known) == {(2021, "01-01"): 3}


def test_harvests_that_change_by_the_month_stay_monthly(file):
    path = file("zone,year,month,yield\nA,2020,4,1\nA,2020,5,2\n")
    assert times(path) == {(2020, "04"): 1, (2020, "05"): 2}
    assert "not yearly" in notes(path)


def test_months_that_are_only_partly_understood_stop(file):
    path = file("zone,year,rain_mars,rain_aprill,rain_mai\nA,2020,1,2,3\n")
    assert '"rain_aprill" names no attribute' in refusal(path)
    catalan = file("zone,year,rain_febrer,rain_març,rain_abril,rain_maig\nA,2020,2,3,4,5\n")
    assert times(catalan) == {(2020, f"0{month}"): month for month in range(2, 6)}


def test_a_station_may_be_older_than_1800(file):
    path = file("zone,Any,rain\nA,1799,1\nA,1800,2\n")
    assert offered(path) == ["--column year=Any"]
    assert times(path, columns={"year": "Any"}) == {(1799, ""): 1, (1800, ""): 2}


WINTER = "zone,{},yield,rain_nov,rain_dec,rain_jan\nA,{},9,1,2,3\n"
SEASON = {(2020, ""): 9, (2019, "11"): 1, (2019, "12"): 2, (2020, "01"): 3}


def test_months_over_new_year_need_the_rows_year_explained(file):
    path = file(WINTER.format("year", 2020))
    harvest, sowing, _ = stop(path).problem.values["choices"]
    assert str(harvest) == "--year-is harvest   gives a row from 2019-11 to 2020-01"
    assert times(path, year_is="harvest") == SEASON
    assert {year for year, _ in times(path, year_is="calendar")} == {2020}
    assert times(file(WINTER.format("year", 2019)), year_is=sowing.value) == SEASON
    assert "no effect" in refusal(file("zone,year,rain_may\nA,2020,1\n"), year_is="harvest")


def test_a_header_may_settle_the_year(file):
    assert times(file(WINTER.format("harvest_year", 2020))) == SEASON
    assert times(file(WINTER.format("campagne", "2019/20")), harvest_year="second") == SEASON
    dated = "zone,yield 2020,rain Nov 2019,rain Dec 2019,rain Jan 2020\nA,9,1,2,3\n"
    assert times(file(dated)) == SEASON


def test_months_that_run_down_over_new_year(file):
    path = file("zone,year,month,x\nA,2020,11,1\nA,2020,12,2\nA,2020,1,3\n")
    assert "--year-is harvest" in offered(path)
    assert times(path, year_is="harvest") == {key: SEASON[key] for key in SEASON if key[1]}
    assert len(times(file("zone,year,month,x\nA,2020,12,2\nB,2020,1,3\n"))) == 2


def test_sorted_months_are_one_calendar_year_unless_the_user_says_otherwise(file):
    path = file("zone,year,yield,rain_m01,rain_m11,rain_m12\nA,2020,9,3,1,2\n")
    assert "same calendar year" in notes(path)
    assert times(path, year_is="harvest") == SEASON


def test_the_dataset_remembers_its_season(workspace, file):
    yieldledger.certify(
        file(WINTER.format("year", 2020)), "d", options=ReadOptions(year_is="harvest")
    )
    yieldledger.certify(file("zone,year,rain_nov,rain_dec\nA,2021,4,5\n"), "d")
    table = yieldledger.fetch("d", out="out.csv").table
    assert table.description.months == "11-01"
    assert table.frame.filter(rain=5).select("year", "period").row(0) == (2020, "12")
    assert yieldledger.verify("out.csv", "d").datasets[0].verified == 2
    assert table_of(file("zone,year,x\nA,2020,1\n")).description.months is None


def test_dekads_dated_by_their_other_end_are_not_counted_twice(workspace, file):
    def dekads(days, rain):
        return file("zone,date,rain\n" + "".join(f"A,2021-08-{day:02},{rain}\n" for day in days))

    yieldledger.certify(dekads([1, 11, 21], 50), "d")
    with pytest.raises(yieldledger.InputError, match="two ways of dating") as caught:
        yieldledger.certify(dekads([10, 20, 31], 52), "d", reason="Revised")
    (choice,) = caught.value.problem.values["choices"]
    options = choice.applied(ReadOptions())
    yieldledger.certify(dekads([10, 20, 31], 52), "d", options=options, reason="Revised")
    assert yieldledger.fetch("d").table.frame["rain"].to_list() == [52] * 3


def months_down(year_header, months):
    figures = {"Nov": 1, "Dec": 2, "Jan": 3, "Feb": 4}
    rows = "".join(f"A,2020,{month},{figures[month]}\n" for month in months.split())
    return f"zone,{year_header},month,x\n{rows}"


NOV_TO_FEB = {(2019, "11"): 1, (2019, "12"): 2, (2020, "01"): 3, (2020, "02"): 4}


@pytest.mark.parametrize("order", ["Dec Feb Jan Nov", "Feb Jan Dec Nov"])
def test_months_down_in_no_order_take_the_season_of_their_dataset(file, order):
    known = table_of(file(months_down("year", "Nov Dec Jan Feb")), year_is="harvest").description
    assert times(file(months_down("year", order)), known=known) == NOV_TO_FEB


@pytest.mark.parametrize("order", ["Dec Feb Jan Nov", "Jan Feb Nov Dec"])
def test_months_down_that_show_no_season_are_not_silently_one_year(file, order):
    assert "--year-is harvest" in offered(file(months_down("harvest year", order)))
    path = file(months_down("year", order))
    assert "same calendar year" in notes(path)
    assert times(path, year_is="harvest") == NOV_TO_FEB
    known = table_of(path, year_is="harvest").description
    assert times(path, known=known) == NOV_TO_FEB
    assert times(file(months_down("year", "Nov")), known=known) == {(2019, "11"): 1}


def test_a_season_that_was_given_for_sorted_columns_holds_for_a_part_of_it(file):
    first = file("zone,year,rain_m01,rain_m11,rain_m12\nA,2020,3,1,2\n")
    known = table_of(first, year_is="harvest").description
    assert times(file("zone,year,rain_m11\nA,2021,5\n"), known=known) == {(2020, "11"): 5}
