"""Files as statistics and weather offices save them: the right cells, or a stop that says why."""

from datetime import date, time

import pytest
import xlsxwriter

from tests.client.reading.support import (
    cells,
    notes,
    offered,
    refusal,
    stop,
    table_of,
    values,
    workbook,
)
from yieldledger import ReadOptions, Upload, read

RAIN = "rain (mm)"


def units(source, **options):
    attributes = table_of(source, **options).description.attributes
    return {name: one.unit for name, one in attributes.items() if one.type == "number"}


@pytest.mark.parametrize(
    ("headers", "row", "period"),
    [
        ("Jahr,Monat", "2020,7", "07"),
        ("anno,mese,giorno", "2020,7,11", "07-11"),
        ("Datum", "2020-07-11", "07-11"),
        ("MESS_DATUM", "20200711", "07-11"),
        ("obs_date", "2020-07-11", "07-11"),
        ("Data", "2020/07/11", "07-11"),
        ("year,month_no,dekad_of_month", "2020,7,2", "07-11"),
    ],
)
def test_a_time_is_not_signed_as_a_figure(file, headers, row, period):
    path = file(f"station,{headers},rain_mm\nAlder,{row},5\n")
    assert cells(path) == {("Alder", 2020, period, "rain_mm"): 5}


def test_a_survey_date_leaves_soil_static(file):
    path = file("zone,obs_date,clay\nAlder,2020-07-11,31\n")
    assert cells(path)["Alder", None, "", "clay"] == 31
    onset = file("zone,year,start_dekad,rain_mm\nAlder,2020,17,500\n")
    assert cells(onset)["Alder", 2020, "", "start_dekad"] == 17


@pytest.mark.parametrize(
    "months",
    [
        "J,F,M,A,M,J,J,A,S,O,N,D",
        "I,II,III,IV,V,VI,VII,VIII,IX,X,XI,XII",
        "Januar,Feb,Mrz,Apr,Mai,Juni,Juli,Aug,Sep,Okt,Nov,Dez",
    ],
)
def test_other_spellings_of_twelve_months(file, months):
    figures = [7, 3, 9, 1, 12, 5, 8, 2, 11, 4, 10, 6]
    path = file(f"zone,year,{months}\nAlder,2020,{','.join(map(str, figures))}\n")
    expected = {("Alder", 2020, f"{m:02}", "rain_mm"): v for m, v in enumerate(figures, start=1)}
    assert cells(path, attribute=RAIN) == expected


def test_a_misspelt_month_or_a_quarter_is_no_attribute(file):
    months = file("zone,year,Jan,Febuary,Mar\nAlder,2020,1,2,3\n")
    assert '"Febuary" names no attribute' in refusal(months, attribute=RAIN)
    assert '"2020Q1" names no attribute' in refusal(file("zone,2020Q1,2020Q2\nAlder,1,2\n"))


@pytest.mark.parametrize(
    "text",
    [
        "zone,MY 1998/99,MY 1999/00\nAlder,1,2\n",
        "zone,Campagne 1998-1999,Campagne 1999-2000,Var. 2000/1999 (%)\nAlder,1,2,100\n",
        "zone,season,value\nAlder,98/99,1\nAlder,99/00,2\n",
    ],
)
def test_other_spellings_of_seasons(file, text):
    found = cells(file(text), attribute="yield", harvest_year="second")
    assert found == {("Alder", 1999, "", "yield"): 1, ("Alder", 2000, "", "yield"): 2}


def test_years_across_place_the_months_down(file):
    seasons = file("zone,month,2019/20\nAlder,Dec,1\nAlder,Jan,2\n")
    assert [key[1:3] for key in sorted(cells(seasons, attribute=RAIN))] == [
        (2019, "12"),
        (2020, "01"),
    ]
    years = file("zone,month,2020\nAlder,Dec,1\nAlder,Jan,2\n")
    assert "Is 2020 the year" in refusal(years, attribute=RAIN)
    sown = file("zone,Sowing year,Dec,Jan\nAlder,2020,1,2\n")
    assert offered(sown, attribute=RAIN) == ['--column "year=Sowing year"']


def test_times_of_day_are_ordered_and_compared_as_times(file):
    running = file("zone,time,rain_cum_mm\nA,7/13/2020 11:00 AM,1\nA,7/13/2020 1:00 PM,2\n")
    assert values(running) == [2]
    twice = file("zone,time,rain_mm\nA,2020-07-01 06:00,1\nA,2020-07-01 6:00:00,1\n")
    assert "given twice" in refusal(twice)


def test_a_workbook_s_times_of_day(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "hours.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Station", "Date", "Time", "Rain (mm)"])
        for row, hour in enumerate((6, 18), start=1):
            sheet.write_row(row, 0, ["Alder", None, None, hour])
            sheet.write(row, 1, date(2020, 7, 1), book.add_format({"num_format": "dd/mm/yyyy"}))
            sheet.write(row, 2, time(hour), book.add_format({"num_format": "hh:mm"}))
    assert cells(path) == {("Alder", 2020, "07-01", "rain_mm"): 24}


def test_hours_of_an_unknown_depth_are_not_averaged_on_a_guess(file):
    text = "zone,time,{} (mm)\nA,2020-07-01 06:00,1\nA,2020-07-01 07:00,2\n"
    assert values(file(text.format("Niederschlag"))) == values(file(text.format("P"))) == [3]
    unknown = file(text.format("Opad"))
    assert offered(unknown) == ["--aggregate opad_mm=sum", "--aggregate opad_mm=mean"]
    assert values(unknown, aggregates={"opad_mm": "sum"}) == [3]


@pytest.mark.parametrize("code", ["9.96921e+36", "-3.4028235e+38", "1e20", "-7777"])
def test_a_raster_s_fill_value_is_no_figure(file, code):
    assert values(file(f"zone,year,rain_mm\nA,2019,410\nA,2020,{code}\n")) == [410]


@pytest.mark.parametrize("header", ["yield (t/ha)", "rh (%)", "temp (F)"])
def test_nines_far_above_the_other_figures_stop(file, header):
    path = file(f"zone,year,{header}\nA,2019,12\nA,2020,9999.9\n")
    assert stop(path).problem.code == "code-or-figure"


def test_more_traces_and_flags(file):
    path = file("zone,year,rain_mm,yield\nA,2019,Ip,1.4p\nA,2020,<0.1,2e\n")
    assert values(path) == [0, 1.4, 0, 2]


@pytest.mark.parametrize(
    "text",
    [
        "Production (thousand tonnes)\n\nzone,2019,2020\nAlder,51,49\n",
        "Production (in thousands)\n\nzone,2019,2020\nAlder,51,49\n",
        "zone,2019,2020\nAlder,51,49\nNote: figures in thousand tonnes.\n",
    ],
)
def test_a_multiplier_outside_the_table_is_not_lost(file, text):
    path, options = file(text), ReadOptions(attribute="production (t)")
    choices = stop(path, attribute=options.attribute).problem.values["choices"]
    tables = [read(path, choice.applied(options))[0].table for choice in choices]
    found = [one.unit for table in tables for one in table.description.attributes.values()]
    assert found == ["1000 t", "t"]


def test_a_title_gives_each_column_its_unit_and_millet_is_no_thousand(file):
    table = "\n\nzone,year,Area,Production\nAlder,2020,5,10\n"
    found = units(file("Area in '000 hectares, Production in '000 tonnes" + table))
    assert found == {"area": "1000 ha", "production": "1000 t"}
    assert units(file("Céréales (mil)" + table)) == {"area": None, "production": None}


def test_columns_of_units_and_scales(file):
    own = "zone,year,Area,Area Units,Production,Production Units\nA,2019,5,Hectare,10,Tonnes\n"
    assert units(file(own)) == {"area": "ha", "production": "t"}
    assert '"t", "Bales"' in refusal(file(own + "A,2020,5,Hectare,60,Bales\n"))
    sdmx = "REF_AREA,TIME_PERIOD,INDICATOR,OBS_VALUE,UNIT_MEASURE,UNIT_MULT\n"
    assert units(file(sdmx + "XA,2019,Production,5,t,3\n"))["production"] == "1000 t"
    fetched = file("zone,year,production,unit_measure,unit_mult\nXA,2019,5.0,t,3.0\n")
    assert units(fetched)["production"] == "1000 t"
    path = file("zone,year,Production (10 000 tons),Area (10^3 ha)\nA,2019,5,6\n")
    assert sorted(units(path).values()) == ["1000 ha", "10000 t"]


def test_unlike_things_make_no_one_series(file):
    rows = "\nAlder,2019,Maíz,1\nAlder,2020,Trigo,5\n"
    assert offered(file("zone,year,Cultivo,rendimiento" + rows))[0] == "--column crop=Cultivo"
    assert len(cells(file("zone,year,previous_crop,yield" + rows))) == 4
    measures = file("zone,year,Label,Value\nAlder,2019,Yield,1\nAlder,2020,Area,500\n")
    assert offered(measures, attribute="yield")[0] == "--column attribute=Label"


def test_a_zone_s_irrigated_and_rainfed_yields_make_no_one_series(file):
    rows = "zone,year,practice,yield\nAlder,2019,Rainfed,1\n{},2020,Irrigated,5\n"
    assert offered(file(rows.format("Alder")))[:3] == [
        "--only practice=Rainfed",
        "--only practice=Irrigated",
        "--split-by practice",
    ]
    assert values(file(rows.format("Birch"))) == ["Rainfed", 1, "Irrigated", 5]


def test_a_row_that_numbers_the_columns_is_no_zone(file):
    path = file("State,2019,2020\n1,2,3\nAlder,5,6\n")
    assert values(path, attribute="area") == [5, 6]
    assert "numbers the columns" in notes(path, attribute="area")


def test_a_folder_with_a_file_for_each_year():
    names = {"alder_2019": 4, "alder_2020": 5, "saint_louis_2020": 6}
    folder = [Upload(f"{name}.csv", b"month,rain_mm\n7,%d\n" % v) for name, v in names.items()]
    assert offered(folder) == ['--file-names "{zone}_{year}"']
    assert cells(folder, file_names="{zone}_{year}") == {
        ("alder", 2019, "07", "rain_mm"): 4,
        ("alder", 2020, "07", "rain_mm"): 5,
        ("saint louis", 2020, "07", "rain_mm"): 6,
    }
    assert offered(folder[:2], zone="Alder") == ['--file-names "*{year}*"']


@pytest.mark.parametrize(
    "rows",
    [
        "Alder,North,1\nAlder,South,2\n,East,3\n,West,4\n",
        "Alder,North,1\nBirch,South,2\nCedar,East,3\nElm,West,4\n,Quay,5\n",
    ],
)
def test_a_zone_that_nobody_knew_is_not_taken_from_the_row_above(file, rows):
    assert offered(file(f"district,market,price_2020\n{rows}")) == ["--column zone=market"]
    pivot = "district,market type,price_2020\nAlder,Retail,1\n,Wholesale,2\n"
    assert offered(file(pivot)) == ["--fill-down district"]


def test_labels_written_once_are_repeated_when_asked(file):
    path = file("zone,variable,2020\nAlder,area,1\n,yield,2\nBirch,area,3\n,yield,4\n")
    assert offered(path) == ["--fill-down zone"]
    assert cells(path, fill_down=("zone",))["Birch", 2020, "", "yield"] == 4
    crops = file("crop,zone,2020\nMil,Alder,1\n,Birch,2\nRiz,Alder,3\n,Birch,4\n")
    assert offered(crops, attribute="yield") == ["--fill-down crop"]
    assert values(crops, attribute="yield", fill_down=("crop",), crop="Riz") == [3, 4]
    assert "no effect" in refusal(file("zone,year,x\nA,2020,1\n"), fill_down=("zone",))


def test_a_sheet_whose_months_are_in_no_order_keeps_to_the_season(tmp_path):
    jumbled = [["year", "Dec", "Feb", "Jan", "Nov"], [2020, 2, 4, 3, 1]]
    in_order = [["year", "Nov", "Dec", "Jan", "Feb"], [2020, 1, 2, 3, 4]]
    options = {"attribute": RAIN, "columns": {"zone": "sheet"}}
    path = workbook(tmp_path / "a.xlsx", Alder=jumbled, Birch=in_order)
    season = [(2019, "11"), (2019, "12"), (2020, "01"), (2020, "02")]
    assert [key[1:3] for key in sorted(cells(path, year_is="harvest", **options))] == season * 2
    known = table_of(path, year_is="harvest", **options).description
    later = workbook(tmp_path / "b.xlsx", Cedar=jumbled)
    assert [key[1:3] for key in sorted(cells(later, known, **options))] == season


def test_the_first_row_of_figures_is_never_taken_into_the_header(file):
    header = "Lugar,2019,,,\nLugar,Milho,,Soja,\n"
    path = file(header + "Alder,35514,ha,2949,ha\nBirch,5123,ha,6300,ha\nCedar,4777,ha,5800,ha\n")
    assert 'holds the figure "35514"' in refusal(path)


def test_a_unit_holds_for_every_column_under_it(file):
    path = file(
        "Zone,Year,Area (000’ha),,Yield (ton/ha),\n,,Wet,Dry,Wet,Dry\nAlder,2020,3.5,1.5,2.1,4.2\n"
    )
    assert units(path) == {
        "area_000_ha_dry": "1000 ha",
        "area_000_ha_wet": "1000 ha",
        "yield_ton_ha_dry": "t/ha",
        "yield_ton_ha_wet": "t/ha",
    }


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("Production (t) irriguée", "t"),
        ("Yield (bags/acre) lowland", "bags/acre"),
        ("Wind [m/s] at noon", "m/s"),
        ("Area (ha) share (%)", "%"),
        ("Area (ha) % change", None),
        ("Production (t) in thousands", None),
        ("Production (t) per farm", None),
        ("Yield (F) lowland", None),
        ("Potassium (K) topsoil", None),
    ],
)
def test_a_unit_in_the_middle_of_a_header_or_a_label(file, header, unit):
    wide = file(f"zone,year,{header}\nAlder,2020,3.5\n")
    long = file(f"zone,year,variable,value\nAlder,2020,{header},3.5\n", "long.csv")
    assert list(units(wide).values()) == list(units(long).values()) == [unit]


def test_words_in_brackets_are_no_unit_of_text(file):
    assert values(file("zone,year,Irrigated (yes/no) plot\nAlder,2020,yes\n")) == ["yes"]


def test_a_period_beside_a_date_shows_which_order_is_wrong(file):
    path = file("zone,date,period,ndvi\nAlder,7/1/2020,July 2020,0.4\n")
    assert offered(path) == ["--date-order mdy"]
    assert cells(path, date_order="mdy") == {("Alder", 2020, "07-01", "ndvi"): 0.4}
    assert stop(path, date_order="dmy").problem.code == "times-disagree"


def test_a_date_of_publication_gives_way_to_the_period_only_when_told(file):
    path = file("zone,date,period,rain_mm\nAlder,2020-08-05,July 2020,90\n")
    assert offered(path) == ["--ignore period", "--ignore date"]
    assert cells(path, ignore=("date",)) == {("Alder", 2020, "07", "rain_mm"): 90}


POINT = "latitude,longitude,elevation,utc_offset_seconds,timezone\n-1.25,36.75,1670.0,{},EAT\n\n"


@pytest.mark.parametrize(
    ("offset", "days"),
    [(0, {"06-30": 3}), (10800, {"06-30": 1, "07-01": 2}), (-3600, {"06-30": 3})],
)
def test_seconds_since_1970_fall_on_the_local_day(file, offset, days):
    path = file(POINT.format(offset) + "time,rain (mm)\n1593547200,1\n1593550800,2\n")
    assert {key[2]: value for key, value in cells(path).items()} == days
    assert "seconds since 1970" in notes(path)


def test_whole_days_since_1970_need_no_time_zone(file):
    path = file("zone,date,ndvi\nAlder,-86400,0.3\nAlder,1593561600,0.4\n")
    assert [key[1:3] for key in sorted(cells(path))] == [(1969, "12-31"), (2020, "07-01")]


@pytest.mark.parametrize("cell", ["1593550800", "2020032000"])
def test_ten_digits_whose_day_is_in_doubt(file, cell):
    assert stop(file(f"zone,date,ndvi\nAlder,{cell},0.4\n")).problem.code == "not-a-date"


@pytest.mark.parametrize(
    "working",
    [
        [["zone", "year", "copy"], ["Alder", 2020, 5], ["Birch", 2020, 6], ["Cedar", 2020, 6, 11]],
        [["zone", "year", "copy", "copy"], ["Alder", 2020, 5, 5]],
        [["zone", "year", "copy"], ["Alder", 2020, 5]] * 5,
    ],
)
def test_a_working_sheet_that_cannot_be_read_offers_the_other(tmp_path, working):
    rows = [["zone", "year", "rain_mm"], ["Alder", 2020, 5]]
    path = workbook(tmp_path / "book.xlsx", Figures=rows, Working=working)
    assert offered(path) == ["--sheet Figures"]
    assert "--sheet Figures   gives that sheet alone" in refusal(path)
    assert cells(path, sheet="Figures") == {("Alder", 2020, "", "rain_mm"): 5}


def test_a_fault_in_one_of_like_sheets_is_not_passed_over(tmp_path):
    rows = [["zone", "year", "rain_mm"], ["Alder", 2020, 5]]
    faulty = [rows[0], ["Birch", 2020, 5], rows[0], ["Cedar", 2020, 6]]
    assert offered(workbook(tmp_path / "book.xlsx", North=rows, South=faulty)) == []


@pytest.mark.parametrize(
    ("sheet", "offers"), [("page 1", False), ("Monthly", False), ("Alder", True)]
)
def test_a_lone_sheet_is_offered_as_the_zone_only_if_it_could_be_one(tmp_path, sheet, offers):
    path = workbook(tmp_path / "book.xlsx", **{sheet: [["year", "rain_mm"], [2020, 5]]})
    assert ("--column zone=sheet" in offered(path)) == offers


def test_a_pivot_table_names_its_zones_below_the_years(file):
    path = file("Year,Year,2019,2020\nRegion,District,,\nNorth,Alder,1.5,2.5\n")
    found = cells(path, attribute="yield (t/ha)")
    assert [found["Alder", year, "", "yield_t_ha"] for year in (2019, 2020)] == [1.5, 2.5]


def eurostat_sheet(measure, *rows):
    return [
        ["Data extracted on 01/02/2024 09:00:00 from [ESTAT]"],
        ["Dataset: ", "Crop production [apro_cpsh1]"],
        [],
        ["Time frequency", None, "Annual"],
        ["Crops", None, "Barley"],
        ["Structure of production", None, measure],
        [],
        ["TIME", "TIME", "2021", None, "2022", None, "2023", None],
        ["GEO (Codes)", "GEO (Labels)"],
        *rows,
        [],
        ["Special value"],
        [":", "not available"],
        ["Available flags:"],
        ["e", "estimated"],
    ]


def test_eurostats_workbook(tmp_path):
    sheets = {
        "Summary": [["Crop production [apro_cpsh1]"], ["Sheet 1", "Annual", "Barley"]],
        "Structure": [["Code", "Label", "Code", "Label"]]
        + [["time", "Time", year, year] for year in range(2018, 2024)],
        "Sheet 1": eurostat_sheet(
            "Area (cultivation/harvested/production) (1000 ha)",
            ["XA", "Norland", 1.125, None, 2.5, "e", 3.5, "f"],
            ["XB", "Sudland", ":", "n", 4, "bp", ":"],
        ),
        "Sheet 2": eurostat_sheet(
            "Harvested production in EU standard humidity (1000 t)",
            ["XA", "Norland", 6, None, 7, None, ":"],
        ),
    }
    path = workbook(tmp_path / "apro.xlsx", **sheets)
    unit = units(path)
    assert {(zone, year, unit[name]): v for (zone, year, _, name), v in cells(path).items()} == {
        ("Norland", 2021, "1000 ha"): 1.125,
        ("Norland", 2022, "1000 ha"): 2.5,
        ("Sudland", 2022, "1000 ha"): 4,
        ("Norland", 2021, "1000 t"): 6,
        ("Norland", 2022, "1000 t"): 7,
    }
    assert table_of(path).description.crop == "Barley"
    assert "1 figure flagged as a forecast" in notes(path)


def test_later_advice_holds_whatever_the_values_are_named(file):
    path = file("zone,2019,2020,2021\nAlder,5,gone,7\nBirch,6,8,9\n")
    assert refusal(path).endswith("; then add --missing gone")
    assert values(path, attribute=RAIN, missing={"*": ("gone",)}) == [5, 7, 6, 8, 9]
