"""The commands of an institution, run as a script or a person would."""

import json
import os
import pty
import subprocess

import pytest

from tests.support import PROGRAM, run, yields


@pytest.fixture
def folder(workspace, tmp_path):
    yields().write_csv(tmp_path / "millet.csv")
    yields({("Kolda", 2002): 0.9}).write_csv(tmp_path / "changed.csv")
    return tmp_path


def test_the_exit_code_says_what_happened(folder):
    def command(*arguments, code):
        done = run(folder, *arguments, "--dataset", "millet", code=code)
        return done.stdout + done.stderr

    assert "9 new" in command("certify", "millet.csv", code=0)
    assert "Kolda 2002 differs" in command("verify", "changed.csv", code=1)
    assert "--reason" in command("certify", "changed.csv", code=2)
    command("certify", "changed.csv", "--reason", "A slip\x1b[2J", code=0)
    history = command("history", code=0)
    assert "0.66725 -> 0.9" in history
    assert "\x1b" not in history
    (folder / ".yieldledger" / "store").rename(folder / "unmounted")
    assert "store" in command("fetch", "--out", "out.csv", code=3)
    assert not (folder / "out.csv").exists()


def test_json_results_carry_a_checkpoint_and_errors_a_message(folder):
    certified = json.loads(run(folder, "certify", "millet.csv", "--dataset", "m", "--json").stdout)
    for arguments in (["verify", "millet.csv"], ["fetch", "--out", "out.csv"], ["history"]):
        result = json.loads(run(folder, *arguments, "--dataset", "m", "--json").stdout)
        assert result["checkpoint"] == certified["checkpoint"]
    failed = run(folder, "history", "--dataset", "other", "--json", code=2)
    assert "No dataset" in json.loads(failed.stdout)["error"]


@pytest.mark.parametrize(("reply", "code", "height"), [(b"y\n", 0, 2), (b"\n", 2, 1)])
def test_at_a_terminal_certify_asks_first(folder, workspace, reply, code, height):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, reply)
    command = [PROGRAM, "certify", "millet.csv", "--dataset", "millet"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert "Certify this?" in done.stderr
    assert (done.returncode, workspace.ledger.view().checkpoint.height) == (code, height)


def test_init_keeps_an_existing_workspace_and_leaves_nothing_when_refused(folder):
    assert "already a workspace" in run(folder, "init", "--org", "other", code=2).stderr
    (folder / "empty").mkdir()
    for arguments in (["--org", "../x"], ["--org", "a", "--checkpoint", "nonsense"]):
        run(folder / "empty", "init", *arguments, code=2)
    assert list((folder / "empty").iterdir()) == []


def test_outside_a_workspace_the_error_says_what_to_do(tmp_path):
    assert "yieldledger init" in run(tmp_path, "status", code=2).stderr
