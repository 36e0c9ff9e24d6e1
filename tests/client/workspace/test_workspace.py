"""A workspace is shared by threads, closes, and follows its tree when that is copied or moved."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import yields
from yieldledger import (
    HOME,
    InputError,
    UnreachableError,
    UpgradeError,
    Workspace,
    add_member,
    certify,
    fetch,
    init,
    status,
)


def test_threads_share_one_workspace(workspace):
    def work(number):
        for year in range(2004, 2008):
            certify(yields({("Kolda", year): 0.7}), f"crop-{number}", workspace=workspace)
            status(workspace)
        return fetch(f"crop-{number}", workspace=workspace).records

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [13] * 4


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="it lists open files through /proc")
def test_closing_lets_go_of_every_file(workspace):
    def held():
        files = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
        return [file for file in files if file.startswith(str(workspace.home))]

    with workspace:
        view = workspace.ledger.view()
        assert held()
    assert held() == []
    with pytest.raises(InputError, match="was closed"):
        view.state.scan("member:", "", 1)
    assert status(workspace).checkpoint == str(view.checkpoint)


def as_0_2_0_wrote_it(folder):
    config = Workspace.open(folder).config
    own = config.ledger.path.startswith(str(folder))
    ledger = {"type": "embedded", "path": "ledger.db" if own else config.ledger.path}
    old = {"org": config.org, "ledger": ledger, "store": config.store, "stores": {}, "format": 1}
    (folder / HOME / "config.json").write_text(json.dumps(old))


@pytest.fixture(params=["today", "0.2.0"])
def real(request, tmp_path):
    """Two members, whose ledger and store lie in one tree."""
    real = tmp_path / "real"
    founder = init("statistics", real / "statistics", store=str(real / "store"))
    joined = init("weather", real / "offices" / "weather", join=real / "statistics")
    add_member(joined.home / "authority-certificate.pem", workspace=founder)
    certify(yields(), "rain", workspace=joined)
    if request.param == "0.2.0":
        for workspace in (founder, joined):
            as_0_2_0_wrote_it(workspace.home.parent)
    return real


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_copied_tree_never_writes_to_the_original(real, tmp_path):
    before, sandbox = contents(real), shutil.copytree(real, tmp_path / "sandbox")
    for folder in ("offices/weather", "statistics"):
        certify(yields(), "trial", workspace=Workspace.open(sandbox / folder))
    assert contents(real) == before
    assert len(status(Workspace.open(sandbox / "statistics")).datasets) == 3
    assert list(status(Workspace.open(real / "offices" / "weather")).datasets) == ["weather/rain"]


@pytest.mark.parametrize(("part", "rest"), [("", "offices/weather"), ("offices/weather", "")])
def test_a_moved_tree_or_workspace_still_works(real, tmp_path, part, rest):
    (tmp_path / "far").mkdir()
    moved = (real / part).rename(tmp_path / "far" / "away")
    assert fetch("rain", workspace=Workspace.open(moved / rest)).records == 9


@pytest.mark.parametrize("real", ["today"], indirect=True)
def test_a_copy_of_half_a_tree_does_not_reach_back(real, tmp_path):
    copy = shutil.copytree(real / "offices", tmp_path / "sandbox" / "offices")
    with pytest.raises(UnreachableError, match="Copy the whole tree"):
        certify(yields(), "trial", workspace=Workspace.open(copy / "weather"))


def test_settings_from_a_later_release_ask_for_an_upgrade(workspace):
    (workspace.home / "config.json").write_text('{"format": 3, "new": true}')
    with pytest.raises(UpgradeError, match="format 3"):
        Workspace.open()
