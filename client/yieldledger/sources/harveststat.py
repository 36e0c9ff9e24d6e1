"""HarvestStat Africa: yields, areas and production by zone, and each crop's calendar."""

import re

import polars as pl
from msgspec.structs import replace

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import ReadOptions
from yieldledger.records.description import Origin
from yieldledger.records.vocabulary import crops_in, label_key, slug
from yieldledger.records.zones import zone_key
from yieldledger.sources.base import Extract, Job, Request, number
from yieldledger.sources.download import AbsentError, Download

RELEASE = "v1.2"
TARGET = "yield_t_ha"

_REPOSITORY = "https://raw.githubusercontent.com/HarvestStat/HarvestStat-Africa"
_PRODUCER = "HarvestStat Africa (Lee, Anderson and others, 2025), from national statistics"
_FIGURES = ("area", "production", "yield")
_KEYS = ("country_code", "admin_1", "admin_2", "product", "season_name", "crop_production_system")
_TIMES = ("harvest_year", "planting_month", "harvest_month")
_FLAGS = {"1": "outlier", "2": "low variance"}
_RECORD = ("zone", "year")


def harveststat(job: Job) -> list[Extract]:
    """One extract for the crop that was asked for, or else one for every crop."""
    request = replace(job.request, release=job.request.release or RELEASE)
    if not re.fullmatch(r"v\d+(\.\d+)*", tag := request.release or ""):
        raise InputError("bad-release", release=tag, example=RELEASE)
    file = job.web.fetch(f"{_REPOSITORY}/{tag}/public/hvstat_africa_data_{tag}.csv")
    rows = file.csv(*_KEYS, *_TIMES, optional=(*_FIGURES, "qc_flag", "indicator", "value"))
    rows = rows.filter(country_code=job.country.iso2)
    if rows.is_empty():
        raise AbsentError("source-lacks-country", address=file.address, country=job.country.name)
    rows = _with_zones(_figures(rows, file)).filter(pl.col("yield").is_not_null())
    products = sorted(rows["product"].drop_nulls().unique())
    if request.crop:
        products = [_product(request.crop, products, job.country.name)]
    elif request.season:
        products = sorted(rows.filter(_is_season(rows, request.season))["product"].unique())
    origin = file.origin(_PRODUCER, "MIT")
    extracts = [
        _extract(
            replace(request, crop=one), rows.filter(product=one), origin, _short(one, products)
        )
        for one in products
    ]
    if not extracts:
        raise InputError("reply-empty", address=file.address)
    return extracts


def _figures(rows: pl.DataFrame, file: Download) -> pl.DataFrame:
    if "qc_flag" not in rows:
        rows = rows.with_columns(qc_flag=pl.lit(None, pl.String))
    if "indicator" in rows and "value" in rows:  # The project's files for one country are long.
        rows = rows.group_by(*_KEYS, *_TIMES).agg(
            pl.max("qc_flag"),
            *(pl.col("value").filter(indicator=one).first().alias(one) for one in _FIGURES),
        )
    if lacking := [name for name in _FIGURES if name not in rows]:
        raise InputError("reply-lacks", address=file.address, names=lacking)
    times = pl.col(_TIMES).str.extract(r"^(\d+)").cast(pl.Int32)
    rows = file.typed(rows, times, *map(number, _FIGURES)).drop_nulls(["admin_1", "harvest_year"])
    implied = pl.when(pl.col("area") > 0).then(pl.col("production") / pl.col("area"))
    return rows.with_columns(pl.col("yield").fill_null(implied), year="harvest_year")


def _with_zones(rows: pl.DataFrame) -> pl.DataFrame:
    """Name zones, since ids change between releases. A region's own row yields to its parts'."""
    finer = pl.col("admin_2").fill_null("none").str.to_lowercase() != "none"
    rows = rows.filter(finer | ~finer.any().over("admin_1", "product")).with_columns(
        zone=pl.when(finer).then("admin_2").otherwise("admin_1"),
        region=pl.when(finer).then("admin_1"),
    )
    keys = {name: zone_key(name) for name in rows["zone"].unique()}
    key = pl.col("zone").replace_strict(keys, return_dtype=pl.String)
    shared = pl.col("admin_1").n_unique().over(key) > 1
    # A zone that has moved to a new region is still one zone, and never has two rows in a year.
    rival = pl.col("admin_1").n_unique().over(key, "product", "season_name", "year") > 1
    rows = rows.with_columns(zone=pl.min("zone").over(key), rival=shared & rival)
    longer = pl.format("{} ({})", "zone", "admin_1")
    return rows.with_columns(
        zone=pl.when(pl.col("rival").any().over("zone")).then(longer).otherwise("zone")
    )


def _product(crop: str, products: list[str], country: str) -> str:
    """`groundnut` and `arachide` both find `Groundnuts (In Shell)`."""
    found = [one for one in products if label_key(one) == label_key(crop)]
    found = found or [one for one in products if label_key(crop) in crops_in(one)]
    if len(found) != 1:
        error = InputError if found else AbsentError
        raise error("which-product", crop=crop, country=country, choices=found or products)
    return found[0]


def _short(product: str, products: list[str]) -> str:
    """The end of a product's dataset's name: its crop, unless another product is of it too."""
    crops = crops_in(product)
    if len(crops) == 1 and sum(crops <= crops_in(one) for one in products) == 1:
        return min(crops)
    return slug(product)[:40]


def _is_season(rows: pl.DataFrame, season: str) -> pl.Expr:
    seasons = sorted(rows["season_name"].drop_nulls().unique())
    found = [one for one in seasons if label_key(one) == label_key(season)]
    if not found:
        raise InputError("which-season", season=season, choices=seasons)
    return pl.col("season_name").is_in(found)


def _extract(request: Request, rows: pl.DataFrame, origin: Origin, part: str) -> Extract:
    notes = []
    if request.season:
        rows = rows.filter(_is_season(rows, request.season))
    sizes = rows.group_by("season_name").agg(pl.sum("production"), pl.len())
    season, *others = sizes.sort("production", "len", "season_name", descending=True)["season_name"]
    if others:
        notes.append(Problem.of("main-season", crop=request.crop, season=season, others=others))
    rows = rows.filter(pl.col("season_name").eq_missing(season))
    frame, unclear = _records(rows)
    if unclear:
        notes.append(Problem.of("conflicting-rows", crop=request.crop, count=unclear))
    calendar = rows.drop_nulls(_TIMES).group_by("planting_month", "harvest_month").len()
    months = None
    if len(calendar):
        first, last, _ = calendar.sort("len", "planting_month", "harvest_month").row(-1)
        months = f"{first:02}-{last if last != first else (last - 2) % 12 + 1:02}"
    options = ReadOptions(crop=request.crop, season=season, columns={"zone": "zone"})
    request = replace(request, season=season)
    return Extract(request, frame, [origin], options, part, notes=notes, months=months)


def _records(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """One row for each zone and year, and how many were left out since their rows conflict.

    A total over production systems is never added to its parts. Parts that lack an area or a
    production enter neither sum.
    """
    system = pl.col("crop_production_system").fill_null("none").str.to_lowercase()
    is_total = system.is_in(["all (ps)", "all", "none"])
    rows = rows.filter(is_total | ~is_total.any().over(_RECORD))
    rows = rows.with_columns(system=pl.when(~is_total).then(system))
    rows = rows.sort("qc_flag", "region").unique([*_RECORD, "system", *_FIGURES], keep="last")
    conflicts = rows.filter(pl.len().over(*_RECORD, "system") > 1).select(_RECORD).unique()
    whole = pl.col("area").is_not_null() & pl.col("production").is_not_null()
    rows = rows.join(conflicts, _RECORD, "anti").filter(whole | (pl.len().over(_RECORD) == 1))
    area, production = (pl.when(pl.count(one) > 0).then(pl.sum(one)) for one in _FIGURES[:2])
    overall = pl.when(area > 0).then((production / area).round(6))
    frame = rows.group_by(_RECORD).agg(
        pl.max("region"),
        pl.when(pl.len() == 1).then(pl.first("yield")).otherwise(overall).alias(TARGET),
        area_ha=area.round(6),
        production_t=production.round(6),
        quality=pl.col("qc_flag").str.head(1).replace_strict(_FLAGS, default=None).max(),
    )
    return frame.drop_nulls(TARGET).sort(_RECORD), len(conflicts)
