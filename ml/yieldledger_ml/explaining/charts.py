"""Plots of the attributions."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm

from yieldledger_ml.explaining.attributions import METHODS, Attributions
from yieldledger_ml.explaining.canvas import MODELS, Canvas
from yieldledger_ml.plotting import BLUE, GREY, INK, ORANGE, SKY

_DRIVERS, _ZONES, _LABEL = 12, 30, 32
"""The most drivers and zones in a plot, and letters in a label. The data files have everything."""

_METHODS = {"shap": ("SHAP", INK), "lime": ("LIME", SKY), "gradient": ("Gradient × input", GREY)}


def draw(canvas: Canvas, found: Attributions, refits: pl.DataFrame, zone: str | None) -> None:
    leading = found.importance.filter(model="stack")["driver"].head(_DRIVERS).to_list()
    gaps = found.zones.filter(model="stack").sort(pl.col("forecast") - pl.col("base"), "zone")
    zones = gaps["zone"].to_list()
    _global(canvas, found)
    _by_zone(canvas, found, leading, _ends(zones))
    _one_zone(canvas, found, zone or zones[0])
    _saliency(canvas, found.saliency)
    _stability(canvas, refits, leading)
    _agreement(canvas, found, leading)


def _global(canvas: Canvas, found: Attributions) -> None:
    """Each variable as a whole, with its leading months under it."""
    importance, rows = found.importance, []
    months = importance.filter(pl.col("month").is_not_null(), model="stack").head(2 * _DRIVERS)
    for variable in found.variables.filter(model="stack")["variable"].head(_DRIVERS):
        rows += [variable, *months.filter(variable=variable).sort("month")["driver"]]
    wholes = found.variables.rename({"variable": "driver"})
    sizes = pl.concat([wholes, importance.select(wholes.columns)])
    sizes = sizes.unique(["model", "driver"], keep="first")
    is_month = np.isin(rows, months["driver"])
    title = f"What moves the {canvas.year} forecasts most: variables, and their months under them"
    with canvas.of_drivers("shap", title, len(rows)) as pair:
        for axes, own, colour in _by_model(pair, sizes):
            bars = axes.barh(range(len(rows)), _pick(own, "driver", rows)["shap"], color=colour)
            for bar, month in zip(bars, is_month, strict=True):
                bar.set_alpha(0.45 if month else 1)
            _list(axes, rows)
            axes.set_xlabel(canvas.measured("Mean size of the SHAP value"))
        for label, month in zip(pair[0].get_yticklabels(), is_month, strict=True):
            label.set_fontweight("normal" if month else "bold")


def _by_zone(canvas: Canvas, found: Attributions, drivers: list[str], zones: list[str]) -> None:
    effects = found.effects.filter(pl.col("driver").is_in(drivers), pl.col("zone").is_in(zones))
    reach = np.abs(effects["shap"].to_numpy()).max() or 1
    colours = LinearSegmentedColormap.from_list("", [ORANGE, "white", BLUE])
    title = f"SHAP values for {canvas.year}, from the hardest season to the kindest"
    with canvas.of_drivers("shap_zones", title, len(zones) + 4) as pair:
        for axes, own, _ in _by_model(pair, effects):
            grid = _pick(own.pivot("driver", index="zone", values="shap"), "zone", zones)[drivers]
            image = axes.imshow(grid, colours, aspect="auto", vmin=-reach, vmax=reach)
            axes.set_xticks(range(len(drivers)), _short(drivers), rotation=40, ha="right")
            _list(axes, zones)
            axes.grid(False)
        axes.figure.colorbar(image, ax=pair, label=canvas.measured("Effect on the forecast"))


def _one_zone(canvas: Canvas, found: Attributions, zone: str) -> None:
    effects = found.effects.filter(zone=zone)
    drivers = effects.filter(model="stack").sort(-pl.col("shap").abs())["driver"][:_DRIVERS]
    title = f"{zone} in {canvas.year}, by three methods"
    with canvas.of_drivers("zone", title, len(drivers) + 4) as pair:
        totals = found.zones.filter(zone=zone).select("base", "forecast", "lime_r2").rows()
        for (axes, own, _), (base, forecast, fit) in zip(
            _by_model(pair, effects), totals, strict=True
        ):
            _method_bars(axes, own, drivers.to_list())
            axes.axvline(0, color=GREY, linewidth=0.8)
            figures = f"from {base:.2f} to {forecast:.2f}; LIME's fit R² = {fit:.2f}"
            axes.set_title(f"{axes.get_title('left')}:\n{figures}")
            axes.set_xlabel(canvas.measured("Effect on the forecast"))


def _saliency(canvas: Canvas, saliency: pl.DataFrame) -> None:
    features = saliency.filter(model="stack")["feature"].unique(maintain_order=True)
    shown, top = features.head(2 * _DRIVERS).to_list(), saliency["saliency"].to_numpy().max() or 1
    scale = LogNorm(top / 10**4, top, clip=True)  # Earlier years would vanish on a linear one.
    colours = LinearSegmentedColormap.from_list("", ["white", SKY, BLUE, INK])
    title = f"Gradient saliency over the years and features that the {canvas.year} forecasts read"
    with canvas.of_drivers("saliency", title, len(shown)) as pair:
        for axes, own, _ in _by_model(pair, saliency):
            wide = own.sort("year").pivot("year", index="feature", values="saliency")
            grid = _pick(wide, "feature", shown).drop("feature")
            image = axes.imshow(grid, colours, scale, aspect="auto")
            axes.set_xticks(range(grid.width), grid.columns)
            _list(axes, shown)
            axes.grid(False)
        label = canvas.measured("Mean gradient size, per standard deviation")
        axes.figure.colorbar(image, ax=pair, label=label, format="%g")


def _stability(canvas: Canvas, refits: pl.DataFrame, drivers: list[str]) -> None:
    rows = {driver: row for row, driver in enumerate(drivers)}
    shown = refits.with_columns(row=pl.col("driver").replace_strict(rows, default=None))
    marks = {
        "year": ("Earlier years", "o", GREY, 0.17),
        "seed": ("Other seeds", "x", SKY, -0.17),
        "none": (f"As forecast for {canvas.year}", "D", INK, 0),
    }
    title = "Do the same drivers lead in other years, and under other seeds?"
    with canvas.of_drivers("stability", title, len(drivers) + 2) as pair:
        for axes, own, _ in _by_model(pair, shown.drop_nulls()):
            for change, (label, marker, colour, shift) in marks.items():
                dots = own.filter(change=change)
                axes.plot(dots["shap"], dots["row"] + shift, marker, ms=5, c=colour, label=label)
            _list(axes, drivers)
            axes.set_xlabel(canvas.measured("Mean size of the SHAP value"))
            axes.legend()


def _agreement(canvas: Canvas, found: Attributions, drivers: list[str]) -> None:
    title = f"Do the three methods agree on {canvas.year}?"
    with canvas.of_drivers("agreement", title, len(drivers) + 4) as pair:
        for axes, own, _ in _by_model(pair, found.importance):
            _method_bars(axes, own, drivers)
            axes.set_xlabel(canvas.measured("Mean size of the effect"))


def _method_bars(axes: Axes, effects: pl.DataFrame, drivers: list[str]) -> None:
    rows, picked = np.arange(len(drivers)), _pick(effects, "driver", drivers)
    for shift, method in zip((-0.27, 0, 0.27), METHODS, strict=True):
        label, colour = _METHODS[method]
        axes.barh(rows + shift, picked[method], 0.27, color=colour, label=label)
    _list(axes, drivers)
    axes.legend()


def _by_model(pair: list[Axes], table: pl.DataFrame) -> Iterator[tuple[Axes, pl.DataFrame, str]]:
    for axes, (model, (title, colour)) in zip(pair, MODELS.items(), strict=True):
        axes.set_title(title)
        yield axes, table.filter(model=model), colour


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
