"""Release 0.2.0 itself, taken from the history."""

import io
import os
import subprocess
import tarfile
import tomllib
from pathlib import Path


def old_environment(release):
    """Unpack it in a folder, and return the variables that run it. None without the history."""
    archive = ["git", "archive", "0875577"]
    source = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True)
    if source.returncode:
        return None
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as files:
        files.extractall(release, filter="data")
    # Its own list of commands must hide today's, which names packages that it lacks.
    (installed := release / "client" / "yieldledger-0.2.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: yieldledger\nVersion: 0.2.0\n")
    project = tomllib.loads((release / "pyproject.toml").read_text("utf-8"))["project"]
    commands = project["entry-points"]["yieldledger.commands"].items()
    lines = ["[yieldledger.commands]", *(f"{name} = {app}" for name, app in commands)]
    (installed / "entry_points.txt").write_text("\n".join(lines))
    tops = ("chaincode", "client", "fabric-network", "ml")
    return {"PYTHONPATH": os.pathsep.join(str(release / top) for top in tops)}
