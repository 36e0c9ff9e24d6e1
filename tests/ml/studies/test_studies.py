"""Each study on synthetic yields, whose drivers are known: August's rain, then September's heat."""

import datetime
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import yieldledger
import yieldledger_ml
from tests.ml.panels import TINY, YIELD, noise, panel_of
from tests.support import invoke
from tests.synthetic import senegal
from yieldledger.errors import InputError
from yieldledger.runs.artifacts import load_model
from yieldledger_ml.studies import shifts

FRAME = senegal(years=14).select("zone", "year", YIELD, pl.col("^.*_m0[89]$"))
SHORT = FRAME.filter(pl.col("year") > 2015)
DATA = ("millet", "yield_t_ha")
TARGET = ("--target", "yield_t_ha")
SMALL = ("--d-model", 16, "--lstm-hidden", 8, "--temporal-layers", 1, "--learning-rate", 0.01)
NORTH = ["Louga", "KEBEMER", "Linguère"]


@pytest.fixture
def millet(workspace, monkeypatch):
    monkeypatch.setattr("yieldledger_ml.studies.tuning.MAX_WIDTH", 16)
    yieldledger.certify(SHORT, "millet")


@pytest.fixture
def plain(workspace):
    """Zones that share no weather, so that any backbone has enough cases to learn the driver."""
    zone, year = np.indices((80, 7)).reshape(2, -1)
    frame = pl.DataFrame({"zone": [f"z{number}" for number in zone], "year": 2001 + year})
    wet = noise(frame)
    columns = {"rain_mm_m08": 200 + 30 * wet, "yield_t_ha": 2 + 0.3 * wet + 0.05 * noise(frame, 1)}
    yieldledger.certify(frame.with_columns(**columns), "plain")
    return "plain", "yield_t_ha"


def test_the_ablation_scores_the_papers_model_and_each_backbone(plain):
    done = yieldledger_ml.ablate(*plain, test_years=1, seeds=2, out="out", settings=TINY)
    rmse = {
        (role, name): error for role, name, error in done.scores["role", "variant", "rmse"].rows()
    }
    evaluated = yieldledger_ml.evaluate(*plain, test_years=1, settings=TINY)
    stacked = done.by_seed.filter(variant="stacked with the trees", seed=0)["rmse"].item()
    assert stacked == pytest.approx(evaluated.overall.filter(model="stack")["rmse"].item())
    assert len(set(rmse.values())) == len(rmse)
    for backbone in ("LSTM only", "Transformer only", "LSTM + Transformer"):
        assert rmse["on its own", backbone] < 0.9 * rmse["on its own", "no network"]
    assert [file.name for file in done.files if file.stat().st_size] == [
        "ablation.csv",
        "ablation_by_seed.csv",
        "ablation.png",
    ]


def test_pruning_shrinks_the_network_and_in_the_end_harms_it(plain):
    levels = ("--share", "0.5", "--share", "0.9", "--seeds", "2", "--test-years", "2")
    said = invoke(
        ".", "prune", "--dataset", "plain", *TARGET, *SMALL, *levels, "--out", "out"
    ).stdout
    assert "too few years to tell that from noise" in said
    alone = pl.read_csv("out/pruning.csv").filter(role="on its own")
    assert alone["pruned"].to_list() == [0, 0.5, 0.9]
    assert alone["parameters"][1] < alone["parameters"][0] / 3
    assert alone["bytes"].is_sorted(descending=True)
    assert alone["rmse"][-1] > 1.1 * alone["rmse"][0]


def test_a_forecast_without_error_can_be_pruned(workspace):
    yieldledger.certify(FRAME.filter(zone="Kolda").head(4).with_columns(YIELD * 0), "barren")
    done = yieldledger_ml.prune("barren", "yield_t_ha", shares=[0.5], seeds=2, settings=TINY)
    assert "changes its error by +0.0%" in done.sentences[-1]


def test_the_test_years_have_no_say_in_the_search(millet):
    later = pl.col("year") >= 2022
    scrambled = SHORT.with_columns(yield_t_ha=pl.when(later).then(2 - YIELD).otherwise(YIELD))
    yieldledger.certify(scrambled, "scrambled")
    real, other = (
        yieldledger_ml.tune(name, "yield_t_ha", trials=2, seeds=2, test_years=2, settings=TINY)
        for name in ("millet", "scrambled")
    )
    assert max(real.search_years) == real.settings.tuned_through == 2021
    assert real.trials["rmse"].n_unique() == 3
    assert_frame_equal(real.trials, other.trials, check_exact=True)
    assert real.scores["rmse"][0] != other.scores["rmse"][0]


def test_train_takes_tuned_settings_and_evaluate_keeps_off_their_years(workspace, millet):
    data = ("--dataset", "millet", *TARGET)
    search = ("--trials", "2", "--seeds", "2", "--test-years", "2", "--out", "tuned", "--json")
    tuned = json.loads(invoke(".", "tune", *data, *SMALL, *search).stdout)["settings"]
    file = ("--settings", "tuned/settings.json")
    invoke(".", "train", *data, *file, "--temporal-layers", "4", "--model", "tuned")
    logged = load_model(workspace, "tuned").entry.body.settings
    assert (logged["d_model"], logged["temporal_layers"]) == (str(tuned["d_model"]), "4")
    assert logged["tuned_through"] == "2021"
    with pytest.raises(InputError, match="2021"):
        yieldledger_ml.evaluate(*DATA, test_years=3, settings=yieldledger_ml.read_settings(file[1]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("d_model: 8", "malformed"),
        ('{"format": 2, "settings": {}}', "format"),
        ('{"format": 1, "settings": {"dmodel": 8}}', "no setting called .dmodel"),
        ('{"format": 1, "settings": {"d_model": 7}}', "multiple"),
    ],
)
def test_a_bad_settings_file_is_named_with_the_cause(tmp_path, content, cause):
    (file := tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=f"bad.json.*{cause}"):
        yieldledger_ml.read_settings(file)


def test_the_stress_test_finds_the_sensor_that_matters(workspace):
    yieldledger.certify(FRAME, "millet")
    done = yieldledger_ml.stress(
        *DATA, regions={"north": NORTH}, test_years=6, out="out", forecaster="hierarchical"
    )
    case = {(row["shift"], row["scenario"]): row for row in done.scores.to_dicts()}
    usual = case["none", "as usual"]
    assert usual["rmse"] == usual["unshifted_rmse"]
    rain, heat = case["sensor", "rain_mm missing"], case["sensor", "tmax_c missing"]
    assert rain["rmse"] > max(heat["rmse"], 1.2 * usual["rmse"])
    high, low = (case["sensor", f"rain_mm reads {way}"] for way in ("high", "low"))
    assert low["bias"] < usual["bias"] < high["bias"]
    assert high["coverage"] < usual["coverage"]
    assert rain["coverage"] > 0.7  # A gap can be seen, so its intervals widen.

    held_out, new = case["held-out region", "north"], case["new region", "north"]
    assert held_out["rows"] == 3 * 6
    assert held_out["unshifted_rmse"] != held_out["rmse"] < new["rmse"]

    rain = pl.sum_horizontal("rain_mm_m08", "rain_mm_m09").mean()
    by_rain = FRAME.filter(pl.col("year").is_in(done.years)).group_by("year").agg(rain=rain)
    assert done.dry_years == sorted(by_rain.sort("rain")["year"][:2])


def test_one_zone_without_predictors_gets_the_tests_that_it_allows(workspace):
    yieldledger.certify(SHORT.filter(zone="Kolda").select("zone", "year", YIELD), "kolda")
    options = ("--dataset", "kolda", *TARGET, "--out", "out", "--region")
    assert "NAME=ZONE" in invoke(".", "stress", *options, "Kolda", code=2).stderr
    said = invoke(".", "stress", *options, "south = Kolda, ").stdout
    assert 'Too few yields to hold out "south"' in said
    assert "Sensor: the data allows no such test" in said
    assert "neither rain nor NDVI" in said


def test_default_regions_follow_the_climate():
    panel = panel_of(FRAME)
    regions = shifts.natural_regions(panel, 2020)
    assert (sum(regions.values()) == 1).all()
    assert regions["region 1"][panel.zones.index("louga")]
    assert regions["region 4"][panel.zones.index("kolda")]


def test_dry_spells_are_lost_with_their_gauge():
    days = pl.date_range(datetime.date(2021, 1, 1), datetime.date(2024, 12, 31), eager=True)
    daily = pl.DataFrame({"zone": "Kolda", "date": days, "rain_mm": np.arange(len(days)) % 7})
    known = panel_of(FRAME.select("zone", "year", YIELD, "tmax_c_m08"), daily).known_in(2023)
    readings = dict(shifts.faults(known, ["rain_mm"]))["rain_mm missing"].values[:, -1]
    lost = {
        one.variable
        for one, there in zip(known.predictors, readings.T, strict=True)
        if np.isnan(there).all()
    }
    assert lost == {"rain_mm", "rain_mm_dry_spell"}


@pytest.mark.parametrize(
    ("study", "options", "cause"),
    [
        ("ablate", {"seeds": 1}, "seeds"),
        ("ablate", {"forecaster": "pool"}, "paper's network"),
        ("prune", {"shares": [50]}, "under 1"),
        ("tune", {"trials": 0}, "trials"),
        ("tune", {"test_years": 4}, "no earlier year"),
        ("stress", {"regions": {"north": ["Paris"]}}, "Paris"),
    ],
)
def test_bad_requests_are_refused(millet, study, options, cause):
    with pytest.raises(InputError, match=cause):
        getattr(yieldledger_ml, study)(*DATA, **options)
