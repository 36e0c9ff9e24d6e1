"""Kill `certify` and `train` at seeded random moments, and check that nothing is lost or halved.

Each victim is forked from a process that has its libraries loaded, so that no kill is spent on
imports. Half of the kills fall anywhere in the job, and half after its first write to the store.
"""

import multiprocessing
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import polars as pl

import yieldledger
from benchmarks.harness import print_table
from yieldledger import Workspace
from yieldledger.runs import artifacts as runs
from yieldledger_chaincode.messages import PAGE_RECORDS, Model, Version

ZONES = 2 * PAGE_RECORDS + 1
"""Three pages, so that a kill can fall between them."""
OUTCOMES = ("had not written", "was writing: absent, and a rerun completed it", "whole")

Job = Callable[[Path, int], None]


def main(scratch: Path) -> None:
    from yieldledger_network import local
    from yieldledger_network.programs import Programs

    def rows(ledger: str, workspace: Workspace, certifies: int, trains: int) -> list[list[object]]:
        counts = storm(workspace, certifies, trains)
        return [[ledger, job, c.total(), *(c[o] for o in OUTCOMES)] for job, c in counts.items()]

    header = ["ledger", "job", "kills", *OUTCOMES]
    embedded = yieldledger.init("statistics", scratch / "embedded")
    print_table("After a kill", header, rows("embedded", embedded, 150, 50))
    if Programs.installed():
        folder = local.up(scratch / "network").workspaces["statistics"]
        try:
            print_table("After a kill", header, rows("Fabric", Workspace.open(folder), 40, 10))
        finally:
            local.down(scratch / "network")


def storm(workspace: Workspace, certifies: int, trains: int) -> dict[str, Counter[str]]:
    """Count what the kills left. Any lost or partial write, or a failed audit, raises."""
    from tests import synthetic

    home = workspace.home
    panel = synthetic.senegal(years=6).select("zone", "year", "yield_t_ha").drop_nulls()
    yieldledger.certify(panel, "panel", workspace=workspace)
    counts = {
        "certify": kill_often(home, certify, batch_is_there, certifies),
        "train": kill_often(home, train, model_is_there, trains),
    }
    exported = yieldledger.audit_export(home.parent / "ledger.audit", workspace=workspace)
    assert yieldledger.audit_check(exported.file, checkpoint=exported.checkpoint)
    return counts


def kill_often(home: Path, job: Job, is_there: Callable[[Path, int], bool], kills: int) -> Counter:
    chance, counts, turn = random.Random(7), Counter(), 0
    (whole, writing), completed = timed(home, job, turn), [turn]
    while counts.total() < kills:
        turn += 1
        aimed = turn % 2 == 0
        victim, news = start(home, job, turn)
        said = [news.recv() for _ in range(2 if aimed else 1)]
        victim.join(chance.uniform(0, writing if aimed else whole))
        victim.kill()
        victim.join()
        assert victim.exitcode in (0, -9), "the job failed by itself"
        said += drained(news)
        there = is_there(home, turn)
        assert there or "done" not in said, "an acknowledged write is missing"
        if victim.exitcode:
            counts[OUTCOMES[2 if there else "writing" in said]] += 1
        if "writing" in said and not there:
            whole, writing = timed(home, job, turn)  # The same command must finish the job.
        if "writing" in said:
            completed.append(turn)
    assert all(is_there(home, turn) for turn in completed), "a completed write is missing"
    return counts


def certify(home: Path, turn: int) -> None:
    yieldledger.certify(batch(turn), f"crash-{turn // 3}", workspace=Workspace(home))


def batch(turn: int) -> pl.DataFrame:
    numbers = pl.int_range(ZONES, eager=True)
    zones = "zone " + numbers.cast(pl.String)
    return pl.DataFrame({"zone": zones, "year": 2000 + turn % 3, "rain_mm": numbers + turn / 8})


def batch_is_there(home: Path, turn: int) -> bool:
    workspace, name = Workspace(home), f"crash-{turn // 3}"
    if workspace.ledger.view().latest(Version, workspace.own(name)) is None:
        return False
    found = yieldledger.fetch(name, workspace=workspace).frame.filter(year=2000 + turn % 3)
    expected = batch(turn)["rain_mm"].to_list()
    assert sorted(found["rain_mm"]) in ([], expected), "a batch is half there"
    return not found.is_empty()


def train(home: Path, turn: int) -> None:
    from yieldledger_ml import Settings, train

    train(
        "panel", "yield_t_ha", f"m{turn}", settings=Settings(seed=turn), workspace=Workspace(home)
    )


def model_is_there(home: Path, turn: int) -> bool:
    workspace = Workspace(home)
    logged = workspace.ledger.view().latest(Model, workspace.own(f"m{turn}"))
    return logged is not None and bool(runs.model_files(workspace, logged))


def timed(home: Path, job: Job, turn: int) -> tuple[float, float]:
    """Run a job to its end. Return how long it took, and how long from its first write."""
    process, news = start(home, job, turn)
    moments = {word: time.perf_counter() for word in iter(lambda: next_word(news), None)}
    process.join()
    assert process.exitcode == 0, "the job failed by itself"
    end = time.perf_counter()
    return end - moments["started"], end - moments.get("writing", moments["started"])


def start(home: Path, job: Job, turn: int) -> tuple[multiprocessing.Process, Connection]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["yieldledger.datasets.certify", "yieldledger_ml.training"])
    news, reporter = context.Pipe(duplex=False)
    process = context.Process(target=reported, args=(job, home, turn, reporter))
    process.start()
    reporter.close()
    return process, news


def reported(job: Job, home: Path, turn: int, reporter: Connection) -> None:
    words = ["writing"]

    def watch(event: str, arguments: tuple) -> None:
        if words and event == "os.mkdir" and "store" in Path(arguments[0]).parts:
            reporter.send(words.pop())

    sys.addaudithook(watch)
    reporter.send("started")
    job(home, turn)
    reporter.send("done")


def next_word(news: Connection) -> str | None:
    try:
        return news.recv()
    except EOFError:
        return None


def drained(news: Connection) -> list[str]:
    return list(iter(lambda: next_word(news), None))
