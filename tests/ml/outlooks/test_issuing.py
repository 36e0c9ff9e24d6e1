"""`outlook`, on a real ledger."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest
import shapely
from msgspec.structs import replace

import yieldledger
import yieldledger_ml
from tests.ml.panels import WEATHER, YIELD, at
from tests.support import embedded_consortium, invoke
from yieldledger import InputError
from yieldledger.progress import CancelledError
from yieldledger_ml import Crop, Recipe
from yieldledger_ml.outlooks.demo import sketch_map, synthetic_crops

FRAMES = {crop: one.filter(pl.col("year") > 2008) for crop, one in synthetic_crops().items()}
COLUMNS = (
    "crop,level,zone,year,forecast,lower,upper,normal,p_below_90,area_ha,production_t,"
    "production_lower,production_upper"
)
CROPS = {crop: Crop(crop, "yield_t_ha", forecaster="hierarchical") for crop in ("millet", "maize")}
RECIPE = Recipe("Senegal", CROPS, "06-10", ["weather"], map="map.geojson")


def harvests(crop):
    return FRAMES[crop].drop(WEATHER).drop_nulls()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlook")
    workspace = yieldledger.init("unit", folder)
    yieldledger.certify(harvests("millet"), "millet", workspace=workspace)
    shouted = harvests("maize").with_columns(pl.col("zone").str.to_uppercase())
    yieldledger.certify(shouted, "maize", workspace=workspace)
    weather = FRAMES["millet"].select("zone", "year", WEATHER)
    yieldledger.certify(weather, "weather", workspace=workspace)
    (folder / "map.geojson").write_bytes(sketch_map())
    replace(RECIPE, map=str(folder / "map.geojson")).write(folder / "outlook.toml")
    invoke(folder, "outlook", "outlook.toml", "--year", 2024, "--until", "07-31", "--out", "july")
    invoke(folder, "publish", "july/outlook.xlsx")
    workspace.close()
    return folder


@pytest.fixture
def july(original, tmp_path, monkeypatch):
    """The rows of July's official outlook, in a copy of its workspace in the current folder."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return pl.read_csv("july/outlook.csv")


def outlook(until, recipe=RECIPE):
    return yieldledger_ml.outlook(recipe, 2024, "out", until=until)


def tonnes(table):
    return table.filter(crop="millet", level="nation")["production_t"].item()


def checkpoint():
    return yieldledger.Workspace.open().ledger.view().checkpoint


def test_the_files_agree_and_add_up(july):
    assert set(COLUMNS.split(",")) <= set(july.columns)
    sums = july.group_by("crop", "level").agg(pl.sum("production_t", "area_ha").round())
    assert len(sums) == 6
    assert sums.drop("level").n_unique() == 2
    assert july.filter(level="zone")["zone"].n_unique() == 22

    sheet = pl.read_excel("july/outlook.xlsx", schema_overrides=july.schema)
    assert sheet.select(COLUMNS.split(",")).equals(july.select(COLUMNS.split(",")))
    features = json.loads(Path("july/outlook.geojson").read_bytes())["features"]
    assert [one["properties"] for one in features] == july.filter(level="zone").to_dicts()
    [kolda, _] = (one["geometry"] for one in features if one["properties"]["zone"] == "Kolda")
    assert shapely.geometry.shape(kolda).contains(shapely.Point(-14.8, 12.9))


def test_one_publish_makes_every_crop_official_and_each_file_traces(july):
    for file in Path("july").iterdir():
        traced = yieldledger.trace(file)
        forecasts = [one.forecast for one in (traced, *traced.also)]
        assert traced.ok
        assert {one.signed.id for one in forecasts} == set(july["forecast_id"])
        assert {one.standing for one in forecasts} == {"official"}


def test_running_it_again_logs_nothing_and_its_models_reproduce(july):
    before, again = checkpoint(), outlook("07-31")
    assert checkpoint() == before
    assert [file.read_bytes() for file in again.files] == [
        Path("july", file.name).read_bytes() for file in again.files
    ]
    assert yieldledger_ml.reproduce("outlook_millet")


def test_a_new_month_is_put_down_to_the_weather(july):
    august = outlook("08-31")
    millet = august.crops["millet"]
    change = millet.change
    assert (change.before, change.after) == pytest.approx((tonnes(july), tonnes(august.table)))
    assert sum(change.causes.values()) == pytest.approx(change.after - change.before)
    assert change.causes["weather"] < -3 * abs(change.causes["model"])
    assert (change.causes["corrections"], change.causes["figures"], change.until) == (0, 0, "07-31")
    assert "New weather" in august.bulletin.read_text("utf-8")
    dry, usual, wet = millet.endings
    assert dry < usual < wet
    assert usual == pytest.approx(change.after)


def test_a_correction_and_a_new_area_are_told_apart(july):
    zone = july.filter(crop="millet", level="zone", zone="Kolda").row(0, named=True)
    area = pl.DataFrame({"zone": "Kolda", "year": 2024, "area_ha": zone["area_ha"] + 10_000})
    yieldledger.certify(area, "millet")
    crop = outlook("07-31").crops["millet"]
    expected = {"weather": 0, "corrections": 0, "figures": 10_000 * zone["forecast"], "model": 0}
    assert crop.change.causes == pytest.approx(expected, abs=2)

    rain = FRAMES["millet"].filter(year=2024).select("zone", "year", pl.col("rain_mm_m07") * 1.3)
    yieldledger.certify(rain, "weather", reason="The gauges were misread")
    causes = outlook("07-31").crops["millet"].change.causes
    assert causes["corrections"] > 10_000
    assert (causes["weather"], causes["model"]) == pytest.approx((0, 0), abs=2)


def test_zones_that_an_outside_forecast_lacked_are_no_rise(july):
    zones = july.filter(crop="millet", level="zone")
    theirs = zones.head(5).select("zone", "year", pl.col("forecast") + 0.1)
    yieldledger_ml.log_outside(
        theirs, "millet", "yield_t_ha", "theirs", "theirs.csv", until="07-31"
    )
    yieldledger.publish("theirs.csv")
    causes = outlook("08-31").crops["millet"].change.causes
    assert causes["figures"] == pytest.approx(zones["production_t"][5:].sum(), rel=0.3)
    assert (causes["other"] < 0, causes["weather"], causes["model"]) == (True, 0, 0)


def test_an_earlier_month_is_not_set_against_a_later_one(july):
    assert outlook("06-30").crops["millet"].change is None


def test_half_a_month_of_daily_rain_is_completed_and_not_counted_twice(july):
    def days(month, length):
        rain = FRAMES["millet"].select(
            "zone", "year", rain_mm=pl.col(f"rain_mm_m{month:02}") / length
        )
        dated = rain.join(pl.DataFrame({"day": range(1, length + 1)}), how="cross")
        return dated.select("zone", "rain_mm", date=pl.date("year", month, "day"))

    yieldledger.certify(pl.concat([days(7, 31), days(8, 31)]), "daily")
    recipe = Recipe("Senegal", {"millet": CROPS["millet"]}, "07-08", ["daily"])
    dry, _, wet = outlook("07-31", recipe).crops["millet"].endings
    less_dry, _, less_wet = outlook("08-20", recipe).crops["millet"].endings
    assert 0 < less_wet - less_dry < 0.6 * (wet - dry)
    assert outlook("08-31", recipe).crops["millet"].endings is None


@pytest.mark.parametrize(
    ("maize", "words"),
    [
        (Crop("maize", "yeild"), 'Crop "maize": No column is called'),
        (Crop("millet", "yield_t_ha"), "forecast the same column"),
        (Crop("maize", "yield_t_ha", months="09-10"), 'Crop "maize": .*outside the season'),
        (Crop("maize", "yield_t_ha", exclude=[("Paris", 2020, "?")]), "Paris"),
        (Crop("mais", "yield_t_ha"), "unit/mais"),
    ],
)
def test_a_slip_in_one_crop_logs_nothing(july, maize, words):
    before = checkpoint()
    with pytest.raises(InputError, match=words):
        outlook("08-31", replace(RECIPE, crops=CROPS | {"maize": maize}))
    assert (checkpoint(), Path("out").exists()) == (before, False)


def test_cancelling_after_the_first_crop_logs_nothing(july):
    def cancel(progress):
        if (getattr(progress.task, "code", None), progress.done) == ("forecasting-crops", 1):
            raise CancelledError

    before = checkpoint()
    with pytest.raises(CancelledError), yieldledger.watching(cancel):
        outlook("08-31")
    assert checkpoint() == before


def test_values_that_may_not_be_published_are_in_no_file(tmp_path):
    members = embedded_consortium(tmp_path)
    owner, analyst = members["statistics"], members["research"]
    frame = FRAMES["millet"].with_columns(
        pl.when(at("Kolda", 2015)).then(87.654).otherwise(YIELD).name.keep(),
        area_ha=pl.col("area_ha").forward_fill(),
    )
    yieldledger.certify(frame, "millet", workspace=owner)
    mended = frame.filter(at("Podor", 2016)).select("zone", "year", yield_t_ha=0.7654)
    yieldledger.certify(mended, "millet", reason="A secret reason", workspace=owner)
    yieldledger.share("millet", "research", workspace=owner)
    (tmp_path / "map").write_bytes(sketch_map())
    crops = {"millet": replace(CROPS["millet"], dataset="statistics/millet")}
    recipe = Recipe("Senegal", crops, map=str(tmp_path / "map"))
    done = yieldledger_ml.outlook(recipe, 2024, tmp_path / "out", until="08-31", workspace=analyst)

    nation, parts = done.table[0], done.table[1:]
    hidden = pl.selectors.matches("normal|last_year|area_ha|production")
    assert parts.select(hidden.is_null().all()).row(0) == (True,) * 9
    assert nation.select(pl.selectors.matches("last_year|area_ha")).row(0) == (None,) * 4
    assert nation["production_t"].item() > 0
    assert set(done.table["withheld"]) == {"statistics/millet"}
    with zipfile.ZipFile(done.files[2]) as book:
        sheets = [book.read(name) for name in book.namelist() if "theme" not in name]
    areas = frame.filter(year=2024)["area_ha"].cast(int)
    secrets = ["87.65", "0.7654", "secret", *(f"{area:,}" for area in areas), *map(str, areas)]
    page = done.bulletin.read_text("utf-8")
    text = re.sub("[0-9a-f]{12,}", "", page + b"".join(sheets).decode())
    assert [one for one in secrets if re.search(rf"(?<![\d.]){re.escape(one)}", text)] == []
    assert "Values of statistics/millet may not be published" in page
    assert not re.search(r'class="(dots|outcome|now)" d="M|% (above|below) normal</span>', page)


def test_the_demo_is_labelled_synthetic_and_keeps_out_of_the_users_workspace(workspace):
    before = checkpoint()
    said = invoke(".", "demo", "--out", "demo").stdout
    assert "The data is synthetic" in said
    assert said.endswith(" serve --open --folder demo\n")
    # The real panels on which the model beats the naive forecasts save 18% of their error.
    saved = [int(percent) for percent in re.findall(r"Its error is (\d+)% lower", said)]
    assert len(saved) == 3
    assert max(saved) <= 18
    page = Path("demo/bulletin.html").read_text("utf-8")
    for part in ("Synthetic data", "The 2024 harvest is forecast", "New weather", 'class="map"'):
        assert part in page
    assert checkpoint() == before
