"""Killed and silent processes, stale peers and lost answers, on the real network."""

import subprocess
from contextlib import ExitStack
from itertools import count

import polars as pl
import pytest

from tests.fabric.support import RECORD, batch, connect, fresh, frozen, kill
from tests.support import PROGRAM, invoke, yields
from yieldledger import (
    ConflictError,
    InputError,
    RefusedError,
    UnreachableError,
    Workspace,
    certify,
    fetch,
    verify,
)
from yieldledger.datasets import submission
from yieldledger.ledger.fabric import backend, failures
from yieldledger.ledger.fabric.failures import PeerError
from yieldledger.ledger.fabric.gateway import calls
from yieldledger.ledger.fabric.gateway.connection import Connection
from yieldledger_chaincode.messages import PAGE_RECORDS, Page, Version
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
    if not all(service.pid for service in fabric_network.services.values()):
        local.up(fabric_network.folder)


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
    "victims",
    # Whichever host leads the orderers at first goes on leading until it is killed.
    [[f"{org}-{role}" for role in ("peer", "orderer", "chaincode")] for org in INSTITUTIONS]
    + [["statistics-chaincode"]],
    ids=[*INSTITUTIONS, "one chaincode"],
)
def test_a_batch_outlives_one_institution_s_host(
    network, statistics, research, table, monkeypatch, hurried, victims
):
    name = fresh()
    kill_midway(monkeypatch, network, *victims)
    certify(table, name, public=True, workspace=statistics)
    assert not local.status(network.folder).running
    assert_whole_and_single(research, table, name)


@pytest.mark.parametrize("victim", ["statistics-peer", "weather-peer"])
def test_a_batch_outlives_a_peer_that_goes_silent(
    network, statistics, research, table, monkeypatch, hurried, victim
):
    name, order, sent = fresh(), Connection.order, count(1)
    with ExitStack() as silence:

        def order_and_freeze(peer, *transaction):
            if next(sent) == 3:
                silence.enter_context(frozen(network, victim))
            order(peer, *transaction)

        monkeypatch.setattr(Connection, "order", order_and_freeze)
        certify(table, name, public=True, workspace=statistics)
        assert_whole_and_single(research, table, name)
        with pytest.raises(RefusedError, match="belongs to statistics"):
            research.ledger.submit(Page(name, [RECORD]))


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
        certify(table, name, public=True, workspace=statistics)
    impatient.undo()

    local.up(network.folder)
    with pytest.raises(InputError, match="No dataset"):
        fetch(name, workspace=research)
    certify(table, name, public=True, workspace=statistics)
    assert_whole_and_single(research, table, name)


def test_a_killed_client_completes_with_the_same_command(statistics, research, tmp_path):
    name, file = fresh(), tmp_path / "large.csv"
    table = paged(PAGE_RECORDS)
    table.write_csv(file)
    command = "certify", file, "--dataset", name, "--public"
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
    invoke(statistics.home.parent, *command)
    assert_whole_and_single(research, table, name)


def test_a_stale_peer_can_t_pass_old_data_off_as_current(network, statistics, research, impatient):
    name = fresh()
    with impatient.context() as patient:
        patient.setattr(calls, "CONFIRM_SECONDS", 10)
        patient.setattr(calls, "PATIENCE_SECONDS", 30)
        certify(yields(), name, public=True, workspace=statistics)
        assert verify(yields(), name, workspace=research)
        # A peer that isn't its organisation's leader answers, and fetches no more blocks.
        kill(network, "research-peer")
        launch = services.prepare(network.services["research-peer"])
        stale = launch.settings | {"CORE_PEER_GOSSIP_ORGLEADER": "false"}
        processes.start(network.services["research-peer"].folder, launch._replace(settings=stale))
        local.up(network.folder)
        certify(
            yields({("Kolda", 2002): 0.9}),
            name,
            reason="Recount",
            public=True,
            workspace=statistics,
        )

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
        certify(yields(), fresh("research"), public=True, workspace=research)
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
