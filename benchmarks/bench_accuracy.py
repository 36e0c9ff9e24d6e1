"""Walk-forward accuracy on the real panels, scored here without the product's own code."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from benchmarks.panels import DEVELOPMENT, SET_ASIDE, TEST_YEARS, certified, evaluate

NAIVE = ["mean", "last5", "trend", "recent", "last"]
GROUPS = {"development": DEVELOPMENT, "set aside": SET_ASIDE, "all": TEST_YEARS}


def main(scratch: Path) -> None:
    files = certified(scratch, TEST_YEARS)
    if not files:
        return
    scores, members, verdicts = {}, {}, {}
    for name, file in files.items():
        result = json.loads(evaluate(scratch, name, TEST_YEARS[name]).output)
        scores[name] = figures(read(file), read(scratch / "predictions.csv"))
        members[name] = {row["model"]: 1 - row["skill"] for row in result["overall"]}
        verdicts[name] = result["verdict"]["naive"]["outcome"]
    table, parts = pd.DataFrame(scores).T, pd.DataFrame(members)
    header = ["panel", "ratio", "coverage", "interval ratio", "Brier ratio", "foreseen", "verdict"]
    rows = [[name, *summary(table.loc[[name]]), verdicts[name]] for name in files]
    rows += [[group, *summary(table.filter(names, axis=0)), ""] for group, names in GROUPS.items()]
    print_table("Accuracy", header, rows)
    means = pd.DataFrame(
        {group: parts.filter(names).mean(axis=1) for group, names in GROUPS.items()}
    )
    rows = [[member, *(f"{ratio:.3f}" for ratio in row)] for member, row in means.iterrows()]
    print_table("Each member's ratio", ["member", *GROUPS], rows)


def summary(scores: pd.DataFrame) -> list[str]:
    """The means over panels, and the share of their bad years' drops that was foreseen."""
    means, (drop, foreseen) = scores.iloc[:, :4].mean(), scores.iloc[:, 4:].sum()
    return [*(f"{figure:.3f}" for figure in means), f"{foreseen / drop:.0%}" if drop else ""]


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
                "last": past.iloc[-1],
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
    yearly = test.groupby("year")[["truth", "forecast", "last5"]].mean()
    drops = 1 - yearly[["truth", "forecast"]].div(yearly["last5"], axis=0)
    return [
        np.sqrt(mse("forecast") / min(map(mse, NAIVE))),
        truth.between(test["lower"], test["upper"]).mean(),
        interval_score(test["lower"], test["upper"]) / interval_score(*usual),
        ((test["p_good"] - good) ** 2).mean() / ((usual_chance - good) ** 2).mean(),
        *drops[drops["truth"] > 0.1].sum(),
    ]
