"""The analyst's job."""

import threading

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.sources import dekads, sources  # noqa: F401
from tests.web.support import MILLET, versions
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger_chaincode.messages import Forecast, Publication, Version
from yieldledger_ml import Crop, Recipe


@pytest.fixture
def recipe(home, tmp_path):
    home.preview(MILLET).send("#sign")
    crop = Crop("millet", "yield_t_ha", exclude=[("Kolda", 2012, "Lost")], forecaster="mean")
    Recipe("Millet", {"millet": crop}, "06-10", level=0.9).write(tmp_path / "millet.toml")
    return home.follow("Outlooks").follow("Millet")


def count(workspace, kind):
    return len(list(workspace.ledger.view().all(kind)))


def test_editing_keeps_what_the_form_doesnt_show(recipe, tmp_path):
    form = recipe.follow("Edit")
    assert form.send("form.upload", site="javascript:alert(1)").status == 422
    assert form.send("form.upload", title="Mil", crop=["mil", "", "", ""]).title == "Mil"
    saved = Recipe.read(tmp_path / "millet.toml")
    assert (saved.level, saved.months) == (0.9, "06-10")
    assert saved.crops["mil"].exclude == [("Kolda", 2012, "Lost")]


def test_a_wrong_file_doesnt_replace_the_map(recipe, tmp_path):
    form = recipe.follow("Edit")
    good = """{"type": "FeatureCollection", "features": [{"type": "Feature",
        "properties": {"name": "Kolda"},
        "geometry": {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}}]}"""
    assert form.send("form.upload", map=("map.json", good)).status == 200
    assert "not GeoJSON" in form.send("form.upload", map=("yields.csv", MILLET)).text
    assert (tmp_path / "millet.geojson").read_text() == good


def test_a_new_recipe_never_replaces_another(recipe, tmp_path):
    form, target = recipe.follow("Outlooks").follow("New recipe"), "statistics/millet yield_t_ha"
    assert "at least one crop" in form.send("form.upload", title="Other").text
    assert "exists" in form.send("form.upload", title="Millet", target=target).text
    form.send("form.upload", title="../Other", target=target)
    assert Recipe.read(tmp_path / "other.toml").crops == {"millet": Crop(*target.split())}


def test_an_outlook_is_read_and_published_once(recipe, workspace):
    outlook = recipe.send("#issue", year="2021")
    bulletin = outlook.follow("Open in a new tab").response
    assert "sandbox" in bulletin.headers["Content-Security-Policy"]
    assert outlook.go(f"{outlook.url}/..%5C..%5Cmillet.toml").status == 404
    report = outlook.html.select_one("#publish button")["value"]
    for _ in range(2):
        assert outlook.send("#publish", report=report).title == "Bulletin for 2021 official"
    assert (count(workspace, Forecast), count(workspace, Publication)) == (1, 1)


def test_an_old_tab_never_replaces_a_publication_that_it_didnt_show(recipe, home, workspace):
    def publish(page):
        return page.send("#publish", report=page.html.select_one("#publish button")["value"])

    old = recipe.send("#issue", year="2021")
    publish(old)
    home.preview("zone,year,yield_t_ha\nKolda,2015,0.8\n").send("#sign", reason="Recounted")
    publish(recipe.send("#issue", year="2021"))
    assert publish(old).title == "Bulletin for 2021 replaced"
    assert count(workspace, Publication) == 2


def test_a_run_survives_a_reload_is_joined_by_a_second_click_and_can_be_stopped(
    recipe, monkeypatch
):
    runs, begun = [], threading.Event()

    def endless(*arguments, **options):
        runs.append(arguments)
        for _ in track(range(10**6), Problem.of("fitting-members")):
            begun.set()
            threading.Event().wait(0.01)

    monkeypatch.setattr(yieldledger_ml, "outlook", endless)
    recipe.send("#issue", patient=False)
    begun.wait()
    waiting = recipe.send("#issue", patient=False)
    assert "Fitting" in waiting.go(waiting.url, patient=False).text
    assert waiting.send("main form", stop="").title == "Stopped"
    assert len(runs) == 1


def test_refreshed_sources_are_shown_before_they_are_signed(home, workspace, tmp_path, sources):  # noqa: F811
    yieldledger.pull("wfp-rain", "SEN", "rain", mirror=sources.url)
    Recipe("Rain", {"x": Crop("rain", "x")}).write(tmp_path / "rain.toml")
    first = pl.int_range(pl.len()) == 0
    sources.publish_wfp("sen", "rainfall", dekads("rfh").with_columns(pl.col("rfh") + first * 9.0))
    recipe = home.go("recipes/rain")
    declined = recipe.send("#refresh", mirror=sources.url)
    assert len(declined.texts("ins")) == 1
    assert declined.send("main form", stop="").title == "Stopped"
    shown = recipe.send("#refresh", mirror=sources.url)
    stale = declined.html.select_one("[name=approve]")["value"]
    assert shown.send("main form", approve=stale).title == shown.title
    assert versions(workspace, "rain") == 1
    shown.send("main form", approve=shown.html.select_one("[name=approve]")["value"])
    assert versions(workspace, "rain") == 2


def test_a_recipe_from_a_countrys_public_data(home, workspace, sources):  # noqa: F811
    given = {"country": "SEN", "crops": "mil", "mirror": sources.url}
    page = home.follow("Outlooks").send("details form", **given)
    assert count(workspace, Version) == 0
    while button := page.html.select_one("[name=approve]"):
        page = page.send("main form", approve=button["value"])
    assert page.title == "The public data is up to date", page.text
    assert "sen-rain" in page.follow("Continue").text
