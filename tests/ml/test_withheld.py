"""No file of an analyst's holds a yield that its owner hasn't let it publish."""

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.ml.panels import WEATHER, YIELD, at
from tests.support import embedded_consortium, invoke
from tests.synthetic import senegal

MILLET = "statistics/millet"
FRAME = senegal(years=9).select("zone", "year", (YIELD + 0.0001357).round(7))  # Easy to spot.


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    members = embedded_consortium(tmp_path_factory.mktemp("consortium"))
    yieldledger.certify(FRAME, "millet", workspace=members["statistics"])
    yieldledger.share("millet", "research", workspace=members["statistics"])
    weather = senegal(years=9).select("zone", "year", WEATHER)
    yieldledger.certify(weather, "rain", workspace=members["weather"])
    yieldledger.share("rain", "research", workspace=members["weather"])
    for name, forecaster in (("millet", "hierarchical"), ("last", "last")):
        yieldledger_ml.train(
            [MILLET, "weather/rain"],
            "yield_t_ha",
            name,
            forecaster=forecaster,
            through=2023,
            workspace=members["research"],
        )
    return members


def as_analyst(members, command, publishable, code=0):
    yieldledger.share(
        "millet", "research", publishable=publishable, workspace=members["statistics"]
    )
    return invoke(members["research"].home.parent, *command.split(), code=code)


@pytest.mark.parametrize("publishable", [False, True])
@pytest.mark.parametrize(
    ("command", "secret"),
    [
        (
            f"evaluate --dataset {MILLET} --target yield_t_ha --forecaster hierarchical"
            " --test-years 2 --predictions {}/past.csv",
            FRAME.filter(at("Kolda", 2023))["yield_t_ha"].item(),
        ),
        (
            "explain --model millet --year 2024 --out {}",
            FRAME.filter(at("Kolda", 2023))["yield_t_ha"].item(),
        ),
        (f"describe --dataset {MILLET} --out {{}}", FRAME["yield_t_ha"].max()),
    ],
    ids=["evaluate", "explain", "describe"],
)
def test_files_hold_yields_only_if_publishable(members, tmp_path, command, secret, publishable):
    yieldledger.share("rain", "research", publishable=publishable, workspace=members["weather"])
    said = as_analyst(members, command.format(tmp_path), publishable).stdout
    written = "".join(file.read_text() for file in tmp_path.glob("*.csv"))
    assert written
    assert (str(secret) in written) == publishable
    assert (f"leave out the values of {MILLET}" in said) != publishable
    assert publishable or not {"parity.png", "national.png"} & {f.name for f in tmp_path.iterdir()}
    if command.startswith("explain"):
        assert bool(pl.read_csv(tmp_path / "effects.csv")["departure"].count()) == publishable


@pytest.mark.parametrize(
    "command",
    [
        f"evaluate --dataset {MILLET} --target yield_t_ha --forecaster last --predictions {{}}",
        "forecast --model last --year 2024 --out {}",
        "report --model last --year 2024 --out {}",
        "explain --model last --year 2024 --out {}",
    ],
    ids=lambda command: command.split()[0],
)
def test_no_forecast_repeats_a_withheld_yield(members, tmp_path, command):
    assert "give away" in as_analyst(members, command.format(tmp_path / "out"), False, 2).stderr
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("publishable", [False, True])
def test_the_error_of_one_zone_is_its_harvest(members, tmp_path, publishable):
    analyst, card = members["research"], tmp_path / "card.csv"
    guess = pl.DataFrame({"zone": "Kolda", "year": 2023, "forecast": 1.0})
    made = yieldledger_ml.log_outside(
        guess, MILLET, "yield_t_ha", "guess", tmp_path / "guess.csv", workspace=analyst
    )
    yieldledger.publish(made.id, workspace=analyst)
    said = as_analyst(members, f"scorecard --out {card}", publishable).stdout
    harvest = FRAME.filter(at("Kolda", 2023))["yield_t_ha"].item()
    assert pl.read_csv(card)["bias"][0] == (pytest.approx(1 - harvest) if publishable else None)
    assert ("leave out" in said) != publishable
