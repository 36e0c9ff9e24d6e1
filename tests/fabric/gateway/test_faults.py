"""Killed processes, stale peers, lying peers and lost answers, on the real network."""

import re
import subprocess
from itertools import count

import polars as pl
import pytest
from fabric_protos.common.common_pb2 import TRANSACTIONS_FILTER
from fabric_protos.gateway.gateway_pb2 import CommitStatusResponse

from tests.fabric.support import await_every_peer, batch, connect, fresh, kill
from tests.support import PROGRAM, run, yields
from yieldledger import (
    ConflictError,
    InputError,
    UnreachableError,
    VerificationError,
    Workspace,
    answer,
    certify,
    dispute,
    fetch,
    verify,
)
from yieldledger.datasets import submission
from yieldledger.ledger.fabric import backend, failures
from yieldledger.ledger.fabric.failures import PeerError
from yieldledger.ledger.fabric.gateway import calls
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger.ledger.fabric.gateway.mirror import Mirror
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import PAGE_RECORDS, Version
from yieldledger_network import local, processes, services
from yieldledger_network.local import INSTITUTIONS

PAGES = 10


def paged(records):
    """A synthetic table that fills `PAGES` pages of so many records."""
    numbers = pl.int_range(PAGES * records, eager=True)
    zones = "zone " + (numbers // 20).cast(pl.String)
    return pl.DataFrame({"zone": zones, "year": 2000 + numbers % 20, "rain_mm": numbers * 0.25})


@pytest.fixture
def table(monkeypatch):
    """Small pages, a few in flight at a time, stand for a large batch."""
    monkeypatch.setattr(submission, "PAGE_RECORDS", 20)
    monkeypatch.setattr(backend, "_CALLS_IN_FLIGHT", 5)
    return paged(20)


@pytest.fixture(autouse=True)
def network(fabric_network):
    yield fabric_network
    local.up(fabric_network.folder)


@pytest.fixture
def statistics(fabric_workspaces):
    return Workspace(fabric_workspaces["statistics"].home)


@pytest.fixture
def research(fabric_workspaces):
    return Workspace(fabric_workspaces["research"].home)


@pytest.fixture
def impatient():
    """For failures that no wait would mend. Undo it before expecting success."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calls, "PATIENCE_SECONDS", 1)
        patch.setattr(calls, "CONFIRM_SECONDS", 1)
        patch.setattr(calls, "STALL_SECONDS", 0.5)
        yield patch


def kill_midway(monkeypatch, network, *victims):
    """Kill nodes as the third page goes to the orderer, with others at every stage."""
    order, sent = Connection.order, count(1)

    def order_and_kill(peer, *transaction):
        if next(sent) == 3:
            kill(network, *victims)
        order(peer, *transaction)

    monkeypatch.setattr(Connection, "order", order_and_kill)


def assert_whole_and_single(workspace, table, name):
    assert verify(table, name, workspace=workspace)
    view = workspace.ledger.view()
    assert len(view.in_order(Version, name)) == 1
    assert len(view.state.scan(f"summary/{name}:", "", 99)) == PAGES


@pytest.mark.parametrize(
    "victim", ["statistics-peer", "weather-peer", "statistics-chaincode", "statistics-orderer"]
)
def test_a_batch_outlives_one_institution_s_node(
    network, statistics, research, table, monkeypatch, victim
):
    name = fresh()
    kill_midway(monkeypatch, network, victim)
    certify(table, name, workspace=statistics)
    assert not local.status(network.folder).running
    assert_whole_and_single(research, table, name)


@pytest.mark.parametrize(
    ("victims", "errors"),
    [
        (
            [f"{org}-orderer" for org in INSTITUTIONS],
            (failures.OrderingError, failures.UnknownOutcomeError),
        ),
        (["weather-chaincode", "research-chaincode"], failures.EndorsementError),
        (["statistics-peer", "weather-peer", "research-peer"], UnreachableError),
    ],
    ids=["every orderer", "two chaincodes", "every peer"],
)
def test_a_stopped_batch_is_invisible_and_then_completes(
    network, statistics, research, table, impatient, victims, errors
):
    name = fresh()
    kill_midway(impatient, network, *victims)
    with pytest.raises(errors):
        certify(table, name, workspace=statistics)
    impatient.undo()

    local.up(network.folder)
    with pytest.raises(InputError, match="No dataset"):
        fetch(name, workspace=research)
    certify(table, name, workspace=statistics)
    assert_whole_and_single(research, table, name)


def test_a_killed_client_completes_with_the_same_command(statistics, research, tmp_path):
    name, file = fresh(), tmp_path / "large.csv"
    table = paged(PAGE_RECORDS)
    table.write_csv(file)
    command = "certify", file, "--dataset", name
    height = statistics.ledger.view().checkpoint.height
    client = subprocess.Popen(
        [PROGRAM, *command], cwd=statistics.home.parent, stdin=subprocess.DEVNULL
    )
    try:
        with connect(research) as peer:
            peer.await_block(height, 60)  # The first pages are in a block.
    finally:
        client.kill()
    assert client.wait() < 0
    with pytest.raises(InputError, match="No dataset"):
        fetch(name, workspace=research)
    run(statistics.home.parent, *command)
    assert_whole_and_single(research, table, name)


def test_a_stale_peer_can_t_pass_old_data_off_as_current(network, statistics, research, impatient):
    name = fresh()
    with impatient.context() as patient:
        patient.setattr(calls, "CONFIRM_SECONDS", 10)
        patient.setattr(calls, "PATIENCE_SECONDS", 30)
        certify(yields(), name, workspace=statistics)
        assert verify(yields(), name, workspace=research)
        # A peer that isn't its organisation's leader answers, and fetches no more blocks.
        kill(network, "research-peer")
        launch = services.prepare(network.services["research-peer"])
        stale = launch.settings | {"CORE_PEER_GOSSIP_ORGLEADER": "false"}
        processes.start(network.services["research-peer"].folder, launch._replace(settings=stale))
        local.up(network.folder)
        certify(yields({("Kolda", 2002): 0.9}), name, reason="Recount", workspace=statistics)

    try:
        kill(network, "weather-peer")
        with pytest.raises(UnreachableError, match="Stale or down: research"):
            verify(yields(), name, workspace=research)
        kill(network, "statistics-peer")
        with pytest.raises(UnreachableError, match="Fewer than two organisations"):
            verify(yields(), name, workspace=research)

        impatient.undo()
        local.up(network.folder)
        [failure] = verify(yields(), name, workspace=research).datasets[0].failures
        assert failure.problem == "superseded"
        certify(yields(), fresh("research"), workspace=research)
    finally:
        kill(network, "research-peer")


def test_a_lost_answer_is_looked_up_and_not_sent_again(statistics, monkeypatch):
    order, sent = Connection.order, []

    def lose_the_answer(peer, id, envelope, _):
        sent.append(id)
        order(peer, id, envelope)
        for each in statistics.config.ledger.peers:
            with connect(statistics, at=each) as other:
                other.status(id, 30)
        raise PeerError(peer.peer, "connection reset")

    monkeypatch.setattr(Connection, "order", lose_the_answer)
    name = fresh()
    statistics.ledger.submit(batch(statistics, name))
    assert len(sent) == 1
    assert statistics.ledger.view().latest(Version, name).body.number == 1


@pytest.mark.parametrize("rival_year", [2001, 2002], ids=["its own earlier copy", "a rival"])
def test_a_transaction_overtaken_after_its_endorsement(statistics, monkeypatch, rival_year):
    name = fresh()
    ours, rival = batch(statistics, name), batch(statistics, name, rival_year)

    def let_the_rival_pass(peer, *transaction):
        monkeypatch.undo()
        Workspace(statistics.home).ledger.submit(rival)
        peer.order(*transaction)

    monkeypatch.setattr(Connection, "order", let_the_rival_pass)
    if rival == ours:
        statistics.ledger.submit(ours)
    else:
        with pytest.raises(ConflictError, match="Someone else wrote first"):
            statistics.ledger.submit(ours)
    [version] = statistics.ledger.view().in_order(Version, name)
    assert version.body.pages[0].first[0] == rival_year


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
    certify(yields(), name, workspace=statistics)
    await_every_peer(statistics)
    with monkeypatch.context() as patch:
        lie(patch, liars, hide_transactions)
        patch.setattr(Connection, "vote", abstain)
        with pytest.raises(VerificationError, match=r"(?s)false validity flag.*came from"):
            fetch(name, workspace=research)
    assert research.ledger.backend.log.height() == research.ledger.backend.journal.kept()
    assert verify(yields(), name, workspace=research)


@pytest.mark.parametrize("falsify", [hide_transactions, fork])
def test_one_lying_peer_is_named_and_passed_over(
    statistics, research, monkeypatch, caplog, falsify
):
    name = fresh()
    await_every_peer(research)
    certify(yields(), name, workspace=statistics)
    await_every_peer(statistics)
    lie(monkeypatch, ["research"], falsify)
    assert verify(yields(), name, workspace=research)
    [warning] = caplog.messages
    assert re.match(r"Warning: the peer of research at \S+ sent false blocks", warning)


def test_false_blocks_left_by_a_broken_copy_are_dropped_and_blamed_on_nobody(
    statistics, research, monkeypatch, caplog
):
    name = fresh()
    research.ledger.view()
    certify(yields(), name, workspace=statistics)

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
    certify(yields(), name, workspace=statistics)
    doubted = dispute(name, "Kolda", 2002, "Too high", workspace=research).dispute
    monkeypatch.setattr(Connection, "order", lambda *_: None)
    monkeypatch.setattr(Connection, "status", lambda *_: CommitStatusResponse(block_number=1))
    with pytest.raises(VerificationError, match="its blocks lack it"):
        answer(doubted.id, "Checked", accept=False, workspace=statistics)
