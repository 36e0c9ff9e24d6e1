"""Reaching below the commands: raw batches, transactions, blocks and single nodes."""

import os
import secrets
import signal
import time
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import grpc
from fabric_protos.common.common_pb2 import TRANSACTIONS_FILTER, Envelope
from fabric_protos.gateway.gateway_pb2 import SubmitRequest
from fabric_protos.peer.transaction_pb2 import TxValidationCode

from yieldledger import PeerError, audit_check, audit_export
from yieldledger.ledger.fabric.gateway.client import Client
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.fabric.verification import blocks
from yieldledger.ledger.fabric.verification.wire import decode
from yieldledger.ledger.journal import Journal
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.view import View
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


@contextmanager
def frozen(network, name):
    """A service that keeps its connections and answers nothing, like one whose link is cut."""
    pid = network.services[name].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def eventually(attempt, errors=PeerError):
    """Return what `attempt` does, once it has stopped raising `errors`."""
    end = time.monotonic() + 60
    while True:
        try:
            return attempt()
        except errors:
            if time.monotonic() > end:
                raise
        time.sleep(0.05)


def send(peer, *envelopes):
    """Order transactions as they are, and return each one's flag, or None if it was turned away."""
    submit, flags = peer._grpc.unary_unary("/gateway.Gateway/Submit"), defaultdict(list)
    request = SubmitRequest(channel_id=peer.client.channel).SerializeToString()
    number, taken = peer.newest(10).number + 1, []
    for envelope in envelopes:
        content = envelope.SerializeToString()
        with suppress(grpc.RpcError):
            submit(request + b"\x1a" + varint(len(content)) + content, timeout=30)
            taken.append(envelope.signature)
    while any(len(flags[signature]) < taken.count(signature) for signature in taken):
        for block in peer.blocks(number, number, 30):
            found = block.metadata.metadata[TRANSACTIONS_FILTER]
            for content, flag in zip(block.data.data, found, strict=True):
                flags[decode(Envelope, content).signature].append(TxValidationCode.Name(flag))
        number += 1
    return [(flags[envelope.signature] or [None]).pop(0) for envelope in envelopes]


def varint(number):
    return bytes([number % 128 + 128]) + varint(number // 128) if number > 127 else bytes([number])


def chain_of(workspace):
    height = workspace.ledger.view().checkpoint.height
    return [workspace.ledger.backend.log.block(number) for number in range(height)]


def checked(chain, checkpoint=None):
    """Check blocks as an audit does, and return the view that they give."""
    log = BlockLog(Path(":memory:"))
    for content in chain:
        log.append(content)
    journal = Journal(Path(":memory:"), log)
    journal.follow(blocks.apply)
    if checkpoint:
        journal.require(checkpoint)
    return View(journal)


def assert_work_goes_on(writer, reader, folder):
    """One member writes and another reads. Return the audit of the reader's mirror."""
    name = fresh(writer.org)
    writer.ledger.submit(batch(writer, name))
    checkpoint = writer.ledger.view().checkpoint
    assert reader.ledger.view().latest(Version, name)
    audit_export(folder / "ledger.audit", workspace=reader)
    audit = audit_check(folder / "ledger.audit", checkpoint=str(checkpoint))
    assert audit
    return audit
