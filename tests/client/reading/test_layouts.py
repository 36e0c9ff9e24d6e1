"""The same values give the same Table, however they are laid out or saved."""

from datetime import date

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from tests.client.reading.support import cells, notes, refusal, table_of, workbook
from yieldledger.reading import attribute_name, read

YIELDS = {
    ("Thiès", 2019, "", "yield_t_ha"): 0.85,
    ("Thiès", 2020, "", "yield_t_ha"): 1.234,
    ("Kolda", 2019, "", "yield_t_ha"): 2.0,
}
ROWS = "Thiès,2019,0.85\nThiès,2020,1.234\nKolda,2019,2\n"
PLAIN = "zone,year,yield_t_ha\n" + ROWS

SAVED_AS = {
    "plain": PLAIN,
    "bom": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no final line end": PLAIN.strip(),
    "blank lines": PLAIN.replace("\n", "\n\n  \n,,\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", " , "),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "trailing separator on rows only": "zone,year,yield_t_ha\n" + ROWS.replace("\n", ",\n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "french": PLAIN.replace(",", ";").replace(".", ","),
    "excel's hint": "sep=,\n" + PLAIN,
    "title": "Annual survey, final\nCountry,Senegal\n\n" + PLAIN,
    "footnotes": PLAIN + "Source: the ministry\n\nProvisional\n",
    "closing total": PLAIN + "Total,,4.084\n",
    "hxl": "zone,year,yield_t_ha\n#adm2+name,#date+year,#indicator\n" + ROWS,
    "row of units": "zone,year,yield\n,,(t/ha)\n" + ROWS,
    "headers as words": "Nom du département,ANNÉE,Yield (tonnes/ha)\n" + ROWS,
    "row numbers": ",zone,year,yield_t_ha\n0,Thiès,2019,.85\n1,Thiès,2020,1.234\n2,Kolda,2019,2\n",
    "shuffled": "yield_t_ha,year,zone\n2.0,2019.0,Kolda\n1234e-3,2020,THIES \n0.850,2019,Thiès\n",
    "decomposed accents": PLAIN.replace("è", "e\u0300"),
    "long": "zone,year,variable,value\n"
    + ROWS.replace("9,", "9,yield_t_ha,").replace("0,", "0,yield_t_ha,"),
    "long with units": "zone,year,indicator,unit,value\n"
    + ROWS.replace("9,", "9,Yield,t/ha,").replace("0,", "0,Yield,t/ha,"),
    "column of units": "zone,year,yield,unit\n" + ROWS.replace("\n", ",t/ha\n"),
    "years across": "zone,variable,2019,2020,Total\n"
    "Thiès,yield_t_ha,0.85,1.234,2\nKolda,yield_t_ha,2,,2\n",
    "years in headers": "zone,yield_t_ha_2019,yield_t_ha_2020\nThiès,0.85,1.234\nKolda,2,NA\n",
    "years as thousands": PLAIN.replace("2019", "2\u00a0019").replace("2020", '"2,020"'),
    "years across with a total": "zone,variable,2019,2020\n"
    "Thiès,yield_t_ha,0.85,1.234\nKolda,yield_t_ha,2,\nTotal,,2.85,1.234\n",
    "another name for the year": "zone,yr_harvest,yield_t_ha\n" + ROWS,
    "season as year": "zone,season,yield_t_ha\n" + ROWS,
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_one_table_saved_in_many_ways(file, way):
    table = table_of(file(SAVED_AS[way]))
    assert cells(file(SAVED_AS[way])) == YIELDS
    assert table.description.attributes["yield_t_ha"].unit == "t/ha"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("zone,2019,2020\nThiès,0.85,1.234\nKolda,2,\n", {}),
        (",2019,2020\nThiès,0.85,1.234\nKolda,2,\n", {}),
        ("year,Thiès,Kolda\n2019,0.85,2\n2020,1.234,\n", {"zones_across": True}),
        ("zone,year,value\n" + ROWS, {}),
        ("zone,2018/19,2019/20\nThiès,0.85,1.234\nKolda,2,\n", {"harvest_year": "second"}),
    ],
)
def test_unnamed_values_need_a_name(file, text, options):
    assert "--attribute" in refusal(file(text), **options)
    assert cells(file(text), attribute="yield (t/ha)", **options) == YIELDS


RAIN = {("A", 2020, "05", "rain_mm"): 1.5, ("A", 2020, "08", "rain_mm"): 0.0}


@pytest.mark.parametrize(
    "text",
    [
        "zone,year,rain_mm_m05,rain_mm_m08\nA,2020,1.5,0\n",
        "zone,year,MAY RAIN (Millimeters),AUGUST RAIN (Millimeters)\nA,2020,1.5,0\n",
        "zone,year,variable,Mai,Août,Total\nA,2020,rain_mm,1.5,0,1.5\n",
        "zone,year,month,rain_mm\nA,2020,5,1.5\nA,2020,août,0\n",
        "zone,year,period,rain_mm\nA,2020,05,1.5\nA,2020,08,0\n",
        "zone,date,rain_mm\nA,2020-05,1.5\nA,Aug 2020,0\n",
        "zone,month,rain_mm\nA,2020-05,1.5\nA,08/2020,0\n",
        "zone,year,attribute,value\nA,2020,rain_mm_m05,1.5\nA,2020,rain_mm_m08,0\n",
        "zone,month,variable,2020\nA,May,rain_mm,1.5\nA,Aug,rain_mm,0\n",
        "zone,variable,2020-05,2020-08\nA,rain_mm,1.5,0\n",
        "zone,year,variable,1,2,3,4,5,6,7,8,9,10,11,12\nA,2020,rain_mm,,,,,1.5,,,0,,,,\n",
    ],
)
def test_months(file, text):
    assert cells(file(text)) == RAIN


def test_headers_that_only_look_dated(file):
    found = cells(file("zone,year,avg_tavg_p0,rain_jun_sep,lat_dec\nA,2020,1,2,3\n"))
    assert [key[2:] for key in found] == [
        ("", "avg_tavg_p0"),
        ("", "lat_dec"),
        ("", "rain_jun_sep"),
    ]
    assert cells(file("zone,clay_2017\nA,3\n")) == {("A", None, "", "clay_2017"): 3}


def test_groups_above_repeated_headers(file):
    found = cells(file(",2019,,2020,\nzone,area,yield,area,yield\nA,1,2,3,4\n"))
    assert found["A", 2019, "", "yield"] == 2
    assert found["A", 2020, "", "area"] == 3


def test_a_column_beside_the_values_is_the_same_in_every_layout(file):
    wide = cells(file("region,department,year,yield\nR,A,2019,1\nR,A,2020,2\nR,B,2019,3\n"))
    across = "region,department,2019,2020\nR,A,1,2\nR,B,3,NA\n"
    long = "region,department,year,variable,value\n"
    long += "R,A,2019,yield,1\nR,A,2020,yield,2\nR,B,2019,yield,3\n"
    assert cells(file(across), attribute="yield") == cells(file(long)) == wide


def test_a_flag_that_differs_within_a_record_is_left_out_and_named(file):
    path = file("zone,year,variable,value,flag\nA,2019,area,1,x\nA,2019,yield,2,y\n")
    assert len(cells(path)) == 2
    assert "Left out flag" in notes(path)


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Rendement (t/ha)", "rendement_t_ha"),
        ("yield_t_ha", "yield_t_ha"),
        ("yield_t_ha (t/ha)", "yield_t_ha"),
        ("Humidité (%)", "humidite_pct"),
        ("5412", "attribute_5412"),
        ("Zone", "zone_column"),
        ("period", "period_column"),
    ],
)
def test_attribute_names(header, name):
    assert attribute_name(header) == name


def test_frames_and_parquet(tmp_path):
    columns = {"zone": ["Thiès", "Thiès", "Kolda", "Kolda"], "year": [2019, 2020, 2019, 2020]}
    columns["yield_t_ha"] = [0.85, 1.234, 2, float("nan")]
    narrow = pl.DataFrame(columns, schema_overrides={"yield_t_ha": pl.Float32}, strict=False)
    narrow.write_parquet(tmp_path / "data")
    frame = pd.DataFrame(columns)
    for source in (
        narrow,
        narrow.cast({"zone": pl.Categorical}),
        tmp_path / "data",
        frame,
        frame.astype({"yield_t_ha": "float32", "zone": "category", "year": "Int64"}),
        frame.astype({"yield_t_ha": "Float32"}),
        frame.astype(object),
        frame.set_index(["zone", "year"]),
    ):
        assert cells(source) == YIELDS
    crossed = frame.pivot(index="zone", columns="year", values="yield_t_ha")
    assert cells(crossed, attribute="yield_t_ha") == YIELDS


def test_dates_and_minus_zero_in_frames():
    days = pd.DataFrame({"zone": [7], "date": pd.to_datetime(["2020-03-04"]), "rain": [-0.0]})
    typed = pl.DataFrame({"zone": [7.0], "date": [date(2020, 3, 4)], "rain": [-0.0]})
    for source in (days, typed):
        assert repr(cells(source)) == repr({("7", 2020, "03-04", "rain"): 0.0})


def test_a_workbook_keeps_every_digit_and_its_dates(tmp_path):
    rows = [[], ["", "zone", "date", "x"], ["", "007", date(2020, 3, 4), 0.12345678912345]]
    rows += [["", "008", "2020-03-05", 1e-12], ["", "009", "2020-03-05", "0,5"]]
    assert cells(workbook(tmp_path / "a.xlsx", Data=rows)) == {
        ("007", 2020, "03-04", "x"): 0.12345678912345,
        ("008", 2020, "03-05", "x"): 1e-12,
        ("009", 2020, "03-05", "x"): 0.5,
    }


def test_sheets_by_year_with_a_sheet_of_notes(tmp_path):
    header = ["zone", "yield_t_ha"]
    sheets = {
        "Notes": [["Country", "Senegal"], ["Year", 2020], ["Source", "Survey"]],
        "2019": [header, ["Thiès", 0.85], ["Kolda", 2]],
        "2020": [header, ["Thiès", 1.234]],
    }
    path = workbook(tmp_path / "a.xlsx", **sheets)
    assert cells(path) == YIELDS
    assert 'Left out the sheet "Notes"' in notes(path)
    assert len(cells(path, sheet="2020")) == 1
    assert "no sheet" in refusal(path, sheet="2021")


def test_merged_names_and_years_hold_for_their_rows_but_figures_do_not(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["zone", "year", "month", "rain", "area"])
        for cells_range, value in {"A2:A3": "Kolda", "B2:B3": 2020, "E2:E3": 7}.items():
            sheet.merge_range(cells_range, value, book.add_format())
        for row, line in enumerate([[5, 1.5], [6, 2.5]], start=1):
            sheet.write_row(row, 2, line)
    assert cells(tmp_path / "a.xlsx") == {
        ("Kolda", 2020, "05", "rain"): 1.5,
        ("Kolda", 2020, "05", "area"): 7,
        ("Kolda", 2020, "06", "rain"): 2.5,
    }


def test_a_merged_figure_that_looks_like_a_year_is_not_repeated(tmp_path):
    rows = [["zone", "year", "area"], ["A", 2020, 2000], ["B", 2020, None], ["C", 2020, 350]]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
        sheet.merge_range("C2:C3", 2000, book.add_format())
    assert cells(tmp_path / "a.xlsx") == {
        ("A", 2020, "", "area"): 2000,
        ("C", 2020, "", "area"): 350,
    }


def test_sheets_by_zone_or_by_crop(tmp_path):
    rows = [["year", "yield"], [2019, 1]]
    path = workbook(tmp_path / "a.xlsx", Kolda=rows, Louga=rows)
    assert "--column zone=sheet" in refusal(path)
    assert list(table_of(path, columns={"zone": "sheet"}).names.values()) == ["Kolda", "Louga"]
    path = workbook(tmp_path / "b.xlsx", Mil=rows, Sorgho=rows)
    assert "--split-by crop" in refusal(path, zone="Kolda")


def test_a_folder_is_one_dataset(file):
    file("zone,year,yield\nA,2020,1\n", "a.csv")
    folder = file("zone,clay\nA,2\n", "b.csv").parent
    (reading,) = read(folder)
    assert cells(folder) == {("A", 2020, "", "yield"): 1, ("A", None, "", "clay"): 2}
    assert reading.table.description.attributes["clay"].static


@pytest.mark.parametrize("last", ["2021*", "2021p", "2021 (prov.)", "2021 estimation"])
def test_a_provisional_year_is_a_year_and_a_mean_of_years_is_none(file, last):
    text = f"zone,2020,{last},Moyenne 2016-2020,Variation (%)\nA,1,2,1.5,100\n"
    assert cells(file(text), attribute="x") == {("A", 2020, "", "x"): 1, ("A", 2021, "", "x"): 2}


def test_a_year_with_other_words_is_not_guessed_at(file):
    assert '"2021 (revised)"' in refusal(file("zone,2020,2021 (revised)\nA,1,2\n"), attribute="x")


@pytest.mark.parametrize(
    "text",
    [
        "Region,Area,,Yield,\n,2019,2020,2019,2020\nA,10,11,1,2\n",
        "Region,2019,,2020,\n,Area,Yield,Area,Yield\nA,10,1,11,2\n",
    ],
)
def test_a_header_in_two_rows(file, text):
    plain = "zone,year,area,yield\nA,2019,10,1\nA,2020,11,2\n"
    assert cells(file(text)) == cells(file(plain))


@pytest.mark.parametrize("header", ["N°", "No.", "S.No", "Sl No"])
def test_row_numbers_are_no_attribute(file, header):
    assert cells(file(f"{header},zone,year,x\n1,A,2020,5\n")) == {("A", 2020, "", "x"): 5}


def test_the_somme_is_a_department(file):
    text = "region,departement,year,x\nHauts-de-France,Somme,2020,8.9\n"
    assert list(table_of(file(text)).names.values()) == ["Somme"]


def test_remarks_are_text_however_they_begin(file):
    text = "zone,year,notes\nA,2020,2 surveys\n"
    assert cells(file(text)) == {("A", 2020, "", "notes"): "2 surveys"}


@pytest.mark.parametrize("between", ["Région,2019,2020", "Maïs,,", "Production (t),,"])
def test_a_second_table_under_the_first_is_refused(file, between):
    text = f"Région,2019,2020\nA,1,2\n{between}\nB,100,200\n"
    assert "line 3" in refusal(file(text), attribute="yield")


def test_a_date_in_a_column_of_months_is_its_month(tmp_path):
    rows = [["station", "Mois", "pluie"], ["A", date(2020, 2, 1), 2]]
    assert cells(workbook(tmp_path / "a.xlsx", Data=rows)) == {("A", 2020, "02", "pluie"): 2}


def test_months_of_a_season_are_not_moved_across_new_year(file):
    long, wide = (
        "zone,campagne,mois,rain\nA,2019/20,Nov,1\n",
        "zone,season,rain_nov\nA,2019/20,1\n",
    )
    for text in (long, wide):
        assert "month 11 of the season 2019/20" in refusal(file(text), harvest_year="second")
        assert cells(file(text), harvest_year="first") == {("A", 2019, "11", "rain"): 1}


def test_months_of_one_year_across(file):
    text = "zone,variable,Jun 2020,juillet 2020\nA,x,1,2\n"
    assert cells(file(text)) == {("A", 2020, "06", "x"): 1, ("A", 2020, "07", "x"): 2}
