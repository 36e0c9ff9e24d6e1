"""The two apps: a member's own, and the public site, which has none of its pages that write."""

import mimetypes
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

from flask import Flask, abort, current_app, g, render_template, request
from flask.typing import ResponseReturnValue
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from jinja2 import StrictUndefined
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from yieldledger import CancelledError, InputError, UnreachableError, YieldLedgerError
from yieldledger.problems import LANGUAGES, language, speaking, words
from yieldledger_web.guard import HEADERS, Guard
from yieldledger_web.state import AppState, state
from yieldledger_web.tasks import UnfinishedError
from yieldledger_web.views import (
    certifying,
    checking,
    datasets,
    outlooks,
    progress,
    public,
    workspaces,
)
from yieldledger_web.wording import FILTERS, say

MEGABYTE = 1_000_000
UPLOAD_MEGABYTES, PUBLIC_UPLOAD_MEGABYTES = 250, 25
_FORM_BYTES = 100_000
"""Room for the fields that travel with a file."""
_RATES = {"GET": "3000/minute", "POST": "600/minute"}
_PUBLIC_RATES = {"GET": "1200/minute", "POST": "120/minute"}
"""For each address. A whole newsroom may share one."""
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_WORDED = (404, 410, 413, 429, 500, 503)
_YEAR_SECONDS = 365 * 24 * 3600


def private_app(folder: Path, origins: Sequence[str], token: str) -> Flask:
    app = _app(AppState(folder, public=False), origins, token)
    for views in (workspaces, certifying, datasets, checking, outlooks, progress):
        app.register_blueprint(views.pages)
    return app


def public_app(folder: Path, origins: Sequence[str]) -> Flask:
    app = _app(AppState(folder, public=True), origins, None)
    app.register_blueprint(public.pages)
    return app


def _app(held: AppState, origins: Sequence[str], token: str | None) -> Flask:
    for suffix, kind in _TYPES.items():  # Windows's registry often has them wrong.
        mimetypes.add_type(kind, suffix)
    app, usual = Flask(__package__), language()
    app.wsgi_app = Guard(app.wsgi_app, origins, token)  # type: ignore[method-assign]
    app.extensions["yieldledger"] = held
    megabytes = PUBLIC_UPLOAD_MEGABYTES if held.public else UPLOAD_MEGABYTES
    app.config["MAX_CONTENT_LENGTH"] = megabytes * MEGABYTE + _FORM_BYTES
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= FILTERS
    app.jinja_env.globals.update(
        say=say,
        words=words,
        language=language,
        languages=LANGUAGES,
        state=held,
        megabytes=megabytes,
        has_ml=outlooks.is_installed(),
        here=_here,
        page_of=_page_of,
    )

    @app.before_request
    def choose_language() -> None:
        asked = (request.args.get("lang"), request.cookies.get("yieldledger-lang"))
        wanted = next((code for code in asked if code in LANGUAGES), None)
        g.exits = ExitStack()
        g.exits.enter_context(
            speaking(wanted or request.accept_languages.best_match(LANGUAGES) or usual)
        )

    app.teardown_request(lambda _: g.pop("exits", ExitStack()).close())
    app.after_request(_finish)
    rates = _PUBLIC_RATES if held.public else _RATES
    app.extensions["rates"] = Limiter(
        lambda: f"{get_remote_address()} {_method()}",
        app=app,
        application_limits=[lambda: rates[_method()]],
        storage_uri="memory://",
    )
    app.before_request(_refuse_nul)
    app.register_error_handler(OSError, _unusable)
    app.register_error_handler(UnfinishedError, _unfinished)
    app.register_error_handler(CancelledError, lambda _: _notice("stopped", 200))
    app.register_error_handler(YieldLedgerError, _refused)
    app.register_error_handler(HTTPException, _failed)
    for name in app.jinja_env.list_templates():  # Or each page's first visit would be slow.
        app.jinja_env.get_template(name)
    return app


def _method() -> str:
    return "POST" if request.method == "POST" else "GET"


def _refuse_nul() -> None:
    """No keyboard types one, and no path may hold one."""
    if any("\0" in value for _, value in request.form.items(multi=True)):
        abort(400)


def _here(**changes: object) -> str:
    """This page's address, with some of its query changed. A form's answer has none of its own."""
    if request.method == "POST" or request.endpoint is None:
        return f"{request.script_root}/?{urlencode(changes)}"
    return f"?{urlencode(request.args.to_dict() | changes)}"


def _page_of(pages: int) -> int:
    return min(max(request.args.get("page", 1, int), 1), pages)


def _finish(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = HEADERS["Cache-Control"]
    if request.args.get("lang") in LANGUAGES:
        response.set_cookie(
            "yieldledger-lang", language(), _YEAR_SECONDS, httponly=True, samesite="Lax"
        )
    return response


def _unfinished(error: UnfinishedError) -> ResponseReturnValue:
    error.task.page = request.path
    return render_template("progress.html", task=error.task), 202


def _refused(error: YieldLedgerError) -> ResponseReturnValue:
    """A problem may quote a path or a value, so the public site shows none."""
    if state().public:
        current_app.logger.error("%s", error)
        return _notice("503", 503)
    return _notice("refused", 503 if isinstance(error, UnreachableError) else 422, error.message)


def _unusable(error: OSError) -> ResponseReturnValue:
    """Such as a path that is too long, a full disk or a file that Excel has open."""
    reason = error.strerror or str(error)
    return _refused(InputError("cannot-use", file=error.filename or state().folder, reason=reason))


def _failed(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    return _notice(str(status if status in _WORDED else 400), status)


def _notice(code: str, status: int, cause: str | None = None) -> ResponseReturnValue:
    return render_template("notice.html", code=code, cause=cause), status
