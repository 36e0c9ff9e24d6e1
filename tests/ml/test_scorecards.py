import subprocess
import sys

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.support import invoke
from yieldledger.runs.artifacts import log_forecast, log_model
from yieldledger_chaincode.messages import Target

HARVEST = {"Thiès": 1.0, "Kolda": 2.0}


def certify(year, harvest, **options):
    rows = {"zone": list(harvest), "year": year, "yield_t_ha": list(harvest.values())}
    yieldledger.certify(pl.DataFrame(rows), "millet", **options)


@pytest.fixture
def issue(workspace):
    """Log a forecast of 2010 that misses each zone of `HARVEST` by `miss`, and give its id."""
    certify(2009, {"Thiès": 1.5, "Kolda": 2.5})

    def issue(miss, until=None, zones=HARVEST, content=None, inputs=("millet",), months=None):
        cited = [yieldledger.fetch(name).input for name in inputs]
        facts = {"settings": {}, "seed": 0, "libraries": {}, "scores": {}, "months": months}
        target = Target("statistics/millet", "yield_t_ha")
        model = log_model(
            workspace, "m", {}, target=target, inputs=cited, through=2009, until=until, **facts
        )
        lines = [
            f"{z},2010,{y + miss},{y + miss - 0.25},{y + miss + 0.25}" for z, y in zones.items()
        ]
        content = content or "\n".join(["zone,year,forecast,lower,upper", *lines]).encode()
        return log_forecast(workspace, model.entry, 2010, content, cited, {}).entry.id

    return issue


def marks(card):
    rows = card.forecasts.unique("id", maintain_order=True)
    return rows.select("logged_late", "published_late", "superseded", "counts").rows()


def test_forecasts_are_scored_by_lead_time_against_first_and_latest_figures(issue):
    yieldledger.publish(issue(0.1))
    yieldledger.publish(issue(0.2, "02-28", months=[11, 12, 1, 2]))
    yieldledger.publish(issue(0.4, "12-31", months=[11, 12]))
    issue(0.0, "03-31")  # Logged and never published.
    certify(2010, HARVEST)
    certify(2010, {"Kolda": 2.4}, reason="Final survey")

    table = yieldledger_ml.scorecard().by_lead_time
    first, latest = table.filter(against="first"), table.filter(against="latest")
    assert first["until"].to_list() == ["12-31", "02-28", "season's end"]
    assert first["rmse"].to_list() == pytest.approx([0.4, 0.2, 0.1])
    assert first["skill"].to_list() == pytest.approx([0.2, 0.6, 0.8])
    assert first["coverage"].to_list() == [0, 1, 1]
    assert latest["bias"].to_list() == pytest.approx([0.2, 0.0, -0.1])


def test_a_bad_forecast_cannot_be_replaced_once_the_harvest_is_known(issue, tmp_path):
    yieldledger.publish(issue(0.5))
    yieldledger.publish(issue(0.4))
    kept_in_a_drawer = issue(0.1)
    certify(2010, HARVEST)
    yieldledger.publish(kept_in_a_drawer)
    yieldledger.publish(issue(0.0))

    card = yieldledger_ml.scorecard()
    assert marks(card) == [
        (False, False, True, False),
        (False, False, True, True),
        (False, True, True, False),
        (True, True, False, False),
    ]
    assert card.by_lead_time["rmse"].to_list() == pytest.approx([0.4, 0.4])
    said = invoke(tmp_path, "scorecard", "--out", "card.csv").stdout
    assert "published after the harvest figure; superseded" in said
    assert len(pl.read_csv(tmp_path / "card.csv")) == 8


def test_a_record_with_only_its_rain_is_no_harvest_figure(issue, tmp_path):
    yieldledger.certify(pl.DataFrame({"zone": ["Kolda"], "year": 2010, "rain_mm": 900.5}), "millet")
    yieldledger.publish(issue(0.1))
    assert "no harvest figure yet" in invoke(tmp_path, "scorecard").stdout
    certify(2010, HARVEST)
    assert marks(yieldledger_ml.scorecard()) == [(False, False, False, True)]


def test_withdrawn_figures_and_omitted_zones_are_counted(issue):
    yieldledger.publish(issue(0.1, zones={"THIES": 1.0}))
    certify(2010, HARVEST)
    yieldledger.withdraw("millet", "Survey lost", zones=["Kolda"], years=[2010])
    rows = yieldledger_ml.scorecard().forecasts.select("against", "zones", "not_forecast").rows()
    assert rows == [("first", 1, 1), ("latest", 1, 0)]


def test_harvests_are_joined_through_the_zone_table_that_the_forecast_cites(issue):
    zones = pl.DataFrame({"zone": ["Thiès", "Upper Casamance"], "aliases": ["Tiès", "Kolda"]})
    yieldledger.certify(zones, "zones")
    renamed = {"Thiès": 1.0, "Upper Casamance": 2.0}
    yieldledger.publish(issue(0.1, zones=renamed, inputs=("millet", "zones")))
    certify(2010, HARVEST)
    assert yieldledger_ml.scorecard().by_lead_time["zones"].to_list() == [2, 2]


@pytest.mark.parametrize(
    "rows", [b"\xff\x00", b"Kolda,nan,1,2", b"Kolda,,1,2", b"Kolda,1,1,2\nKOLDA,2,1,2"]
)
def test_a_file_that_is_no_forecast_is_named_and_spoils_no_other(issue, tmp_path, rows):
    bad = issue(0, "07-31", content=b"zone,forecast,lower,upper\n" + rows)
    yieldledger.publish(bad)
    yieldledger.publish(issue(0.1))
    certify(2010, HARVEST)
    card = yieldledger_ml.scorecard()
    assert (list(card.unreadable), len(card.by_lead_time)) == ([bad], 2)
    invoke(tmp_path, "scorecard", code=1)


def test_filters_leave_other_forecasts_out(issue, tmp_path):
    yieldledger.publish(issue(0.1))
    assert len(yieldledger_ml.scorecard(dataset="millet", org="statistics").forecasts) == 1
    assert "No such forecast" in invoke(tmp_path, "scorecard", "--org", "research").stdout
    assert "No dataset" in invoke(tmp_path, "scorecard", "--dataset", "maize", code=2).stderr


def test_an_auditor_needs_no_ml_library_to_score_or_describe(issue):
    yieldledger.publish(issue(0.1))
    certify(2010, HARVEST)
    script = (
        "import sys; sys.modules.update(numpy=None, torch=None, matplotlib=None, joblib=None);"
        "import yieldledger_ml as ml;"
        "print(len(ml.scorecard().forecasts), ml.describe('millet').zones)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2 2\n"
