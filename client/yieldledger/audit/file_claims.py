"""Setting what a file says of itself against the entries that have its hash."""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from yieldledger.problems import Problem
from yieldledger.storage.files import reading
from yieldledger_chaincode.messages import Entry, Forecast

_TAG = re.compile(rb'<meta name="yieldledger-forecast" content="([0-9a-f]{64})"')
_BYTES_READ = 2**25


def opening(file: Path) -> bytes:
    """Return enough of a file to hold a report's tags or a forecast's rows."""
    with reading(file) as content:
        return content.read(_BYTES_READ)


def named_forecasts(report: bytes) -> list[str]:
    return [id.decode() for id in _TAG.findall(report)]


def misfiled_report(report: bytes, logged_for: Collection[str | None]) -> list[Problem]:
    named = (id for id in named_forecasts(report) if id not in logged_for)
    return [Problem.of("report-misfiled", id=id[:12]) for id in named]


def misfiled_forecast(content: bytes, forecast: Entry[Forecast]) -> list[Problem]:
    """Logging a forecast under another year would hide it from the list of its rivals."""
    with suppress(csv.Error):
        for row in csv.DictReader(content.decode(errors="replace").split("\n")[:-1]):
            if (year := row.get("year")) and year != str(forecast.body.year):
                return [Problem.of("forecast-misfiled", claimed=year, year=forecast.body.year)]
    return []
