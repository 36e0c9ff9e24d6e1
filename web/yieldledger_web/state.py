"""What a running app remembers, and what its pages take from a request."""

import threading
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, Self, TypeVar

from flask import abort, current_app, redirect, request, send_file, url_for
from werkzeug import Response
from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from yieldledger import InputError, Workspace
from yieldledger_web.tasks import PATIENCE, Cache, Recent

T = TypeVar("T")


class AppState:
    def __init__(self, folder: Path, public: bool) -> None:
        self.folder, self.public = folder.resolve(), public
        self._workspace = Workspace.open(folder) if public else None
        self.cache = Cache(64 if public else 8)
        self.writing = threading.Lock()
        """Short writes take turns, so that the second of a double click finds the first done."""
        self._recent: dict[str, Recent[Any]] = {}

    def find(self) -> Workspace | None:
        """There is none until set-up, here or in a terminal, has made one."""
        self._workspace = self._workspace or Workspace.find(self.folder)
        return self._workspace

    def recent(self, kind: str, most: int) -> Recent[Any]:
        return self._recent.setdefault(kind, Recent(most))


class Scratch:
    """A private folder that is removed after `with`, or else once nothing refers to it."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="yieldledger-", ignore_cleanup_errors=True)
        self.path = Path(self._folder.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def keep(self, file: FileStorage) -> Path:
        """Save an upload under a name that is safe, and as near its own as that allows."""
        path = Path(mkdtemp(dir=self.path), secure_filename(name_of(file))[-80:] or "file")
        file.save(path)
        return path


def state() -> AppState:
    found: AppState = current_app.extensions["yieldledger"]
    return found


def workspace() -> Workspace:
    return state().find() or abort(see("workspaces.set_up"))


def cached(key: str, work: Callable[[], T]) -> T:
    """Work something out once for each state of the ledger.

    A form's answer can't be asked for again, and the public site shows no progress, so both wait.
    """
    patience = None if state().public or request.method == "POST" else PATIENCE
    return state().cache.get(key, str(workspace().ledger.view().checkpoint), work, patience)


def see(endpoint: str, /, **values: Any) -> Response:
    """Answer a form with a page that can be reloaded without sending the form again."""
    return redirect(url_for(endpoint, **values), 303)


def download(file: Any, name: str) -> Response:
    return send_file(file, "application/octet-stream", as_attachment=True, download_name=name)


def field(name: str) -> str | None:
    return request.form.get(name, "").strip() or None


def lines(name: str) -> list[str]:
    return [line.strip() for line in request.form.get(name, "").splitlines() if line.strip()]


def year_field(name: str = "year") -> int | None:
    text = field(name)
    if text and not (text.isdecimal() and len(text) == len("YYYY")):
        raise InputError("web-not-a-year", text=text)
    return int(text) if text else None


def uploads(name: str = "file") -> list[FileStorage]:
    if files := [file for file in request.files.getlist(name) if file]:
        return files
    raise InputError("web-no-file")


def name_of(file: FileStorage) -> str:
    return PureWindowsPath(file.filename or "").name
