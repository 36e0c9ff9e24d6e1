"""Three institutions do the main job on real data, and the auditor reads it back three ways."""

import json
import subprocess
from pathlib import Path

import polars as pl
import pytest

from tests.support import invoke, let_read
from yieldledger_chaincode.messages import Forecast, Model, Version, encode

GATEWAY = Path(__file__).with_name("node") / "query.js"
MILLET, WEATHER = "statistics/senegal-millet", "weather/senegal-daily"


@pytest.fixture(scope="module")
def auditor(fabric_workspaces, shared_data):
    place = {org: workspace.home.parent for org, workspace in fabric_workspaces.items()}
    data = shared_data / "senegal"
    invoke(place["statistics"], "certify", data / "millet_yields.csv", "--dataset", MILLET)
    days = pl.read_csv(data / "weather_daily.csv").filter(pl.col("date") >= "2006")
    days.select("zone", "date", "rain_mm").write_csv(place["weather"] / "rain.csv")
    invoke(place["weather"], "certify", "rain.csv", "--dataset", WEATHER)
    let_read(MILLET, fabric_workspaces["statistics"])
    let_read(WEATHER, fabric_workspaces["weather"])
    inputs = "--dataset", MILLET, "--dataset", WEATHER, "--target", "yield_t_ha"
    inputs += "--forecaster", "hierarchical"
    invoke(place["research"], "train", *inputs, "--model", "senegal", "--through", 2014)
    invoke(place["research"], "forecast", "--model", "senegal", "--year", 2015, "--out", "2015.csv")
    assert pl.read_csv(place["research"] / "2015.csv")["forecast"].is_between(0.1, 3).all()
    return fabric_workspaces["auditor"]


def shell(workspace, *command):
    """Run a command as a user would after `. ./peer.env`."""
    return subprocess.run(
        ["sh", "-c", '. ./peer.env && exec "$@"', "sh", *map(str, command)],
        cwd=workspace.home.parent,
        capture_output=True,
        text=True,
    )


def peer_query(programs, workspace, function, argument):
    call = json.dumps({"Args": [function, json.dumps(argument)]})
    options = "-C", "yieldledger", "-n", "yieldledger", "-c", call
    return shell(workspace, programs.paths["peer"], "chaincode", "query", *options)


@pytest.fixture(params=["peer", "node"])
def query(request, fabric_programs, auditor):
    def by_peer(function, **argument):
        return json.loads(peer_query(fabric_programs, auditor, function, argument).stdout)

    def by_node(function, **argument):
        return json.loads(shell(auditor, "node", GATEWAY, function, json.dumps(argument)).stdout)

    if request.param == "node" and not GATEWAY.with_name("node_modules").is_dir():
        pytest.skip("the Node client isn't installed: run `npm install` in tests/fabric/node")
    return by_node if request.param == "node" else by_peer


def test_our_commands_read_it_all_back(auditor, fabric_workspaces, shared_data):
    folder = auditor.home.parent
    millet = shared_data / "senegal" / "millet_yields.csv"
    rain = fabric_workspaces["weather"].home.parent / "rain.csv"
    for file, dataset in [(millet, MILLET), (rain, WEATHER)]:
        invoke(folder, "verify", file, "--dataset", dataset)
    forecast = fabric_workspaces["research"].home.parent / "2015.csv"
    traced = invoke(folder, "trace", forecast).stdout
    assert all(name in traced for name in ("research/senegal", MILLET, WEATHER))


def test_a_stock_client_reads_what_the_checked_blocks_hold(auditor, query):
    def plain(value):
        return json.loads(encode(value))

    view = auditor.ledger.view()
    for kind, named in [(Model, "model"), (Forecast, "forecast")]:
        [entry] = view.all(kind, "research/senegal")
        listed = query("ListEntries", kind=named, subject="research/senegal")
        assert listed == {"items": [plain(entry)], "next": None}
    for cited in entry.body.inputs:
        version = query("GetEntry", id=cited.batch)
        assert version == plain(view.latest(Version, cited.dataset))
        page = version["body"]["pages"][0]["hash"]
        records = query("GetPage", dataset=cited.dataset, hash=page)
        assert records == json.loads(view.page(cited.dataset, page))
    last = records[-1]
    found = query("GetRecord", dataset=cited.dataset, zone=last["zone"], year=last["year"])
    [revision] = found["items"]
    assert (revision["batch"], revision["seal"]) == (cited.batch, last["seal"])


def test_paging_gives_each_dataset_once(auditor, query):
    everything = query("ListDatasets", limit=500)
    first = query("ListDatasets", limit=1)
    rest = query("ListDatasets", limit=500, after=first["next"])
    assert first["items"] + rest["items"] == everything["items"]
    assert {MILLET, WEATHER} <= {item["dataset"] for item in everything["items"]}
    assert query("ListDatasets", after="zzz") == {"items": [], "next": None}


def test_the_stock_peer_command_is_refused_like_ours(fabric_programs, fabric_workspaces):
    page = {"rules": 1, "dataset": "statistics/millet", "records": []}
    refused = peer_query(fabric_programs, fabric_workspaces["weather"], "StagePage", page)
    assert refused.returncode
    assert "forbidden: statistics/millet belongs to statistics" in refused.stderr
    assert "[grpc]" not in refused.stderr
