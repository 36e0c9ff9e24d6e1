"""`describe`: a dataset's statistics, gaps and national series. It needs no ML library."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger import InputError, Workspace, fetch, total_zones
from yieldledger.records.description import Attribute
from yieldledger.records.table import RECORD, Table
from yieldledger_chaincode.messages import Input
from yieldledger_ml.data.areas import crop_areas, quantity_of
from yieldledger_ml.tables import save

_VALUE = pl.col("value")


@dataclass(frozen=True)
class DatasetSummary:
    input: Input
    synthetic: bool
    zones: int
    first_year: int | None
    last_year: int | None
    statistics: pl.DataFrame
    """Of each attribute's cells. `missing` is the share that a full grid would add."""
    missing_by_year: pl.DataFrame
    missing_by_zone: pl.DataFrame
    national: pl.DataFrame
    """Each attribute's figure for each year, and its standard deviation between zones."""
    totals: list[str]
    """Rows that sum up others. The tables leave them out of each attribute that zones have too."""
    files: list[Path]
    withheld: str | None
    """The dataset's name, if its values were left out of the files as they may not be published."""
    checkpoint: str


def describe(
    dataset: str,
    *,
    out: str | Path | None = None,
    as_of: int | None = None,
    workspace: Workspace | None = None,
) -> DatasetSummary:
    """Verify a dataset and summarise it. The tables, and their charts, are written to `out`."""
    fetched = fetch(dataset, as_of=as_of, workspace=workspace)
    table, name = fetched.table, fetched.input.dataset
    if table.frame.is_empty():
        raise InputError("nothing-to-describe", dataset=name)
    first, last = table.frame.select(first=pl.min("year"), last=pl.max("year")).row(0)
    years = range(first, last + 1) if first else range(0)
    totals = total_zones(table)
    series = list(_series(table, years, totals))
    gaps = pl.concat(one.gaps() for one in series)
    area = _area(series)
    tables = {
        "statistics": pl.concat((one.statistics() for one in series), how="diagonal_relaxed"),
        "missing_by_year": _missing(gaps.drop_nulls("year"), "year"),
        "missing_by_zone": _missing(gaps, "zone").with_columns(
            pl.col("zone").replace(dict(table.names))
        ),
        "national": pl.concat(one.national(area) for one in series),
    }
    files, synthetic = [], table.description.synthetic
    if out is not None:
        # Only here, and through the package, which says what to install if matplotlib is absent.
        from yieldledger_ml import draw_dataset

        shown = {k: t for k, t in tables.items() if fetched.publishable or k.startswith("missing")}
        files = [*draw_dataset(Path(out), name, shown, synthetic), *save(out, shown)]
    return DatasetSummary(
        fetched.input,
        synthetic,
        len(table.names),
        first,
        last,
        **tables,
        totals=sorted(table.names[zone] for zone in totals),
        files=files,
        withheld=None if fetched.publishable or out is None else name,
        checkpoint=fetched.checkpoint,
    )


@dataclass(frozen=True)
class _Series:
    """An attribute's cells of one kind: static, yearly or dated."""

    name: str
    attribute: Attribute
    cells: pl.DataFrame
    grid: pl.DataFrame
    """Each record that it could have, with the `filled` share of the usual number of readings."""

    def statistics(self) -> pl.DataFrame:
        shares = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}
        figures = {"mean": _VALUE.mean(), "std": _VALUE.std()} | {
            name: _VALUE.quantile(share, "linear") for name, share in shares.items()
        }
        is_number = self.attribute.type == "number"
        return self.cells.select(
            attribute=pl.lit(self.name),
            unit=pl.lit(self.attribute.unit, pl.String),
            cells=pl.len(),
            missing=pl.lit(1 - self.grid.select(pl.mean("filled")).item()),
            distinct=_VALUE.n_unique(),
            **(figures if is_number else dict.fromkeys(figures, pl.lit(None, pl.Float64))),
        )

    def gaps(self) -> pl.DataFrame:
        return self.grid.with_columns(attribute=pl.lit(self.name))

    def yearly(self) -> pl.DataFrame:
        """One figure for each whole zone-year. An unfinished year's rain is no drought."""
        needed = 0.99 if self.attribute.aggregate == "sum" else 0.9
        whole = self.grid.filter(pl.col("filled") >= needed)
        cells = self.cells.join(whole, RECORD, "semi", maintain_order="left")
        cells = cells if self.attribute.type == "number" else cells.clear().cast({"value": float})
        combined = getattr(_VALUE, self.attribute.aggregate)()
        return cells.group_by(RECORD, maintain_order=True).agg(combined)

    def national(self, area: pl.DataFrame | None) -> pl.DataFrame:
        rows, method, figure = self.yearly(), pl.lit("mean of zones"), _VALUE.mean()
        if quantity_of(self.name) in ("area", "production"):
            method, figure = pl.lit("total"), _VALUE.sum()
        elif quantity_of(self.name) == "yield" and area is not None:
            rows = rows.join(area, RECORD, "left", maintain_order="left")
            weight = pl.col("area").fill_null(pl.median("area"))
            weighted = pl.when(pl.sum("area") > 0)
            method = weighted.then(pl.lit("weighted by area")).otherwise(method)
            figure = weighted.then((_VALUE * weight).sum() / weight.sum()).otherwise(figure)
        years = rows.group_by("year").agg(
            value=figure, std=_VALUE.std(), zones=pl.len(), method=method
        )
        return years.select(pl.lit(self.name).alias("attribute"), pl.all()).sort("year")


def _series(table: Table, years: range, totals: set[str]) -> Iterator[_Series]:
    every_zone, is_zone = pl.DataFrame({"zone": list(table.names)}), ~pl.col("zone").is_in(totals)
    kind = (
        pl.when(pl.col("year").is_null())
        .then(pl.lit("static"))
        .when(period="")
        .then(pl.lit("yearly"))
        .otherwise(pl.lit("dated"))
    )
    for name, attribute in sorted(table.description.attributes.items()):
        cells = table.frame.select(*RECORD, kind=kind, value=name).drop_nulls("value")
        zones = every_zone
        if not (parts := cells.filter(is_zone)).is_empty():
            cells, zones = parts, every_zone.filter(is_zone)
        kinds = cells.partition_by("kind", as_dict=True, include_key=False)
        for (label,), some in sorted(kinds.items()):
            span = pl.Series("year", [None] if label == "static" else years, pl.Int32)
            readings = some.group_by(RECORD).len()
            usual = readings["len"].mode().max()
            grid = (
                zones.join(span.to_frame(), how="cross")
                .join(readings, RECORD, "left", nulls_equal=True, maintain_order="left")
                .select(*RECORD, filled=(pl.col("len").fill_null(0) / usual).clip(0, 1))
            )
            yield _Series(f"{name} ({label})" if len(kinds) > 1 else name, attribute, some, grid)


def _area(series: list[_Series]) -> pl.DataFrame | None:
    named = {one.name: one for one in series}
    names = crop_areas(named)
    return named[names[0]].yearly().rename({"value": "area"}) if len(names) == 1 else None


def _missing(gaps: pl.DataFrame, by: str) -> pl.DataFrame:
    return gaps.group_by("attribute", by).agg(missing=1 - pl.mean("filled")).sort("attribute", by)
