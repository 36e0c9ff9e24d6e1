"""Following a task, stopping it, and approving what it would sign."""

from typing import Any

from flask import Blueprint, abort, redirect, request
from flask.typing import ResponseReturnValue

from yieldledger_web import tasks
from yieldledger_web.wording import say, sentence

pages = Blueprint("progress", __name__, url_prefix="/tasks/<id>")


@pages.get("")
def status(id: str) -> ResponseReturnValue:
    task = _task(id)
    step = task.progress
    return {
        "ready": task.done or task.approval is not None,
        "text": say("stopping") if task.stopping else sentence(step.task) if step else "",
        "share": step.done / step.total if step and step.total else None,
    }


@pages.post("")
def answer(id: str) -> ResponseReturnValue:
    """Go back to the page that was waiting, which shows what came of it."""
    task = _task(id)
    if "stop" in request.form:
        task.stop()
    else:
        task.answer(request.form.get("approve"))
    return redirect(request.script_root + task.page, 303)


def _task(id: str) -> tasks.BackgroundTask[Any]:
    return tasks.by_id.get(id) or abort(410)
