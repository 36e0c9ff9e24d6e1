"""Setting what a file says of itself against the entry that has its hash."""

import csv
import re
from contextlib import suppress
from pathlib import Path

from yieldledger.storage.files import reading
from yieldledger_chaincode.messages import Entry, Forecast

_TAG = re.compile(rb'<meta name="yieldledger-forecast" content="([0-9a-f]{64})"')
_BYTES_READ = 2**25


def opening(file: Path) -> bytes:
    """Return enough of a file to hold a report's tag or a forecast's rows."""
    with reading(file) as content:
        return content.read(_BYTES_READ)


def named_forecast(report: bytes) -> str | None:
    match = _TAG.search(report)
    return match[1].decode() if match else None


def misfiled_report(report: bytes, forecast: Entry[Forecast] | None) -> list[str]:
    named = named_forecast(report)
    if named is None or (forecast and forecast.id == named):
        return []
    return [f"The report names forecast {named[:12]}, but wasn't logged as a report of it."]


def misfiled_forecast(content: bytes, forecast: Entry[Forecast]) -> list[str]:
    """Logging a forecast under another year would hide it from the list of its rivals."""
    with suppress(csv.Error):
        for row in csv.DictReader(content.decode(errors="replace").split("\n")[:-1]):
            if (year := row.get("year")) and year != str(forecast.body.year):
                return [f"The forecast is for {year}, but was logged for {forecast.body.year}."]
    return []
