"""CSV that reads back as it was, and in which users' text stays text."""

import io
import re

import polars as pl

from yieldledger.records.table import DATE, IS_MONTH, RECORD, ROW, Table

# A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe
# comes first. Text that already looks guarded gets one more, so that the guard can be undone.
_FORMULA = r"'*[=+\-@\t\r＝＋－＠]"


def table_csv(table: Table) -> bytes:
    """Give the file that `fetch` writes."""
    return frame_csv(_laid_out(table))


def table_frame(table: Table) -> pl.DataFrame:
    """Lay a Table out with a row for each zone and year, and for each date where it has days.

    Zones have their owner's spelling, and monthly cells are columns such as `rain_mm_m05`.
    """
    return _laid_out(table).collect(engine="streaming")


def _laid_out(table: Table) -> pl.LazyFrame:
    frame = table.frame.select(*ROW, *sorted(table.frame.drop(ROW).columns))
    rows, monthly = frame.filter(~IS_MONTH), frame.filter(IS_MONTH)
    columns: list[str] = []
    for (month,), cells in sorted(monthly.partition_by("period", as_dict=True).items()):
        names = {name: f"{name}_m{month}" for name in _attributes_in(cells)}
        cells = cells.select(*RECORD, *names, period=pl.lit("")).rename(names)
        rows = rows.join(cells, ROW, "full", nulls_equal=True, coalesce=True)
        columns += names.values()
    columns = _attributes_in(rows.drop(columns)) + sorted(columns)
    rows = rows if rows.is_sorted(ROW) else rows.sort(ROW)
    return rows.lazy().select(
        pl.col("zone").replace(dict(table.names)),
        *(["year"] if rows["year"].is_not_null().any() else []),
        *([DATE.alias("date")] if (rows["period"] != "").any() else []),
        *columns,
    )


def frame_csv(frame: pl.DataFrame | pl.LazyFrame) -> bytes:
    """Write any frame as UTF-8 CSV, with an apostrophe before text that looks like a formula."""
    texts = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    guarded = frame.lazy().with_columns(texts.cast(pl.String).str.replace(f"^({_FORMULA})", "'$1"))
    content = io.BytesIO()
    guarded.rename(lambda name: re.sub(f"^(?={_FORMULA})", "'", name)).sink_csv(content)
    return content.getvalue()


def unguard(text: str) -> str:
    """Undo the guard of `frame_csv`."""
    return re.sub(f"^'(?={_FORMULA})", "", text)


def unguard_column(texts: pl.Series) -> pl.Series:
    return texts.str.replace(f"^'({_FORMULA})", "$1")


def _attributes_in(frame: pl.DataFrame) -> list[str]:
    return [column.name for column in frame.drop(ROW) if column.null_count() < len(column)]
