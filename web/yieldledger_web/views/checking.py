"""Checking a dropped file against the workspace's ledger, or against an audit file."""

from dataclasses import replace
from pathlib import Path

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from msgspec import structs

import yieldledger
from yieldledger import Problem, Trace, VerificationError
from yieldledger_web import diagram
from yieldledger_web.state import Scratch, field, name_of, see, state, uploads
from yieldledger_web.tasks import BackgroundTask, Recent

pages = Blueprint("checking", __name__, url_prefix="/check")


@pages.get("")
def ask() -> ResponseReturnValue:
    return render_template("check.html")


@pages.post("")
def check() -> ResponseReturnValue:
    scratch, here, checkpoint = Scratch(), state().find(), field("checkpoint")
    upload, given = uploads()[0], request.files.get("audit")
    file, audit = scratch.keep(upload), scratch.keep(given) if given else None

    def work(_: object) -> Trace:
        with scratch:
            return yieldledger.trace(file, audit=audit, checkpoint=checkpoint, workspace=here)

    task = BackgroundTask("web-checking", work, stoppable=True)
    return see(".result", id=_checks().add((name_of(upload), task)))


@pages.get("/<id>")
def result(id: str) -> ResponseReturnValue:
    name, task = _checks()[id]
    try:
        return trace_page(name, task.result())
    except VerificationError as error:
        return failure_page(name, error.problem)


def trace_page(name: str, trace: Trace) -> str:
    trace = replace(trace, problems=[*map(_without_folder, trace.problems)])
    tone, verdict = diagram.verdict(trace)
    layers = diagram.layers(trace)
    return render_template(
        "trace.html", name=name, trace=trace, tone=tone, verdict=verdict, layers=layers
    )


def failure_page(name: str, problem: Problem) -> str:
    verdict = "unknown" if problem.code == "file-not-logged" else "ledger-failed"
    problem = _without_folder(problem)
    return render_template(
        "trace.html", name=name, trace=None, tone="bad", verdict=verdict, problem=problem
    )


def _without_folder(problem: Problem) -> Problem:
    """An upload's folder means nothing to the person who sent it."""
    if "file" not in problem.place:
        return problem
    return structs.replace(
        problem, place=problem.place | {"file": Path(problem.place["file"]).name}
    )


def _checks() -> Recent[tuple[str, BackgroundTask[Trace]]]:
    return state().recent("checks", 16)
