"""A result serves the yields and the season that it was trained for."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import yieldledger
import yieldledger_ml
from tests.ml.federation.support import TARGET, free_address, millet, three_federated
from yieldledger.problems import speaking
from yieldledger_chaincode.messages import Abstention
from yieldledger_ml.outlooks.recipe import Crop, Recipe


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


def test_an_outlook_uses_the_federation_that_its_recipe_names(members, tmp_path):
    north = members["north"]

    def outlook(dataset):
        crop = Crop(dataset, TARGET, federation="north/sahel", forecaster="federated")
        recipe = Recipe("Synthetic millet", {"millet": crop})
        return yieldledger_ml.outlook(recipe, 2024, tmp_path, workspace=north)

    traced = yieldledger.trace(outlook("millet").bulletin, workspace=north)
    assert (traced.ok, len(traced.federation.participations)) == (True, 3)
    yieldledger.certify(millet(3), "sorghum", workspace=north)
    with pytest.raises(yieldledger.InputError, match="yield_t_ha of north/millet"):
        outlook("sorghum")


def test_a_member_hears_over_the_network_why_the_proposer_gave_up(members):
    data, address, joining = ("millet", TARGET), free_address(), []

    def join():
        where = {"address": address, "workspace": members["south"]}
        with speaking("fr"), pytest.raises(yieldledger.UnreachableError, match="Sans east"):
            yieldledger_ml.federate_join("north/again", *data, **where)

    def tell(news):
        if news.code == "federation-open":
            east, view = members["east"].ledger, members["east"].ledger.view()
            task = yieldledger.find_federation(view, "north/again")
            east.add(Abstention(federation=task.id, cause="unsuited"), view)
            joining.append(threads.submit(join))

    options = {"members": members, "address": address, "tell": tell, "wait": 120}
    with ThreadPoolExecutor() as threads, pytest.raises(yieldledger.UnreachableError):
        yieldledger_ml.federate_propose("again", *data, workspace=members["north"], **options)
    joining[0].result()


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
