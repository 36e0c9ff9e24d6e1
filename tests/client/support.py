"""Runs without a real model, an owner who cheats, and audit files taken apart by hand."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from yieldledger import Workspace, audit_check, audit_export, fetch, scope_of
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.manifest import Text
from yieldledger.datasets.sealing import sealed
from yieldledger.datasets.submission import Contents, submit
from yieldledger.ledger.identity import Identity
from yieldledger.records.description import Attribute, Description
from yieldledger.records.table import ROW_SCHEMA
from yieldledger.runs import artifacts as runs
from yieldledger.workspace.announcements import announce
from yieldledger.workspace.founding import new_workspace
from yieldledger_chaincode.messages import Batch, Entry, Target, encode

IN_KILOGRAMS = Description({"yield_t_ha": Attribute("number", "kg/ha")})


@dataclass(frozen=True)
class Run:
    model: Entry
    forecast: Entry
    forecast_file: Path
    report_file: Path


def log_run(workspace, dataset, folder, *, year=2004, scope=None, as_of=None, **claims):
    """Log a synthetic model, its forecast and its report."""
    mark = secrets.token_hex(4)
    cited = fetch(dataset, scope=scope or scope_of(), as_of=as_of, workspace=workspace).input
    claims = {"through": year - 1, "settings": {}, "libraries": {}, "scores": {}} | claims
    model = runs.log_model(
        workspace,
        dataset.partition("/")[2],
        {"weights": f"synthetic {mark}".encode()},
        target=Target(dataset, "yield_t_ha"),
        inputs=[cited],
        seed=0,
        **claims,
    ).entry
    table = f"zone,year,forecast\n{mark},{year},0.7\n".encode()
    forecast = runs.log_forecast(workspace, model, year, table, [cited], {}).entry
    page = f'<meta name="yieldledger-forecast" content="{forecast.id}"><p>A poor year'.encode()
    runs.log_report(workspace, forecast, page)
    (folder / f"{mark}.csv").write_bytes(table)
    (folder / f"{mark}.html").write_bytes(page)
    return Run(model, forecast, folder / f"{mark}.csv", folder / f"{mark}.html")


def restate(workspace, name, **changes):
    """As the owner, sign a batch with no record, and a manifest of one's choice."""
    dataset = Dataset.existing(workspace, workspace.ledger.view(), name)
    manifest = replace(dataset.manifest(), **changes)
    objects = dataset.objects(dataset.version.body.number)
    heading = replace(
        dataset.version.body.heading,
        parent=dataset.version.id,
        reason=objects.put(encode(Text("Tidying up"))),
        manifest=objects.put(encode(replace(manifest, cells=[]))),
    )
    workspace.ledger.submit(Batch(heading, [], []))


def cheat(workspace, kind, stored, signed, period="", hidden=()):
    """As the owner, revise Kolda 2001 with a batch that `certify` would never make."""
    dataset = Dataset.existing(workspace, workspace.ledger.view(), "millet")
    schema = dict(ROW_SCHEMA) | {"yield_t_ha": pl.Float64}
    kept, claimed = (
        pl.DataFrame([("kolda", 2001, *cell) for cell in cells], schema, orient="row")
        for cells in ([*[("", value) for value in hidden], (period, stored)], [("", signed)])
    )
    revision = dataset.revisions().filter(zone="kolda", year=2001).height + 1
    wanted = claimed.select("zone", "year", kind=pl.lit(kind), revision=revision)
    objects = dataset.next_objects(dataset.view)
    records = sealed(dataset.name, objects.key, claimed, wanted).rename({"computed": "seal"})
    manifest = dataset.manifest()
    contents = Contents(records, kept, manifest.description, manifest.names, [], "Tidy", {})
    submit(dataset, objects, contents)


def stored(workspace, dataset, version, what):
    """The file in a folder store that holds a version's `cells`, `manifest` or `reason`."""
    found = Dataset.existing(workspace, workspace.ledger.view(), dataset).at(version)
    heading = found.version.body.heading
    seal = found.manifest().cells[0] if what == "cells" else getattr(heading, what)
    [file] = workspace.home.glob(f"store/{found.objects(version).path(seal)}*")
    return file


def exported(workspace, folder):
    """Return the keywords that make a function work offline, pinned to the ledger's head."""
    done = audit_export(folder / f"{secrets.token_hex(4)}.audit", workspace=workspace)
    return {"audit": done.file, "checkpoint": done.checkpoint}


def passes_audit(workspace, folder):
    file, checkpoint = exported(workspace, folder).values()
    return audit_check(file, checkpoint=checkpoint)


def blocks_of(path):
    blocks = []
    with path.open("rb") as file:
        for _ in range(json.loads(file.readline())["height"]):
            blocks.append(file.read(int.from_bytes(file.read(4), "big")))
    return blocks


def packed(path, blocks, ledger="embedded"):
    header = {"format": 1, "height": len(blocks), "ledger": ledger, "type": "yieldledger-audit"}
    body = b"".join(len(block).to_bytes(4, "big") + block for block in blocks)
    path.write_bytes(json.dumps(header).encode() + b"\n" + body)
    return path


def branch_office(workspace, folder):
    """Another workspace of the same member, with a key that no other test uses."""
    config, authority = workspace.config, Identity.load(workspace.authority_file)
    with new_workspace(folder, config, authority.issue(config.org, "signer"), authority) as draft:
        draft.ledger.adopt(None)
    office = Workspace.open(folder)
    announce(office, office.ledger.local_view(), to_ledger=False)
    return office
