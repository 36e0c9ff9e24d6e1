"""Workspaces on the local network that have no connection yet."""

import pytest

from yieldledger import Workspace


@pytest.fixture
def statistics(fabric_workspaces):
    with Workspace(fabric_workspaces["statistics"].home) as workspace:
        yield workspace


@pytest.fixture
def research(fabric_workspaces):
    with Workspace(fabric_workspaces["research"].home) as workspace:
        yield workspace
