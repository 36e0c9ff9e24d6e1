"""What each kind of user installs and loads."""

import ast
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.main import get_command

import yieldledger
from tests.support import commands, run, yields
from yieldledger.cli.main import build

ROOT = Path(__file__).parents[1]
TOP_DOWN = [
    "web/yieldledger_web",
    "ml/yieldledger_ml",
    "fabric-network/yieldledger_network",
    "client/yieldledger",
    "chaincode/yieldledger_chaincode",
]
ML = {"torch", "xgboost", "lightgbm", "catboost", "sklearn", "scipy", "pandas", "numpy", "shap"}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def loaded_by(folder, *arguments):
    log = run(folder, *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in loaded
    return loaded


@pytest.mark.parametrize("level", range(1, len(TOP_DOWN)), ids=TOP_DOWN[1:])
def test_imports_point_down(level):
    above = {Path(folder).name for folder in TOP_DOWN[:level]} | (ML if level > 1 else set())
    files = (ROOT / TOP_DOWN[level]).rglob("*.py")
    assert [file for file in files if above.intersection(imported_by(file))] == []


def test_help_loads_nothing_heavy(tmp_path):
    assert loaded_by(tmp_path, "--help") & {*ML, "polars", "grpc", "flask"} == set()


def test_verify_loads_no_ml_library(workspace, tmp_path):
    yields().write_csv(tmp_path / "millet.csv")
    yieldledger.certify(yields(), "millet")
    assert loaded_by(tmp_path, "verify", "millet.csv", "--dataset", "millet") & ML == set()


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {
        file.relative_to((ROOT / folder).parent).as_posix()
        for folder in TOP_DOWN
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


def test_a_command_loads_no_other_packages_commands(workspace, tmp_path):
    assert not loaded_by(tmp_path, "status") & {"yieldledger_ml", "yieldledger_network"}


def test_each_command_is_found_when_it_is_loaded_alone():
    for name in {words.split()[0] for words in commands()}:
        assert name in get_command(build(name)).commands
