"""Kill `encrypt` at work on what earlier releases stored, on each ledger and with each store.

The command is the real one. Once its store starts to change, SIGKILL comes after a random wait. A
kill counts only if something is still in the clear. After each, everything must read as it did
before, and the next run goes on from there. A workspace that is finished starts again from its
clear objects. Any loss, or any clear copy left at the end, raises.
"""

import json
import random
import secrets
import shutil
import signal
import subprocess
import time
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import polars as pl

import yieldledger as yl
from benchmarks.harness import HERE, YIELDLEDGER, print_table
from benchmarks.stores import stores, use_store
from tests.fabric.support import running
from tests.releases.old import old_environment
from tests.support import run
from yieldledger.runs.artifacts import load_forecast
from yieldledger.storage.stores import is_url
from yieldledger_chaincode.messages import Forecast
from yieldledger_network.programs import Programs

KILLS = 50
KILLS_A_WORKSPACE = 7
"""About so many waits fit in one migration."""
COUNTS = ("kills", "with some clear copies gone", "migrations finished")
HEADER = ["store", *COUNTS]


@dataclass(frozen=True)
class Release:
    """What a release left, and how it reads before any migration."""

    folders: list[Path]
    """Each member's. The first is the owner's, whose command is killed."""
    objects: dict[str, bytes]
    public: tuple[str, ...]
    """The parts of the store that are meant to stay in the clear."""
    reading: object

    @classmethod
    def read(cls, folders: list[Path], *public: str) -> "Release":
        with yl.Workspace.open(folders[0]) as owner:
            for name in ("millet", "soil"):  # The release itself fetched these files.
                assert yl.verify(folders[0] / f"{name}.csv", name, workspace=owner)
            store = Path(owner.config.store)
            release = cls(folders, files_in(store), ("/datasets/soil/", *public), everything(owner))
        shutil.rmtree(store)
        return release

    def put_back(self, store: str) -> yl.Workspace:
        owner, *_ = [use_store(folder, store) for folder in self.folders]
        for path, content in self.objects.items():
            owner.store(None).put(path, content)
        return owner


def main(scratch: Path) -> None:
    with stores(scratch) as places:
        fixtures = [unpacked(scratch / version) for version in ("0.1.0", "0.2.0")]
        print_table("Kills on the embedded ledger", HEADER, rows(fixtures, places))
        if not Programs.installed() or not (old := old_environment(scratch / "release")):
            print("\nFabric is skipped: it needs its programs, and the history of 0.2.0.")
            return
        folders = written_on_fabric(scratch, old, fixtures[-1].folders[0] / "millet.csv")
        with running(scratch / "network"):  # This upgrades it.
            print_table("Kills on Fabric", HEADER, rows([Release.read(folders)], places))


def unpacked(folder: Path) -> Release:
    with zipfile.ZipFile(HERE.parent / f"tests/releases/synthetic-{folder.name}.zip") as archive:
        archive.extractall(folder)
    return Release.read([folder], "/forecasts/")  # Its forecast is published.


def written_on_fabric(scratch: Path, old: dict[str, str], panel: Path) -> list[Path]:
    """Have 0.2.0 make a network, and store every kind of object. Two members dispute a record."""
    folders = [scratch / "network" / org for org in ("statistics", "research", "weather")]
    owner, named = folders[0], ("--dataset", "statistics/millet")
    slip = pl.when(zone="Kolda", year=2019).then(0.1).otherwise(1) * pl.col("yield_t_ha")
    pl.read_csv(panel).with_columns(yield_t_ha=slip).write_csv(first := scratch / "first.csv")
    run(scratch, "network", "up", env=old)
    try:
        run(owner, "certify", first, *named, "--synthetic", env=old)
        run(owner, "certify", panel, *named, "--reason", "A slipped decimal point", env=old)
        run(owner, "certify", panel.with_name("soil.csv"), "--dataset", "soil", "--public", env=old)
        for other in folders[1:]:
            record = "--zone", "Kolda", "--year", 2020, "--reason", f"Too high, says {other.name}"
            raised = json.loads(run(other, "dispute", *named, *record, "--json", env=old).stdout)
            answer = "--reject", "--reason", f"Checked for {other.name}"
            run(owner, "answer", raised["dispute"]["id"], *answer, env=old)
        run(owner, "train", *named, "--target", "yield_t_ha", "--model", "millet", env=old)
        run(owner, "forecast", "--model", "millet", "--year", 2024, "--out", "out.csv", env=old)
        for name in ("millet", "soil"):
            run(owner, "fetch", "--dataset", name, "--out", f"{name}.csv", env=old)
    finally:
        run(scratch, "network", "down", env=old)
    return folders


def rows(releases: list[Release], places: dict[str, str]) -> Iterator[list[object]]:
    for kind, store in places.items():
        chance, counts, longest = random.Random(0), Counter[str](), 0.0
        for release in cycle(releases):
            with release.put_back(f"{store}/{secrets.token_hex(4)}") as owner:
                longest = longest or working_time(owner) * 2 / KILLS_A_WORKSPACE
                while counts["kills"] < KILLS and killed(owner, chance.uniform(0, longest)):
                    assert everything(owner) == release.reading, "a kill lost something"
                    if not yl.status(owner).in_the_clear:
                        break
                    mine = {path for path in release.objects if path.startswith(owner.org)}
                    counts.update(COUNTS[: 1 if mine <= listing(owner) else 2])
                finish(release, owner)
            counts[COUNTS[2]] += 1
            if counts["kills"] == KILLS:
                break
        yield [kind, *(counts[name] for name in COUNTS)]


def at_work(owner: yl.Workspace) -> subprocess.Popen[bytes]:
    """Start the command, and return when it has changed the store, or ended."""
    before = listing(owner)
    command = subprocess.Popen(
        [YIELDLEDGER, "encrypt"], cwd=owner.home.parent, stdout=subprocess.DEVNULL
    )
    while command.poll() is None and listing(owner) == before:
        time.sleep(0.002)
    return command


def working_time(owner: yl.Workspace) -> float:
    """Let it run to its end. Return the time from its first change of the store to its last."""
    with at_work(owner) as command:
        start, first_seen = time.perf_counter(), dict[frozenset[str], float]()
        while command.poll() is None:
            first_seen.setdefault(listing(owner), time.perf_counter())
            time.sleep(0.002)
    assert command.returncode == 0, "the command failed by itself"
    return max(first_seen.values()) - start


def killed(owner: yl.Workspace, wait: float) -> bool:
    with at_work(owner) as command:
        time.sleep(wait)
        command.kill()
    assert command.returncode in (0, -signal.SIGKILL), "the command failed by itself"
    return command.returncode != 0


def finish(release: Release, owner: yl.Workspace) -> None:
    """Each member runs it. The owner does so again, for those that had announced no key."""
    for folder in (*release.folders, release.folders[0]):
        with yl.Workspace.open(folder) as member:
            yl.encrypt(workspace=member)
            assert yl.status(member).in_the_clear == []
    assert everything(owner) == release.reading, "the migration lost something"
    if is_url(owner.config.store):
        store, orgs = owner.store(None), {path.partition("/")[0] for path in release.objects}
        held = [store.get(f"{org}/{name}") for org in orgs for name in store.names(org)]
    else:
        held = list(files_in(Path(owner.config.store)).values())
    for path, content in release.objects.items():
        is_public = any(part in path for part in release.public)
        assert any(content in each for each in held) == is_public, f"{path} is in the clear"
    exported = yl.audit_export(owner.home.parent / "after.audit", workspace=owner)
    assert yl.audit_check(exported.file, checkpoint=exported.checkpoint)


def listing(owner: yl.Workspace) -> frozenset[str]:
    return frozenset(f"{owner.org}/{name}" for name in owner.store(None).names(owner.org))


def files_in(folder: Path) -> dict[str, bytes]:
    """Unlike a store's own listing, this has the drafts that a killed write leaves."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def everything(owner: yl.Workspace) -> object:
    """Every version, with its reasons and disputes, the model and the forecasts, as verified."""
    past = yl.history("millet", workspace=owner)
    assert all(each.text and each.answers[0].text for each in past.disputes)
    versions = [("soil", None), *(("millet", each.signature.height) for each in past.versions)]
    return (
        past,
        [yl.fetch(name, as_of=at, workspace=owner).frame.rows() for name, at in versions],
        yl.load_model(owner, "millet").files,
        [load_forecast(owner, entry) for entry in owner.ledger.view().all(Forecast)],
    )
