"""Browsing datasets: their figures, history, readers and disputes."""

from collections import defaultdict
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any

import msgspec
import polars as pl
from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

import yieldledger
from yieldledger import DatasetHistory, NoGrantError, Receipt, Signature, VerifiedTable, Workspace
from yieldledger.records.csv import table_csv
from yieldledger.records.zones import zone_key
from yieldledger_chaincode.messages import Version
from yieldledger_web.charts import chart
from yieldledger_web.sheets import Sheet
from yieldledger_web.state import cached, download, field, see, state, workspace, year_field

pages = Blueprint("datasets", __name__)

_DATASET = "/datasets/<org>/<name>"


@dataclass(frozen=True)
class DatasetFigures:
    verified: VerifiedTable
    sheet: Sheet
    years: list[int]
    numbers: list[str]
    """The attributes that can be charted, yields first."""

    @classmethod
    def of(cls, dataset: str, here: Workspace) -> "DatasetFigures":
        verified = yieldledger.fetch(dataset, workspace=here)
        table = verified.table
        years = table.frame["year"].drop_nulls().unique().sort(descending=True).to_list()
        attributes = table.description.attributes.items()
        numbers = [name for name, one in attributes if one.type == "number" and not one.static]
        numbers.sort(key=lambda name: not name.startswith(("yield", "rendement")))
        return cls(verified, Sheet(table, verified.findings), years, numbers)


@pages.get("/")
def home() -> ResponseReturnValue:
    here = workspace()
    view = here.ledger.view()
    heads = [(head, Signature.of(view, head)) for head in view.heads(Version)]
    own = [head.subject for head, _ in heads if head.org == here.org]
    return render_template(
        "home.html",
        heads=heads,
        disputes=[one for name in own for one in yieldledger.open_disputes(here, view, name)],
        standing=next((m for m in here.ledger.members(view) if m.org == here.org), None),
    )


@pages.get(_DATASET)
def figures(org: str, name: str) -> ResponseReturnValue:
    try:
        found = _figures(org, name)
    except NoGrantError:
        return _page("figures", org, name, found=None)
    table, sheet = found.verified.table, found.sheet
    zone, year = zone_key(request.args.get("zone", "")), request.args.get("year", type=int)
    attribute = request.args.get("attribute")
    attribute = attribute if attribute in found.numbers else next(iter(found.numbers), None)
    frame = table.frame.filter(year=year) if year in found.years else table.frame
    if zone or frame is not table.frame:
        rows = frame.filter(pl.col("zone") == zone) if zone else frame
        sheet = Sheet(replace(table, frame=rows), found.verified.findings)
    drawn = chart(frame, attribute, zone or None) if attribute else None
    chosen = {"zone": table.names.get(zone), "year": year, "attribute": attribute}
    return _page("figures", org, name, found=found, sheet=sheet, chart=drawn, **chosen)


@pages.get(f"{_DATASET}/figures.csv")
def export(org: str, name: str) -> ResponseReturnValue:
    verified = yieldledger.fetch(_existing(org, name), workspace=workspace())
    return download(BytesIO(table_csv(verified.table)), f"{org}-{name}.csv")


@pages.get(f"{_DATASET}/history")
def history(org: str, name: str) -> ResponseReturnValue:
    found, revised = _history(org, name), defaultdict(list)
    for revision in found.revisions:
        if revision.kind != "extend":
            revised[revision.version].append(revision)
    return _page("history", org, name, history=found, revised=revised)


@pages.get(f"{_DATASET}/receipts/<int:version>")
def receipt(org: str, name: str, version: int) -> ResponseReturnValue:
    view = workspace().ledger.view()
    versions = view.all(Version, _existing(org, name))
    entry = next((each for each in versions if each.body.number == version), None) or abort(404)
    content = msgspec.json.format(msgspec.json.encode(Receipt.of(view, entry))) + b"\n"
    return download(BytesIO(content), f"{org}-{name}.{version}.json")


@pages.get(f"{_DATASET}/readers")
def readers(org: str, name: str) -> ResponseReturnValue:
    found = yieldledger.who_may_read(_existing(org, name), workspace=workspace())
    members = yieldledger.list_members(workspace=workspace()).members
    granted = {grant.reader: grant.access for grant in found.grants}
    others = {m.org: granted.get(m.org, "none") for m in members if m.org != org}
    return _page("readers", org, name, readers=found, others=others)


@pages.post(f"{_DATASET}/readers")
def grant(org: str, name: str) -> ResponseReturnValue:
    dataset, reader, access = _existing(org, name), request.form["reader"], request.form["access"]
    with state().writing:
        if access == "none":
            yieldledger.unshare(dataset, reader, workspace=workspace())
        elif access in ("read", "publish"):
            publishable = access == "publish"
            yieldledger.share(dataset, reader, publishable=publishable, workspace=workspace())
    return see(".readers", org=org, name=name)


@pages.get(f"{_DATASET}/disputes")
def disputes(org: str, name: str) -> ResponseReturnValue:
    return _page("disputes", org, name, disputes=_history(org, name).disputes)


@pages.post(f"{_DATASET}/disputes")
def dispute(org: str, name: str) -> ResponseReturnValue:
    record = _existing(org, name), field("zone") or "", year_field()
    with state().writing:
        yieldledger.dispute(*record, field("reason") or "", workspace=workspace())
    return see(".disputes", org=org, name=name)


@pages.post(f"{_DATASET}/disputes/<id>")
def answer(org: str, name: str, id: str) -> ResponseReturnValue:
    """The form is shown for an unanswered dispute, so an old tab adds no second answer."""
    accept = request.form["outcome"] == "accepted"
    with state().writing:
        if any(one.id == id and not one.answers for one in _history(org, name).disputes):
            yieldledger.answer(id, field("reason") or "", accept=accept, workspace=workspace())
    return see(".disputes", org=org, name=name)


def _existing(org: str, name: str) -> str:
    dataset = workspace().qualify(f"{org}/{name}")
    return dataset if workspace().ledger.view().latest(Version, dataset) else abort(404)


def _figures(org: str, name: str) -> DatasetFigures:
    dataset, here = _existing(org, name), workspace()
    return cached(f"figures {dataset}", lambda: DatasetFigures.of(dataset, here))


def _history(org: str, name: str) -> DatasetHistory:
    dataset, here = _existing(org, name), workspace()
    return cached(f"history {dataset}", lambda: yieldledger.history(dataset, workspace=here))


def _page(tab: str, org: str, name: str, **values: Any) -> str:
    is_own = org == workspace().org
    return render_template(f"{tab}.html", tab=tab, org=org, name=name, is_own=is_own, **values)
