"""The commands of an institution, run as a script or a person would."""

import json
import os
import pty
import re
import subprocess

import pytest

from tests.support import PROGRAM, commands, invoke, yields
from yieldledger import answer, certify, dispute, history
from yieldledger.cli.options import ADMINISTRATORS, ANALYSTS, AUDITORS, OFFICERS


@pytest.fixture
def folder(workspace, tmp_path):
    yields().write_csv(tmp_path / "millet.csv")
    yields({("Kolda", 2002): 0.9}).write_csv(tmp_path / "changed.csv")
    return tmp_path


def test_the_exit_code_says_what_happened(folder):
    def command(*arguments, code):
        done = invoke(folder, *arguments, "--dataset", "millet", code=code)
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
    certified = json.loads(
        invoke(folder, "certify", "millet.csv", "--dataset", "m", "--json").stdout
    )
    for arguments in (["verify", "millet.csv"], ["fetch", "--out", "out.csv"], ["history"]):
        result = json.loads(invoke(folder, *arguments, "--dataset", "m", "--json").stdout)
        assert result["checkpoint"] == certified["checkpoint"]
    failed = invoke(folder, "history", "--dataset", "other", "--json", code=2)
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
    assert "already a workspace" in invoke(folder, "init", "--org", "other", code=2).stderr
    (folder / "empty").mkdir()
    for arguments in (["--org", "../x"], ["--org", "a", "--checkpoint", "nonsense"]):
        invoke(folder / "empty", "init", *arguments, code=2)
    assert list((folder / "empty").iterdir()) == []


def test_outside_a_workspace_the_error_says_what_to_do(tmp_path):
    assert "yieldledger init" in invoke(tmp_path, "status", code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "start"),
    [
        (["--lang", "fr", "audit", "check", "x"], {}, "Erreur : Impossible de lire x"),
        (["audit", "--lang=fr", "check", "x"], {}, "Erreur"),
        (["audit", "check", "x", "--lang", "fr"], {}, "Erreur"),
        (["audit", "check", "x"], {"LANG": "fr_SN.UTF-8"}, "Erreur"),
        (["audit", "check", "x", "--lang", "en"], {"LANG": "fr_SN.UTF-8"}, "Error"),
        (["audit", "check", "x"], {"LANG": "fr_FR", "LC_ALL": "C"}, "Error"),
        (["audit", "check", "x"], {"LANG": "wo_SN"}, "Error"),
    ],
)
def test_the_option_or_the_locale_chooses_the_language(
    tmp_path, monkeypatch, arguments, variables, start
):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert invoke(tmp_path, *arguments, code=2).stderr.startswith(start)


def test_an_officer_is_answered_in_french(folder):
    def said(*arguments, code=0):
        return invoke(folder, *arguments, "--dataset", "millet", "--lang", "fr", code=code).stdout

    assert "9 enregistrements signés" in said("certify", "millet.csv")
    verified = said("verify", "changed.csv", code=1)
    assert "Kolda 2002 diffère" in verified
    assert "yield_t_ha : 0,66725 -> 0,9" in verified
    assert "Espace de travail" in invoke(folder, "--lang", "fr", "status").stdout
    assert "9 ajouts" in said("history")
    assert said("history").splitlines()[-1].startswith("Checkpoint: ")  # Scripts read this line.


def test_json_gives_each_problem_as_data_beside_its_sentence(folder):
    failed = json.loads(invoke(folder, "audit", "check", "x", "--json", code=2).stdout)
    assert failed.keys() == {"error", "advice", "code", "place", "values"}
    assert (failed["code"], failed["place"]) == ("cannot-read", {"file": "x"})
    invoke(folder, "audit", "export", "--out", "a")
    checked = json.loads(invoke(folder, "audit", "check", "a", "--json", code=4).stdout)
    assert checked["not_established"][1].startswith("That it is whole")
    detail = {"at": "/not_established/1", "code": "gap-whole-ledger", "place": {}, "values": {}}
    assert checked["details"][1] == detail


def test_help_lists_each_command_under_those_who_use_it(tmp_path):
    titles = re.findall(r"─ (\w[\w ]+) ─", invoke(tmp_path, "--help").stdout)
    assert titles == ["Options", OFFICERS, ANALYSTS, AUDITORS, ADMINISTRATORS]
    assert all("--lang" in command.params[-1].opts for command in commands().values())


@pytest.mark.parametrize("line_break", ["\n", "\r", "\u2028", "\x85", "\x0b"])
def test_a_member_s_words_cannot_pass_for_ours(folder, line_break):
    forged = f'Low"{line_break}  Answer (accepted): "We made it up'
    certify(yields(), "millet")
    certify(yields({("Kolda", 2002): 0.9}), "millet", reason=forged)
    doubt = dispute("millet", "Kolda", 2002, forged).dispute
    dispute("millet", "Louga", 2002, forged)
    answer(doubt.id, forged, accept=False)
    for command in [
        ["history", "--dataset", "millet"],
        ["fetch", "--dataset", "millet", "--out", "out.csv"],
        ["trace", history("millet").versions[-1].batch],
        ["dispute", "--dataset", "millet", "--zone", "Kolda", "--year", 2001, "--reason", forged],
    ]:
        lines = [line for line in invoke(folder, *command).stdout.splitlines() if "made it" in line]
        assert lines
        for line in lines:
            assert re.search(r': "Low\\"\\\w+  Answer \(accepted\): \\"We made it up"$', line), line
