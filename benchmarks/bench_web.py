"""How soon the browser app's pages answer, on a synthetic workspace of 100,000 records."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psutil
import requests

import yieldledger
from benchmarks.harness import PYTHON, print_table

_VISITS = 5
_PAGES = {
    "Datasets": "",
    "Figures and chart": "datasets/statistics/millet",
    "One zone": "datasets/statistics/millet?zone=Zone+7",
    "Page 2,000 of the figures": "datasets/statistics/millet?page=2000",
    "History": "datasets/statistics/millet/history",
    "Readers": "datasets/statistics/millet/readers",
    "Backup and members": "workspace",
}


def main(folder: Path) -> None:
    zones = pl.DataFrame({"zone": [f"Zone {number}" for number in range(2500)]})
    frame = zones.join(pl.DataFrame({"year": range(1981, 2021)}), how="cross")
    frame = frame.with_columns(yield_t_ha=1 + pl.int_range(pl.len()).hash(1) % 1000 / 1000)
    yieldledger.certify(frame, "millet", workspace=yieldledger.init("statistics", folder))
    with _served(folder) as address:
        rows = ([name, *_visits(address + path)] for name, path in _PAGES.items())
        header = ["page", "first answer", "whole, the first time", "later", "its CPU time"]
        print_table("Pages on 100,000 records", header, rows)
        print_table("A dropped file", ["step", "time"], _upload(address, _fifty_megabytes(zones)))
    with _served(folder, "--public") as address, ThreadPoolExecutor(100) as pool:
        answers = list(pool.map(_get, [address] * 500))
        errors, slowest = sum(status != 200 for status, _ in answers), max(s for _, s in answers)
        row = [errors, _ms(statistics.median(seconds for _, seconds in answers)), _ms(slowest)]
        print_table("100 readers at once, 500 pages", ["errors", "median", "slowest"], [row])


@contextmanager
def _served(folder: Path, *options: str) -> Iterator[str]:
    command = [str(PYTHON), "-m", "yieldledger", "serve", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def _get(address: str) -> tuple[int, float]:
    start = time.perf_counter()
    return requests.get(address).status_code, time.perf_counter() - start


def _visits(address: str) -> list[str]:
    """A page that needs long work first answers 202, with its progress."""
    start = time.perf_counter()
    status, first = _get(address)
    while status == 202:
        status, _ = _get(address)
    assert status == 200, status
    whole = time.perf_counter() - start
    before = _server_seconds()
    later = statistics.median(_get(address)[1] for _ in range(_VISITS))
    return [*map(_ms, (first, whole, later, (_server_seconds() - before) / _VISITS))]


def _server_seconds() -> float:
    """Unlike the clock, this doesn't grow when the machine is busy with other work."""
    return float(sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children()))


def _fifty_megabytes(zones: pl.DataFrame) -> bytes:
    days = pl.select(date=pl.date_range(pl.date(2001, 1, 1), pl.date(2020, 12, 31)))
    frame = zones.head(238).join(days, how="cross")
    frame = frame.with_columns(rain_mm=pl.int_range(pl.len()).hash(1) % 400 / 10)
    return frame.write_csv().encode()


def _upload(address: str, content: bytes) -> Iterator[list[str]]:
    start, sent = time.perf_counter(), {"file": ("rain.csv", content)}
    answer = requests.post(
        f"{address}certify", {"dataset": "rain"}, files=sent, allow_redirects=False
    )
    yield [f"Sending {len(content) / 1e6:.0f} MB", _ms(time.perf_counter() - start)]
    assert answer.next and answer.next.url  # noqa: PT018
    steps = ["Its progress page", "Its preview", "Its preview again", "CPU time of that"]
    yield from map(list, zip(steps, _visits(answer.next.url), strict=True))


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms"
