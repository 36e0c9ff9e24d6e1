"""What each source gives, and what pulling it again changes."""

import hashlib
from datetime import date

import polars as pl
import pytest

import yieldledger
from tests.sources import POWER, YEARS, dekads, harvests
from tests.support import invoke, yields
from yieldledger import InputError
from yieldledger.sources.matching import AdminUnit, match

RAIN = dekads("rfh")
DATE, CODE, RFH = pl.col("date"), pl.col("PCODE"), pl.col("rfh")


def cells(dataset, **options):
    return yieldledger.fetch(dataset, **options).table.frame.sort("zone", "year", "period")


def codes(pulled):
    return [note.code for each in pulled.datasets for note in each.notes]


def height():
    return int(yieldledger.status().checkpoint.split(":")[1])


def test_rain_is_certified_as_public_with_where_it_came_from(pull, sources):
    second_polygon = RAIN.head(1).with_columns(RFH + 8, n_pixels=300.0)
    coming = RAIN.tail(1).with_columns(date=date(2021, 1, 1), version=pl.lit("forecast"))
    rows = pl.concat([RAIN, second_polygon, coming])
    sources.publish_wfp("sen", "rainfall", rows)
    [pulled] = pull("wfp-rain", "Senegal").datasets
    found, [origin] = cells("wfp-rain"), pulled.preview.description.origins
    assert pulled.preview.public
    assert (len(found), found.columns[3:]) == (len(RAIN), ["rain_mm"])
    assert found["rain_mm"][0] == pytest.approx(RAIN["rfh"][0] + 6)
    assert origin.sha256 == hashlib.sha256(rows.write_csv().encode()).hexdigest()
    assert (origin.licence, origin.address.rpartition("-")[2]) == ("CC BY", "full.csv")
    assert "stalled: WFP" in pulled.notes[0].text


def test_wfps_former_files_are_read_too(pull, sources):
    old = RAIN.filter(adm_level=2).drop("adm_level").rename({"PCODE": "ADM2_PCODE"}).write_csv()
    tagged = old.replace("\n", "\n#date,#adm2+id,#adm2+code,#n,#rfh,#avg,#status\n", 1)
    sources.publish("sen-rainfall-subnational", "sen-rainfall-adm2-full.csv", tagged.encode())
    assert pull("wfp-rain", level=2).datasets[0].preview.zones == 4


@pytest.mark.parametrize("source", ["wfp-ndvi", "power", "harveststat", "boundaries"])
@pytest.mark.parametrize("reason", [None, "To be sure"])
def test_a_second_pull_with_nothing_new_writes_nothing(pull, sources, source, reason):
    first = pull(source)
    again = pull(source, reason=reason)
    assert again.checkpoint == first.checkpoint
    assert not any(each.preview.receipt for each in again.datasets)
    assert 304 in {status for _, status in sources.asked}


def test_a_revision_has_its_reason_and_the_past_stays_as_it_was_known(pull, sources):
    pull("wfp-rain", level=2)
    known, then = cells("wfp-rain"), height()
    revised = (CODE == "SN0701") & (date(2020, 12, 21) == DATE)
    dropped = ((CODE == "SN0803") & (DATE.dt.year() == 2009)) | (date(2020, 5, 1) == DATE)
    rows = RAIN.with_columns(RFH + revised.cast(float)).remove(dropped & (CODE != "SN0702"))
    sources.publish_wfp("sen", "rainfall", pl.concat([rows, dekads("rfh", years=[2021])]))
    [shown] = (each.preview for each in yieldledger.refresh(["wfp-rain"]).datasets)
    assert (shown.new, shown.revised, shown.withdrawn) == (4, 1, 4)
    assert len(cells("wfp-rain")) == len(known) + 4 * 36 - 36 - 3
    assert cells("wfp-rain", as_of=then).equals(known)
    reasons = [version.reason for version in yieldledger.history("wfp-rain").versions]
    assert [reason and reason.split()[0] for reason in reasons] == [None, "Dropped", "Revised"]


@pytest.mark.parametrize("rows", [RAIN.with_columns(RFH * 1.05), RAIN.head(len(RAIN) // 2)])
def test_a_history_restated_wholesale_needs_consent(pull, sources, rows):
    first = pull("wfp-rain")
    sources.publish_wfp("sen", "rainfall", rows)
    with pytest.raises(InputError, match="restated the history"):
        pull("wfp-rain")
    assert yieldledger.status().checkpoint == first.checkpoint
    pull("wfp-rain", reason="CHIRPS version 3")
    assert cells("wfp-rain")["rain_mm"].sum() == pytest.approx(rows["rfh"].sum())
    assert yieldledger.history("wfp-rain").versions[-1].reason == "CHIRPS version 3"


def test_power_is_asked_once_for_each_cell_and_then_for_recent_years(pull, sources):
    def starts():
        found = [path.split("start=")[1][:4] for path, _ in sources.asked if POWER in path]
        sources.asked.clear()
        return found

    sources.weather_years = YEARS[-6:]
    [pulled] = pull("power").datasets
    assert (pulled.preview.zones, starts()) == (4, ["1981"] * 3)
    units = {name: one.unit for name, one in pulled.preview.description.attributes.items()}
    assert set(units.values()) == {"°C", "mm", "MJ/m2/day"}
    assert cells("power")["radiation_mj_m2_day"].null_count() == 4
    sources.warming = 1
    with pytest.raises(InputError, match="restated"):
        pull("power")
    assert starts() == ["2017"] * 3
    assert pull("power", reason="A new reanalysis").datasets[0].preview.revised == 4 * 6


def test_harveststat_gives_each_crop_a_dataset_and_a_new_release_withdraws(pull, sources):
    names = [each.preview.dataset for each in pull("harveststat").datasets]
    assert names == ["statistics/harveststat-groundnut", "statistics/harveststat-millet"]
    later = harvests().remove(admin_2="Kolda", harvest_year=2010).with_columns(fnid=pl.lit("new"))
    sources.publish_harvests(later, "v1.3")
    options = {"release": "v1.3", "mirror": sources.url}
    [pulled] = yieldledger.pull("harveststat", "SEN", "harveststat-millet", **options).datasets
    assert (pulled.preview.withdrawn, pulled.preview.revised) == (1, 0)
    assert len(cells("harveststat-millet")) == 4 * 12 - 1


def test_harveststats_systems_seasons_and_namesakes_give_one_row_each(pull, sources):
    base = harvests().row(0, named=True)
    system = "crop_production_system"
    rows = [
        {"area": 10, "production": 9, "yield": 0.9},
        {system: "irrigated", "area": 1, "production": 4, "yield": 4},
        {"admin_2": "Parts", system: "irrigated", "area": 1, "production": 4, "yield": 4},
        {"admin_2": "Parts", system: "rainfed", "area": 3, "production": 2, "yield": 0.67},
        {"admin_2": "Parts", system: "recession", "area": 50, "production": None, "yield": 1},
        {"admin_2": "Twice", "yield": 1},
        {"admin_2": "Twice", "yield": 2},
        {"admin_2": "Same", "yield": 0.5},
        {"admin_2": "Same", "admin_1": "Louga", "yield": 0.6},
        {"admin_2": "none", "yield": 7},
        {"season_name": "Off", "production": 1, "yield": 5},
    ]
    sources.publish_harvests(pl.DataFrame([base | row for row in rows]))
    assert codes(pull("harveststat", crop="mil")) == ["main-season", "conflicting-rows"]
    found = dict(cells("harveststat").select("zone", "yield_t_ha").rows())
    assert found == {"kolda": 0.9, "parts": 1.5, "same (kolda)": 0.5, "same (louga)": 0.6}


def test_exact_names_join_and_near_ones_wait_to_be_confirmed(pull, workspace):
    def joined():
        return dict(cells("boundaries").select("zone", "code").rows())

    pull("harveststat", crop="millet")
    pulled = pull("boundaries", yields=["harveststat"])
    exact = {"kolda": "SN0701", "louga": "SN0803", "saint-louis": "SN1003"}
    assert joined() == exact | {"medina yoro foulah": None}
    [proposal] = (note.text for note in pulled.datasets[0].notes if note.code == "near-match")
    assert '"Medina Yoro Foulah" may be "Médina-Yorofoula"' in proposal
    assert [file.name for file in pulled.files] == ["boundaries.geojson", "boundaries-proposed.csv"]

    confirmed = yieldledger.certify(pulled.files[1], "boundaries", reason="Names checked")
    again = pull("boundaries", yields=["harveststat"])
    assert joined() == exact | {"medina yoro foulah": "SN0702"}
    assert (again.checkpoint, codes(again)) == (confirmed.checkpoint, [])


def test_namesakes_are_told_apart_by_region_or_not_joined_at_all():
    units = [AdminUnit("Surulere", "NG25", "Lagos"), AdminUnit("Surulere", "NG31", "Oyo")]
    assert match([AdminUnit("SURULERE", region="Oyo")], units).exact == {"SURULERE": units[1]}
    assert match([AdminUnit("Surulere")], units) == ({}, {})


def test_a_pull_never_writes_to_a_dataset_of_something_else(pull, sources):
    yieldledger.certify(harvests().head(5).select("admin_2", "harvest_year", "yield"), "power")
    with pytest.raises(InputError, match="was not made by a pull"):
        pull("power")
    pull("wfp-rain")
    with pytest.raises(InputError, match='with the country "SEN"'):
        pull("wfp-rain", "MLI")


def test_the_command_shows_a_dry_run_and_names_a_wrong_option(pull, sources, tmp_path):
    command = ("pull", "wfp-rain", "--country", "sen", "--dataset", "r", "--mirror", sources.url)
    assert "91 new" in invoke(tmp_path, *command, "--dry-run").stdout
    assert "Certified statistics/r version 1" in invoke(tmp_path, *command).stdout
    assert "rien n'a été écrit" in invoke(tmp_path, *command, "--lang", "fr").stdout
    assert "Leave out --crop" in invoke(tmp_path, *command, "--crop", "mil", code=2).stderr


def test_a_refresh_passes_over_what_was_not_pulled_here(workspace):
    yieldledger.certify(yields(), "own")
    done = yieldledger.refresh(["own", "weather/daily"], approve=lambda previews: False)
    assert [note.code for note in done.notes] == ["nothing-to-pull"]
