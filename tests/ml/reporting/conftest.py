import os
import shutil
from types import SimpleNamespace

import polars as pl
import pytest
from selenium import webdriver

import yieldledger
import yieldledger_ml
from tests.ml.panels import WEATHER, YIELD, at, noise
from tests.ml.reporting.shapes import chessboard
from tests.support import embedded_consortium
from yieldledger.reading import ReadOptions
from yieldledger_ml.data.synthetic import senegal

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
)
SCRIPT = "<script>document.title='x'</script>"
LONG = "Tambacounda" * 8
ZONE_NUMBER = pl.col("zone").rle_id()


@pytest.fixture(scope="session")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("THE REPORT IS UNTESTED IN A BROWSER: put chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.arguments.extend(FLAGS.split())
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture(scope="session")
def skilled(tmp_path_factory):
    """Reports on two institutions' data, with awkward names and an eventful history."""
    folder = tmp_path_factory.mktemp("skilled")
    members = embedded_consortium(folder)
    statistics, research = members["statistics"], members["research"]
    names = pl.col("zone").replace({"Louga": SCRIPT, "Kébémer": LONG})
    frame = senegal().with_columns(names)
    slips = at("Kolda", 2010) | at("Mbour", 2012)
    yields = frame.select("zone", "year", pl.when(slips).then(YIELD * 10).otherwise(YIELD))
    yields = yields.filter(pl.col("zone") != "Sédhiou").drop_nulls()
    millet = ReadOptions(crop="millet", synthetic=True)
    yieldledger.certify(yields, "mil", options=millet, workspace=statistics)
    mended = frame.filter(at("Kolda", 2010)).select(yields.columns)
    yieldledger.certify(mended, "mil", reason="<i>virgule</i>", workspace=statistics)
    weather = frame.select("zone", "year", WEATHER).filter(~at("Thiès", 2024))
    yieldledger.certify(weather, "meteo", workspace=members["weather"])
    yieldledger.dispute("statistics/mil", SCRIPT, 2020, "<img src=x>", workspace=research)
    settled = yieldledger.dispute("statistics/mil", "Fatick", 2019, "douteux", workspace=research)
    yieldledger.answer(settled.dispute.id, "vérifié", accept=False, workspace=statistics)
    model = yieldledger_ml.train(
        ["statistics/mil", "weather/meteo"],
        "yield_t_ha",
        "mil",
        until="09-30",
        exclude=[("Mbour", 2012, "saisie")],
        workspace=research,
    )
    mapped = [zone for zone in frame["zone"].unique(maintain_order=True) if zone != "Bambey"]
    geojson = chessboard(folder / "zones.geojson", [*mapped, "Dakar"])
    reports = {
        lang: yieldledger_ml.report(
            "mil", 2024, folder / f"{lang}.html", lang=lang, geojson=geojson, workspace=research
        )
        for lang in ("en", "fr")
    }
    return SimpleNamespace(**reports, model=model, geojson=geojson, workspace=research)


@pytest.fixture(scope="session")
def unskilled(tmp_path_factory):
    """Too unlike each other to learn from, its zones leave the model nothing to gain."""
    return _run_on_noise(tmp_path_factory.mktemp("unskilled"), 1000 + 100 * ZONE_NUMBER)


@pytest.fixture(scope="session")
def blind(tmp_path_factory):
    """Its zones are alike, so the model beats their own short histories by pooling them."""
    return _run_on_noise(tmp_path_factory.mktemp("blind"), 1000)


def _run_on_noise(folder, level):
    workspace = yieldledger.init("research", folder)
    frame = senegal(years=14).drop_nulls()
    frame = frame.select(
        "zone",
        "year",
        rendement_kg_ha=(level + 150 * pl.lit(noise(frame))).round(),
        rain_mm_m08=100 + noise(frame, 1),
    )
    run = yieldledger_ml.run(frame, "rendement_kg_ha", folder, workspace=workspace)
    french = yieldledger_ml.report(
        "panel", 2023, folder / "fr.html", lang="fr", workspace=workspace
    )
    return SimpleNamespace(en=run.report, fr=french, run=run, workspace=workspace)
