from types import SimpleNamespace

import pytest

import yieldledger
import yieldledger_ml
from tests.conformance.conftest import embedded_workspaces, members  # noqa: F401
from tests.ml.reporting.conftest import chromium  # noqa: F401
from tests.support import embedded_consortium
from tests.web.support import Person, app_of
from yieldledger import ReadOptions
from yieldledger_ml import Crop, Recipe
from yieldledger_ml.outlooks.demo import synthetic_crops


@pytest.fixture
def home(workspace):
    return app_of(workspace)


@pytest.fixture
def person(chromium):  # noqa: F811
    chromium.set_window_size(1280, 900)
    return Person(chromium)


@pytest.fixture(scope="session")
def issued(tmp_path_factory):
    """An open and a private synthetic crop, with an official bulletin and an unpublished one."""
    folder = tmp_path_factory.mktemp("issued")
    joined = embedded_consortium(folder)
    owner, frames, crops = joined["statistics"], synthetic_crops(), {}
    for crop in ("millet", "maize"):
        options = ReadOptions(crop=crop, synthetic=True)
        public = crop == "millet"
        yieldledger.certify(frames[crop], crop, public=public, options=options, workspace=owner)
        crops[crop] = Crop(crop, "yield_t_ha", forecaster="last5")
    recipe = Recipe("Synthetic", crops, "06-10")
    recipe.write(folder / "statistics" / "synthetic.toml")
    out = folder / "statistics" / "outlooks"
    official = yieldledger_ml.outlook(recipe, 2023, out / "official", workspace=owner)
    yieldledger.publish(official.bulletin, workspace=owner)
    draft = yieldledger_ml.outlook(recipe, 2024, out / "draft", until="08-31", workspace=owner)
    return SimpleNamespace(
        owner=owner, members=joined, frames=frames, official=official, draft=draft
    )
