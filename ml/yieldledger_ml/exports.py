"""A table of forecasts as an Excel workbook or as GeoJSON. The same table gives the same bytes."""

import io
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import msgspec
import polars as pl
import xlsxwriter

if TYPE_CHECKING:
    from yieldledger_ml.outlines import Matched

_TEXT_STAYS_TEXT = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
_WIDEST_COLUMN = 60
_DECIMALS_OF_A_DEGREE = 5


def workbook(sheets: Mapping[str, pl.DataFrame]) -> bytes:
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
