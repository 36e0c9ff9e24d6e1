"""Networks that yieldledger didn't set up."""

import os
from pathlib import Path

import pytest

from tests.fabric.foreign import founded
from yieldledger.ledger.fabric.gateway import calls
from yieldledger_network.programs import Programs

_LTS = os.environ.get("FABRIC_LTS_BIN")


@pytest.fixture(scope="session", params=["3", "2.5"] if _LTS else ["3"])
def any_programs(request, fabric_programs):
    """Those of Fabric 3, and those of 2.5 if FABRIC_LTS_BIN names their folder."""
    if request.param == "3":
        return fabric_programs
    return Programs({name: str(Path(_LTS, name)) for name in fabric_programs.paths})


@pytest.fixture(scope="session")
def consortium(any_programs, tmp_path_factory):
    """Another tool's network, for tests that leave it working."""
    with founded(tmp_path_factory.mktemp("consortium"), any_programs) as consortium:
        yield consortium


@pytest.fixture
def own_consortium(any_programs, tmp_path):
    with founded(tmp_path, any_programs) as consortium:
        yield consortium


@pytest.fixture
def hurried(monkeypatch):
    """Pass over a silent peer sooner. Nothing fails that a longer wait would let succeed."""
    monkeypatch.setattr(calls, "STALL_SECONDS", 0.5)
