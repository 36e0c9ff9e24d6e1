"""The manual stays true: its guides run, its commands exist, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import PROGRAM, commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDES = ["institutions.md", "institutions.fr.md", "analysts.md", "auditors.md"]
COMMANDS = commands()


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def check_usage(line):
    """A line must name a command, and only options that it has."""
    words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)[1:]
    command = COMMANDS.get(words[0]) or COMMANDS.get(" ".join(words[:2]))
    if command is None:
        assert words[0].startswith("--"), line
        return
    known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    used = {word.partition("=")[0] for word in words if word.startswith("--")}
    assert used <= known | {"--help"}, line


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_runs_as_written(guide, tmp_path):
    folder = shutil.copytree(ROOT / "docs" / "examples", tmp_path / "examples")
    steps = [
        code if language == "sh" else f"python -c {shlex.quote(code)}\n"
        for language, code in blocks(ROOT / "docs" / guide)
        if language in ("sh", "python")
    ]
    assert steps
    path = f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", "".join(steps)],
        cwd=folder,
        env=os.environ | {"PATH": path, "YIELDLEDGER_PASSPHRASE": "as if typed at the prompt"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_every_command_shown_exists_with_its_options():
    code = "".join(code for page in PAGES for _, code in blocks(page)).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?(yieldledger .*)$", code, re.MULTILINE)
    assert len(lines) > 50
    for line in lines:
        check_usage(line)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_json_and_a_line_in_the_reference(name):
    [example] = re.findall(r"Example: (yieldledger .*)", COMMANDS[name].help, re.DOTALL)
    assert example.startswith(f"yieldledger {name}")
    check_usage(example)
    assert any("--json" in option.opts for option in COMMANDS[name].params)
    assert f"`{name}" in (ROOT / "docs" / "commands.md").read_text()


def test_every_link_leads_to_a_file_and_the_readme_lists_every_page():
    links = {
        page: {
            (page.parent / to).resolve()
            for to in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
        }
        for page in PAGES
    }
    assert [link for found in links.values() for link in found if not link.exists()] == []
    assert set(PAGES[1:]) <= links[PAGES[0]]
