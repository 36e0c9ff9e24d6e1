"""Codes, seasons, thousands, quarters and forecasts that look like plain measurements."""

import pytest

from tests.client.reading.support import cells, notes, offered, refusal, table_of, values
from yieldledger.records.csv import table_csv


def yearly(header, *texts):
    return f"zone,year,{header}\n" + "".join(f"A,{2000 + i},{t}\n" for i, t in enumerate(texts))


@pytest.mark.parametrize(
    ("header", "code"),
    [("rain_mm", "-1"), ("Pluie (mm)", "-1.0"), ("yield", "-1"), ("ndvi", "-9.99"), ("ndvi", "-9")],
)
def test_a_usual_code_that_cant_be_a_figure_is_no_figure(file, header, code):
    path = file(yearly(header, 0.5, code, 0, code))
    assert values(path) == [0.5, 0]
    assert "2 marked as missing" in notes(path)
    assert values(path, missing={header: ("",)}) == [0.5, float(code), 0, float(code)]


@pytest.mark.parametrize(
    ("name", "code"), [("rain", "-5"), ("total_rain", "-1"), ("ndvi", "-3000"), ("ndvi", "255")]
)
def test_another_repeated_impossible_figure_is_asked_about(file, name, code):
    path = file(yearly(name, 0.5, code, code, 0.25 if name == "ndvi" else 25))
    assert offered(path) == [f"--missing {name}={code}", f"--missing {name}="]
    assert len(values(path, missing={name: (code,)})) == 2


@pytest.mark.parametrize(
    ("header", "figures"),
    [
        ("rain", [3, -2, 4]),
        ("slope", [3, -1, 40, 12, 7]),
        ("rain", [3, -0.01, -0.01]),
        ("rain_deficit", [3, -1, -1]),
        ("rain_vs_normal", [3, -1, -1, -0.5]),
        ("rain_tercile", [1, -1, -1, 0]),
        ("tmin", [3, -1, -1]),
        ("ndvi", [0.5, -1, -1]),
        ("ndvi", [4100, -9, -9, 5200]),
        ("ndvi", [0, 120, 120]),
    ],
)
def test_figures_that_only_resemble_codes(file, header, figures):
    assert values(file(yearly(header, *figures))) == figures


@pytest.mark.parametrize(
    "text",
    [
        "zone,date,yield\nA,200506,1\nA,200607,2\n",
        "zone,date,yield\nA,200506,1\nA,2006-07,2\n",
        "zone,year,yield\nA,200506,1\nA,200607,2\n",
        "zone,period,variable,value\nA,200506,yield,1\nA,200607,yield,2\n",
        "zone,yield_200506,yield_200607\nA,1,2\n",
    ],
)
def test_a_season_in_six_digits(file, text):
    assert offered(file(text))[:2] == ["--harvest-year first", "--harvest-year second"]
    expected = {("A", 2006, "", "yield"): 1, ("A", 2007, "", "yield"): 2}
    assert cells(file(text), harvest_year="second") == expected


def test_a_lone_date_of_six_digits_goes_by_what_it_dates(file):
    path = file("zone,date,value\nA,200506,1\n")
    assert cells(path, attribute="rain") == {("A", 2005, "06", "rain"): 1}
    assert "spans two years" in refusal(path, attribute="production")


@pytest.mark.parametrize("dates", [("2005-06", "2006-08"), ("200506", "200608")])
def test_a_harvests_season_beside_a_month_is_asked_about(file, dates):
    rows = "A,{},1\nA,{},2\n".format(*dates)
    path = file("zone,date,yield\n" + rows)
    assert f'"{dates[0]}" seems to be a season' in refusal(path)
    assert offered(path) == ["--column month=date"]
    assert cells(path, columns={"month": "date"})["A", 2005, "06", "yield"] == 1
    assert cells(file("zone,date,rain\n" + rows))["A", 2005, "06", "rain"] == 1
    across = file("zone,variable,{},{}\nA,yield,1,2\n".format(*dates))
    assert "seems to be a season" in refusal(across)


def test_production_in_every_month_is_monthly(file):
    rows = "".join(f"A,2005{month:02},{month}\n" for month in range(1, 13))
    assert cells(file("zone,date,production\n" + rows))["A", 2005, "06", "production"] == 6


@pytest.mark.parametrize("header", ["production_t", "area_ha", "production", "yield_kg_ha"])
def test_whole_units_with_three_decimals_are_asked_about(file, header):
    path = file(yearly(header, "1.234", "12.345", "850"))
    assert offered(path) == ["--decimal point", "--decimal comma"]
    assert values(path, decimal="point") == [1.234, 12.345, 850]
    for option in ({"decimal": "comma"}, {"decimals": {header: "comma"}}):
        assert values(path, table_of(path, **option).description) == [1234, 12345, 850]
    assert "ambiguous" in refusal(file(yearly(f"{header},ndvi", "1.234,0.5")))


@pytest.mark.parametrize(
    ("header", "figures"),
    [
        ("yield_t_ha", [1.234, 2.345]),
        ("yield", [1.234, 2.345]),
        ("production (1000 t)", [1.234, 2.345]),
        ("production_millions", [1.234, 2.345]),
        ("area_ha", [1.234, 2.5]),
        ("area_ha", [1.234, 2500]),
    ],
)
def test_three_decimals_that_need_no_option(file, header, figures):
    assert values(file(yearly(header, *figures))) == figures


def test_fetched_hectares_with_three_decimals_read_back(file):
    table = table_of(file("zone;year;area_ha\nA;2020;1,234\n"), decimal="comma")
    assert values(file(table_csv(table)), table.description) == [1.234]
    assert "ambiguous" in refusal(file(yearly("production_t", "1.234")), table.description)


@pytest.mark.parametrize("header", ["quarter", "trimestre", "semester"])
@pytest.mark.parametrize("prefix", ["", "T"])
def test_a_quarters_figure_is_not_its_years(file, header, prefix):
    path = file(yearly(f"{header},rain", f"{prefix}1,10", f"{prefix}2,20"))
    assert "parts of a year" in refusal(path)
    assert offered(path) == [
        f"--split-by {header}",
        f"--only {header}={prefix}1",
        f"--only {header}={prefix}2",
        f"--text {header}",
    ]
    assert cells(path, only={header: f"{prefix}2"}) == {("A", 2001, "", "rain"): 20}


def test_a_quarter_that_dates_nothing_is_an_attribute(file):
    assert values(file("zone,date,quarter,rain\nA,2020-07-01,3,10\n")) == [3, 10]
    assert values(file(yearly("sowing_quarter,yield", "3,10"))) == [3, 10]


@pytest.mark.parametrize(
    ("header", "mark"),
    [("status", "forecast"), ("Data type", "Projected"), ("statut", "Prévision août")],
)
def test_rows_marked_as_forecasts_are_left_out(file, header, mark):
    path = file(yearly(f"yield,{header}", "1,", f"2,{mark}"))
    assert cells(path) == {("A", 2000, "", "yield"): 1}
    assert f'Left out 1 row where "{header}" is "{mark}"' in notes(path)
    assert cells(path, only={header: mark}) == {("A", 2001, "", "yield"): 2}


def test_a_file_of_forecasts_alone_is_asked_about(file):
    assert offered(file(yearly("yield,status", "2,forecast"))) == ["--only status=forecast"]


def test_a_remark_about_a_forecast_marks_nothing(file):
    assert values(file(yearly("yield,note", "2,below forecast"))) == ["below forecast", 2]


@pytest.mark.parametrize("header", ["rain_mm", "yield", "Superficie (ha)"])
def test_a_single_minus_one_is_no_amount(file, header):
    path = file(yearly(header, 3, -1, 4))
    assert values(path) == [3, 4]
    assert "1 marked as missing" in notes(path)
    assert values(path, missing={header: ("",)}) == [3, -1, 4]


@pytest.mark.parametrize(
    ("name", "figures"),
    [("total_rain", [3, -1]), ("humidity", [20, 95, -1]), ("stock", [510, -1, 620, 580, 490])],
)
def test_a_single_minus_one_that_may_be_a_code_is_asked_about(file, name, figures):
    path = file(yearly(name, *figures))
    assert offered(path) == [f"--missing {name}=-1", f"--missing {name}="]
    assert values(path, missing={name: ("-1",)}) == [one for one in figures if one != -1]


def test_a_bare_f_is_asked_about_once(file):
    path = file(yearly("yield,flag", "2,A", "3,", "4,F"))
    assert offered(path) == ["--only 'flag!=F'", "--text flag"]
    for options, signed in [({"only": {"flag!": "F"}}, []), ({"text": ("flag",)}, ["F", 4])]:
        assert values(path, **options) == ["A", 2, 3, *signed]
        assert values(path, table_of(path, **options).description) == ["A", 2, 3, *signed]
    assert "no effect" in refusal(file(yearly("yield,flag", "2,A")), only={"flag!": "F"})


def test_an_f_that_marks_no_figure_or_is_no_flag_asks_nothing(file):
    assert values(file(yearly("yield,status", ",F", "2,"))) == ["F", 2]
    assert values(file(yearly("yield,soil_type", "2,F"))) == ["F", 2]


def test_a_code_with_several_points_is_text(file):
    assert values(file(yearly("series", "1.19.6", "1.19.10"))) == ["1.19.6", "1.19.10"]
    assert values(file(yearly("x", "1.190.600"))) == [1_190_600]


def test_leaving_out_f_does_not_let_in_a_flag_that_was_left_out_before(file):
    known = table_of(file(yearly("yield,flag", "2,A", "3,E")), only={"Flag!": "E"}).description
    path = file(yearly("yield,flag", "2,A", "3,E", "4,F"))
    assert offered(path, known)[0] == "--only 'Flag!=E,F'"
    assert values(path, known, only={"Flag!": "E,F"}) == ["A", 2]


@pytest.mark.parametrize("header", ["Cod", "Cód.", "Código IBGE"])
def test_a_brazilian_code_is_text(file, header):
    assert "1100015" in values(file(f"{header},Município,Ano,yield\n1100015,Cabixi,2019,3\n"))
