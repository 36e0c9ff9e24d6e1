"""`run` and `outlook` check each input once, and ask the ledger once for each write."""

from collections import Counter

import yieldledger
import yieldledger_ml
from tests.ml.panels import WEATHER
from tests.synthetic import senegal
from yieldledger import Workspace
from yieldledger.datasets import rebuild
from yieldledger.ledger.embedded.backend import EmbeddedBackend
from yieldledger_ml import Crop, Recipe, training

FRAME = senegal(years=8)
CROPS = {crop: Crop(crop, "yield_t_ha", forecaster="mean") for crop in ("millet", "maize")}


def count(monkeypatch):
    """Return how many stored revisions are checked, by dataset, and each view and write."""
    checked, steps = Counter(), []
    seals_after, submit = rebuild.seals_after, EmbeddedBackend.submit

    def checking(dataset, key, frame, revisions):
        checked[dataset.partition("/")[2]] += len(revisions)
        return seals_after(dataset, key, frame, revisions)

    def writing(backend, calls):
        steps.extend({call.function for call in calls})
        submit(backend, calls)

    monkeypatch.setattr(rebuild, "seals_after", checking)
    monkeypatch.setattr(EmbeddedBackend, "submit", writing)
    monkeypatch.setattr(EmbeddedBackend, "refresh", lambda backend: steps.append("view"))
    return checked, steps


def run():
    return yieldledger_ml.run(FRAME, "yield_t_ha", "out", forecaster="mean")


def test_run(workspace, monkeypatch):
    checked, steps = count(monkeypatch)
    done = run()
    assert checked == {"panel": len(FRAME)}
    assert steps == [
        "view",  # To begin.
        *("view", "CommitBatch", "view"),  # The user may have taken a while to approve.
        *("view", "LogModel", "view"),  # And the model to fit.
        *("LogForecast", "view"),
        *("LogReport", "view"),
    ]
    run()  # Now certifying reads the dataset too.
    assert checked == {"panel": 2 * len(FRAME)}
    alone = yieldledger_ml.train("panel", "yield_t_ha", "panel", through=2023, forecaster="mean")
    assert (alone.id, alone.provenance) == (done.training.id, done.training.provenance)


def test_outlook(workspace, monkeypatch):
    harvests = FRAME.drop(WEATHER).drop_nulls()
    for crop in CROPS:
        yieldledger.certify(harvests, crop)
    yieldledger.certify(FRAME.select("zone", "year", WEATHER), "weather")
    checked, steps = count(monkeypatch)
    yieldledger_ml.outlook(Recipe("Senegal", CROPS, "06-10", ["weather"]), 2024, "out")
    assert checked == {"millet": len(harvests), "maize": len(harvests), "weather": len(FRAME)}
    each_crop = ["LogModel", "view", "LogForecast", "view"]
    assert steps == ["view", "view", *each_crop * len(CROPS), "LogReport", "view"]


def test_a_correction_made_during_the_fit_is_seen(workspace, monkeypatch):
    fit = training.fit_model

    def correcting(*given):
        with Workspace(workspace.home) as other:
            yieldledger.withdraw("panel", "Lost", zones=["Kolda"], years=[2020], workspace=other)
        return fit(*given)

    monkeypatch.setattr(training, "fit_model", correcting)
    done = run()
    assert [one.version for one in done.forecast.provenance.inputs] == [2]
    assert "Kolda 2020" in done.report.out_of_date[0].text
