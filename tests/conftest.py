from pathlib import Path

import pytest
from hypothesis import settings

import yieldledger

pytest_plugins = ["tests.fabric.fixtures", "tests.s3"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The workspace of `statistics` on a new embedded ledger, in the current folder."""
    monkeypatch.chdir(tmp_path)
    return yieldledger.init("statistics")
