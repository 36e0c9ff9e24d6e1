"""A Fabric channel that 0.2.0 made and wrote to, upgraded while it runs."""

import json

import pytest

from tests.client.support import passes_audit
from tests.support import invoke, run, yields
from yieldledger import (
    NoGrantError,
    RefusedError,
    Workspace,
    certify,
    encrypt,
    fetch,
    history,
    publish_key,
    share,
    status,
    unshare,
    verify,
)
from yieldledger_network import local, processes, services
from yieldledger_network.local import LocalNetwork

MILLET = "statistics/millet"
CORRECTED = yields({("Kolda", 2002): 0.9})


@pytest.fixture
def network(fabric_programs, old, tmp_path):
    """It runs 0.2.0, and holds a corrected dataset with an answered dispute."""
    folder = tmp_path / "network"
    run(tmp_path, "network", "up", env=old)
    try:
        yields().write_csv(first := tmp_path / "first.csv")
        CORRECTED.write_csv(second := tmp_path / "second.csv")
        owner, named = folder / "statistics", ("--dataset", MILLET)
        run(owner, "certify", first, *named, env=old)
        run(owner, "certify", second, *named, "--reason", "A slip", env=old)
        record = "--zone", "Kolda", "--year", 2002, "--reason", "Too high", "--json"
        raised = json.loads(run(folder / "research", "dispute", *named, *record, env=old).stdout)
        run(owner, "answer", raised["dispute"]["id"], "--reject", "--reason", "Checked", env=old)
        yield folder
    finally:
        local.down(folder)


def restart(folder, org, settings):
    service = LocalNetwork.open(folder).services[f"{org}-chaincode"]
    processes.stop([service.folder])
    launch = services.prepare(service)
    processes.start(service.folder, launch._replace(settings=launch.settings | settings))


def assert_whole(workspace):
    assert verify(CORRECTED, MILLET, workspace=workspace)
    past = history(MILLET, workspace=workspace)
    assert past.versions[1].reason == "A slip"
    assert (past.disputes[0].text, past.disputes[0].answers[0].text) == ("Too high", "Checked")


def test_a_channel_is_upgraded_one_organisation_at_a_time(network, old, tmp_path):
    def members():
        return (Workspace.open(network / org) for org in ("statistics", "research", "auditor"))

    # New clients on the old contract: all opens, and only what needs the new rules is refused.
    statistics, research, auditor = members()
    for workspace in (statistics, research, auditor):
        assert_whole(workspace)
    assert status(statistics).in_the_clear == ["datasets/millet", "notes/statistics/millet"]
    for workspace in (research, statistics, research):
        encrypt(workspace=workspace)
    assert_whole(statistics)
    certify(yields(), "maize", workspace=statistics)
    with pytest.raises(RefusedError, match="upgrade yieldledger and restart"):
        share("millet", "research", workspace=statistics)

    local.up(network)
    statistics, research, auditor = members()
    for org in ("weather", "research"):
        restart(network, org, old)
    certify(yields(), "rice", workspace=statistics)
    with pytest.raises(RefusedError, match="upgrade yieldledger and restart"):
        publish_key(workspace=statistics)

    restart(network, "research", {})  # A majority has upgraded, and weather hasn't.
    share("millet", "research", workspace=statistics)
    assert_whole(research)
    unshare("millet", "research", workspace=statistics)
    certify(yields({("Kolda", 2002): 0.9, ("Kolda", 2004): 0.7}), "millet", workspace=statistics)
    for workspace in (research, auditor):
        with pytest.raises(NoGrantError):
            fetch(MILLET, workspace=workspace)
    assert fetch(MILLET, workspace=statistics).records == 10
    assert passes_audit(auditor, tmp_path)
    invoke(network / "weather", "status")
