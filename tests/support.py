"""What tests of several packages share."""

import io
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
from typer.main import get_command

import yieldledger
from yieldledger.cli import main
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.members import AddMember

PROGRAM = Path(sys.executable).with_name("yieldledger")


def run(folder, *arguments, code=0, env=None):
    """Run the installed command as a script would, and check its exit code."""
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        cwd=folder,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


@cache
def program():
    """Typer would build every command again for each call."""
    return get_command(main.build())


def invoke(folder, *arguments, code=0):
    """As `run`, but in this process, which saves the second that a new one spends on imports."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        chdir(folder),
        redirect_stdout(out),
        redirect_stderr(err),
        patch("sys.stdin", io.StringIO()),
        pytest.raises(SystemExit) as exited,
    ):
        main.run(program(), [*map(str, arguments)])
    printed = [stream.buffer.getvalue().decode() for stream in (out, err)]
    assert (exited.value.code or 0) == code, "".join(printed)
    return subprocess.CompletedProcess(arguments, code, *printed)


def commands(group=None, words=()):
    """The program's commands, by the words that name them."""
    found = {}
    for name, command in (group or program()).commands.items():
        named = (*words, name)
        is_group = hasattr(command, "commands")
        found |= commands(command, named) if is_group else {" ".join(named): command}
    return found


def yields(changes=None):
    """A synthetic panel of three zones and three years. `changes` maps (zone, year) to a yield."""
    values = {
        (zone, year): 0.511 + index / 8 + (year - 2001) / 32
        for index, zone in enumerate(["Thiès", "Kolda", "Louga"])
        for year in (2001, 2002, 2003)
    }
    rows = [(*record, value) for record, value in (values | (changes or {})).items()]
    return pl.DataFrame(rows, ["zone", "year", "yield_t_ha"], orient="row")


def with_new_signer(workspace):
    """The same workspace under a key of its own, which a test may revoke or report stolen."""
    signer = Identity.load(workspace.authority_file).issue(workspace.org, "signer")
    other = yieldledger.Workspace(workspace.home)
    other.identity = lambda: signer
    return other


def embedded_consortium(folder):
    """Workspaces on one embedded ledger, with the members of the Fabric test network."""
    founder = yieldledger.init("statistics", folder / "statistics")
    workspaces = {"statistics": founder}
    for org in ("weather", "research", "auditor"):
        joined = workspaces[org] = yieldledger.init(org, folder / org, join=folder / "statistics")
        member = AddMember(org, Identity.load(joined.authority_file).pem.decode(), org != "auditor")
        founder.ledger.change_membership(member, Identity.load(founder.authority_file))
    return workspaces


def let_read(name, owner, *readers, **options):
    """Let some members read a dataset, or a model with `of="model"`. By default, the usual two."""
    for org in readers or ("research", "auditor"):
        yieldledger.share(name, org, workspace=owner, **options)


def as_a_thief():
    """A thief's client doesn't stop at the report of its key."""
    return patch("yieldledger.workspace.objects._require_unstolen")
