"""Setting a workspace up, admitting members, and backing it up."""

from datetime import UTC, datetime
from pathlib import Path

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

import yieldledger
from yieldledger import AUTHORITY_CERTIFICATE, Backup, InputError
from yieldledger_web.state import Scratch, download, field, lines, see, state, uploads, workspace
from yieldledger_web.tasks import BackgroundTask, Recent

pages = Blueprint("workspaces", __name__)


@pages.get("/set-up")
def set_up() -> ResponseReturnValue:
    return see("datasets.home") if state().find() else render_template("set_up.html", error=None)


@pages.post("/set-up")
def found() -> ResponseReturnValue:
    try:
        with state().writing:
            if state().find() is None:
                _restore() if "restore" in request.form else _init()
    except yieldledger.YieldLedgerError as error:
        return render_template("set_up.html", error=error), 422
    return see("datasets.home")


@pages.get("/workspace")
def overview() -> ResponseReturnValue:
    here = workspace()
    has_certificate = (here.home / AUTHORITY_CERTIFICATE).exists()
    try:
        status = yieldledger.status(here)
    except yieldledger.UnreachableError as error:  # A backup is most wanted when peers are down.
        return render_template("workspace.html", status=None, problem=error.problem)
    return render_template(
        "workspace.html",
        status=status,
        problem=status.store_problem,
        has_certificate=has_certificate,
    )


@pages.get("/workspace/certificate")
def certificate() -> ResponseReturnValue:
    file = workspace().home / AUTHORITY_CERTIFICATE
    return download(file, f"{workspace().org}-{file.name}") if file.exists() else abort(404)


@pages.post("/workspace/members")
def admit() -> ResponseReturnValue:
    with Scratch() as scratch, state().writing:
        file, read_only = scratch.keep(uploads()[0]), "read_only" in request.form
        yieldledger.add_member(file, read_only=read_only, workspace=workspace())
    return see(".overview")


@pages.post("/backups")
def back_up() -> ResponseReturnValue:
    here, passphrase, scratch = workspace(), request.form["passphrase"], Scratch()
    if passphrase != request.form["again"]:
        raise InputError("passphrases-differ")
    name = f"{here.org}-{datetime.now(UTC):%Y-%m-%d}.backup"

    def work(_: object) -> tuple[Backup, Scratch]:
        file = scratch.path / name
        return yieldledger.backup(file, passphrase=passphrase, workspace=here), scratch

    return see(".backup", id=_backups().add(BackgroundTask("web-backing-up", work, stoppable=True)))


@pages.get("/backups/<id>")
def backup(id: str) -> ResponseReturnValue:
    return render_template("backup.html", id=id, backup=_backups()[id].result()[0])


@pages.get("/backups/<id>/file")
def backup_file(id: str) -> ResponseReturnValue:
    file = _backups()[id].result()[0].file
    return download(file, file.name)


def _backups() -> Recent[BackgroundTask[tuple[Backup, Scratch]]]:
    return state().recent("backups", 2)


def _init() -> None:
    yieldledger.init(
        field("org") or "",
        state().folder,
        store=_path("store"),
        join=_path("join"),
        checkpoint=field("checkpoint"),
        msp=_path("msp"),
        channel=field("channel") or "yieldledger",
        peers=lines("peers"),
        tls_roots=[Path(line.strip('"')) for line in lines("tls_roots")],
        tls_cert=_path("tls_cert"),
        tls_key=_path("tls_key"),
    )


def _restore() -> None:
    with Scratch() as scratch:
        file, passphrase = scratch.keep(uploads()[0]), request.form.get("passphrase") or None
        yieldledger.restore(file, state().folder, passphrase=passphrase)


def _path(name: str) -> str | None:
    """Windows's "Copy as path" puts quotes around it."""
    return (field(name) or "").strip('"') or None
