"""What a dataset remembers and holds its next file to, through certify and verify."""

import json

import polars as pl
import pytest

import yieldledger
from tests.client.reading.support import cells, cells_of, refusal, table_of, values, workbook
from tests.support import run
from yieldledger.reading import ReadOptions, read
from yieldledger.records.description import Attribute

CROPS = "zone,year,crop,yield\nA,2019,Mil,1\nA,2019,Maïs,2\n"


@pytest.fixture
def known(file):
    """The description that a first file leaves."""
    return lambda text, **options: table_of(file(text), **options).description


def test_one_certification_serves_every_format(workspace, file, tmp_path):
    header = ["zone", "year", "yield_t_ha", "rain_mm_m07", "rain_mm_m08"]
    rows = [["Thiès", 2019, 0.85, 1234.5, 0.0], ["Kolda", 2019, 1.234, 0.1 + 0.7, None]]
    wide = pl.DataFrame(rows, header, orient="row")
    french = "Département;Année;Rendement (t/ha);Pluie juillet (mm);Pluie août (mm)\r\n"
    french += "THIES;2019;0,850;1 234,5;0\r\nKolda;2019;1,234;0,7999999999999999;ND\r\n"
    wide.write_parquet(tmp_path / "a.parquet")
    run(tmp_path, "certify", file(wide.write_csv()), "--dataset", "d")
    run(tmp_path, "fetch", "--dataset", "d", "--out", "fetched.csv")
    for path in (
        file(wide.unpivot(index=header[:2]).write_csv(), "long.csv"),
        file("\ufeff" + french, "french.csv"),
        workbook(tmp_path / "a.xlsx", Data=[header, *rows]),
        tmp_path / "a.parquet",
        tmp_path / "fetched.csv",
    ):
        (outcome,) = yieldledger.verify(path, "d").datasets
        assert (outcome.verified, outcome.failures, outcome.left_out) == (2, [], [])


def test_next_season_needs_no_options(workspace, file, tmp_path):
    season = "Nom;Secteur;Campagne;Rdt\nx;Thiès;{};1,234\nx;Kolda;{};0\n"
    first = file(season.format("2019/20", "2019/20"))
    options = "--decimal comma --harvest-year first --missing rdt=0"
    options += " --column zone=secteur --ignore nom --unit rdt=t/ha"
    run(tmp_path, "certify", first, "--dataset", "d", *options.split())
    second = file(season.format("2020/21", "2020/21"))
    done = run(tmp_path, "certify", second, "--dataset", "d", "--json")
    assert (
        json.loads(done.stdout)["datasets"][0]["description"]["attributes"]["rdt"]["unit"] == "t/ha"
    )
    run(tmp_path, "fetch", "--dataset", "d", "--out", "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").split() == [
        "zone,year,rdt",
        "Thiès,2019,1.234",
        "Thiès,2020,1.234",
    ]
    assert yieldledger.verify("out.csv", "d").datasets[0].verified == 2


def test_habits_seen_in_one_file_settle_the_next(file, known):
    first = known("zone;date;x\nA;21/03/2024;0,5\n")
    assert cells(file("zone;date;x\nA;01/04/2024;1,234\n"), first) == {
        ("A", 2024, "04-01", "x"): 1.234
    }
    assert "--decimal" in refusal(file('zone,date,x\nA,2024-04-01,"1,234"\n'), first)


def test_a_place_is_remembered_only_for_the_same_file_name(file, known):
    first = known("year,x\n2019,1\n", zone="Bambey")
    assert list(table_of(file("year,x\n2020,1\n"), first).names) == ["bambey"]
    assert "--zone" in refusal(file("year,x\n2020,1\n", "kaolack.csv"), first)


def test_a_remembered_layout_gives_way_to_another(file, known, tmp_path):
    wide = "zone,year,area,yield\nA,2019,1,2\n"
    long = known(
        "zone,year,what,yield\nA,2019,area,1\n", columns={"attribute": "what", "value": "yield"}
    )
    across = known("year,A\n2019,2\n", zones_across=True, attribute="yield")
    chosen = known("zone,year,yield\nA,2018,2\n", only={"year": "2018"})
    book = workbook(tmp_path / "a.xlsx", A=[["year", "yield"], [2019, 2]])
    by_sheet = table_of(book, columns={"zone": "sheet"}).description
    book = workbook(tmp_path / "b.xlsx", Sheet1=[line.split(",") for line in wide.split()])
    for description in (long, across, chosen, by_sheet):
        assert cells(file(wide), description) == cells(book, description) == cells(file(wide))


@pytest.mark.parametrize("header", ["yield_kg_ha", "Rendement en kg/ha", "Yield (lb/ac)"])
def test_a_change_of_unit_is_stopped(file, known, header):
    for first in (
        known("zone,year,yield_t_ha\nA,2019,1\n"),
        known(CROPS, crop="mil", units={"yield": "t/ha"}),
    ):
        assert "holds it in t/ha" in refusal(file(f"zone,year,{header}\nA,2020,900\n"), first)


def test_a_change_of_unit_under_the_same_header_is_stopped(workspace, file):
    yieldledger.certify(file("zone,year,yield\nA,2019,0.9\nB,2019,1.1\n"), "d")
    with pytest.raises(yieldledger.InputError, match="has its unit changed"):
        yieldledger.certify(file("zone,year,yield\nA,2020,800\nB,2020,1200\n"), "d")


def test_a_change_of_type_crop_or_season_is_stopped(file, known):
    first = known("zone,year,crop,season,x\nA,2019,Mil,main,1\n")
    assert values(file("zone,year,culture,x\nA,2020,MILLET,2\n"), first) == [2]
    assert 'dataset holds "Mil"' in refusal(file("zone,year,crop,x\nA,2020,maize,1\n"), first)
    assert 'dataset holds "Mil"' in refusal(file("zone,year,x\nA,2020,1\n"), first, crop="maize")
    assert 'dataset holds "main"' in refusal(file("zone,year,season,x\nA,2020,dry,1\n"), first)
    assert "not a number" in refusal(file("zone,year,x\nA,2020,high\n"), first)
    assert "can't be text" in refusal(file("zone,year,x\nA,2020,1\n"), first, text=("x",))
    assert "no year" in refusal(file("zone,x\nA,1\n"), first)


def test_a_crop_in_the_name_of_a_file_stops_certify_but_not_verify(workspace, file):
    text = "zone,year,yield\nA,2019,1\n"
    (first,) = yieldledger.certify(file(text, "rendements_mil.csv"), "d").datasets
    assert first.description.crop == "millet"
    with pytest.raises(yieldledger.InputError, match="d holds millet"):
        yieldledger.certify(file(text, "maize 2020.csv"), "d")
    yieldledger.certify(file(text, "maize 2020.csv"), "d", options=ReadOptions(crop="millet"))
    renamed = yieldledger.verify(file(text, "recu mais pas signe.csv"), "d")
    assert renamed.ok
    assert "d holds millet" in renamed.datasets[0].notes[-1].text
    assert yieldledger.verify(file(text.replace("yield", "millet_yield")), "d")
    assert not yieldledger.verify(file(text.replace("yield", "maize_yield")), "d")


def test_the_choice_of_one_years_sheet_does_not_hide_the_next(tmp_path):
    sheets = {year: [["zone", "x"], ["A", 1]] for year in ("2019", "2020")}
    book = workbook(tmp_path / "a.xlsx", **sheets)
    assert len(cells(book, table_of(book, sheet="2019").description)) == 2


def test_a_guessed_crop_can_be_put_right_and_a_stated_one_stays(workspace, file):
    path = file("zone,year,yield\nA,2019,1\n", "corn belt.csv")
    yieldledger.certify(path, "d")
    with pytest.raises(yieldledger.InputError, match="crop: maize -> soybean"):
        yieldledger.certify(path, "d", options=ReadOptions(crop="soybean"))
    yieldledger.certify(path, "d", options=ReadOptions(crop="soybean"), reason="Not maize")
    assert yieldledger.fetch("d").table.description.crop == "soybean"
    with pytest.raises(yieldledger.InputError, match='dataset holds "soybean"'):
        yieldledger.certify(path, "d", options=ReadOptions(crop="rice"), reason="Slip")


def test_a_split_file_keeps_to_its_datasets(workspace, file):
    yieldledger.certify(file(CROPS), "d", options=ReadOptions(split_by="crop"))
    english = "zone,year,crop,yield\nA,2020,Millet,1\nA,2020,Maize,2\n"
    later = yieldledger.certify(file(english), "d")
    assert [one.dataset for one in later.datasets] == ["statistics/d-mais", "statistics/d-mil"]
    with pytest.raises(yieldledger.InputError, match="no crop to split by"):
        yieldledger.certify(file("zone,year,yield\nA,2021,1\n"), "d")
    done = yieldledger.verify(file(english + "A,2020,Rice,3\n"), "d")
    failed = [(one.dataset, f.problem) for one in done.datasets for f in one.failures]
    assert failed == [("statistics/d-rice", "uncertified")]


def test_a_column_beside_the_crops_goes_to_each(file):
    text = "region,district,year,maize_yield,rice_yield\nR,A,2019,1,2\nR,B,2019,3,\n"
    readings = read(file(text), ReadOptions(split_by="crop"))
    assert {one.part: sorted(one.table.frame.drop("period").rows()) for one in readings} == {
        "maize": [("a", 2019, "R", 1), ("b", 2019, "R", 3)],
        "rice": [("a", 2019, "R", 2)],
    }
    unknown = "zone,year,maize_yield,rice_yield,quinoa_yield\nA,2019,1,2,3\n"
    assert 'no crop for the values under "quinoa_yield"' in refusal(file(unknown), split_by="crop")


def test_a_header_reads_alone_as_it_did_among_others(file, known):
    months = known("zone,year,humidity_may,humidity_jun\nA,2019,1,2\n")
    assert cells(file("zone,year,humidity_jul\nA,2019,3\n"), months) == {
        ("A", 2019, "07", "humidity"): 3
    }
    years = known("zone,biomass_2018,biomass_2019\nA,1,2\n")
    assert cells(file("zone,biomass_2020\nA,3\n"), years) == {("A", 2020, "", "biomass"): 3}
    long = known("zone,year,variable,value\nA,2019,maize area,1\nA,2019,rice area,2\n")
    assert values(file("zone,year,maize_area,rice_area\nA,2019,1,2\n"), long) == [1, 2]


def test_options_alone_are_kept_with_a_reason(workspace, file):
    path, options = file("zone,year,yield\nA,2019,1\n"), ReadOptions(units={"yield": "t/ha"})
    yieldledger.certify(path, "d")
    (unkept,) = yieldledger.certify(path, "d", options=options).datasets
    assert unkept.receipt is None
    assert unkept.notes[-1].code == "options-need-reason"
    yieldledger.certify(path, "d", options=options, reason="The unit was left out")
    assert yieldledger.fetch("d").table.description.attributes["yield"].unit == "t/ha"


def test_a_new_attribute_is_pointed_out(workspace, file):
    yieldledger.certify(file("zone,year,yield\nA,2019,1\n"), "d")
    (preview,) = yieldledger.certify(file("zone,year,yeild\nA,2020,1\n"), "d").datasets
    assert list(map(str, preview.notes)) == ["New to this dataset: yeild."]


def test_yearly_figures_follow_dated_or_withdrawn_ones(workspace, file):
    yieldledger.certify(file("zone,date,rain\nA,2019-08-01,1\n"), "d")
    yearly = file("zone,year,rain\nA,2019,500\n")
    assert yieldledger.certify(yearly, "d").datasets[0].extended == 1
    yieldledger.withdraw("d", "Gauge broken", zones=["A"])
    with pytest.raises(yieldledger.InputError, match="withdrawn"):
        yieldledger.certify(yearly, "d")


def test_two_crops_are_split_or_chosen_between(workspace, file):
    assert "--split-by crop" in refusal(file(CROPS))
    assert values(file(CROPS), crop="maize") == [2]
    yieldledger.certify(file(CROPS), "d", options=ReadOptions(split_by="crop"))
    later = yieldledger.certify(file(CROPS.replace("2019", "2020")), "d")
    assert [one.dataset for one in later.datasets] == ["statistics/d-mais", "statistics/d-mil"]
    assert yieldledger.verify(file("zone,year,crop,yield\nA,2020,Mil,1\n"), "d-mil")


def test_crops_across_the_columns(file, known):
    named = "zone,year,Rendement du mil (t/ha),maize_yield\nA,2019,1,2\n"
    assert "--split-by crop" in refusal(file(named))
    assert cells(file(named), crop="mil") == {("A", 2019, "", "rendement_t_ha"): 1}
    options = ReadOptions(split_by="crop", attribute="yield")
    readings = read(file("zone,year,Mil,Maïs\nA,2019,1,2\n"), options)
    assert {one.part: one.table.frame["yield"][0] for one in readings} == {"maize": 2, "millet": 1}
    first = known(named, crop="mil")
    assert "in t/ha" in refusal(file("zone,year,millet_yield_kg_ha\nA,2020,900\n"), first)


def test_a_part_has_a_safe_name(file):
    text = "zone,year,crop,x\nA,2019,../x,1\nA,2019,=1+1,1\nA,2019,小米,1\n"
    parts = [reading.part for reading in read(file(text), ReadOptions(split_by="crop"))]
    assert sorted(parts, key=len)[:2] == ["x", "1_1"]
    assert all(part.replace("_", "").isalnum() and part.isascii() for part in parts)


def test_a_description_gathers_the_attributes_of_every_file(file, known):
    first = known("zone,year,rain_mm,rain_anomaly\nA,2019,1,1\n", producer="ANACIM", synthetic=True)
    table = table_of(file("zone,year,tmax_c\nA,2019,30\n"), first, aggregates={"tmax": "max"})
    assert table.frame.columns == ["zone", "year", "period", "tmax_c"]
    assert (table.description.producer, table.description.synthetic) == ("ANACIM", True)
    assert table.description.attributes == {
        "rain_anomaly": Attribute("number"),
        "rain_mm": Attribute("number", "mm", "sum"),
        "tmax_c": Attribute("number", "°C", "max"),
    }


@pytest.mark.parametrize("option", ["--only system", "--column place=x", "--aggregate x=median"])
def test_a_bad_option_is_bad_input(workspace, file, tmp_path, option):
    done = run(tmp_path, "certify", file(CROPS), "--dataset", "d", *option.split(), code=2)
    assert any(word in done.stderr for word in ("NAME=VALUE", "roles are", "median"))


def test_a_sheet_of_an_unknown_crop_joins_no_other(tmp_path):
    header = ["zone", "year", "yield"]
    sheets = {"Mil": [header, ["A", 2020, 1]], "Patate": [header, ["B", 2020, 9]]}
    book = workbook(tmp_path / "a.xlsx", **sheets)
    assert "--column crop=sheet" in refusal(book)
    assert cells(book, columns={"crop": "sheet"}, crop="mil") == {("A", 2020, "", "yield"): 1}


def test_a_remembered_option_can_be_forgotten(workspace, file, tmp_path):
    def described(year, *options):
        path = file(f"zone,year,yield,area,phone\nA,{year},1,2,3\n")
        done = run(tmp_path, "certify", path, "--dataset", "d", "--json", *options)
        return json.loads(done.stdout)["datasets"][0]["description"]

    described(2019, "--ignore", "phone", "--ignore", "area")
    after = described(2020, "--forget", "ignore", "--ignore", "phone")
    assert (list(after["attributes"]), after["layout"]) == (
        ["area", "yield"],
        {"ignore": ["phone"]},
    )
    assert "layout" not in described(2021, "--forget", "ignore")
    wrong = run(tmp_path, "verify", "data.csv", "--dataset", "d", "--forget", "phone", code=2)
    assert "ignore, only, column, missing" in wrong.stderr


def test_ignoring_one_more_column_lets_no_other_in(file, known):
    text = "zone,year,yield,area,phone\nA,2019,1,2,3\n"
    table = table_of(file(text), known(text, ignore=("phone",)), ignore=("area",))
    assert table.frame.columns[3:] == ["yield"]
    assert table.description.layout == {"ignore": ["phone", "area"]}


def test_each_of_several_labels_to_leave_out_counts(workspace, file, tmp_path):
    path = file("zone,year,x,flag\nA,2019,1,A\nA,2020,2,E\nA,2021,3,P\n")
    only = ["--only", "flag!=E", "--only", "flag!=P"]
    done = run(tmp_path, "certify", path, "--dataset", "d", "--dry-run", *only)
    assert 'Left out 2 rows where "flag" is "E", "P"' in done.stdout


@pytest.mark.parametrize("years", [(2012,), (2011, 2012)])
def test_weather_is_kept_where_a_crop_has_no_harvest(file, years):
    """Birch grows no maize, and Alder's maize of 2012 is not in yet."""
    rows = {2011: "Alder,2011,29,90,480,14.5\n", 2012: "Alder,2012,31,,310,14.5\n"}
    text = "zone,year,soybean,maize,rain_mm,lat\n" + "".join(map(rows.get, years))
    path = file(f"{text}Birch,2012,28,,,13.1\nCedar,2012,27,80,400,12.9\n")
    maize, _ = read(path, ReadOptions(attribute="yield", split_by="crop"))
    found = cells_of(maize.table)
    assert found["Alder", 2012, "", "rain_mm"] == 310
    assert {zone for zone, *_ in found} == {"Alder", "Cedar"}
