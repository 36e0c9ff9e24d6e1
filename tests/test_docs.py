"""The manual stays true: its guides run, its commands exist, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import yieldledger
import yieldledger_ml
from tests.support import PROGRAM, commands, invoke

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MOST_WORDS = 25_000
GUIDES = ["institutions.md", "institutions.fr.md", "analysts.md", "auditors.md"]
COMMANDS = commands()


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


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


def test_the_tutorial_shows_real_output(tmp_path):
    folder = shutil.copytree(ROOT / "docs" / "examples", tmp_path / "examples")
    session = "".join(code for _, code in blocks(ROOT / "docs" / "tutorial.md"))
    steps = re.findall(r"^\$ yieldledger (.*)\n([^$]*)", session, re.MULTILINE)
    assert len(steps) > 5
    for line, shown in steps:
        code = int(line.partition("# exits with ")[2] or 0)
        said = invoke(folder, *shlex.split(line, comments=True), code=code).stdout
        pattern = "".join(
            r"(.*\n)*" if one == "..." else re.escape(one).replace(r"\.\.\.", r"\S+") + r"\n"
            for one in shown.splitlines()
        )
        assert re.match(pattern, said.replace("\r", "").replace("\xa0", " ")), f"{line}\n{said}"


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
def test_every_command_has_an_example_and_json(name):
    [example] = re.findall(r"Example: (yieldledger .*)", COMMANDS[name].help, re.DOTALL)
    assert example.startswith(f"yieldledger {name}")
    check_usage(example)
    assert any("--json" in option.opts for option in COMMANDS[name].params)


def test_every_command_has_the_function_that_the_reference_promises():
    renamed = {}
    for row in re.findall(r"^\| `.*", (ROOT / "docs" / "commands.md").read_text("utf-8"), re.M):
        names, functions = (re.findall("`(.+?)`", cell) for cell in row.split("|")[1:3])
        renamed |= zip(names, functions, strict=True)
    for name in COMMANDS:
        if name.split()[0] not in ("serve", "doctor", "network", "node", "consortium"):
            function = renamed.get(name, re.sub("[ -]", "_", name))
            assert function in (*dir(yieldledger), *dir(yieldledger_ml)), name


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for to, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        yield (page.parent / (to or page.name)).resolve(), anchor


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name
)
def test_every_link_leads_to_a_file_or_a_heading(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name}#{anchor}"


def test_every_page_that_the_source_names_exists():
    sources = (file for top in ROOT.glob("*/yieldledger*") for file in top.rglob("*.py"))
    named = {to for file in sources for to in re.findall(r"docs/\S+?\.md", file.read_text("utf-8"))}
    assert named
    assert [to for to in named if not (ROOT / to).exists()] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= MOST_WORDS
