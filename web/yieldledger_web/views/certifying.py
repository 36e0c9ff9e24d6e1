"""From a dropped file to a receipt.

A draft's address stands for one reading of one file, for good: any change makes another draft.
So whatever tab or step of its history a browser signs from, it signs what that page showed.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

import yieldledger
from yieldledger import (
    Certification,
    Choice,
    InputError,
    PendingCertification,
    ReadOptions,
    Upload,
    YieldLedgerError,
)
from yieldledger.records.vocabulary import slug
from yieldledger_chaincode.messages import NAME, Version
from yieldledger_web import state as form
from yieldledger_web.sheets import Sheet
from yieldledger_web.state import see, state, workspace
from yieldledger_web.tasks import BackgroundTask, Recent

pages = Blueprint("certifying", __name__, url_prefix="/certify")

_DRAFTS = 16
TYPED = ("zone", "attribute", "crop", "season", "producer", "sheet")
SELECTED = {
    "decimal": ("comma", "point"),
    "date_order": ("dmy", "mdy"),
    "harvest_year": ("first", "second"),
    "year_is": ("harvest", "sowing", "calendar"),
    "figures": ("yearly", "dated"),
}


@dataclass(frozen=True)
class SheetPreview:
    pending: PendingCertification
    sheets: dict[str, Sheet]


@dataclass
class Submission:
    files: list[Upload]
    dataset: str | None
    options: ReadOptions = field(default_factory=ReadOptions)
    public: bool = False
    reason: str | None = None
    reading: BackgroundTask[SheetPreview] | None = field(default=None, init=False)
    signing: BackgroundTask[Certification] | None = field(default=None, init=False)

    @property
    def choices(self) -> list[Choice]:
        """The ways to settle what stopped the reading."""
        error = self.reading and self.reading.error
        given = error.problem.values.get("choices", ()) if isinstance(error, InputError) else ()
        return [choice for choice in given if isinstance(choice, Choice)]


@pages.post("")
def drop() -> ResponseReturnValue:
    files = [Upload(form.name_of(file), file.read()) for file in form.uploads()]
    return _begin(Submission(files, form.field("dataset")))


@pages.get("/<id>")
def draft(id: str) -> ResponseReturnValue:
    held = _drafts()[id]
    values = {"id": id, "draft": held, "typed": TYPED, "selected": SELECTED}
    if held.reading is None:
        heads = workspace().ledger.view().heads(Version, f"{workspace().org}/")
        return render_template("destination.html", heads=heads, **values)
    failure = None
    if held.signing:
        try:
            return render_template("receipt.html", done=held.signing.result(), **values)
        except YieldLedgerError as error:
            failure = error
    try:
        shown = held.reading.result()
    except YieldLedgerError as error:
        return render_template("question.html", problem=error.problem, **values)
    return render_template("preview.html", shown=shown, failure=failure, **values)


@pages.post("/<id>/dataset")
def name(id: str) -> ResponseReturnValue:
    return _begin(replace(_drafts()[id], dataset=_dataset(), public="public" in request.form))


@pages.post("/<id>/choice")
def choose(id: str) -> ResponseReturnValue:
    held = _drafts()[id]
    choice = dict(enumerate(held.choices)).get(request.form.get("choice", -1, int)) or abort(400)
    typed = form.year_field("typed") if choice.option == "year" else form.field("typed")
    options = choice.applied(held.options, str(typed or ""))
    return _begin(replace(held, options=_checked(msgspec.to_builtins(options))))


@pages.post("/<id>/options")
def adjust(id: str) -> ResponseReturnValue:
    held = _drafts()[id]
    given: dict[str, Any] = {name: form.field(name) for name in (*TYPED, *SELECTED)} | {
        "year": form.year_field(),
        "ignore": form.lines("ignore"),
        "missing": held.options.missing | {"*": form.lines("missing")},
        "units": held.options.units | _by_attribute("unit"),
        "aggregates": held.options.aggregates | _by_attribute("aggregate"),
        "synthetic": "synthetic" in request.form,
    }
    given["missing"] = {name: marks for name, marks in given["missing"].items() if marks}
    options = _checked(msgspec.to_builtins(held.options) | given)
    public, reason = "public" in request.form, form.field("reason")
    return _begin(Submission(held.files, _dataset(), options, public, reason))


@pages.post("/<id>/again")
def again(id: str) -> ResponseReturnValue:
    return _begin(replace(_drafts()[id]))


@pages.post("/<id>/sign")
def sign(id: str) -> ResponseReturnValue:
    held, reason = _drafts()[id], form.field("reason")
    if not (held.reading and held.reading.done and not held.reading.error):
        abort(400)
    pending = held.reading.result().pending
    with _drafts().lock:
        if held.signing is None or held.signing.error:
            held.signing = BackgroundTask(
                "web-signing", lambda _: yieldledger.commit(pending, reason=reason)
            )
    return see(".draft", id=id)


def _drafts() -> Recent[Submission]:
    return state().recent("drafts", _DRAFTS)


def _begin(new: Submission) -> ResponseReturnValue:
    here = workspace()

    def read(_: object) -> SheetPreview:
        assert new.dataset
        pending = yieldledger.preview(
            new.files[0] if len(new.files) == 1 else new.files,
            new.dataset,
            reason=new.reason,
            public=new.public,
            options=new.options,
            workspace=here,
        )
        tables, previews = pending.tables, pending.datasets
        sheets = {
            each.dataset: Sheet(tables[each.dataset], each.findings, each.changes)
            for each in previews
            if each.dataset in tables
        }
        return SheetPreview(pending, sheets)

    if new.dataset:
        new.reading = BackgroundTask("web-reading", read, stoppable=True)
    return see(".draft", id=_drafts().add(new))


def _dataset() -> str:
    """`Pluies décadaires` becomes `pluies_decadaires`. The preview shows the name."""
    text = form.field("dataset") or ""
    name = text if re.fullmatch(NAME, text) else slug(text) or text
    return workspace().own(name).partition("/")[2]


def _by_attribute(kind: str) -> dict[str, str]:
    named = (key for key in request.form if key.startswith(f"{kind}:"))
    return {key.partition(":")[2]: text for key in named if (text := form.field(key))}


def _checked(options: dict[str, Any]) -> ReadOptions:
    try:
        return msgspec.convert(options, ReadOptions)
    except msgspec.ValidationError as error:
        raise InputError("web-faulty-form", reason=str(error)) from error
