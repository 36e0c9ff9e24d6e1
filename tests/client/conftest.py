import shutil
from dataclasses import replace

import pytest

from tests.client.support import log_run
from tests.conformance.conftest import (  # noqa: F401
    embedded_workspaces,
    members,
    name,
    research,
    statistics,
)
from tests.support import embedded_consortium, let_read, yields
from yieldledger import Workspace, certify


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    """A consortium's folder before and after one run. Copying it is cheaper than making it."""
    after, before = tmp_path_factory.mktemp("logged"), tmp_path_factory.mktemp("founded")
    workspaces = embedded_consortium(after)
    shutil.copytree(after, before, dirs_exist_ok=True)
    certify(yields(), "millet", workspace=workspaces["statistics"])
    let_read("millet", workspaces["statistics"])
    run = log_run(workspaces["research"], "statistics/millet", after)
    return before, after, list(workspaces), run


@pytest.fixture
def consortium(request, templates, tmp_path, monkeypatch):
    """Members on an embedded ledger of this test's own, from a folder that is no workspace."""
    before, after, orgs, _ = templates
    monkeypatch.chdir(tmp_path)
    template = after if "logged" in request.fixturenames else before
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    return {org: Workspace.open(org) for org in orgs}


@pytest.fixture
def logged(consortium, templates, tmp_path):
    """A run by `research` on the millet that `statistics` shares with it and the auditor."""
    run = templates[-1]
    files = {key: tmp_path / getattr(run, key).name for key in ("forecast_file", "report_file")}
    return replace(run, **files)
