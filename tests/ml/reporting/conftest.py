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
from tests.synthetic import senegal
from yieldledger import ReadOptions
from yieldledger_ml import Crop, Recipe

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
)
SCRIPT = "<script>document.title='x'</script>"
LONG = "Tambacounda" * 8
ZONE_NUMBER = pl.col("zone").rle_id()


def programs(*names):
    found = [shutil.which(name) for name in names]
    if not all(found):
        pytest.skip(f"THE BULLETIN IS UNTESTED IN A BROWSER: put {' and '.join(names)} on PATH")
    return found


@pytest.fixture(scope="session")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, driver = programs("chromium", "chromedriver")
    options.arguments.extend(FLAGS.split())
    options.enable_bidi = True
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="session")
def firefox():
    options = webdriver.FirefoxOptions()
    name = "firefox-esr" if shutil.which("firefox-esr") else "firefox"
    options.binary_location, driver = programs(name, "geckodriver")
    options.add_argument("--headless")
    options.enable_bidi = True
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


@pytest.fixture(scope="session")
def skilled(tmp_path_factory):
    """Bulletins on two institutions' data, with awkward names and an eventful history.

    Millet follows the weather, and nothing can be known of maize.
    """
    folder = tmp_path_factory.mktemp("skilled")
    members = embedded_consortium(folder)
    statistics, research = members["statistics"], members["research"]

    def certify(frame, name, owner=statistics, reason=None, **options):
        options = ReadOptions(**options)
        yieldledger.certify(
            frame, name, public=True, reason=reason, options=options, workspace=owner
        )

    names = pl.col("zone").replace({"Louga": SCRIPT, "Kébémer": LONG})
    region = pl.when(ZONE_NUMBER < 8).then(pl.lit("Nord")).otherwise(pl.lit("Sud"))
    frame = senegal(years=16).with_columns(names, region=region)
    grown = frame.filter(pl.col("zone") != "Sédhiou").drop_nulls()
    grown = grown.select("zone", "region", "year", YIELD, "area_ha")
    slips = pl.when(at("Kolda", 2010) | at("Mbour", 2012)).then(YIELD * 10).otherwise(YIELD)
    certify(grown.with_columns(slips), "mil", crop="millet", synthetic=True)
    certify(grown.filter(at("Kolda", 2010)), "mil", reason="<i>virgule</i>")
    wandering = (1 + ZONE_NUMBER) * (pl.lit(noise(grown)) / 20).cum_sum().exp()
    certify(grown.with_columns(yield_t_ha=wandering.round(2)), "mais", synthetic=True)
    weather = frame.select("zone", "year", WEATHER).filter(~at("Thiès", 2024))
    certify(weather, "meteo", members["weather"])
    yieldledger.dispute("statistics/mil", SCRIPT, 2020, "<img src=x>", workspace=research)
    settled = yieldledger.dispute("statistics/mil", "Fatick", 2019, "douteux", workspace=research)
    yieldledger.answer(settled.dispute.id, "vérifié", accept=False, workspace=statistics)

    mapped = [zone for zone in frame["zone"].unique(maintain_order=True) if zone != "Bambey"]
    crops = {
        "millet": Crop("statistics/mil", "yield_t_ha", exclude=[("Mbour", 2012, "saisie")]),
        "maize": Crop("statistics/mais", "yield_t_ha", forecaster="last"),
    }
    recipe = Recipe(
        'Sénégal "</style><img src=x>',
        crops,
        predictors=["weather/meteo"],
        map=str(chessboard(folder / "zones.geojson", [*mapped, "Dakar"])),
        issuer='SAP "</style>',
        site="https://example.org/verifier",
    )
    outlook = yieldledger_ml.outlook(recipe, 2024, folder / "en", until="08-31", workspace=research)
    french = yieldledger_ml.outlook(
        recipe, 2024, folder / "fr", until="08-31", lang="fr", workspace=research
    )
    report = yieldledger_ml.report(
        "outlook_millet", 2024, folder / "millet.html", geojson=recipe.map, workspace=research
    )
    return SimpleNamespace(
        en=outlook.bulletin, fr=french.bulletin, outlook=outlook, report=report, workspace=research
    )


@pytest.fixture(scope="session")
def unskilled(tmp_path_factory):
    """Its model is the best rule of thumb itself."""
    return _run_on_noise(tmp_path_factory.mktemp("unskilled"), 1000 + 300 * ZONE_NUMBER, "mean")


@pytest.fixture(scope="session")
def blind(tmp_path_factory):
    """Its zones share a trend, so the model beats their own short histories by pooling them."""
    return _run_on_noise(
        tmp_path_factory.mktemp("blind"), 40 * pl.col("year") - 79_000, "hierarchical"
    )


def _run_on_noise(folder, usual, forecaster):
    options = {"level": 0.975, "workspace": yieldledger.init("research", folder)}
    frame = senegal(years=14).drop_nulls()
    frame = frame.select(
        "zone",
        "year",
        rendement_kg_ha=(usual + 150 * pl.lit(noise(frame))).round(),
        rain_mm_m08=100 + noise(frame, 1),
    )
    run = yieldledger_ml.run(frame, "rendement_kg_ha", folder, forecaster=forecaster, **options)
    french = yieldledger_ml.report("panel", 2023, folder / "fr.html", lang="fr", **options)
    return SimpleNamespace(en=run.report.file, fr=french.file, run=run, **options)


@pytest.fixture(scope="session")
def real_map(tmp_path_factory, shared_data):
    """Senegal's own maize and departments."""
    folder = tmp_path_factory.mktemp("senegal")
    return yieldledger_ml.run(
        shared_data / "panels/senegal_maize.csv",
        "yield_t_ha",
        folder,
        geojson=shared_data / "maps/senegal_departments.geojson",
        forecaster="last5",
        workspace=yieldledger.init("research", folder),
    ).report


@pytest.fixture(scope="session")
def long_table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    frame = pl.DataFrame({"zone": [f"Zone {number}" for number in range(120)]})
    frame = frame.join(pl.DataFrame({"year": range(2016, 2024)}), how="cross")
    frame = frame.with_columns(yield_t_ha=2 + noise(frame) / 5)
    workspace = yieldledger.init("research", folder)
    return yieldledger_ml.run(frame, "yield_t_ha", folder, forecaster="mean", workspace=workspace)
