"""Our client beside the official Node client, on one new Fabric network.

Needs `npm install --prefix benchmarks/baselines --no-package-lock --omit=optional`.
RECORDS in the environment shortens the run.
"""

import json
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import polars as pl

from benchmarks.harness import HERE, YIELDLEDGER, median, print_table, timed
from yieldledger import Workspace
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import PAGE_RECORDS, Page, Part, RecordSeal, Version
from yieldledger_chaincode.queries import PageName
from yieldledger_network import local

RECORDS = int(os.environ.get("RECORDS", 10_000))
YEARS = 40
IN_FLIGHT = 64
EQUAL_BATCHES = {1: 500, 100: 200, PAGE_RECORDS: 20}
"""How many transactions are timed at each number of records."""
ROUNDS = 3


def main(scratch: Path) -> None:
    if not (HERE / "baselines" / "node_modules").is_dir():
        print(f"\nSkipped. {__doc__}")
        return
    places = local.up(scratch / "network").workspaces
    try:
        header = ["job", "yieldledger", "Node client", "speed-up"]
        print_table("Fabric", header, compare(scratch, places))
    finally:
        local.down(scratch / "network")


def compare(scratch: Path, places: dict[str, Path]) -> Iterator[list[str]]:
    statistics, auditor = places["statistics"], places["auditor"]
    table = write_yields(scratch / "table.csv", range(1981, 1981 + YEARS))
    season = write_yields(scratch / "season.csv", [1981 + YEARS])
    certified, read, fetched, added = [], [], [], []
    for number in range(ROUNDS):
        named = "--dataset", f"statistics/millet-{number}"
        certified.append(timed(statistics, YIELDLEDGER, "certify", table, *named))
        timed(statistics, YIELDLEDGER, "share", *named, "--with", "research")
        # Neither reader has seen this batch, so each must copy and check its blocks.
        read.append(read_seals(Workspace.open(auditor), named[1]))
        fetched.append(timed(places["research"], YIELDLEDGER, "fetch", *named, "--out", "out.csv"))
        added.append(timed(statistics, YIELDLEDGER, "certify", season, *named))
        for reader in ("auditor", "research"):
            Workspace.open(places[reader]).ledger.view()

    singles = pages("usual", 1, RECORDS)
    usual, summaries = node(statistics, "submit", singles)
    yield row(f"certify {RECORDS:,} records: command | a transaction each", certified, usual)
    # A page of one record is the cheapest query that returns one seal.
    names = [PageName(singles[0].dataset, summary["hash"]) for summary in summaries]
    queried, _ = node(auditor, "evaluate", names)
    yield row(f"read {RECORDS:,} seals: checked blocks | a query each", read, queried)
    yield row("the same, with the values: `fetch` command | a query each", fetched, queried)
    yield [f"certify one season, {RECORDS // YEARS} records: command", str(median(added)), "", ""]

    ledger = Workspace.open(statistics).ledger
    for size, count in EQUAL_BATCHES.items():
        ours, theirs = [], []
        for _ in range(ROUNDS):
            sent = pages("ours", size, count)
            start = time.perf_counter()
            ledger.submit(*sent)
            ours.append(time.perf_counter() - start)
            theirs.append(node(statistics, "submit", pages("theirs", size, count))[0])
        yield row(f"{count} transactions of {size:,} | the same", ours, sorted(theirs)[ROUNDS // 2])


def row(job: str, rounds: list, theirs: float) -> list[str]:
    ours = sorted(getattr(timing, "seconds", timing) for timing in rounds)[ROUNDS // 2]
    return [
        job.replace("|", "against"),
        f"{ours:.2f} s",
        f"{theirs:.2f} s",
        f"{theirs / ours:.1f}x",
    ]


def write_yields(path: Path, years: Sequence[int]) -> Path:
    rows = [
        (f"zone {zone}", year, 0.5 + (zone * 31 + year * 17) % 400 / 1000)
        for zone in range(RECORDS // YEARS)
        for year in years
    ]
    pl.DataFrame(rows, ["zone", "year", "yield_t_ha"], orient="row").write_csv(path)
    return path


def read_seals(workspace: Workspace, dataset: str) -> float:
    start = time.perf_counter()
    view = workspace.ledger.view()
    contents = (view.page(dataset, page.hash) for page in view.latest(Version, dataset).body.pages)
    assert sum(len(msgspec.json.decode(c, type=list[RecordSeal])) for c in contents) == RECORDS
    return time.perf_counter() - start


def pages(name: str, size: int, count: int) -> list[Page]:
    def records() -> list[RecordSeal]:
        return [
            RecordSeal(f"zone {n:04}", 2001, "extend", secrets.token_hex()) for n in range(size)
        ]

    return [Page(f"statistics/{name}", records()) for _ in range(count)]


def node(place: Path, way: str, messages: Sequence[Part]) -> tuple[float, list]:
    """Return the seconds that the calls took, without Node's start-up, and their results."""
    calls = [(function, msgspec.Raw(argument)) for function, argument in map(Call.of, messages)]
    (place / "calls.json").write_bytes(msgspec.json.encode(calls))
    script = f'. ./peer.env && node --no-deprecation "$0" {way} calls.json {IN_FLIGHT}'
    answer = json.loads(timed(place, "sh", "-c", script, HERE / "baselines" / "gateway.js").output)
    return answer["seconds"], answer["results"]
