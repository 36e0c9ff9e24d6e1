"""No file of an analyst's holds a yield that its owner hasn't let it publish."""

import pytest

import yieldledger
import yieldledger_ml
from tests.ml.panels import YIELD, at
from tests.support import embedded_consortium, invoke
from yieldledger_ml.data.synthetic import senegal

MILLET = "statistics/millet"
FRAME = senegal(years=9).select("zone", "year", (YIELD + 0.0001357).round(7))  # Easy to spot.


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    members = embedded_consortium(tmp_path_factory.mktemp("consortium"))
    yieldledger.certify(FRAME, "millet", workspace=members["statistics"])
    yieldledger.share("millet", "research", workspace=members["statistics"])
    yieldledger_ml.train(
        MILLET, "yield_t_ha", "millet", forecaster="hierarchical", workspace=members["research"]
    )
    return members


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
    yieldledger.share(
        "millet", "research", publishable=publishable, workspace=members["statistics"]
    )
    said = invoke(members["research"].home.parent, *command.format(tmp_path).split()).stdout
    written = "".join(file.read_text() for file in tmp_path.glob("*.csv"))
    assert written
    assert (str(secret) in written) == publishable
    assert (f"leave out the values of {MILLET}" in said) != publishable
    assert publishable or not {"parity.png", "national.png"} & {f.name for f in tmp_path.iterdir()}
