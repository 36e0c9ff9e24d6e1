"""The analyst's job: a recipe, its sources, an outlook, and publishing it.

Recipes are the TOML files of the workspace's folder, and each outlook gets a folder of its own
under `outlooks`, so the command line works on the same files.
"""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import msgspec
from flask import Blueprint, abort, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage

import yieldledger
import yieldledger_ml
from yieldledger import InputError, Trace, Workspace, YieldLedgerError, scope_of
from yieldledger.problems import language
from yieldledger.records.vocabulary import slug
from yieldledger.storage.files import write_file
from yieldledger_chaincode.messages import Version
from yieldledger_web.state import (
    Scratch,
    cached,
    download,
    field,
    see,
    state,
    workspace,
    year_field,
)
from yieldledger_web.tasks import BackgroundTask, Recent

if TYPE_CHECKING:  # These need extras that an officer lacks.
    from yieldledger import Pulled
    from yieldledger_ml import Recipe

pages = Blueprint("outlooks", __name__)

_BULLETIN = "bulletin.html"
_BULLETIN_POLICY = "sandbox allow-scripts allow-popups allow-modals; frame-ancestors 'self'"
"""It states the rest of its policy itself. The sandbox keeps it out of the app's origin."""
_PLAIN_NAME = re.compile(r"\w[\w .()-]{0,99}")


def is_installed() -> bool:
    return all(map(find_spec, ("sklearn", "shapely", "tomlkit", "xlsxwriter")))


@pages.before_request
def require_ml() -> None:
    if not is_installed():
        raise InputError("web-no-ml")


@pages.get("/outlooks")
def index() -> ResponseReturnValue:
    recipes = {}
    for file in sorted(_folder().glob("*.toml")):
        with suppress(InputError):  # The folder may hold other settings.
            recipes[file.stem] = yieldledger_ml.Recipe.read(file)
    bulletins = _folder().glob(f"outlooks/*/{_BULLETIN}")
    issued = sorted(((_written(file), file.parent.name) for file in bulletins), reverse=True)
    running = [(name, task) for name, task in _runs().items() if not task.done]
    return render_template("outlooks.html", recipes=recipes, issued=issued, running=running)


@pages.post("/outlooks/start")
def start() -> ResponseReturnValue:
    here, country, mirror = workspace(), field("country") or "", field("mirror")
    crops = [crop.strip() for crop in (field("crops") or "").split(",") if crop.strip()]
    file = _recipe_file(name := slug(f"outlook {country}"))

    def work(task: BackgroundTask[Pulled | Path]) -> Pulled:
        return yieldledger_ml.start(
            country, crops, out=file, mirror=mirror, approve=task.approve, workspace=here
        ).pulled

    return _run(name, "web-pulling", work)


@pages.get("/recipe")
@pages.get("/recipes/<name>/edit")
def edit(name: str | None = None) -> ResponseReturnValue:
    return _form(name, msgspec.to_builtins(_recipe(name)) if name else {}, None)


@pages.post("/recipe")
@pages.post("/recipes/<name>/edit")
def save(name: str | None = None) -> ResponseReturnValue:
    given = _edited(msgspec.to_builtins(_recipe(name)) if name else {})
    try:
        with state().writing:
            file = _recipe_file(name or _unused(slug(given["title"])[:60] or "outlook"))
            recipe = _checked(given, file)
            if outlines := request.files.get("map"):
                write_file(map := file.with_suffix(".geojson"), _readable_map(outlines))
                recipe = msgspec.structs.replace(recipe, map=str(map))
            recipe.write(file)
    except InputError as error:
        return _form(name, given, error), 422
    return see(".recipe", name=file.stem)


@pages.get("/recipes/<name>")
def recipe(name: str) -> ResponseReturnValue:
    task = _runs().get(name)
    if task and not task.done:
        return see(".run", name=name)
    year = datetime.now(UTC).year
    return render_template("recipe.html", name=name, recipe=_recipe(name), year=year)


@pages.post("/recipes/<name>/refresh")
def refresh(name: str) -> ResponseReturnValue:
    here, datasets, mirror = workspace(), _recipe(name).datasets, field("mirror")

    def work(task: BackgroundTask[Pulled | Path]) -> Pulled:
        return yieldledger.refresh(datasets, mirror=mirror, approve=task.approve, workspace=here)

    return _run(name, "web-pulling", work)


@pages.post("/recipes/<name>/outlook")
def issue(name: str) -> ResponseReturnValue:
    here, read, year, lang = workspace(), _recipe(name), year_field() or abort(400), language()
    until = (field("until") or "")[-len("MM-DD") :] or None
    parts = (name[:60], str(year), until, secrets.token_hex(3))
    out = _folder() / "outlooks" / "-".join(filter(None, (slug(part or "") for part in parts)))

    def work(_: object) -> Path:
        yieldledger_ml.outlook(read, year, out, until=until, lang=cast(Any, lang), workspace=here)
        return out

    return _run(name, "web-forecasting", work)


@pages.get("/runs/<name>")
def run(name: str) -> ResponseReturnValue:
    done = _runs()[name].result()
    if isinstance(done, Path):
        return see(".outlook", name=done.name)
    return render_template("pulled.html", name=name, pulled=done)


@pages.get("/outlooks/<name>")
def outlook(name: str) -> ResponseReturnValue:
    here, bulletin = workspace(), _issued(name, _BULLETIN)
    report = hashlib.sha256(bulletin.read_bytes()).hexdigest()
    trace = cached(f"outlook {report}", lambda: yieldledger.trace(bulletin, workspace=here))
    files = sorted(file.name for file in bulletin.parent.iterdir() if file.name[0] != ".")
    address = url_for(".file", name=name, file=_BULLETIN)
    form = {"report": report, "seen": _publications(trace)}
    return render_template(
        "outlook.html", name=name, trace=trace, files=files, bulletin=address, **form
    )


@pages.get("/outlooks/<name>/<file>")
def file(name: str, file: str) -> ResponseReturnValue:
    path = _issued(name, file)
    if file != _BULLETIN or "download" in request.args:
        return download(path, file)
    response = send_file(path, "text/html")
    response.headers["Content-Security-Policy"] = _BULLETIN_POLICY
    response.headers["Cross-Origin-Opener-Policy"] = "unsafe-none"  # A sandbox allows no other.
    return response


@pages.post("/outlooks/<name>/publish")
def publish(name: str) -> ResponseReturnValue:
    """The form names the report that its page showed, and the publications that it knew of.

    So it signs that report whatever has become of the file, and an old tab replaces nothing unseen.
    """
    if not re.fullmatch("[0-9a-f]{64}", report := request.form["report"]):
        abort(400)
    with state().writing:
        if request.form["seen"] == _publications(yieldledger.trace(report, workspace=workspace())):
            yieldledger.publish(report, workspace=workspace())
    return see(".outlook", name=name)


def _publications(trace: Trace) -> str:
    """What is official in the place of each forecast of a report, and how often that one was."""
    forecasts = (each.forecast for each in (trace, *trace.also) if each.forecast)
    return " ".join(f"{each.official}:{len(each.publications)}" for each in forecasts)


def _folder() -> Path:
    return workspace().home.parent


def _plain(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else abort(404)


def _recipe_file(name: str) -> Path:
    return _folder() / f"{_plain(name)}.toml"


def _recipe(name: str) -> Recipe:
    file = _recipe_file(name)
    return yieldledger_ml.Recipe.read(file) if file.is_file() else abort(404)


def _unused(name: str) -> str:
    if _recipe_file(name).exists() or _recipe_file(name).with_suffix(".geojson").exists():
        raise InputError("web-recipe-exists", name=name)
    return name


def _issued(name: str, file: str) -> Path:
    path = _folder() / "outlooks" / _plain(name) / _plain(file)
    return path if path.is_file() else abort(404)


def _written(file: Path) -> str:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC).isoformat()


def _runs() -> Recent[BackgroundTask[Pulled | Path]]:
    return state().recent("runs", 32)


def _run(
    name: str, title: str, work: Callable[[BackgroundTask[Pulled | Path]], Pulled | Path]
) -> ResponseReturnValue:
    """A recipe has one run at a time, so a second click or tab joins the first."""
    with _runs().lock:
        task = _runs().get(name)
        if task is None or task.done:
            _runs().add(BackgroundTask(title, work, stoppable=True), name)
    return see(".run", name=name)


def _form(name: str | None, recipe: dict[str, Any], error: InputError | None) -> str:
    here = workspace()
    numbers = cached("attributes", lambda: _numbers(here))
    recipe = _qualified(recipe, here)
    crops = recipe["crops"].values()
    # What the recipe names stays on offer even if it can't be read now, or saving would drop it.
    named = [*numbers, *recipe["predictors"], *filter(None, [recipe["zones"]])]
    pairs = [(dataset, attribute) for dataset in numbers for attribute in numbers[dataset]]
    pairs += [(crop["dataset"], crop["target"]) for crop in crops]
    return render_template(
        "edit.html",
        name=name,
        recipe=recipe,
        datasets={dataset: dataset for dataset in named},
        targets={" ".join(pair): ", ".join(pair) for pair in pairs},
        error=error,
    )


def _qualified(recipe: dict[str, Any], here: Workspace) -> dict[str, Any]:
    crops = recipe.get("crops", {}).items()
    return recipe | {
        "crops": {key: crop | {"dataset": here.qualify(crop["dataset"])} for key, crop in crops},
        "predictors": [*map(here.qualify, recipe.get("predictors", ()))],
        "zones": recipe.get("zones") and here.qualify(recipe["zones"]),
    }


def _numbers(here: Workspace) -> dict[str, list[str]]:
    """Each dataset that can be read, and its attributes that a crop could be forecast in."""
    found = {}
    for head in here.ledger.view().heads(Version):
        with suppress(YieldLedgerError):
            table = yieldledger.fetch(head.subject, scope=scope_of(1, 1), workspace=here).table
            attributes = table.description.attributes.items()
            found[head.subject] = [n for n, a in attributes if a.type == "number" and not a.static]
    return found


def _edited(recipe: dict[str, Any]) -> dict[str, Any]:
    """Lay the form over a recipe. What the form doesn't show, such as exclusions, is kept."""
    crops: dict[str, Any] = {}
    columns = (request.form.getlist(name) for name in ("was", "crop", "target"))
    for was, key, chosen in zip(*columns, strict=False):
        if chosen:
            dataset, _, target = chosen.partition(" ")
            key = key.strip() or dataset.rpartition("/")[2]
            if key in crops:
                raise InputError("web-crop-twice", crop=key)
            kept = recipe.get("crops", {}).get(was, {})
            crops[key] = kept | {"dataset": dataset, "target": target}
    ends = field("first"), field("last")
    months = f"{ends[0] or '01'}-{ends[1] or '12'}" if any(ends) else None
    return (
        recipe
        | {name: field(name) for name in ("zones", "issuer", "site")}
        | {"title": field("title") or "", "months": months, "crops": crops}
        | {"predictors": request.form.getlist("predictors")}
    )


def _readable_map(upload: FileStorage) -> bytes:
    """Try it first, since it replaces the recipe's map."""
    from yieldledger_ml.outlines import Outlines

    with Scratch() as scratch:
        return Outlines.read(scratch.keep(upload)).file.read_bytes()


def _checked(given: dict[str, Any], file: Path) -> Recipe:
    if not given["crops"]:
        raise InputError("web-no-crop")
    try:
        return msgspec.convert(given, yieldledger_ml.Recipe)
    except msgspec.ValidationError as error:
        raise InputError("faulty-recipe", file=file.name, reason=str(error)) from error
