"""The charts of `describe`."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from yieldledger.records.vocabulary import quantity
from yieldledger_ml.plotting import BLUE, GREY, chart

MAX_SERIES = 12
MAX_ROWS = 60


def draw_dataset(
    out: Path, name: str, tables: Mapping[str, pl.DataFrame], synthetic: bool
) -> list[Path]:
    """Draw the tables of `describe` that go by year. A static dataset has none."""
    drawn = []
    for file, draw in (("national", _national), ("missing_by_year", _missing)):
        if len(tables.get(file, ())):
            drawn.append(out / f"{file}.png")
            draw(drawn[-1], name, tables[file], synthetic)
    return drawn


def _national(path: Path, name: str, national: pl.DataFrame, synthetic: bool) -> None:
    series = national.partition_by("attribute")
    shown = sorted(series, key=lambda one: quantity(one["attribute"][0]) != "yield")[:MAX_SERIES]
    columns = min(len(shown), 3)
    rows = -(-len(shown) // columns)
    title = f"{name} by year{_cut(shown, series)}"
    size = max(3.6 * columns, 7), 0.8 + 2.2 * rows
    with chart(path, title, columns=columns, rows=rows, size=size, synthetic=synthetic) as grid:
        for axes, figures in zip(grid, shown, strict=False):
            _draw_series(axes, figures)
        key = "Band: one standard deviation between zones. Ring: under half of the zones report."
        grid[0].figure.supxlabel(key, size=9)
        for axes in grid[len(shown) :]:
            axes.set_axis_off()


def _draw_series(axes: Axes, figures: pl.DataFrame) -> None:
    """The line breaks at a year that few zones report, whose figure says more of which ones did."""
    thin = pl.col("zones") < pl.max("zones") / 2
    years = figures.select(year=pl.int_range(pl.min("year"), pl.max("year") + 1))
    every = years.join(figures.filter(~thin), "year", "left", maintain_order="left")
    year, value, spread = (every[column].to_numpy() for column in ("year", "value", "std"))
    axes.plot(year, value, ".-", color=BLUE)
    axes.plot(*figures.filter(thin)["year", "value"], "o", color=GREY, fillstyle="none", ms=4)
    method = figures["method"][-1]
    if method != "total":
        axes.fill_between(year, value - spread, value + spread, alpha=0.18, linewidth=0)
    axes.set_title(f"{figures['attribute'][0][:30]}, {method}")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def _missing(path: Path, name: str, missing: pl.DataFrame, synthetic: bool) -> None:
    series = missing.partition_by("attribute")
    shown = sorted(series, key=lambda one: -one["missing"].sum())[:MAX_ROWS]
    title, size = f"What is missing from {name}{_cut(shown, series)}", (9, 1.8 + 0.2 * len(shown))
    years = shown[0]["year"]
    with chart(path, title, size=size, synthetic=synthetic) as (axes,):
        extent = years[0] - 0.5, years[-1] + 0.5, len(shown) - 0.5, -0.5
        shares = [one["missing"].to_numpy() for one in shown]
        image = axes.imshow(shares, "Oranges", aspect="auto", vmin=0, vmax=1, extent=extent)
        axes.set_yticks(range(len(shown)), [one["attribute"][0][:40] for one in shown])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(False)
        axes.figure.colorbar(image, format=PercentFormatter(1), label="Share of cells")


def _cut(shown: list[pl.DataFrame], series: list[pl.DataFrame]) -> str:
    return f" ({len(shown)} of {len(series)} attributes)" if len(shown) < len(series) else ""
