"""An attribute's yearly and monthly figures, in a file and in its dataset so far."""

from dataclasses import dataclass

import polars as pl

from yieldledger.records.table import IS_DAY, ROW, Table
from yieldledger.records.vocabulary import HARVEST, quantity


@dataclass(frozen=True)
class Series:
    attribute: str
    cells: pl.DataFrame
    """`zone`, `year`, `period`, `value`, and `new`, which is true for the file's own."""
    measures: str | None
    """Its `quantity`. A dataset's only yearly figure counts as a yield, whatever its name."""

    @property
    def is_harvest(self) -> bool:
        return self.measures in HARVEST


def number_columns(table: Table) -> list[str]:
    return [name for name, dtype in table.frame.schema.items() if dtype == pl.Float64]


def series_of(table: Table, earlier: Table | None) -> list[Series]:
    new, old = _undated(table), _undated(earlier) if earlier else {}
    series = []
    for name in number_columns(table):
        cells = _cells(new, name, new=True)
        if cells.is_empty():
            continue
        if name in old and old[name].count():
            cells = pl.concat([cells, _cells(old, name, new=False).join(cells, ROW, "anti")])
        alone = len(table.description.attributes) == 1 and (cells["period"] == "").all()
        series.append(Series(name, cells, quantity(name) or ("yield" if alone else None)))
    return series


def _undated(table: Table) -> dict[str, pl.Series]:
    """Give the columns of the yearly and monthly rows, with keys that are quick to group by."""
    rows = table.frame.filter(pl.col("year").is_not_null(), ~IS_DAY)
    return rows.cast({"zone": pl.Categorical, "period": pl.Categorical}).to_dict()


def _cells(columns: dict[str, pl.Series], name: str, new: bool) -> pl.DataFrame:
    cells = pl.DataFrame({key: columns[key] for key in ROW} | {"value": columns[name]})
    return cells.drop_nulls("value").with_columns(new=new)
