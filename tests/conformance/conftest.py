import secrets

import pytest

from tests.support import embedded_consortium


@pytest.fixture(scope="session")
def embedded_workspaces(tmp_path_factory):
    return embedded_consortium(tmp_path_factory.mktemp("consortium"))


@pytest.fixture(params=["embedded", "fabric"])
def members(request):
    """Each organisation's workspace, on a ledger that other tests write to as well."""
    return request.getfixturevalue(f"{request.param}_workspaces")


@pytest.fixture
def statistics(members):
    return members["statistics"]


@pytest.fixture
def research(members):
    return members["research"]


@pytest.fixture
def name():
    """A dataset of `statistics` that no other test uses."""
    return f"statistics/test-{secrets.token_hex(6)}"
