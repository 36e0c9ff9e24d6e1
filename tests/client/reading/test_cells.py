"""Numbers, dates, missing-value marks and zone names, as people write them."""

import pytest

from tests.client.reading.support import cells, notes, offered, refusal, table_of, values, workbook


def column(*texts, separator=";", header="x"):
    rows = [
        ["zone", "year", header],
        *(["A", str(2000 + i), f'"{t}"'] for i, t in enumerate(texts)),
    ]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("texts", "separator", "expected"),
    [
        (["0,850", "1,234"], ";", [0.85, 1.234]),
        (["0.85", "1.234"], ";", [0.85, 1.234]),
        (["1.234"], ",", [1.234]),
        (["1 234,5", "1\u202f234\u00a0567", "12 345,678"], ";", [1234.5, 1234567, 12345.678]),
        (["12 345,5", "1,234"], ";", [12345.5, 1.234]),
        (["1.234,5", "2.345"], ";", [1234.5, 2345]),
        (["1,234.5", "2,345"], ",", [1234.5, 2345]),
        (["1,234,567", "2,345"], ",", [1234567, 2345]),
        (["12,34,567", "1'234.5"], ",", [1234567, 1234.5]),
        (["−1,5", "+2", "1,5E-3", "１２"], ";", [-1.5, 2, 0.0015, 12]),
        (["9007199254740992", "1e24"], ",", [2**53, 1e24]),
    ],
)
def test_numbers(file, texts, separator, expected):
    assert values(file(column(*texts, separator=separator))) == expected


@pytest.mark.parametrize(
    ("texts", "separator"),
    [
        (["1,234"], ","),
        (["1,234"], ";"),
        (["1.234"], ";"),
        (["1.234"], "\t"),
        (["1,234", "0.85"], ","),
    ],
)
def test_a_mark_that_could_be_either_is_asked_about(file, texts, separator):
    path = file(column(*texts, separator=separator))
    assert f'line 2, column "x": "{texts[0]}" is ambiguous' in refusal(path)
    assert "--decimal" in refusal(path)
    assert {values(path, decimal=mark)[0] for mark in ("point", "comma")} == {1.234, 1234}


def test_each_column_has_its_own_number_style(file):
    path = file(
        "zone;year;yield;production;area\nA;2020;0,85;41,098;48,350\nB;2020;1,234;810;900\n"
    )
    assert '"48,350" is ambiguous' in refusal(path)
    assert 'The same holds for "production"' in refusal(path)
    assert values(path, decimal="point") == [48350, 41098, 0.85, 900, 810, 1.234]
    marks = {"area": "comma", "production": "point"}
    assert values(path, decimals=marks) == [48.35, 41098, 0.85, 900, 810, 1.234]
    assert "ambiguous" in refusal(file("zone;year;area;yield\nA;2020;1.234;0.85\n"))
    assert "ambiguous" in refusal(file('zone,year,area,yield\nA,2020,1.234,"0,85"\n'))


def test_other_columns_count_only_where_one_reading_makes_no_sense(file):
    path = file('zone,year,area,yield\nA,2020,"1,234",0.85\n')
    assert values(path) == [1234, 0.85]
    assert '"1,234" is 1234' in notes(path)
    path = file("zone;year;area;yield_t_ha\nA;2020;2,5;1,234\n")
    assert values(path) == [2.5, 1.234]
    assert offered(path, decimal="point") == [
        "--decimal yield_t_ha=point",
        "--decimal yield_t_ha=comma",
    ]


def test_each_file_of_a_folder_has_its_own_number_style(file):
    file("zone,year,area\nA,2019,1.234\nA,2020,2.5\n", "a.csv")
    folder = file("zone;year;area\nB;2019;1.234\nB;2020;1.234.567\n", "b.csv").parent
    assert values(folder) == [1.234, 2.5, 1234, 1234567]


@pytest.mark.parametrize("code", ["-99", "-99.9", "-999.9", "-9999.9", "-32768"])
@pytest.mark.parametrize("header", ["rain_mm", "tmin", "srad"])
def test_a_code_for_no_figure(file, code, header):
    path = file(column("3", code, "0", header=header))
    assert values(path) == [3, 0]
    assert code in notes(path)


def test_minus_99_may_be_a_figure(file):
    assert values(file(column("-120", "-99", "4", header="balance"))) == [-120, -99, 4]
    assert values(file(column("-60", "-99", "-9", header="rain_vs_normal"))) == [-60, -99, -9]
    path = file(column("-3", "-99", "4", header="spei"))
    assert offered(path) == ["--missing spei=-99", "--missing spei="]
    assert values(path, missing={"spei": ("",)}) == [-3, -99, 4]


def test_a_row_of_nines_above_all_other_weather_is_asked_about(file):
    assert offered(file(column("3", "999.9", header="rain")))[0] == "--missing rain=999.9"
    assert values(file(column("850", "999", header="rain"))) == [850, 999]
    assert values(file(column("3", "9999", header="area"))) == [3, 9999]


def test_traces_of_rain_and_flags_keep_their_figures(file):
    path = file(column("3,5", "TR", "t", "Traces", header="pluie"))
    assert values(path) == [3.5, 0, 0, 0]
    assert "3 traces count as 0" in notes(path)
    path = file(column("6.04 e", "5.9 (p)", "4*", ": c", header="yield"))
    assert values(path) == [6.04, 5.9, 4]
    assert '"e"' in notes(path)
    assert offered(file(column("1", "12 t", header="yield"))) == []


@pytest.mark.parametrize("mark", ["NA", "n/a", "NaN", "ND", "n.d.", "-", "...", ":", "-999", ""])
def test_usual_missing_marks(file, mark):
    assert values(file(column("0", mark, "2"))) == [0, 2]


def test_missing_marks_for_one_attribute(file):
    path = file("zone,year,rain_mm,yield_t_ha\nA,2019,0,0.0\nA,2020,-999,x\nA,2021,1,1\n")
    missing = {"yield": ("0", "x"), "rain_mm": ("",)}
    assert values(path, missing=missing) == [0, -999, 1, 1]
    assert "yield_t_ha: 2 marked as missing" in notes(path, missing=missing)
    assert 'no attribute "yeild"' in refusal(path, missing={"yeild": ("0",)})


def test_codes_and_words_stay_text(file):
    path = file("zone,year,farm,plot_id,state_abbr\n001,2020,007,12,ND\n1,2020,8,13,TX\n")
    assert values(path) == ["007", "12", "ND", "8", "13", "TX"]
    assert values(file(column("12", "9007199254740993")), text=("x",)) == ["12", "9007199254740993"]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31",
        "2024/1/31",
        "20240131",
        "31/01/2024",
        "1/31/2024",
        "31.01.24",
        "31 Jan 2024",
        "31-janv.-2024",
        "January 31st 2024",
        "2024-01-31T06:00:00Z",
        "45322",
    ],
)
def test_dates(file, text):
    assert cells(file(f"zone,date,x\nA,{text},1\n")) == {("A", 2024, "01-31", "x"): 1}


@pytest.mark.parametrize(
    "text",
    [
        "zone,YEAR,DOY,x\nA,2024,71,1\n",
        "zone,YEAR,MO,DY,x\nA,2024,3,11,1\n",
        "zone,année,mois,décade,x\nA,2024,mars,2,1\n",
        "zone,year,dekad,x\nA,2024,8,1\n",
        "zone,year,date,x\nA,2024,2024-03-11,1\n",
        "zone,variable,2024-03-11\nA,x,1\n",
    ],
)
def test_days_in_parts(file, text):
    assert cells(file(text)) == {("A", 2024, "03-11", "x"): 1}


def test_a_date_that_could_be_either_is_asked_about(file):
    path = file("zone,date,x\nA,03/04/2024,1\n")
    assert "--date-order" in refusal(path)
    assert list(cells(path, date_order="dmy")) == [("A", 2024, "04-03", "x")]
    assert list(cells(path, date_order="mdy")) == [("A", 2024, "03-04", "x")]
    assert ("A", 2024, "04-03", "x") in cells(file("zone,date,x\nA,03/04/2024,1\nA,13/04/2024,1\n"))


def test_november_sowing_belongs_to_the_year_of_its_harvest(file):
    found = cells(file("zone,planting_year,year,harvest_year,yield\nA,2019,2019,2020,1\n"))
    assert found["A", 2020, "", "yield"] == 1
    path = file("zone,campagne,yield\nA,2019/2020,1\n")
    assert "--harvest-year" in refusal(path)
    assert list(cells(path, harvest_year="second")) == [("A", 2020, "", "yield")]


def test_a_file_without_its_year_or_place(file):
    path = file("zone,yield\nA,1\n")
    assert "--year" in refusal(path)
    assert cells(path, year=2020) == {("A", 2020, "", "yield"): 1}
    assert 'has the column "zone"' in refusal(path, year=2020, zone="B")
    path = file("id,year,yield\n1,2020,1\n")
    assert "--zone NAME" in refusal(path)
    assert cells(path, zone="B")["B", 2020, "", "yield"] == 1


def test_spellings_of_one_zone(file):
    table = table_of(file("zone,year,x\nTHIES,2018,1\nThiès,2019,1\nThies ,2020,1\nThiez,2020,1\n"))
    assert table.names == {"thies": "Thiès", "thiez": "Thiez"}


@pytest.mark.parametrize(
    "text",
    [
        "zone,level,year,x\nKolda,Région,2020,9\nKolda,Département,2020,1\n",
        "region,department,year,x\nKolda,,2020,9\nKolda,Kolda,2020,1\n",
        "region,department,year,x\nKolda,Total,2020,9\nKolda,Kolda,2020,1\n",
    ],
)
def test_a_region_stays_apart_from_its_namesake(file, text):
    found = cells(file(text))
    assert (found["Kolda (region)", 2020, "", "x"], found["Kolda", 2020, "", "x"]) == (9, 1)


def test_namesakes_in_two_states(file):
    path = file("state,county,year,x\nIowa,Clay,2020,1\nTexas,Clay,2020,2\n")
    assert "--column zone=" in refusal(path)
    names = table_of(path, columns={"zone": "county+state"}).names
    assert list(names.values()) == ["Clay (Iowa)", "Clay (Texas)"]


def test_points_typed_as_text_in_a_workbook_may_set_thousands_apart(tmp_path):
    def book(*areas):
        rows = [["A", 2019 + at, 1.234, area] for at, area in enumerate(areas)]
        return workbook(tmp_path / "a.xlsx", Data=[["zone", "year", "yield", "area"], *rows])

    assert '"12.500" is text, and ambiguous' in refusal(book(1.111, "12.500", 800.5))
    assert "Make such cells numbers" in refusal(book(1.111, "12.500", "1.250.000"))
    assert "Make such cells numbers" in refusal(book(1.111, "12.500"), decimal="comma")
    assert values(book("12.500", 1.111), decimal="point") == [12.5, 1.234, 1.111, 1.234]
    assert values(book("12.500", "0.750")) == [12.5, 1.234, 0.75, 1.234]
