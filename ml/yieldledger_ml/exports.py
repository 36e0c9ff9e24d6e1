"""Forecasts as files to hand on: what they may show, and their CSV, Excel and GeoJSON forms.

The same forecasts give the same bytes, so writing a file again logs nothing new.
"""

import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec
import polars as pl

from yieldledger import InputError, Logged, Workspace, log_reports
from yieldledger.progress import watching
from yieldledger.storage.files import writing
from yieldledger_chaincode.messages import Entry, Forecast, Report
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.data.verified import Verified
from yieldledger_ml.evaluation.totals import Totals

if TYPE_CHECKING:
    from yieldledger_ml.outlines import Matched, Outlines

MIN_ZONES = 5
"""A national figure hides its zones' if it adds up this many, and none makes up half of it."""

_LAST_YEAR = ("last_year", "production_last_year", "vs_last_year")
_FROM_YIELDS = ("normal", "production_normal")
_FROM_AREAS = ("production_t", "production_lower", "production_upper", "production_normal")
_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".json", ".parquet", ".tsv", ".shp", ".gpkg", ".html")
_FIRST = ("crop", "level", "zone", "code", "region", "year", "unit")
_TEXT_STAYS_TEXT = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
_WIDEST_COLUMN = 60
_DECIMALS_OF_A_DEGREE = 5


@dataclass(frozen=True)
class Shown:
    """Which of a forecast's inputs may be published. Forecasts, ranges and chances always may."""

    yields: bool
    areas: bool
    withheld: list[str]
    """The datasets whose values may not."""

    @classmethod
    def of(cls, data: Verified) -> Self:
        withheld, joining = data.withheld, data.provenance.joining
        area = joining.columns[joining.area].dataset if joining.area else None
        return cls(not data.withheld_target, area not in withheld, withheld)

    def rows_of(self, totals: pl.DataFrame) -> pl.DataFrame:
        """Blank all that would give a withheld value away: tonnes over a yield are an area."""
        zones = totals.filter(level="zone")
        sizes = zones["production_t"].drop_nulls()
        blended = totals["zones"][0] >= MIN_ZONES and not (sizes >= sizes.sum() / 2).any()
        partly = [*(() if self.yields else _FROM_YIELDS), *(() if self.areas else _FROM_AREAS)]
        wholly = [] if self.yields and self.areas else [*_LAST_YEAR]
        wholly += [] if self.areas else ["area_ha"]
        return totals.with_columns(
            pl.when(blended, level="nation").then(pl.col(set(partly))),
            pl.when(False).then(pl.col(wholly)),
        )


def file_rows(
    rows: pl.DataFrame, data: Verified, crop: str, level: float, forecast: Entry[Forecast]
) -> pl.DataFrame:
    """One crop's part of a file, from `Shown.rows_of`. Each row says where it comes from."""
    amounts = pl.selectors.starts_with("production_") | pl.selectors.by_name("area_ha")
    shares = pl.selectors.starts_with("p_", "vs_") | pl.selectors.by_name("area_certified")
    rounded = rows.with_columns(
        amounts.round(3),
        shares.round(4),
        (pl.selectors.float() - amounts - shares).round_sig_figs(6),
        crop=pl.lit(crop),
        range_level=level,
        until=pl.lit(data.task.season.cut_off, pl.String),
        synthetic=data.synthetic,
        withheld=pl.lit(" ".join(Shown.of(data).withheld) or None, pl.String),
        forecast_id=pl.lit(forecast.id),
    )
    return rounded.select(*_FIRST, pl.exclude(_FIRST))


def is_csv(file: Path, with_map: bool) -> bool:
    """Whether a forecast goes to `file` as CSV. A name that would mislead is refused."""
    check_writable([file])
    suffix = file.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError("no-such-forecast-format", file=file)
    if suffix == ".geojson" and not with_map:
        raise InputError("geojson-needs-map", file=file)
    return suffix not in (".xlsx", ".geojson")


def forecast_file(
    totals: Totals,
    data: Verified,
    level: float,
    entry: Entry[Forecast],
    outlines: "Outlines | None",
) -> bytes:
    """One forecast with its totals as a workbook or, given outlines, its zones as GeoJSON."""
    rows = file_rows(Shown.of(data).rows_of(totals.table), data, data.crop, level, entry)
    matched = zones_on(outlines, [data.panel], rows)
    return geojson(rows, matched) if matched else workbook({"Forecast": rows})


def read_map(file: str | Path | None) -> "Outlines | None":
    if file is None:
        return None
    from yieldledger_ml.outlines import Outlines  # It loads GDAL.

    return Outlines.read(file)


def zones_on(
    outlines: "Outlines | None", panels: Iterable[Panel], table: pl.DataFrame | None = None
) -> "Matched | None":
    """The shapes of the panels' zones, or of those in `table`, by any of their names and codes."""
    if outlines is None:
        return None
    zones = {
        name: [key, *aliases, *filter(None, [code])]
        for panel in panels
        for name, key, aliases, code in zip_longest(
            panel.names, panel.zones, panel.aliases, panel.codes
        )
    }
    wanted = zones if table is None else table.filter(level="zone")["zone"]
    return outlines.match({zone: zones[zone] for zone in wanted})


def check_writable(files: Iterable[Path]) -> None:
    """Or the ledger would get a file that nobody holds."""
    for file in files:
        nearest = next(place for place in (file, *file.absolute().parents) if place.exists())
        if not (nearest.is_file() if nearest == file else nearest.is_dir()):
            raise InputError("no-place-for-file", file=file, obstacle=nearest)


def hand_out(
    files: Mapping[Path, bytes], forecasts: Sequence[Entry[Forecast]], workspace: Workspace
) -> list[Logged[Report]]:
    """Log files as reports of these forecasts. None takes its place until all are logged."""
    with watching(None), ExitStack() as drafts:
        for path, content in files.items():
            drafts.enter_context(writing(path)).write(content)
        return log_reports(workspace, forecasts, [*files.values()])


def workbook(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, _TEXT_STAYS_TEXT) as book:
        book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})
        heading = book.add_format({"bold": True, "bottom": 1})
        for title, frame in sheets.items():
            sheet = book.add_worksheet(title)
            for place, column in enumerate(frame):
                style = book.add_format({"num_format": _number_format(column)})
                longest = column.cast(pl.String).str.len_chars().to_list()
                width = max(len(column.name) + 2, *filter(None, longest), 0) + 2
                sheet.set_column(place, place, min(width, _WIDEST_COLUMN), style)
                sheet.write_string(0, place, column.name, heading)
                write = sheet.write_string if column.dtype == pl.String else sheet.write
                for row, value in enumerate(column, 1):
                    if value is not None:
                        write(row, place, value)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(frame), frame.width - 1)
    return content.getvalue()


def geojson(table: pl.DataFrame, map: "Matched") -> bytes:
    """A feature for each row of a zone. One that the map lacks has no geometry."""
    import shapely

    shapes = shapely.transform(
        shapely.orient_polygons(list(map.zones.values())),
        lambda points: points.round(_DECIMALS_OF_A_DEGREE),
    )
    geometries = dict(zip(map.zones, shapely.to_geojson(shapes), strict=True))
    features = [
        {
            "type": "Feature",
            "properties": row,
            "geometry": msgspec.Raw(geometries.get(row["zone"], "null")),
        }
        for row in table.filter(level="zone").iter_rows(named=True)
    ]
    return msgspec.json.encode({"type": "FeatureCollection", "features": features})


def _number_format(column: pl.Series) -> str:
    if column.name.startswith(("p_", "vs_")) or "_p_" in column.name:
        return "0%"
    if not column.dtype.is_float():
        return "General"
    return "#,##0" if column.name.startswith(("production", "area")) else "#,##0.00"
