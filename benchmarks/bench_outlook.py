"""`outlook`: its totals on real panels, its time for four crops, and a page of 5,500 zones.

BASELINE in the environment names another release's `yieldledger`, to time its commands too.
"""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from selenium import webdriver

import yieldledger
import yieldledger_ml
from benchmarks.harness import YIELDLEDGER, print_table, timed
from benchmarks.panels import FOLDER, TARGET
from yieldledger_ml import Crop, Recipe
from yieldledger_ml.outlooks.demo import sketch_map, synthetic_crops

TEST_YEARS = {"argentina_wheat": 8, "mexico_maize": 6, "nigeria_maize": 8}
HARVEST = ("yield_t_ha", "area_ha")
ROUNDS = int(os.environ.get("ROUNDS", 3))
ZONES = 5_500

_SORT = """
const [column, done] = arguments;
document.querySelectorAll(".zones thead button")[column].click();
requestAnimationFrame(() => setTimeout(done));
"""


def main(scratch: Path) -> None:
    header = ["panel", "years", "inside the 80% range", "error", "last year's", "five-year mean's"]
    print_table("National production, with areas forecast", header, totals(scratch))
    print_table("Four crops, to official", ["way", "commands", "time", "CPU"], four_crops(scratch))
    print_table(f"{ZONES:,} zones", ["step", "measured"], many_zones(scratch / "many"))


def totals(scratch: Path) -> Iterator[list[object]]:
    every = []
    for name, years in TEST_YEARS.items():
        if (file := FOLDER / f"{name}.csv").is_file():
            every += (tested := list(seasons(scratch / name, pl.read_csv(file), years)))
            yield [name, *scores(tested)]
    if every:
        yield ["all", *scores(every)]


def seasons(folder: Path, panel: pl.DataFrame, years: int) -> Iterator[list[float]]:
    """Issue each year's outlook before its yields and areas are certified, and score its file."""
    workspace = yieldledger.init("research", folder)
    recipe = Recipe("Test", {"crop": Crop("crop", "yield_t_ha")})
    harvests = panel.select("zone", "year", tonnes=pl.col(HARVEST[0]) * pl.col(HARVEST[1]))
    harvests = harvests.drop_nulls().sort("year")
    for year in harvests["year"].unique()[-years:]:
        known = panel.filter(pl.col("year") <= year)
        known = known.with_columns(pl.when(pl.col("year") < year).then(pl.col(HARVEST)))
        yieldledger.certify(known, "crop", workspace=workspace)
        yieldledger_ml.outlook(recipe, year, folder, workspace=workspace)
        table = pl.read_csv(folder / "outlook.csv")
        nation, zones = table.row(0, named=True), table.filter(level="zone")
        assert np.isclose(zones["production_t"].sum(), nation["production_t"]), "It must add up."

        earlier = harvests.filter(pl.col("year") < year).group_by("zone")
        naive = earlier.agg(last=pl.last("tonnes"), mean=pl.col("tonnes").tail(5).mean())
        rows = zones.join(harvests.filter(year=year), "zone").join(naive, "zone")
        rows = rows.drop_nulls("production_t").select("tonnes", "production_t", "last", "mean")
        truth, *forecasts = rows.sum().row(0)
        # Where some zones didn't report, the others stand for the nation.
        outcome = truth / forecasts[0] * nation["production_t"]
        inside = nation["production_lower"] <= outcome <= nation["production_upper"]
        yield [inside, *(abs(forecast / truth - 1) for forecast in forecasts)]


def scores(years: list[list[float]]) -> list[object]:
    return [len(years), *(f"{mean:.1%}" for mean in np.mean(years, 0))]


def four_crops(scratch: Path) -> Iterator[list[object]]:
    crops = synthetic_crops()
    crops["sorghum"] = crops["millet"].with_columns(crops["maize"]["yield_t_ha"] / 2)
    season = ("--months", "06-10", "--until", "08-31")
    one_by_one = [
        command
        for crop in crops
        for model in [("--model", crop, "--year", 2024)]
        for command in (
            ("train", "--dataset", crop, "--dataset", "weather", *TARGET, *season, *model[:2]),
            ("forecast", *model, "--out", f"{crop}.csv"),
            ("report", *model, "--map", "map.geojson", "--out", f"{crop}.html"),
            ("publish", f"{crop}.csv"),
        )
    ]
    together = [
        ("outlook", "outlook.toml", "--year", 2024, *season[2:], "--out", "out"),
        ("publish", "out/bulletin.html"),
    ]
    ways = {"outlook": (YIELDLEDGER, together), "crop by crop": (YIELDLEDGER, one_by_one)}
    if baseline := os.environ.get("BASELINE"):
        ways["crop by crop, with the baseline"] = (Path(baseline), one_by_one)
    for number, (way, (program, commands)) in enumerate(ways.items()):
        rounds = []
        for turn in range(ROUNDS):
            folder = certified(scratch / f"four-{number}-{turn}", program, crops)
            before = cpu_of_children()
            seconds = sum(timed(folder, program, *command).seconds for command in commands)
            rounds.append((seconds, cpu_of_children() - before))
        yield [way, len(commands), *(f"{one:.1f} s" for one in np.median(rounds, 0))]


def cpu_of_children() -> float:
    return os.times().children_user + os.times().children_system


def certified(folder: Path, program: Path, crops: dict[str, pl.DataFrame]) -> Path:
    folder.mkdir()
    timed(folder, program, "init", "--org", "research")
    tables = {crop: frame.select("zone", "year", *HARVEST) for crop, frame in crops.items()}
    for name, table in (tables | {"weather": crops["millet"].drop("region", *HARVEST)}).items():
        table.write_csv(folder / "table.csv")
        timed(folder, program, "certify", "table.csv", "--dataset", name)
    (map := folder / "map.geojson").write_bytes(sketch_map())
    listed = {crop: Crop(crop, "yield_t_ha") for crop in crops}
    Recipe("Test", listed, "06-10", ["weather"], map=str(map)).write(folder / "outlook.toml")
    return folder


def many_zones(folder: Path) -> Iterator[list[object]]:
    random, years = np.random.default_rng(0), 12
    number = np.repeat(np.arange(ZONES), years)
    rain = random.normal(size=len(number))
    columns = {
        "zone": [f"Zone {one}" for one in number],
        "region": [f"Region {one // 200}" for one in number],
        "year": np.tile(np.arange(2024 - years, 2024), ZONES),
        "yield_t_ha": (3 + 0.3 * rain + random.normal(0, 0.3, len(number))).round(2),
        "area_ha": random.integers(900, 1100, len(number)),
        "rain_mm_m07": (150 + 25 * rain).round(),
    }
    workspace, options = yieldledger.init("unit", folder), yieldledger.ReadOptions(synthetic=True)
    yieldledger.certify(pl.DataFrame(columns), "crop", options=options, workspace=workspace)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    squares = ((corners + divmod(zone, 55)) / 10 for zone in range(ZONES))
    features = [
        {
            "type": "Feature",
            "properties": {"name": f"Zone {zone}"},
            "geometry": {"type": "Polygon", "coordinates": [square.tolist()]},
        }
        for zone, square in enumerate(squares)
    ]
    (map := folder / "map.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    Recipe("Test", {"crop": Crop("crop", "yield_t_ha")}, map=str(map)).write(folder / "r.toml")
    yield ["outlook", timed(folder, YIELDLEDGER, "outlook", "r.toml", "--year", 2023, "--out", ".")]
    yield ["size", f"{(page := folder / 'bulletin.html').stat().st_size / 1e6:.1f} MB"]
    if not (driver := shutil.which("chromedriver")):
        return
    chrome = webdriver.ChromeOptions()
    chrome.arguments.extend(["--headless", "--no-sandbox", "--disable-background-networking"])
    chrome.add_argument("--window-size=1280,800")
    with webdriver.Chrome(chrome, webdriver.ChromeService(driver)) as browser:
        browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu() -> float:
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return next(one["value"] for one in metrics if one["name"] == "TaskDuration")

        browser.get(page.as_uri())
        yield ["opening in Chromium, CPU of its main thread", f"{cpu():.2f} s"]
        browser.execute_script("document.querySelector('.zones').scrollIntoView()")
        before, columns = cpu(), (0, 1, 3, 3, 7)
        for column in columns:
            browser.execute_async_script(_SORT, column)
        yield ["each sort, to the next frame", f"{(cpu() - before) / len(columns):.2f} s"]
