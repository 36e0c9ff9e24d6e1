"""The paper's plots of a model's errors, drawn from its walk-forward record."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from scipy import special

from yieldledger_ml.arrays import Array
from yieldledger_ml.explaining.charts import Canvas
from yieldledger_ml.forecasters.history import NAIVE
from yieldledger_ml.plotting import BLUE, GREY, INK, SKY, figure_text

_ERROR = "Forecast minus observed"


def draw(canvas: Canvas, record: pl.DataFrame, scores: pl.DataFrame, shows_yields: bool) -> None:
    plots = {
        "parity": (_parity, "Forecast against observed yields"),
        "residuals": (_histogram, "The spread of the errors"),
        "qq": (_qq, "The errors against a normal distribution"),
        "bland_altman": (_bland_altman, "Bland-Altman plot of the errors"),
    }
    if not shows_yields:
        del plots["parity"], plots["bland_altman"]
    years = record["year"].unique().sort()
    tested = f"walk-forward, {years[0]} to {years[-1]}"
    for name, (plot, title) in plots.items():
        with canvas.plots(name, f"{title}: {tested}") as [axes]:
            plot(canvas, axes, record["observed"].to_numpy(), record["stack"].to_numpy())
            axes.set_title(f"RMSE {figure_text(scores.filter(model='stack')['rmse'].item())}")
    _comparison(canvas, scores, f"Every model, with the naive forecasts in grey: {tested}")


def _parity(canvas: Canvas, axes: Axes, observed: Array, forecast: Array) -> None:
    _dots(axes, observed, forecast)
    axes.axline((observed.mean(), observed.mean()), slope=1, color=INK, linewidth=1)
    axes.set(xlabel=canvas.measured("Observed"), ylabel=canvas.measured("Forecast"))


def _histogram(canvas: Canvas, axes: Axes, observed: Array, forecast: Array) -> None:
    axes.hist(forecast - observed, "rice", color=BLUE, edgecolor="white", linewidth=0.5)
    axes.axvline(0, color=INK, linewidth=1)
    axes.set(xlabel=canvas.measured(_ERROR), ylabel="Harvests")


def _qq(canvas: Canvas, axes: Axes, observed: Array, forecast: Array) -> None:
    errors = np.sort(forecast - observed)
    _dots(axes, special.ndtri((np.arange(len(errors)) + 0.5) / len(errors)), errors)
    axes.axline((0, errors.mean()), slope=errors.std(), color=INK, linewidth=1)
    axes.set(xlabel="Quantile of the standard normal", ylabel=canvas.measured(_ERROR))


def _bland_altman(canvas: Canvas, axes: Axes, observed: Array, forecast: Array) -> None:
    errors = forecast - observed
    _dots(axes, (observed + forecast) / 2, errors)
    bias, reach = errors.mean(), 1.96 * errors.std()
    axes.axhline(bias, color=INK, linewidth=1, label=f"Bias {figure_text(bias, signed=True)}")
    limits = f"95% limits of agreement, ±{figure_text(reach)}"
    for limit, label in ((bias - reach, limits), (bias + reach, None)):
        axes.axhline(limit, color=INK, linewidth=1, linestyle="--", label=label)
    axes.set(
        xlabel=canvas.measured("Mean of forecast and observed"), ylabel=canvas.measured(_ERROR)
    )
    axes.legend(loc="lower left", bbox_to_anchor=(0, -0.25), ncols=2)


def _comparison(canvas: Canvas, scores: pl.DataFrame, title: str) -> None:
    ranked = scores.sort("rmse", descending=True)
    colours = dict.fromkeys(NAIVE, GREY) | {"stack": BLUE}
    with canvas.plots("models", title, columns=2) as pair:
        for axes, measure in zip(pair, ("rmse", "mae"), strict=True):
            shades = [colours.get(model, SKY) for model in ranked["model"]]
            bars = axes.barh(ranked["model"], ranked[measure], color=shades)
            axes.bar_label(bars, fmt="%.3f", padding=3)
            axes.margins(x=0.2)
            axes.yaxis.grid(False)
            axes.set_xlabel(canvas.measured(measure.upper()) + ", lower is better")


def _dots(axes: Axes, across: Array, up: Array) -> None:
    crowded = len(across) > 1000
    size, alpha = (2, 0.25) if crowded else (4, 0.55)
    axes.plot(across, up, "o", color=BLUE, markersize=size, alpha=alpha, markeredgewidth=0)
