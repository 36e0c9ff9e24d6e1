"""A stop's choices are data and were tried, and an option that does nothing stops the command."""

import json

import pytest

from tests.client.reading.support import offered, refusal, stop, table_of, values
from tests.support import invoke
from yieldledger import Choice, ReadOptions, speaking

POINTS = "".join(f"{point},2019-01-0{day},1\n" for point in range(40) for day in (1, 2))


def test_a_choice_says_what_the_quoted_cell_would_become(file):
    problem = stop(file("zone;year;area\nA;2020;41,098\n")).problem
    assert problem.place == {"file": "data.csv", "line": 2, "column": "area"}
    assert problem.values["cell"] == "41,098"
    point, comma = problem.values["choices"]
    assert (point.option, point.value, point.gives.text) == ("decimal", "point", "41098")
    assert comma.applied(ReadOptions()) == ReadOptions(decimal="comma")
    with speaking("fr"):
        assert (comma.label, comma.gives.text) == ("Le séparateur décimal est : virgule", "41,098")


def test_one_stop_tells_of_the_next(file):
    path = file("Departamento;Campaña;Rinde\nAliso;2008/09;2890\nAliso;2009/10;1950\n")
    by_column = stop(path).problem.values["choices"][0]
    assert [[choice.flag for choice in choices] for choices in by_column.then] == [
        ["--column year=Campaña"],
        ["--harvest-year first", "--harvest-year second"],
    ]


def test_a_file_that_is_slow_to_read_is_told_only_its_first_stop(file, monkeypatch):
    monkeypatch.setattr("yieldledger.reading.advice._PATIENCE", 0)
    path = file("Departamento;Campaña;Rinde\nAliso;2008/09;2890\nAliso;2009/10;1950\n")
    assert [choice.then for choice in stop(path).problem.values["choices"]] == [()]


def test_a_choice_that_leads_nowhere_is_not_offered(file):
    assert offered(file("year,localidad,x\n2020,Aliso,1\n2020,Olmo,2\n")) == [
        "--column zone=localidad"
    ]
    assert offered(file("zone,year,x\nA\0,2020,1\n\n")) == []
    assert "--column doy=period" not in offered(file("zone,year,period,x\nA,2020,400,1\n"))


def test_a_bad_cell_behind_every_choice_comes_first(file):
    assert "not a number" in refusal(file("zone,campagne,yield\nA,2019/20,1\nB,2019/20,1.2.3\n"))


def test_keeping_one_row_is_offered_for_a_slip_but_not_for_a_pattern(file):
    rows = "zone,year,x\n" + "".join(f"Z{at},2020,{at}.5\n" for at in range(5))
    assert offered(file(rows + "Z0,2020,9\n")) == ["--keep first", "--keep last"]
    readings = "zone,date,x\n" + "".join(f"A,2020-07-01,{at}.5\n" for at in range(6))
    assert offered(file(readings)) == []


def test_users_text_in_a_flag_stays_text():
    assert Choice("ignore", "$(date) x").flag == "--ignore '$(date) x'"
    assert Choice("only", "a b", "c").flag == '--only "c=a b"'


@pytest.mark.parametrize(
    "option",
    [
        {"attribute": "rain"},
        {"year": 2019},
        {"zones_across": True},
        {"file_names": "{zone}"},
        {"sheet": "Data"},
        {"keep": "last"},
        {"decimal": "comma"},
        {"decimals": {"x": "comma"}},
        {"date_order": "dmy"},
        {"harvest_year": "first"},
        {"year_is": "sowing"},
        {"figures": "yearly"},
        {"dekad_day": "first"},
        {"pentads": "72"},
        {"weeks": "iso"},
        {"missing": {"x": ("-1",)}},
        {"aggregates": {"note": "sum"}},
        {"forget": ("ignore",)},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_with_no_effect_stops(file, option):
    assert "no effect" in refusal(file("zone,year,x,note\nA,2020,1.5,dry\n"), **option)


def test_an_option_may_repeat_the_file_or_the_dataset(file):
    assert values(file("zone,year,x\nA,2020,1.5\n"), decimal="point", attribute="x") == [1.5]
    missing = {"x": ("-1",)}
    known = table_of(file("zone,year,x\nA,2019,-1\nB,2019,2\n"), missing=missing).description
    assert values(file("zone,year,x\nA,2020,1\n"), known, missing=missing) == [1]


def test_the_command_line_gives_the_choices_as_json_and_takes_them_back(workspace, file, tmp_path):
    command = tmp_path, "certify", file("zone;year;a;b\nA;2020;1,234;5,678\n"), "--dataset", "d"
    error = json.loads(invoke(*command, "--json", code=2).stdout)
    assert error["values"]["choices"][2]["key"] == "a"
    assert "--decimal a=point" in error["advice"]
    done = invoke(*command, "--decimal", "a=point", "--decimal", "comma")
    assert "1234.0  5.678" in done.stdout


def test_the_finest_column_that_mentions_a_place_is_offered_as_the_zone(file):
    rows = "".join(
        f"{what},Norte{at % 2},Aliso{at},2020,{at}\n"
        for at in range(3)
        for what in ("Rainfall", "Wind")
    )
    (choice,) = stop(
        file("Statistic,Provincia,Weather Station,year,value\n" + rows)
    ).problem.values["choices"]
    assert [choice.flag, *(one.flag for choices in choice.then for one in choices)] == [
        '--column "zone=Weather Station"',
        "--column attribute=Statistic",
    ]


def test_a_code_or_a_count_is_not_offered_as_a_date(file):
    rows = "Colon,30008,31000,1999,24\nColon,36175,42000,1999,20\n"
    path = file(f"zone,department_id,farms,anio,production_t\n{rows}")
    assert offered(path) == ["--column zone=zone+department_id"]


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("date,station pressure (hPa),rain\n2019-01-01,903.9,0\n", "--zone NAME"),
        ("date,station height,rain\n2019-01-01,903,0\n", "--zone NAME"),
        ("File name,date,rain\na.tif,2019-01-01,0\nb.tif,2019-01-02,0\n", "--zone NAME"),
        ("date,station no,rain\n2019-01-01,903,0\n", '--column "zone=station no"'),
        ("ID_PT,date,RRmm\n" + POINTS, "--column zone=ID_PT"),
        ("Domain,Area,Year,Yield\nCrops,Norland,2000,4243.2\n", "--column zone=Area"),
    ],
)
def test_only_a_column_that_could_name_places_is_offered_as_the_zone(file, text, choice):
    assert offered(file(text)) == [choice]


def test_seasons_that_are_years_are_offered_as_the_year(file):
    path = file("zone,season,year,yield\nA,2005-06,2005,1\nA,2006-07,2006,2\n")
    assert offered(path) == ["--column year=season"]


def test_a_column_that_is_half_labels_may_be_text_whatever_its_name(file):
    rows = "".join(f"A,{2000 + at},{cell}\n" for at, cell in enumerate("1a2b3c4d5e"))
    assert "--text temperature_class" in offered(file(f"zone,year,temperature class\n{rows}"))
