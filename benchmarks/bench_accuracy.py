"""Walk-forward accuracy on the real panels, scored here without the product's own code."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from benchmarks.panels import TEST_YEARS, certified, evaluate


def main(scratch: Path) -> None:
    if files := certified(scratch):
        header = ["panel", "ratio", "R²", "coverage", "interval ratio", "Brier ratio", "verdict"]
        print_table("Accuracy", header, rows(scratch, files))


def rows(scratch: Path, files: dict[str, Path]) -> Iterator[list[object]]:
    every = []
    for name, file in files.items():
        verdict = json.loads(evaluate(scratch, name, TEST_YEARS[name]).output)["verdict"]
        every.append(figures(read(file), read(scratch / "predictions.csv")))
        yield [name, *(f"{figure:.3f}" for figure in every[-1]), verdict["naive"]["outcome"]]
    yield ["mean", *(f"{figure:.3f}" for figure in np.mean(every, 0)), ""]


def read(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, dtype={"zone": str})


def naive_forecasts(panel: pd.DataFrame) -> Iterator[dict[str, object]]:
    for zone, rows in panel.dropna(subset="yield_t_ha").groupby("zone"):
        series = rows.set_index("year")["yield_t_ha"].sort_index()
        for year, truth in series.iloc[1:].items():
            past = series[series.index < year]
            ago = year - past.index.to_numpy()
            yield {
                "zone": zone,
                "year": year,
                "truth": truth,
                "mean": past.mean(),
                "last5": past.tail(5).mean(),
                "trend": np.polyfit(ago, past, 1)[1] if len(past) >= 5 else past.mean(),
                "recent": np.average(past, weights=0.8**ago),
            }


def figures(panel: pd.DataFrame, predictions: pd.DataFrame) -> list[float]:
    naive = pd.DataFrame(naive_forecasts(panel))
    first = predictions["year"].min()
    before = naive[naive["year"] < first]
    test = naive[naive["year"] >= first].merge(predictions, "left", ["zone", "year"])
    assert test["forecast"].notna().all(), "some zone-years have no forecast"
    truth, good = test["truth"], test["truth"] >= test["last5"]

    def mse(column: str) -> float:
        return ((test[column] - truth) ** 2).mean()

    def interval_score(lower: pd.Series, upper: pd.Series) -> float:
        outside = (truth - truth.clip(lower, upper)).abs()
        return (upper - lower + 2 / 0.2 * outside).mean()

    usual = [
        test["recent"] + miss for miss in (before["truth"] - before["recent"]).quantile([0.1, 0.9])
    ]
    usual_chance = (before["truth"] >= before["last5"]).mean()
    return [
        np.sqrt(mse("forecast") / min(map(mse, ["mean", "last5", "trend", "recent"]))),
        1 - mse("forecast") / truth.var(ddof=0),
        truth.between(test["lower"], test["upper"]).mean(),
        interval_score(test["lower"], test["upper"]) / interval_score(*usual),
        ((test["p_good"] - good) ** 2).mean() / ((usual_chance - good) ** 2).mean(),
    ]
