"""NASA POWER: daily weather at a point inside each zone."""

import re
from collections import defaultdict
from functools import partial
from urllib.parse import urlencode

import polars as pl
from msgspec.structs import replace

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.reading import ReadOptions
from yieldledger.records.description import Origin
from yieldledger.records.zones import zone_key
from yieldledger.sources.base import Extract, Job, number, stalled, today
from yieldledger.sources.download import Download
from yieldledger.sources.geoboundaries import shapes

_API = "https://power.larc.nasa.gov/api/temporal/daily/point"
_PARAMETERS = {
    "T2M_MAX": "tmax_c",
    "T2M_MIN": "tmin_c",
    "PRECTOTCORR": "precipitation_mm",
    "ALLSKY_SFC_SW_DWN": "radiation_mj_m2_day",
}
_PRODUCER = "NASA Langley Research Center's POWER project"
_LICENCE = "free to use, with a citation"
_CELL_DEGREES = (0.625, 0.5)
_FIRST_YEAR = 1981
_YEARS_AGAIN = 3
"""Enough to see quick figures made final, and to notice that a history has been restated."""
_STALLED_DAYS = 30


def power(job: Job) -> list[Extract]:
    """Ask once for each grid cell, since a client that asks twice may be blocked."""
    request = replace(job.request, level=job.request.level or 2)
    outlines = shapes(job.web, job.country, request.level or 2)
    cells = defaultdict(list)
    for unit, point in sorted(outlines.points.items(), key=lambda one: one[0].name):
        cell = tuple(round(at / size) for at, size in zip(point, _CELL_DEGREES, strict=True))
        cells[cell].append((unit.name, point))
    held = job.held.names if job.held and not job.whole else {}
    last = job.held.frame.select(pl.max("year")).item() if job.held and held else None
    since = max(last - _YEARS_AGAIN, _FIRST_YEAR) if last else _FIRST_YEAR
    frames, origins = [], []
    for zones in track(cells.values(), Problem.of("asking-power")):
        first = since if all(zone_key(name) in held for name, _ in zones) else _FIRST_YEAR
        point = zones[0][1]
        days, origin = job.web.fetch_part(_address(point, first), partial(_read, point))
        frames += [days.select(pl.lit(name).alias("zone"), pl.all()) for name, _ in zones]
        origins.append(origin)
    frame = pl.concat(frames)
    options = ReadOptions(units={"radiation_mj_m2_day": "MJ/m2/day"})
    notes = stalled(frame, "NASA POWER", _STALLED_DAYS)
    return [Extract(request, frame, [*origins, outlines.origin], options, since=since, notes=notes)]


def _address(point: tuple[float, float], first_year: int) -> str:
    query = {
        "parameters": ",".join(_PARAMETERS),
        "community": "AG",  # The units depend on it.
        "longitude": f"{point[0]:.4f}",
        "latitude": f"{point[1]:.4f}",
        "start": f"{first_year}0101",
        "end": f"{today():%Y%m%d}",
        "format": "CSV",
    }
    return f"{_API}?{urlencode(query, safe=',')}"


def _read(point: tuple[float, float], file: Download) -> tuple[pl.DataFrame, Origin]:
    header = re.match(rb"(?s).*?-END HEADER-\s*", file.content)
    place = header and re.search(
        rb"(?i)latitude +(-?\d+\.?\d*) +longitude +(-?\d+\.?\d*)", header[0]
    )
    if place and max(abs(float(place[2]) - point[0]), abs(float(place[1]) - point[1])) > 1:
        found = f"{float(place[1])}, {float(place[2])}"
        raise InputError("another-place", address=file.address, found=found)
    skip = header.end() if header else 0
    rows = file.csv("YEAR", *_PARAMETERS, optional=("DOY", "MO", "DY"), skip=skip)
    parts, form = (["DOY"], "%Y %j") if "DOY" in rows else (["MO", "DY"], "%Y %m %d")
    day = pl.concat_str("YEAR", *parts, separator=" ").str.to_date(form).alias("date")
    rows = file.typed(rows, day, *map(number, _PARAMETERS))
    if lacking := [name for name in _PARAMETERS if not rows[name].count()]:
        raise InputError("reply-lacks", address=file.address, names=lacking)
    days = rows.filter(pl.any_horizontal(pl.col(*_PARAMETERS).is_not_null()))
    return days.select("date", *_PARAMETERS).rename(_PARAMETERS), file.origin(_PRODUCER, _LICENCE)
