"""Reaching below the commands: raw batches, connections and single nodes."""

import secrets
import signal
from contextlib import closing, contextmanager

from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger_chaincode.messages import Batch, Heading, RecordSeal, Version
from yieldledger_network import local, processes
from yieldledger_network.local import LocalNetwork

RECORD = RecordSeal("kolda", 2001, "extend", "a" * 64)


def fresh(org="statistics"):
    return f"{org}/test-{secrets.token_hex(6)}"


def batch(workspace, dataset, year=2001):
    """A dataset's next batch, of one synthetic seal."""
    view = workspace.ledger.view()
    head = view.latest(Version, dataset)
    heading = Heading(view.checkpoint.ledger, dataset, head and head.id, None, "b" * 64)
    return Batch(heading, [], [RecordSeal("kolda", year, "extend", "a" * 64)])


def connect(workspace, identity=None, at=None):
    """A connection to a peer, by default the first, for use in `with`."""
    config = workspace.config.ledger
    client = Client(config.channel, workspace.org, identity or workspace.identity())
    return closing(Connection(at or config.peers[0], client))


def await_every_peer(workspace):
    """A write waits for two organisations. Some tests need the third to hold it too."""
    last = workspace.ledger.view().checkpoint.height - 1
    for each in workspace.config.ledger.peers:
        with connect(workspace, at=each) as peer:
            peer.await_block(last, 30)


@contextmanager
def running(folder):
    local.up(folder)
    try:
        yield LocalNetwork.open(folder)
    finally:
        local.down(folder)


def kill(network, *names):
    processes.stop([network.services[name].folder for name in names], signal.SIGKILL)
