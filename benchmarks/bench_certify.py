"""Certifying, verifying and reading back, beside a plain pandas script and DVC."""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import HERE, PYTHON, YIELDLEDGER, Timing, called, median, print_table, timed
from benchmarks.tables import write_dekads, write_stations

ROUNDS = {5: 3, 250: 3, 2500: 1}
"""How often each number of zones is timed."""

PLAIN = (PYTHON, HERE / "baselines" / "plain_certify.py")


def main(scratch: Path) -> None:
    os.environ["DVC_NO_ANALYTICS"] = "1"
    header = [
        "records",
        "job",
        "command",
        "Python call",
        "plain script",
        "speed-up",
        "memory",
        "DVC",
    ]
    rows = (row for zones in ROUNDS for row in compare(scratch, zones, write_dekads))
    print_table("Private datasets on the embedded ledger", header, rows)
    rows = compare(scratch, 250, write_stations)
    print_table("A file in order of date, with gaps, accents and Windows line ends", header, rows)


def compare(
    scratch: Path, zones: int, write: Callable[[Path, int], Path]
) -> Iterator[list[object]]:
    table = write(scratch / "table.csv", zones)
    season = write_dekads(scratch / "season.csv", zones, [2021])
    rounds = defaultdict(list)
    for _ in range(ROUNDS[zones]):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            for job, way, timing in one_round(Path(folder), table, season):
                rounds[job, way].append(timing)
    best = {key: median(timings) for key, timings in rounds.items()}
    for job in dict.fromkeys(job for job, _ in best):
        ours, call, plain, dvc = (best.get((job, way)) for way in ("ours", "api", "plain", "dvc"))
        ratio = plain and f"{plain.seconds / ours.seconds:.1f}x"
        memory = plain and f"{ours.megabytes / plain.megabytes:.0%}"
        cells = (ours, call, plain, ratio, memory, dvc)
        yield [f"{zones * 40:,}", job, *(cell or "" for cell in cells)]


def one_round(folder: Path, table: Path, season: Path) -> Iterator[tuple[str, str, Timing]]:
    def ours(*arguments: object) -> Timing:
        return timed(folder, YIELDLEDGER, *arguments, "--dataset", "weather")

    def api(function: str, *files: Path) -> Timing:
        return called(folder, f"yl.{function}{(*map(str, files), 'by-api')}")

    timed(folder, YIELDLEDGER, "init", "--org", "weather")
    for job in ("certify", "verify"):
        yield job, "ours", ours(job, table)
        yield job, "api", api(job, table)
        yield job, "plain", timed(folder, *PLAIN, job, table, "plain.db")
    yield "fetch", "ours", ours("fetch", "--out", "fetched.csv")
    yield "fetch", "api", api("fetch")
    yield "certify one more year", "ours", ours("certify", season)
    yield "certify one more year", "api", api("certify", season)

    if shutil.which("dvc"):
        shutil.copy(table, folder)
        timed(folder, "dvc", "init", "--no-scm")
        yield "certify", "dvc", timed(folder, "dvc", "add", table.name)
        (folder / table.name).touch()  # Or DVC trusts the file's date and reads nothing.
        yield "verify", "dvc", timed(folder, "dvc", "status", "--quiet")
