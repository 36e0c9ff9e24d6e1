"""A file on the desktop that starts the app."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from yieldledger import Workspace
from yieldledger.storage.files import write_file


@dataclass(frozen=True)
class Shortcut:
    file: Path
    folder: Path


def make_shortcut(folder: Path | None) -> Shortcut:
    """With no workspace here, keys go in the home folder: Documents is often copied to a cloud."""
    if folder is None:
        found = Workspace.find()
        folder = found.home.parent if found else Path.home() / "yieldledger"
    folder = folder.resolve()
    command = [sys.executable, "-m", "yieldledger", "serve", "--open", "--folder", str(folder)]
    suffix, script = launcher(command, sys.platform)
    file = platformdirs.user_desktop_path() / f"yieldledger{suffix}"
    write_file(file, script.encode(), 0o777)
    return Shortcut(file, folder)


def launcher(command: list[str], platform: str) -> tuple[str, str]:
    """Return the suffix and the text of a script that runs a command."""
    if platform != "win32":
        suffix = ".command" if platform == "darwin" else ".sh"
        return suffix, f"#!/bin/sh\nexec {shlex.join(command)}\n"
    # A Windows path holds no quote, but cmd.exe would expand a % in it.
    line = " ".join(f'"{word}"' for word in command).replace("%", "%%")
    in_utf8 = "chcp 65001 >nul"
    lines = ["@echo off", in_utf8, "title yieldledger", line, "if errorlevel 1 pause"]
    return ".cmd", "".join(f"{line}\r\n" for line in lines)
