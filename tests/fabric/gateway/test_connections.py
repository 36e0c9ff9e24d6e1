"""The life of a workspace's connections to peers."""

import pytest

from tests.fabric.support import batch, connect, fresh
from yieldledger import Workspace
from yieldledger.ledger.fabric.failures import PeerDownError, PeerError
from yieldledger.ledger.fabric.gateway.connection import Connection


def test_a_call_that_starts_after_its_connection_closed_fails_cleanly(fabric_workspaces):
    """One transaction's failure closes the connections, while others' threads go on."""
    with connect(fabric_workspaces["auditor"]) as connection:
        assert connection.await_block(0, 10).number == 0
    with pytest.raises(PeerDownError, match="closed"):
        connection.status("a" * 64, 10)


def test_a_wait_for_a_block_ends_and_the_connection_goes_on(fabric_workspaces):
    with connect(fabric_workspaces["auditor"]) as connection:
        with pytest.raises(PeerError, match="in time"):
            connection.await_block(10**9, 0.1)
        assert connection.await_block(0, 10).number == 0


def test_a_write_connects_to_each_peer_once(fabric_workspaces, monkeypatch):
    workspace, dialled, dial = Workspace(fabric_workspaces["weather"].home), [], Connection.__init__

    def count(connection, peer, client):
        dialled.append(peer.org)
        dial(connection, peer, client)

    monkeypatch.setattr(Connection, "__init__", count)
    workspace.ledger.submit(batch(workspace, fresh("weather")))
    workspace.ledger.view()
    assert sorted(dialled) == ["research", "statistics", "weather"]
