import pytest

from tests.audit.support import log_run
from tests.conformance.conftest import (  # noqa: F401
    embedded_workspaces,
    members,
    name,
    research,
    statistics,
)
from tests.support import embedded_consortium, yields
from yieldledger import certify


@pytest.fixture
def consortium(tmp_path, monkeypatch):
    """Members on an embedded ledger of this test's own, from a folder that is no workspace."""
    monkeypatch.chdir(tmp_path)
    return embedded_consortium(tmp_path)


@pytest.fixture
def logged(consortium, tmp_path):
    """A run by `research` on the millet of `statistics`."""
    certify(yields(), "millet", workspace=consortium["statistics"])
    return log_run(consortium["research"], "statistics/millet", tmp_path)
