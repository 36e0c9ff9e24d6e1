"""What four members gain by training together, and that faults among them spoil nothing.

Each panel is split by region, and each member in turn is the one with five years of statistics.
It federates with its last five harvests before the last test year. Each test year is then forecast
from the five harvests before it, so nothing older of that member's is ever seen.
"""

import json
import socket
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

import yieldledger
import yieldledger_ml
from benchmarks.harness import PYTHON, YIELDLEDGER, print_table
from benchmarks.panels import FOLDER, TARGET, TEST_YEARS
from yieldledger import Identity, ReadOptions, Workspace
from yieldledger.ledger.members import AddMember
from yieldledger_chaincode.messages import Federation, Participation, Target
from yieldledger_ml.data.assembly import assemble
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.task import Task
from yieldledger_ml.evaluation.walk import walk
from yieldledger_ml.federation.member import plan_of
from yieldledger_ml.forecasters.federated import Federated
from yieldledger_ml.forecasters.hierarchical import HIERARCHICAL

REGIONS = {
    "us_maize_counties": {
        "east": "IL|IN|OH|MI|PA",
        "north": "IA|MN|WI|MO",
        "plains": "NE|KS|SD|CO|OK|TX",
        "south": "KY|TN|MS|LA|SC|AR|GA|AL|NC",
    },
    "argentina_wheat": {
        "buenos-aires": "buenos aires",
        "litoral": "santa fe|entre rios",
        "cordoba": "cordoba",
        "la-pampa": "la pampa",
    },
    "germany_silage_maize": {
        "north": "DE(01|03|12|13)",
        "west": "DE(05|06|07|10)",
        "south": "DE(08|09)",
        "east": "DE(14|15|16)",
    },
}
"""How each member's zones' names start."""
UNSEEN = ("australia_argentina_wheat", "burkina_millet", "nigeria_maize", "nigeria_millet")
"""These are split in the order of their zones' names, and only reported."""
SHORT_YEARS, LEAST_GAIN, TOLERANCE = 5, 0.05, 0.02
YIELD, YEAR = TARGET[1], pl.col("year")

KILLED_AFTER_SHARING_KEYS = """
import os, signal
from yieldledger.cli.main import main
from yieldledger_ml.federation.plan import Plan

Plan.update = lambda *given: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@dataclass(frozen=True)
class Ratios:
    """A member's RMSE with the federation, over another."""

    short: float
    """Over its own alone, with five harvests."""
    growing: float
    """The same, where the five grow by one with each test year."""
    long: float
    """The same with its whole history, while the next member is the short one."""
    pooled: float
    """Of `federated` in all zones, over that of the same model learnt from one table of all."""
    widened: float
    """The same, where that table's year effects are widened as each member's are."""
    undivided: float
    """What `hierarchical` gains with five harvests if the others hand their rows over instead."""


def main(scratch: Path) -> None:
    if not all((FOLDER / f"{name}.csv").is_file() for name in (*REGIONS, *UNSEEN)):
        print("\nSkipped: set YIELDLEDGER_PANELS to a folder with the panels of docs/accuracy.md.")
        return
    found = table("RMSE with the federation, over that alone or pooled", REGIONS, scratch)
    table("The same on panels that no setting was tuned on", UNSEEN, scratch)
    misses = [
        f"{member}: {what} is {ratio:.3f}"
        for member, one in found.items()
        for what, ratio in [
            ("with five harvests", one.short),
            ("with its whole history", one.long),
            ("against pooled rows", one.pooled),
        ]
        if ratio > 1 + TOLERANCE
    ]
    if (mean := np.mean([one.short for one in found.values()])) > 1 - LEAST_GAIN:
        misses.append(f"the mean with five harvests is {mean:.3f}")
    if misses := misses + faults(scratch / "faults"):
        raise SystemExit("\n".join(["Missed:", *misses]))


def table(title: str, names: Iterable[str], scratch: Path) -> dict[str, Ratios]:
    found: dict[str, Ratios] = {}

    def rows():
        for name in names:
            for org, ratios in measure(name, consortium(scratch / name, split(name))):
                found[f"{name}, {org}"] = ratios
                yield [name, org, *(f"{ratio:.3f}" for ratio in vars(ratios).values())]
        means = np.mean([[*vars(one).values()] for one in found.values()], 0)
        yield ["mean", "", *(f"{ratio:.3f}" for ratio in means)]

    header = ["panel", "member", "five harvests", "five and growing", "whole history", "pooled"]
    print_table(title, [*header, "pooled, widened", "undivided"], rows())
    return found


def split(name: str) -> dict[str, pl.DataFrame]:
    panel = pl.read_csv(FOLDER / f"{name}.csv", infer_schema_length=None)
    if name in UNSEEN:
        quarters = np.array_split(panel["zone"].unique().sort().to_list(), 4)
        return {
            f"quarter-{number}": panel.filter(pl.col("zone").is_in(zones.tolist()))
            for number, zones in enumerate(quarters, 1)
        }
    parts = {
        org: panel.filter(pl.col("zone").str.contains(f"^({start})"))
        for org, start in REGIONS[name].items()
    }
    assert sum(map(len, parts.values())) == len(panel)
    return parts


def consortium(folder: Path, frames: Mapping[str, pl.DataFrame]) -> dict[str, Workspace]:
    """Each member certifies its frame as `whole`, in a store of its own."""
    members: dict[str, Workspace] = {}
    for org, frame in frames.items():
        founder = next(iter(members.values()), None)
        store, join = str(folder / org / "store"), founder and founder.home.parent
        members[org] = own = yieldledger.init(org, folder / org, store=store, join=join)
        if founder:
            member = AddMember(org, Identity.load(own.authority_file).pem.decode(), True)
            founder.ledger.change_membership(member, Identity.load(founder.authority_file))
        yieldledger.certify(frame, "whole", workspace=own)
    return members


def measure(name: str, members: Mapping[str, Workspace]):
    orgs, frames = [*members], split(name)
    harvests = pl.concat(frames.values()).drop_nulls(YIELD)["year"].unique().sort()
    years = harvests.tail(TEST_YEARS[name]).to_list()
    for org, frame in frames.items():
        for year in years:
            yieldledger.certify(window(frame, year), f"to-{year}", workspace=members[org])
        growing = frame.filter(years[0] - SHORT_YEARS <= YEAR)
        yieldledger.certify(growing, "growing", workspace=members[org])
    shorts = {org: dict.fromkeys(orgs, "whole") | {org: f"to-{years[-1]}"} for org in orgs}
    federations = {
        org: federate(members, f"short-{org}", shorts[org])[0]["federation"] for org in orgs
    }
    for org, following in zip(orgs, [*orgs[1:], orgs[0]], strict=True):
        own, federation = members[org], federations[org]
        ratios = Ratios(
            ratio(own, federation, {f"to-{year}": 1 for year in years}),
            ratio(own, federation, {"growing": len(years)}),
            ratio(own, federations[following], {"whole": len(years)}),
            *against_pooled(own, federation, frames | {org: window(frames[org], years[-1])}, years),
            undivided(frames, org, years),
        )
        yield org, ratios


def ratio(own: Workspace, name: str, test_years: Mapping[str, int]) -> float:
    """One evaluation gives the pool with the federation, and another gives it without."""
    errors = []
    stored = yieldledger.load_federation(name, own)
    for is_federated in (True, False):
        file, squares = own.home.parent / "predictions.csv", []
        for dataset, years in test_years.items():
            target = Target(own.qualify(dataset), YIELD)  # Each is a part of the same series.
            federation = replace(stored, target=target) if is_federated else None
            options = {"test_years": years, "federation": federation, "predictions": file}
            yieldledger_ml.evaluate(dataset, YIELD, workspace=own, **options)
            rows = pl.read_csv(file)
            squares += ((rows["forecast"] - rows["observed"]) ** 2).drop_nulls().to_list()
        errors.append(np.sqrt(np.mean(squares)))
    return errors[0] / errors[1]


def against_pooled(
    own: Workspace, name: str, frames: Mapping[str, pl.DataFrame], years: list[int]
) -> list[float]:
    """Learn the shared model again from one table of all rows, and score both in every zone."""
    stored, view = yieldledger.load_federation(name, own), own.ledger.view()
    joined = [view.get(Participation, id) for id in stored.round.body.participations]
    plan = plan_of(view.get(Federation, stored.round.body.federation), joined)
    plans = (replace(plan, cut_offs=years, members=members) for members in (1, plan.members))
    rows = panel_of(*frames.values())
    pooled = [one.result(one.update(rows)) for one in plans]
    panels, errors = [panel_of(frame) for frame in frames.values()], []
    for shared in (stored.content, *pooled):
        folds = (
            fold
            for panel in panels
            for fold in walk(
                panel,
                [y for y in years if y >= panel.first_year + SHORT_YEARS],
                Federated(shared=shared),
            )
        )
        errors.append(rmse(pl.concat(fold.rows for fold in folds)))
    return [errors[0] / one for one in errors[1:]]


def window(frame: pl.DataFrame, year: int) -> pl.DataFrame:
    return frame.filter(YEAR.is_between(year - SHORT_YEARS, year))


def panel_of(*frames: pl.DataFrame) -> Panel:
    [reading] = yieldledger.read(pl.concat(frames), ReadOptions(), lambda part: None)
    return assemble({"all/rows": reading.table}, Task(YIELD))[0]


def undivided(frames: Mapping[str, pl.DataFrame], org: str, years: list[int]) -> float:
    others, errors = [frame for other, frame in frames.items() if other != org], []
    for besides in (others, []):
        folds = []
        for year in years:
            own = window(frames[org], year)
            [fold] = walk(panel_of(own, *besides), [year], HIERARCHICAL, map)
            folds.append(fold.rows.filter(pl.col("name").is_in(own["zone"].to_list())))
        errors.append(rmse(pl.concat(folds)))
    return errors[0] / errors[1]


def rmse(rows: pl.DataFrame) -> float:
    return ((rows["stack"] - rows["observed"]) ** 2).mean() ** 0.5


def federate(
    members: Mapping[str, Workspace],
    name: str,
    datasets: Mapping[str, str],
    killed: str | None = None,
    timeout: int = 600,
) -> tuple[dict, dict[str, int]]:
    """Run each member's command in a process of its own. Return the result, and the exit codes."""
    first, *others = members
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with ExitStack() as stack:

        def start(org: str, *arguments: str) -> subprocess.Popen:
            program = [PYTHON, "-c", KILLED_AFTER_SHARING_KEYS] if org == killed else [YIELDLEDGER]
            options = ["--dataset", datasets[org], *TARGET, "--address", address, "--json"]
            options.append("--allow-difference")  # The same members federate again and again.
            process = subprocess.Popen(
                [*program, "federate", *arguments, *options],
                cwd=members[org].home.parent,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        invited = [f"--with={org}" for org in others]
        processes = {first: start(first, "propose", name, *invited, f"--timeout={timeout}")}
        processes[first].stderr.readline()  # It is open.
        processes |= {org: start(org, "join", f"{first}/{name}") for org in others}
        said = {org: process.communicate() for org, process in processes.items()}
    if processes[first].returncode:
        raise SystemExit(f"The federation {name} failed:\n{said}")
    return json.loads(said[first][0]), {org: one.returncode for org, one in processes.items()}


def faults(folder: Path) -> list[str]:
    """Of five members, one is killed in mid-round, and one has an altered store."""
    frames = split("argentina_wheat")
    litoral, santa_fe = frames.pop("litoral"), pl.col("zone").str.starts_with("santa fe")
    frames |= {"santa-fe": litoral.filter(santa_fe), "entre-rios": litoral.filter(~santa_fe)}
    members = consortium(folder, frames)
    stored = (one for one in (folder / "entre-rios/store").rglob("*") if one.is_file())
    cells = max(stored, key=lambda file: file.stat().st_size)
    cells.write_bytes(cells.read_bytes()[::-1])
    done, codes = federate(members, "faults", dict.fromkeys(members, "whole"), "santa-fe", 30)
    causes = {one["org"]: one["cause"] for one in done["absent"]}
    rows = [[org, code, causes.get(org, "in the sum")] for org, code in codes.items()]
    print_table("Faults", ["member", "exit code", "on the ledger"], rows)
    named = causes == {"santa-fe": "dropped", "entre-rios": "unverified"}
    finished = all(codes[org] == 0 for org in members.keys() - causes.keys())
    return [] if named and finished else ["the faults were not named, or stopped the others"]
