import pytest

from tests.network.support import found
from yieldledger_network import processes


@pytest.fixture
def root(fabric_programs, tmp_path):
    """A folder for hosts' folders. Whatever runs in them is stopped afterwards."""
    yield tmp_path
    processes.stop(tmp_path.glob("*/fabric/nodes/*"))


@pytest.fixture(scope="module")
def consortium(fabric_programs, tmp_path_factory):
    root = tmp_path_factory.mktemp("consortium")
    try:
        yield found(root)
    finally:
        processes.stop(root.glob("*/fabric/nodes/*"))
