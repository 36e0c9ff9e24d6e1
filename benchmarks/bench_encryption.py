"""What encryption costs `certify` and `fetch`, on each ledger and with each kind of store.

The baseline is a public dataset. That also spares it the keyed seals, which private datasets had
before they were encrypted, so the cost shown is an upper bound. The two take turns to go first, and
the cost is the median ratio of a round's wall times.
"""

import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import yieldledger as yl
from benchmarks.harness import YIELDLEDGER, print_table, timed
from benchmarks.stores import stores, use_store
from benchmarks.tables import write_dekads
from tests.fabric.support import running
from yieldledger_network.programs import Programs

ZONES = (1, 100)
"""Each has 40 years of dekads."""

Round = Callable[[yl.Workspace, Path, str, bool], tuple[float, float]]


def main(scratch: Path) -> None:
    tables = {zones * 40: write_dekads(scratch / f"{zones}.csv", zones) for zones in ZONES}
    header = ["store", "records", "job", "public", "encrypted", "cost"]
    with stores(scratch) as places:
        yl.init("statistics", folder := scratch / "embedded").close()
        print_table("Encryption on the embedded ledger", header, costs(folder, places, tables))
        if Programs.installed():
            with running(scratch / "network") as network:
                folder = network.folder / "statistics"
                print_table("Encryption on Fabric", header, costs(folder, places, tables))


def costs(folder: Path, places: dict[str, str], tables: dict[int, Path]) -> Iterator[list[object]]:
    for (kind, store), (records, table) in product(places.items(), tables.items()):
        with use_store(folder, f"{store}/{secrets.token_hex(4)}") as workspace:
            for way, measure, rounds in (("command", commands, 11), ("call", calls, 21)):
                for job, *figures in compare(workspace, table, measure, rounds):
                    yield [kind, f"{records:,}", f"`{job}` {way}", *figures]


def compare(
    workspace: yl.Workspace, table: Path, measure: Round, rounds: int
) -> Iterator[list[str]]:
    times: dict[bool, list[tuple[float, float]]] = {True: [], False: []}
    for turn in range(rounds):
        for public in (True, False) if turn % 2 else (False, True):
            times[public].append(measure(workspace, table, f"d{secrets.token_hex(6)}", public))
    for number, job in enumerate(("certify", "fetch")):
        clear, encrypted = ([pair[number] for pair in times[public]] for public in (True, False))
        cost = statistics.median(e / c for c, e in zip(clear, encrypted, strict=True)) - 1
        shown = (f"{statistics.median(each) * 1000:.1f} ms" for each in (clear, encrypted))
        yield [job, *shown, f"{cost:+.1%}"]


def commands(workspace: yl.Workspace, table: Path, name: str, public: bool) -> tuple[float, float]:
    folder, named = workspace.home.parent, ("--dataset", name)
    certified = timed(folder, YIELDLEDGER, "certify", table, *named, *["--public"] * public)
    fetched = timed(folder, YIELDLEDGER, "fetch", *named, "--out", "out.csv")
    return certified.seconds, fetched.seconds


def calls(workspace: yl.Workspace, table: Path, name: str, public: bool) -> tuple[float, float]:
    """In a process that has its imports and connections already, so that nothing hides the cost."""
    start = time.perf_counter()
    yl.certify(table, name, public=public, workspace=workspace)
    middle = time.perf_counter()
    yl.fetch(name, workspace=workspace)
    return middle - start, time.perf_counter() - middle
