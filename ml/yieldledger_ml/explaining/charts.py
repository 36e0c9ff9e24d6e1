"""Plots of the attributions."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm

from yieldledger_ml.explaining.attributions import METHODS, Attributions
from yieldledger_ml.plotting import BLUE, GREY, INK, ORANGE, SKY, chart

_DRIVERS, _ZONES, _LABEL = 12, 30, 32
"""The most drivers and zones in a plot, and letters in a label. The data files have everything."""

_METHODS = {"shap": ("SHAP", INK), "lime": ("LIME", SKY), "gradient": ("Gradient × input", GREY)}


@dataclass(frozen=True)
class Canvas:
    """What all the plots of one explanation share."""

    folder: Path
    year: int
    unit: str | None
    synthetic: bool
    drivers_matter: bool

    def measured(self, label: str) -> str:
        return f"{label} ({self.unit})" if self.unit else label

    def plots(
        self, name: str, title: str, height: float = 4.8, columns: int = 1
    ) -> AbstractContextManager[list[Axes]]:
        path = self.folder / f"{name}.png"
        return chart(path, title, columns=columns, size=(8, height), synthetic=self.synthetic)

    @contextmanager
    def of_drivers(self, name: str, title: str, rows: int) -> Iterator[Axes]:
        """For a list of drivers, which may be mistaken for causes."""
        warning = "\nThe predictors have shown no skill, so these effects may be noise"
        title += "" if self.drivers_matter else warning
        with self.plots(name, title, 2 + 0.24 * rows) as [axes]:
            yield axes


def draw(canvas: Canvas, found: Attributions, refits: pl.DataFrame, zone: str | None) -> None:
    leading = found.importance["driver"].head(_DRIVERS).to_list()
    zones = found.zones.sort(pl.col("forecast") - pl.col("base"), "zone")["zone"].to_list()
    _global(canvas, found)
    _by_zone(canvas, found, leading, _ends(zones))
    _one_zone(canvas, found, zone or zones[0])
    _saliency(canvas, found.saliency)
    _stability(canvas, refits, leading)
    title = f"Do the three methods agree on {canvas.year}?"
    with canvas.of_drivers("agreement", title, len(leading) + 4) as axes:
        _method_bars(axes, found.importance, leading)
        axes.set_xlabel(canvas.measured("Mean size of the effect"))


def _global(canvas: Canvas, found: Attributions) -> None:
    """Each variable as a whole, with its leading months under it."""
    importance, rows = found.importance, []
    months = importance.filter(pl.col("month").is_not_null()).head(2 * _DRIVERS)
    for variable in found.variables["variable"].head(_DRIVERS):
        rows += [variable, *months.filter(variable=variable).sort("month")["driver"]]
    wholes = found.variables.rename({"variable": "driver"})
    sizes = pl.concat([wholes, importance.select(wholes.columns)]).unique("driver", keep="first")
    title = f"What moves the {canvas.year} forecasts most: variables, and their months under them"
    with canvas.of_drivers("shap", title, len(rows)) as axes:
        bars = axes.barh(range(len(rows)), _pick(sizes, "driver", rows)["shap"], color=BLUE)
        _list(axes, rows)
        for row, bar, label in zip(rows, bars, axes.get_yticklabels(), strict=True):
            bar.set_alpha(0.45 if row in months["driver"] else 1)
            label.set_fontweight("normal" if row in months["driver"] else "bold")
        axes.set_xlabel(canvas.measured("Mean size of the SHAP value"))


def _by_zone(canvas: Canvas, found: Attributions, drivers: list[str], zones: list[str]) -> None:
    effects = found.effects.filter(pl.col("driver").is_in(drivers), pl.col("zone").is_in(zones))
    reach = np.abs(effects["shap"].to_numpy()).max() or 1
    colours = LinearSegmentedColormap.from_list("", [ORANGE, "white", BLUE])
    grid = _pick(effects.pivot("driver", index="zone", values="shap"), "zone", zones)[drivers]
    title = f"SHAP values for {canvas.year}, from the hardest season to the kindest"
    with canvas.of_drivers("shap_zones", title, len(zones) + 4) as axes:
        image = axes.imshow(grid, colours, aspect="auto", vmin=-reach, vmax=reach)
        axes.set_xticks(range(len(drivers)), _short(drivers), rotation=40, ha="right")
        _list(axes, zones)
        axes.grid(False)
        axes.figure.colorbar(image, label=canvas.measured("Effect on the forecast"))


def _one_zone(canvas: Canvas, found: Attributions, zone: str) -> None:
    effects = found.effects.filter(zone=zone)
    drivers = effects.sort(-pl.col("shap").abs())["driver"].head(_DRIVERS).to_list()
    base, forecast, fit = found.zones.filter(zone=zone).select("base", "forecast", "lime_r2").row(0)
    title = f"{zone} in {canvas.year}, by three methods"
    with canvas.of_drivers("zone", title, len(drivers) + 4) as axes:
        _method_bars(axes, effects, drivers)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_title(f"From {base:.2f} to {forecast:.2f}; LIME's fit R² = {fit:.2f}")
        axes.set_xlabel(canvas.measured("Effect on the forecast"))


def _saliency(canvas: Canvas, saliency: pl.DataFrame) -> None:
    shown = saliency["feature"].unique(maintain_order=True).head(2 * _DRIVERS).to_list()
    top = saliency["saliency"].to_numpy().max() or 1
    wide = saliency.sort("year").pivot("year", index="feature", values="saliency")
    grid = _pick(wide, "feature", shown).drop("feature")
    label = canvas.measured("Mean gradient size, per standard deviation")
    title = f"Gradient saliency of what the {canvas.year} forecasts read"
    with canvas.of_drivers("saliency", title, len(shown)) as axes:
        if grid.width == 1:
            axes.barh(range(len(shown)), grid.to_series(), color=BLUE)
            axes.set_xlabel(label)
        else:
            scale = LogNorm(top / 100, top, clip=True)  # Earlier years vanish on a linear one.
            colours = LinearSegmentedColormap.from_list("", ["white", SKY, BLUE, INK])
            image = axes.imshow(grid, colours, scale, aspect="auto")
            axes.set_xticks(range(grid.width), grid.columns)
            axes.grid(False)
            axes.figure.colorbar(image, label=label, format="%g")
        _list(axes, shown)


def _stability(canvas: Canvas, refits: pl.DataFrame, drivers: list[str]) -> None:
    rows = {driver: row for row, driver in enumerate(drivers)}
    shown = refits.with_columns(row=pl.col("driver").replace_strict(rows, default=None))
    marks = {
        "year": ("Earlier years", "o", GREY, 0.17),
        "seed": ("Other seeds", "x", SKY, -0.17),
        "none": (f"As forecast for {canvas.year}", "D", INK, 0),
    }
    title = "Do the same drivers lead in other years, and under other seeds?"
    with canvas.of_drivers("stability", title, len(drivers) + 2) as axes:
        for change, (label, marker, colour, shift) in marks.items():
            dots = shown.drop_nulls().filter(change=change)
            axes.plot(dots["shap"], dots["row"] + shift, marker, ms=5, c=colour, label=label)
        _list(axes, drivers)
        axes.set_xlabel(canvas.measured("Mean size of the SHAP value"))
        axes.legend()


def _method_bars(axes: Axes, effects: pl.DataFrame, drivers: list[str]) -> None:
    rows, picked = np.arange(len(drivers)), _pick(effects, "driver", drivers)
    for shift, method in zip((-0.27, 0, 0.27), METHODS, strict=True):
        label, colour = _METHODS[method]
        axes.barh(rows + shift, picked[method], 0.27, color=colour, label=label)
    _list(axes, drivers)
    axes.legend()


def _list(axes: Axes, labels: list[str]) -> None:
    """Name the rows, from the top down."""
    axes.set_yticks(range(len(labels)), _short(labels))
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.yaxis.grid(False)


def _pick(table: pl.DataFrame, column: str, labels: list[str]) -> pl.DataFrame:
    return pl.DataFrame({column: labels}).join(table, column, maintain_order="left")


def _ends(zones: list[str]) -> list[str]:
    half = _ZONES // 2
    return zones if len(zones) <= _ZONES else zones[:half] + zones[-half:]


def _short(labels: Iterable[str]) -> list[str]:
    return [label if len(label) <= _LABEL else f"{label[: _LABEL - 1]}…" for label in labels]
