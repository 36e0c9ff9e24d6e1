"""From a country's name to a bulletin, through a server that stands for the public sources."""

from datetime import date

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.sources import PCODES, POWER, dekads, harvests, sources  # noqa: F401
from tests.support import invoke
from yieldledger import InputError
from yieldledger_ml.data.task import Task
from yieldledger_ml.data.verified import verified
from yieldledger_ml.outlooks.recipe import Recipe


@pytest.fixture
def server(sources, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    return sources


def test_start_then_outlook_and_a_revised_dekad_marks_the_forecasts_that_used_it(server, tmp_path):
    start = ("start", "--country", "SEN", "--crop", "millet", "--source", "wfp-rain")
    assert "may be" in invoke(tmp_path, *start, "--mirror", server.url).stdout
    recipe = tmp_path / "outlook.toml"
    assert Recipe.read(recipe).months == "06-10"
    quick = recipe.read_text().replace("target =", 'forecaster = "hierarchical"\ntarget =')
    recipe.write_text(quick)
    for until in ("07-31", "09-30"):
        invoke(tmp_path, "outlook", recipe, "--year", 2020, "--until", until, "--out", until)
    assert "CHIRPS" in (tmp_path / "09-30" / "bulletin.html").read_text()
    assert "fetched" in invoke(tmp_path, "trace", "09-30/outlook.csv").stdout

    revised = (pl.col("PCODE") == "SN0701") & (pl.col("date") == date(2020, 9, 1))
    server.publish_wfp("sen", "rainfall", dekads("rfh").with_columns(pl.col("rfh") + revised * 9.0))
    said = invoke(tmp_path, "outlook", recipe, "--year", 2020, "--pull", "--out", "now").stdout
    assert "Certified local/sen-rain version 2" in said
    assert "local/sen-millet is up to date" in said
    marked = [
        yieldledger.trace(f"{one}/outlook.csv").out_of_date for one in ("07-31", "09-30", "now")
    ]
    assert [bool(one) for one in marked] == [False, True, False]


def test_start_takes_the_users_own_yields_and_harveststats_calendar(server, tmp_path):
    own = (
        harvests()
        .filter(product="Millet")
        .select("admin_2", "harvest_year", rendement_t_ha="yield")
    )
    own.write_csv("mil.csv")
    options = {"yields": ["mil.csv"], "sources": ["wfp-ndvi"], "mirror": server.url}
    first = yieldledger_ml.start("SEN", "mil", **options)
    assert (first.recipe.months, first.recipe.crops["millet"].target) == ("06-10", "rendement_t_ha")
    assert not yieldledger.preview("mil.csv", "sen-millet").datasets[0].public
    first.file.write_text("# My own notes")
    again = yieldledger_ml.start("SEN", "mil", **options)
    assert (again.pulled.checkpoint, again.written) == (first.pulled.checkpoint, False)


def test_a_fault_in_the_last_source_certifies_none_and_writes_no_file(server, tmp_path):
    server.files[POWER] = b"<html>Gateway error</html>"
    with pytest.raises(InputError, match="HTML page"):
        yieldledger_ml.start("SEN", ["millet", "arachide"], mirror=server.url)
    assert not yieldledger.status().datasets
    assert [file.name for file in tmp_path.iterdir()] == [yieldledger.HOME]


def test_malawis_real_download_gives_the_figures_of_the_ready_made_panel(server, shared_data):
    replies, ready = shared_data / "replies", pl.read_csv(shared_data / "panels/malawi_maize.csv")
    codes = (replies / "global-pcodes-adm-1-2.csv").read_bytes()
    server.publish(PCODES, "global_pcodes_adm_1_2.csv", codes)
    server.publish_wfp("mwi", "ndvi", (replies / "mwi-ndvi-subnat-full.csv").read_bytes())
    ready.select("zone", "year", "yield_t_ha").write_csv("own.csv")
    options = {"yields": ["own.csv"], "months": "10-04", "mirror": server.url}
    recipe = yieldledger_ml.start("MWI", "maize", **options).recipe
    panel = verified(recipe.datasets, Task.of("yield_t_ha", months=recipe.months), None).panel
    names = [predictor.name for predictor in panel.predictors]
    rows = [panel.names.index(name) for name in ready["zone"]]
    pulled = panel.values[rows, ready["year"] - panel.first_year]
    assert pulled == pytest.approx(ready.select(names).to_numpy(), abs=0.011)
