"""Auditing a million records, and what a long history costs a run that doesn't read it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import yieldledger
from benchmarks.harness import YIELDLEDGER, Timing, median, print_table, timed
from benchmarks.tables import write_dekads
from yieldledger import Workspace
from yieldledger_chaincode.messages import Batch, Heading, RecordSeal, Version

DATASETS = 20
BATCH_RECORDS = 500
HISTORIES = (0, 100_000, 1_000_000)

HEADER = [
    "records",
    "blocks",
    "file",
    "audit export",
    "audit check",
    "fetch, first time",
    "fetch, after that",
]


def main(scratch: Path) -> None:
    from yieldledger_network import local
    from yieldledger_network.programs import Programs

    embedded = yieldledger.init("statistics", scratch / "embedded")
    print_table("Auditing the embedded ledger", HEADER, measure(embedded, scratch))
    if Programs.installed():
        folder = local.up(scratch / "network").workspaces["statistics"]
        try:
            print_table("Auditing Fabric", HEADER, measure(Workspace.open(folder), scratch))
        finally:
            local.down(scratch / "network")


def measure(workspace: Workspace, scratch: Path) -> Iterator[list[object]]:
    """`fetch` verifies as a run does. It reads the same 200 records, however long the history."""
    file, years = scratch / "ledger.audit", 0

    def ours(*arguments: object) -> Timing:
        return timed(workspace.home.parent, YIELDLEDGER, *arguments)

    def fetch() -> Timing:
        return ours("fetch", "--dataset", "weather", "--out", scratch / "fetched.csv")

    ours("certify", write_dekads(scratch / "table.csv", 5), "--dataset", "weather")
    for records in HISTORIES:
        while years * DATASETS * BATCH_RECORDS < records:
            years += 1
            add_year(workspace, 1900 + years)
        head = workspace.ledger.view().checkpoint
        export = ours("audit", "export", "--out", file)
        check = timed(scratch, YIELDLEDGER, "audit", "check", file, "--checkpoint", head)
        assert check.output.startswith("PASSED")
        (workspace.home / "journal.db").unlink()
        first, after = fetch(), median(fetch() for _ in range(3))
        workspace = Workspace(workspace.home)
        size = f"{file.stat().st_size / 2**20:.1f} MB"
        yield [f"{records + 200:,}", f"{head.height:,}", size, export, check, first, after]


def add_year(workspace: Workspace, year: int) -> None:
    """Give each dataset a batch of synthetic seals. An audit reads no store, so none is written."""
    view, batches = workspace.ledger.view(), []
    for number in range(DATASETS):
        name = workspace.own(f"synthetic-{number}")
        head = view.latest(Version, name)
        heading = Heading(view.checkpoint.ledger, name, head and head.id, None, seal(name, year))
        records = [
            RecordSeal(f"zone {zone:04}", year, "extend", seal(name, year, zone))
            for zone in range(BATCH_RECORDS)
        ]
        batches.append(Batch(heading, [], records))
    workspace.ledger.submit(*batches)


def seal(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
