"""One institution's share of a continental deployment: 200 zones of daily weather."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import yieldledger
from benchmarks.harness import YIELDLEDGER, print_table, timed
from benchmarks.tables import write_days

ZONES, DEKADS = 200, 36
NEW_YEAR = date(2021, 1, 1)


def main(scratch: Path) -> None:
    print_table(
        f"{ZONES} zones of daily weather", ["job", "cost", "ledger", "store"], rows(scratch)
    )


def rows(scratch: Path) -> Iterator[list[object]]:
    workspace = yieldledger.init("weather", scratch)

    def row(job: str, *arguments: object) -> list[object]:
        timing = timed(scratch, YIELDLEDGER, *arguments, "--dataset", "daily")
        ledger = (workspace.home / "ledger.db").stat().st_size
        store = sum(path.stat().st_size for path in workspace.home.glob("store/**/objects/*"))
        return [job, timing, f"{ledger / 1e6:.2f} MB", f"{store / 1e6:.1f} MB"]

    def dekad(number: int) -> Path:
        first = NEW_YEAR + timedelta(10 * number)
        return write_days(scratch / "dekad.csv", ZONES, first, first + timedelta(9))

    archive = write_days(scratch / "archive.csv", ZONES, date(2001, 1, 1), date(2020, 12, 31))
    yield row("certify twenty years at once", "certify", archive)
    yield row("fetch them", "fetch", "--out", "all.csv")
    yield row("certify a year's first dekad", "certify", dekad(0))
    for number in range(1, DEKADS - 1):
        yieldledger.certify(dekad(number), "daily", workspace=workspace)
    yield row("certify its last dekad", "certify", dekad(DEKADS - 1))
    yield row("fetch that year", "fetch", "--first-year", NEW_YEAR.year, "--out", "year.csv")
