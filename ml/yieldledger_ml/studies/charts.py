"""The charts of the ablation, the pruning and the stress test."""

from pathlib import Path

import polars as pl
from matplotlib.ticker import PercentFormatter

from yieldledger_ml.data.verified import Verified
from yieldledger_ml.plotting import BLUE, GREY, INK, ORANGE, chart
from yieldledger_ml.studies.trials import ALONE, IN_PRODUCT

_COLOURS = {IN_PRODUCT: BLUE, ALONE: ORANGE}
_ENDS = ("lower", "upper")
_SENSOR_CASES = 12


def ablation(
    path: Path, scores: pl.DataFrame, by_seed: pl.DataFrame, naive: float, data: Verified
) -> Path:
    title, size = "Ablation: what each part adds", (10, 4)
    placed = scores.with_columns(place=pl.int_range(pl.len()) + pl.col("role").rle_id())
    seeds = by_seed.join(placed.select("role", "variant", "place"), ["role", "variant"])
    with chart(path, title, columns=2, size=size, synthetic=data.synthetic, share_y=True) as grid:
        errors, gaps = grid
        for role, colour in _COLOURS.items():
            dots, rows = seeds.filter(role=role), placed.filter(role=role)
            label = f"Network {role}"
            errors.plot(dots["rmse"], dots["place"], "o", color=colour, alpha=0.6, label=label)
            gaps.hlines(rows["place"], rows["lower"], rows["upper"], colour)
            gaps.plot(rows["difference"], rows["place"], "o", color=colour)
        errors.axvline(naive, color=GREY, linestyle="--", label="Best naive forecast")
        errors.set(title="Error, with a dot for each seed", xlabel=_rmse(data))
        errors.set_yticks(placed["place"], placed["variant"])
        errors.invert_yaxis()
        gaps.axvline(0, color=INK, linewidth=0.8)
        gaps.set_title("Against LSTM + Transformer, with a 95% interval")
        gaps.set_xlabel(f"Difference in {_rmse(data)}; below 0 is better")
        gaps.locator_params("x", nbins=6)
        errors.figure.legend(loc="outside lower center", ncols=4)
    return path


def pruning(path: Path, sizes: pl.DataFrame, scores: pl.DataFrame, data: Verified) -> Path:
    title = "Structured pruning: accuracy, size and speed"
    with chart(path, title, columns=3, size=(11, 4), synthetic=data.synthetic) as grid:
        errors, size, speed = grid
        for role in (IN_PRODUCT, ALONE):
            rows, colour = scores.filter(role=role), _COLOURS[role]
            shares, rmse = rows["pruned"], rows["rmse"]
            errors.plot(shares, rmse, "o-", color=colour, label=f"Network {role}")
            low, high = (rmse + (rows[end] - rows["difference"]).fill_null(0) for end in _ENDS)
            errors.fill_between(shares, low, high, color=colour, alpha=0.15, linewidth=0)
        errors.set_title(f"{_rmse(data)}, with a 95% interval of the change")
        for axes, column, label in (
            (size, "parameters", "Parameters"),
            (speed, "ms_per_1000_zones", "Milliseconds for 1,000 zones"),
        ):
            axes.plot(sizes["pruned"], sizes[column], "o-", color=INK)
            axes.set(title=label, ylim=(0, None))
        size.yaxis.set_major_formatter("{x:,.0f}")
        errors.set_ylim(bottom=max(errors.get_ylim()[0], 0))
        for axes in grid:
            axes.set_xlabel("Units removed from each layer")
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        errors.figure.legend(loc="outside lower center", ncols=2)
    return path


def stress(path: Path, scores: pl.DataFrame, level: float, data: Verified) -> Path:
    harm = pl.col("rmse").rank("ordinal", descending=True).over("shift")
    rows = scores.filter((pl.col("shift") != "sensor") | (harm <= _SENSOR_CASES))
    cut = f", with the {_SENSOR_CASES} worst sensor faults" if len(rows) < len(scores) else ""
    title, size, places = f"Stress test{cut}", (10, 1.8 + 0.24 * len(rows)), range(len(rows))
    with chart(path, title, columns=2, size=size, synthetic=data.synthetic, share_y=True) as grid:
        errors, coverage = grid
        errors.hlines(places, rows["unshifted_rmse"], rows["rmse"], GREY)
        errors.plot(rows["naive_rmse"], places, "|", color=INK, ms=9, label="Best naive forecast")
        errors.plot(rows["unshifted_rmse"], places, "o", color=BLUE, label="Same rows, unshifted")
        errors.plot(rows["rmse"], places, "D", color=ORANGE, ms=4.5, label="Under the shift")
        errors.set(title="Error", xlabel=_rmse(data))
        labels = pl.format("{}: {}", "shift", pl.col("scenario").str.head(40))
        errors.set_yticks(places, rows.select(labels).to_series())
        errors.invert_yaxis()
        coverage.axvline(level, color=INK, linewidth=0.8)
        coverage.plot(rows["coverage"], places, "D", color=ORANGE, ms=4.5)
        coverage.set(title=f"Harvests inside the {level:.0%} interval", xlim=(-0.02, 1.02))
        coverage.xaxis.set_major_formatter(PercentFormatter(1))
        errors.figure.legend(loc="outside lower center", ncols=3)
    return path


def _rmse(data: Verified) -> str:
    return f"RMSE ({data.panel.unit})" if data.panel.unit else "RMSE"
