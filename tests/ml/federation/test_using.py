"""A result serves the yields and the season that it was trained for."""

import pytest

import yieldledger
import yieldledger_ml
from tests.ml.federation.support import TARGET, millet, three_federated


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    return three_federated(tmp_path_factory.mktemp("three"))


def test_a_backup_checks_the_result(members, tmp_path):
    east = members["east"]
    [kept] = (east.home.parent / "store/east/forecasts/objects").iterdir()
    kept.write_bytes(kept.read_bytes()[::-1])
    with pytest.raises(yieldledger.VerificationError, match="the result of north/sahel"):
        yieldledger.backup(tmp_path / "altered", encrypt=False, workspace=east)
    kept.unlink()
    made = yieldledger.backup(tmp_path / "missing", encrypt=False, workspace=east)
    assert "result-not-kept" in repr(made)


def test_a_result_is_refused_for_what_it_was_not_trained_on(members):
    south = members["south"]
    yieldledger.certify(millet(3), "sorghum", workspace=south)
    usual = {"federation": yieldledger.load_federation("north/sahel", south), "workspace": south}
    for dataset, options, message in [
        ("sorghum", {}, "yield_t_ha of south/millet"),
        ("millet", {"until": "08-31"}, "another season"),
        ("millet", {"leave_out": ["rain_mm", "tmax_c"]}, "none of the predictors"),
        ("millet", {"as_of": 9}, "after height 9"),
        ("millet", {"forecaster": "trend"}, "can't be added to trend"),
    ]:
        with pytest.raises(yieldledger.InputError, match=message):
            yieldledger_ml.evaluate(dataset, TARGET, **usual, **options)
