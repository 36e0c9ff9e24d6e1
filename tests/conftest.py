from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

import yieldledger
from tests.releases.old import old_environment

pytest_plugins = ["tests.fabric.fixtures", "tests.s3"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever modules earlier tests imported, despite the seed.
providers._get_local_constants = providers.Constants

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    """The environment in which commands and services are those of release 0.2.0."""
    found = old_environment(tmp_path_factory.mktemp("release"))
    return found or pytest.skip("this copy of the source lacks the history of 0.2.0")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The workspace of `statistics` on a new embedded ledger, in the current folder."""
    monkeypatch.chdir(tmp_path)
    return yieldledger.init("statistics")
