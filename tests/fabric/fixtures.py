"""A real Fabric network for the session, on free ports and in a folder of its own."""

import pytest

from tests.fabric.support import running
from yieldledger.workspace import Workspace
from yieldledger_network import local
from yieldledger_network.programs import Programs


@pytest.fixture(scope="session")
def fabric_programs():
    programs = Programs.installed()
    if programs is None:
        pytest.skip("FABRIC IS NOT TESTED: its programs are neither on PATH nor in FABRIC_BIN")
    return programs


@pytest.fixture(scope="session")
def fabric_network(fabric_programs, tmp_path_factory):
    with running(tmp_path_factory.mktemp("network")) as network:
        yield network


@pytest.fixture(scope="session")
def fabric_workspaces(fabric_network):
    """The workspace of each member, by name. Tests share the ledger, so use fresh dataset names."""
    places = local.status(fabric_network.folder).workspaces
    return {org: Workspace.open(place) for org, place in places.items()}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, the tests that share a network go to the worker that runs it."""
    for item in items:
        uses = {*item.fixturenames}
        if "fabric" in item.name.partition("[")[2]:  # A test of both ledgers asks for it late.
            uses.add("fabric_network")
        for network in uses.intersection(("fabric_network", "consortium")):
            item.add_marker(pytest.mark.xdist_group(network))
