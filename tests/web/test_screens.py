"""Every screen, in both languages and at both sizes. SCREENSHOTS=FOLDER keeps pictures of them."""

import os
import threading
from pathlib import Path

import polars as pl
import pytest

import yieldledger
from tests.support import embedded_consortium
from tests.web.support import Page, serving
from yieldledger import ReadOptions
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.records.csv import frame_csv
from yieldledger_web.tasks import BackgroundTask

AXE = Path(__file__).parent / "node_modules/axe-core/axe.min.js"
SIZES = {"desktop": (1180, 820), "phone": (375, 740)}
RUN_AXE = """
axe.run({iframes: false}).then((found) => arguments[0](found.violations.map(
    (one) => `${one.impact}: ${one.id} at ${one.nodes[0].target}`)));
"""


def officer_screens(server, folder, frame):
    members = embedded_consortium(folder)
    owner, options = members["statistics"], ReadOptions(crop="millet", synthetic=True)
    frame = frame.select("zone", "year", "yield_t_ha", "area_ha").drop_nulls()
    earlier, last = frame.filter(pl.col("year") < 2023), frame.filter(year=2023).head(7)
    yieldledger.certify(earlier, "millet", options=options, workspace=owner)
    yieldledger.share("millet", "research", workspace=owner)
    yieldledger.dispute("statistics/millet", "Kolda", 2020, "Low?", workspace=members["research"])

    def changed(rows, zone, factor):
        times = pl.when(zone=zone).then(factor).otherwise(1)
        return rows.with_columns((pl.col("yield_t_ha") * times).round(3))

    home = Page.of(server.app, server.address)
    recounted = changed(frame.filter(zone="Podor", year=2021), "Podor", 1.2)
    receipt = home.preview(frame_csv(recounted)).send("#sign", reason="Recounted")
    corrected = changed(frame.filter(zone="Kolda", year=2020), "Kolda", 1.15)
    sent = frame_csv(pl.concat([changed(last, "Matam", 10), corrected]))
    figures = home.go("datasets/statistics/millet")
    question = home.preview("zone;date;pluie (mm)\nBambey;01/02/2020;4,5\n", "rain")
    split = home.preview("zone,year,crop,yield_t_ha\nA,2020,maize,1\nA,2020,rice,2\n", "crops")
    phrase, settings = "four unrelated words here", home.follow("Backup")
    screens = {
        "home": home,
        "destination": home.drop(sent),
        "question": question,
        "unreadable": home.preview(b"\0\1"),
        "preview": home.preview(sent, name="synthetic-millet-2023.csv"),
        "split": split.send(".choices form"),
        "receipt": receipt,
        "figures": figures,
        **{tab.lower(): figures.follow(tab) for tab in ("History", "Readers", "Disputes")},
        "workspace": settings,
        "backup": settings.send("#backup", passphrase=phrase, again=phrase),
        "expired": home.go("certify/gone"),
    }
    return {name: page.url for name, page in screens.items()}


def analyst_screens(server, issued, release):
    home = Page.of(server.app, server.address)
    recipe, check = home.go("recipes/synthetic"), home.go("check")
    screens = {
        "outlooks": home.follow("Outlooks"),
        "recipe": recipe,
        "edit": recipe.follow("Edit"),
        "outlook": home.go("outlooks/draft"),
        "check": check,
        "trace": check.drop(issued.official.bulletin.read_bytes(), "bulletin.html"),
        "edited": check.drop(issued.official.bulletin.read_bytes() + b" ", "bulletin.html"),
    }
    steps = Problem.of("forecasting-crops")
    previews = yieldledger.preview(issued.frames["maize"], "more", workspace=issued.owner).datasets
    works = {
        "progress": lambda _: [step and release.wait() for step in track(range(3), steps)],
        "approval": lambda task: task.approve(previews),
    }
    runs = server.app.extensions["yieldledger"].recent("runs", 32)
    for name, work in works.items():
        runs.add(BackgroundTask("web-forecasting", work, stoppable=True), name)
    addresses = {name: f"{server.address}runs/{name}" for name in works}
    return addresses | {name: page.url for name, page in screens.items()}


@pytest.fixture
def screens(issued, tmp_path):
    release, analyst = threading.Event(), issued.owner.home.parent
    with (
        serving(tmp_path / "empty") as empty,
        serving(tmp_path / "statistics") as officer,
        serving(analyst) as app,
        serving(analyst, public=True) as site,
    ):
        forecast = issued.official.crops["millet"].forecast.id
        yield {
            "set-up": f"{empty.address}set-up",
            **officer_screens(officer, tmp_path, issued.frames["millet"]),
            **analyst_screens(app, issued, release),
            "site": site.address,
            "forecast": f"{site.address}forecasts/{forecast}",
            "scorecard": f"{site.address}scorecard",
        }
        release.set()


def test_no_screen_overflows_breaks_its_policy_or_fails_an_accessibility_rule(chromium, screens):
    if not AXE.exists():
        pytest.skip("ACCESSIBILITY IS UNTESTED: run `npm install` in tests/web")
    faults, pictures = [], os.environ.get("SCREENSHOTS")
    chromium.set_script_timeout(300)
    chromium.get_log("browser")
    try:
        for name, address in screens.items():
            for language, checked_at in (("fr", "phone"), ("en", "desktop")):
                chromium.get(f"{address}?lang={language}")
                for size, (width, height) in SIZES.items():
                    metrics = {"width": width, "height": height, "deviceScaleFactor": 1}
                    chromium.execute_cdp_cmd(
                        "Emulation.setDeviceMetricsOverride", metrics | {"mobile": False}
                    )
                    found = []
                    if chromium.execute_script("return document.body.scrollWidth") > width:
                        found.append("overflows")
                    if pictures:
                        chromium.save_screenshot(Path(pictures, f"{name}.{language}.{size}.png"))
                    if size == checked_at:
                        found += chromium.execute_async_script(AXE.read_text() + RUN_AXE)
                    faults += [(name, language, size, fault) for fault in found]
    finally:
        chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        chromium.get("about:blank")
    logged = [
        entry["message"] for entry in chromium.get_log("browser") if entry["level"] == "SEVERE"
    ]
    assert faults + [message for message in logged if "status of 410" not in message] == []
