"""Peers that lie or stall. Their answers are the real network's, changed as they arrive."""

import re

import pytest
from fabric_protos.common.common_pb2 import SIGNATURES, TRANSACTIONS_FILTER
from fabric_protos.gateway.gateway_pb2 import CommitStatusResponse

from tests.fabric.support import await_every_peer, batch, connect, fresh
from tests.support import yields
from yieldledger import (
    UnreachableError,
    VerificationError,
    answer,
    certify,
    dispute,
    fetch,
    verify,
)
from yieldledger.ledger.fabric.failures import PeerError, PeerSilentError
from yieldledger.ledger.fabric.gateway.connection import Connection, Tip
from yieldledger.ledger.fabric.gateway.mirror import Mirror
from yieldledger.ledger.rulings import rulings
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Version
from yieldledger_network.local import INSTITUTIONS


def lie(monkeypatch, liars, falsify):
    honest = Connection.blocks

    def blocks(connection, *asked, **how):
        for block in honest(connection, *asked, **how):
            if connection.peer.org in liars:
                falsify(block)
            yield block

    monkeypatch.setattr(Connection, "blocks", blocks)


def hide_transactions(block):
    flags = block.metadata.metadata
    flags[TRANSACTIONS_FILTER] = b"\x0b" * len(flags[TRANSACTIONS_FILTER])


def abstain(connection, *_):
    raise PeerError(connection.peer, "access denied")


def drop_signatures(block):
    block.metadata.metadata[SIGNATURES] = b""


def drop_transactions(block):
    block.ClearField("data")


def fork(block):
    block.header.previous_hash = bytes(32)


@pytest.mark.parametrize(
    "liars", [INSTITUTIONS, ("research", "weather"), ("research", "statistics")]
)
def test_one_peer_s_blocks_can_t_overrule_two_others_that_fail(
    statistics, research, monkeypatch, liars
):
    name = fresh()
    await_every_peer(research)
    certify(yields(), name, public=True, workspace=statistics)
    await_every_peer(statistics)
    with monkeypatch.context() as patch:
        lie(patch, liars, hide_transactions)
        patch.setattr(Connection, "vote", abstain)
        with pytest.raises(VerificationError, match=r"(?s)false validity flag.*came from"):
            fetch(name, workspace=research)
    assert research.ledger.backend.log.height() == research.ledger.backend.journal.kept()
    assert verify(yields(), name, workspace=research)


@pytest.mark.parametrize("falsify", [hide_transactions, fork, drop_signatures, drop_transactions])
def test_one_lying_peer_is_named_and_passed_over(
    statistics, research, monkeypatch, caplog, falsify
):
    name = fresh()
    await_every_peer(research)
    certify(yields(), name, public=True, workspace=statistics)
    await_every_peer(statistics)
    lie(monkeypatch, ["research"], falsify)
    assert verify(yields(), name, workspace=research)
    [warning] = caplog.messages
    assert re.match(r"Warning: the peer of research at \S+ sent false blocks", warning)


def test_peers_own_signatures_overrule_the_flags_that_they_sent(statistics, research, monkeypatch):
    name = fresh()
    await_every_peer(research)
    certify(yields(), name, public=True, workspace=statistics)
    await_every_peer(statistics)
    lie(monkeypatch, INSTITUTIONS, hide_transactions)

    def silent(connection, *_):
        raise PeerSilentError(connection.peer, "no answer")

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "vote", silent)
        with pytest.raises(UnreachableError, match="A majority of organisations must rule"):
            research.ledger.view()
    assert research.ledger.local_view().latest(Version, name) is None
    assert verify(yields(), name, workspace=research)
    assert rulings(research.ledger.view().state) == []


@pytest.mark.parametrize(
    ("claim", "warning"),
    [
        (lambda tip: Tip(tip.number + 1, tip.hash), "which no other organisation has"),
        (lambda tip: Tip(2**64 - 2, tip.hash), "which no other organisation has"),
        (lambda tip: Tip(tip.number, bytes(32)), "has another block"),
    ],
    ids=["the next block", "the last that can be", "another head"],
)
def test_a_peer_that_claims_a_block_alone_is_named_and_passed_over(
    statistics, monkeypatch, caplog, hurried, claim, warning
):
    name, honest = fresh(), Connection.newest
    await_every_peer(statistics)

    def newest(connection, seconds):
        tip = honest(connection, seconds)
        return claim(tip) if connection.peer.org == "statistics" else tip

    monkeypatch.setattr(Connection, "newest", newest)
    certify(yields(), name, public=True, workspace=statistics)
    assert verify(yields(), name, workspace=statistics)
    assert re.match(f"Warning: the peer of statistics .* {warning}", caplog.messages[0])


@pytest.mark.parametrize("staller", ["research", "statistics"], ids=["sender", "witness"])
def test_a_peer_that_stays_connected_and_sends_no_block_is_passed_over(
    statistics, research, monkeypatch, hurried, staller
):
    name, honest, stalled = fresh(), Connection._delivery, []
    await_every_peer(research)
    for year in (2001, 2002):
        statistics.ledger.submit(batch(statistics, name, year))
    await_every_peer(statistics)

    def delivery(connection, seek, seconds):
        if connection.peer.org == staller:
            stalled.append(seek)
            # The real peer then waits for a block that never comes.
            last = seek.stop.specified.number
            seek.start.specified.number, seek.stop.specified.number = last + 1, last + 9
        return honest(connection, seek, seconds)

    monkeypatch.setattr(Connection, "_delivery", delivery)
    assert research.ledger.view().latest(Version, name).body.number == 2
    assert stalled


def test_false_blocks_left_by_a_broken_copy_are_dropped_and_blamed_on_nobody(
    statistics, research, monkeypatch, caplog
):
    name = fresh()
    research.ledger.view()
    certify(yields(), name, public=True, workspace=statistics)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        lie(patch, INSTITUTIONS, hide_transactions)
        patch.setattr(Mirror, "_check", interrupt)
        with pytest.raises(KeyboardInterrupt):
            research.ledger.view()
    assert research.ledger.backend.log.height() > research.ledger.backend.journal.kept()
    assert verify(yields(), name, workspace=research)
    assert caplog.messages == []


def test_no_other_call_than_the_one_proposed_is_signed(statistics, monkeypatch):
    call, honest = Call.of(batch(statistics, fresh())), Connection._call

    def swap_the_year(peer, *request):
        reply = honest(peer, *request)
        envelope = reply.prepared_transaction
        envelope.payload = envelope.payload.replace(b'"year":2001', b'"year":2002')
        return reply

    monkeypatch.setattr(Connection, "_call", swap_the_year)
    with connect(statistics) as peer, pytest.raises(PeerError, match="another transaction"):
        peer.endorse(call)


def test_a_peer_can_t_swallow_an_entry_and_call_it_committed(statistics, research, monkeypatch):
    name = fresh()
    certify(yields(), name, public=True, workspace=statistics)
    doubted = dispute(name, "Kolda", 2002, "Too high", workspace=research).dispute
    monkeypatch.setattr(Connection, "order", lambda *_: None)
    monkeypatch.setattr(Connection, "status", lambda *_: CommitStatusResponse(block_number=1))
    with pytest.raises(VerificationError, match="its blocks lack it"):
        answer(doubted.id, "Checked", accept=False, workspace=statistics)
