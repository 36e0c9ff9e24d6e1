"""A season's commands and their Python calls, on panels of three sizes and on both ledgers."""

import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import yieldledger as yl
import yieldledger_ml as ml
from benchmarks.harness import YIELDLEDGER, print_table, timed
from benchmarks.tables import write_panel
from yieldledger_network import control
from yieldledger_network.programs import Programs

ZONES = (10, 50, 500)
YIELD, YEAR = "yield_t_ha", 2024


def jobs(name: str, file: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield each command, which works on `name`, and a call that does the same on a twin."""
    twin, data, model = f"{name}-twin", f"--dataset {name}", f"--model {name} --year {YEAR}"
    record = f"{data} --zone z1 --year 2010"
    yield f"certify {file} {data}", lambda: yl.certify(file, twin)
    yield f"verify {file} {data}", lambda: yl.verify(file, twin)
    yield f"fetch {data} --out a.csv", lambda: yl.fetch(twin, out="b.csv")
    yield f"history {data}", lambda: yl.history(twin)
    yield f"describe {data}", lambda: ml.describe(twin)
    yield f"evaluate {data} --target {YIELD}", lambda: ml.evaluate(twin, YIELD)
    yield f"train {data} --target {YIELD} --model {name}", lambda: ml.train(twin, YIELD, twin)
    # At another level, or the twin's file would have the same bytes, and be published already.
    yield f"forecast {model} --out a.csv", lambda: ml.forecast(twin, YEAR, out="b.csv", level=0.9)
    yield f"report {model} --out a.html", lambda: ml.report(twin, YEAR, "b.html")
    yield "publish a.csv", lambda: yl.publish("b.csv")
    yield "trace a.html", lambda: yl.trace("b.html")
    yield f"impact {record}", lambda: yl.impact(dataset=twin, zone="z1", year=2010)
    yield f"disclose {record} --out a.json", lambda: yl.disclose(twin, "z1", 2010, "b.json")
    yield f"dispute {record} --reason low", lambda: yl.dispute(twin, "z1", 2010, "low")
    yield f"withdraw {record} --reason lost", lambda: yl.withdraw(twin, "lost", zones=["z1"])
    yield "audit export --out a.audit", lambda: yl.audit_export("b.audit")
    yield "audit check a.audit", lambda: yl.audit_check("b.audit")
    yield f"backup --out {name}.backup", lambda: yl.backup(f"{twin}.backup")


def main(scratch: Path) -> None:
    header = ["command", *(f"{zones} zones: command; call" for zones in ZONES)]
    embedded = yl.init("statistics", scratch / "embedded").home.parent
    print_table("Every command, on the embedded ledger", header, measure(embedded))
    if Programs.installed():
        folder = control.up(scratch / "network").workspaces["statistics"]
        try:
            print_table("Every command, on Fabric", header, measure(folder))
        finally:
            control.down(scratch / "network")


def measure(folder: Path) -> Iterator[list[str]]:
    """A call's time leaves out imports, which a program pays once."""
    for package in (yl, ml):
        for function in package.__all__:
            getattr(package, function)
    rows: dict[str, list[str]] = {}
    for zones in ZONES:
        for command, call in jobs(f"panel-{zones}", write_panel(folder / "panel.csv", zones)):
            words = command.split()
            whole = timed(folder, YIELDLEDGER, *words)
            with chdir(folder):
                start = time.perf_counter()
                call()
            name = " ".join(words[: 2 if words[0] == "audit" else 1])
            rows.setdefault(name, []).append(f"{whole}; {time.perf_counter() - start:.2f} s")
    return ([f"`{name}`", *cells] for name, cells in rows.items())
