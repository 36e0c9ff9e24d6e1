"""`demo`: two months' outlooks for three synthetic crops. Only the places' names are real."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
import shapely
from shapely.geometry import mapping

from yieldledger import HOME, ReadOptions, Workspace, certify, init, publish
from yieldledger.records.csv import frame_csv
from yieldledger.storage.files import write_file
from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasting import issue
from yieldledger_ml.outlooks.issuing import Outlook, outlook
from yieldledger_ml.outlooks.recipe import Crop, Recipe
from yieldledger_ml.reporting import Lang
from yieldledger_ml.reporting.language import Language
from yieldledger_ml.reporting.report import Writer

YEARS = np.arange(1995, 2025)

_PLACES = {
    "Saint-Louis": {"Dagana": (-15.7, 16.3), "Podor": (-14.6, 16.3)},
    "Matam": {"Matam": (-13.4, 15.6), "Ranérou": (-14.1, 15.1)},
    "Louga": {"Louga": (-16.0, 15.8), "Kébémer": (-16.3, 15.35), "Linguère": (-15.2, 15.3)},
    "Thiès": {"Tivaouane": (-16.8, 15.05), "Mbour": (-16.9, 14.5)},
    "Diourbel": {"Diourbel": (-16.1, 14.8)},
    "Fatick": {"Fatick": (-16.4, 14.1)},
    "Kaolack": {"Kaolack": (-15.9, 14.0)},
    "Kaffrine": {"Kaffrine": (-15.4, 14.3), "Koungheul": (-14.7, 14.2)},
    "Tambacounda": {"Tambacounda": (-13.6, 13.6), "Goudiry": (-13.2, 14.3), "Bakel": (-12.3, 14.2)},
    "Kédougou": {"Kédougou": (-12.3, 12.8)},
    "Kolda": {"Vélingara": (-13.8, 13.0), "Kolda": (-14.75, 12.8)},
    "Sédhiou": {"Sédhiou": (-15.5, 12.85)},
    "Ziguinchor": {"Bignona": (-16.3, 12.8)},
}
_ZONES = [zone for zones in _PLACES.values() for zone in zones]
_POINTS = np.array([point for zones in _PLACES.values() for point in zones.values()])
_SKETCH = (
    "POLYGON ((-17.5 14.75, -16.9 15.2, -16.5 15.85, -16.3 16.5, -15.6 16.5, -14.9 16.65,"
    " -14.3 16.6, -13.8 16.15, -13.4 16.1, -12.9 15.3, -12.2 14.75, -11.95 13.9, -12.05 13.65,"
    " -11.5 13.25, -11.35 12.45, -12.35 12.3, -13.05 12.65, -15.2 12.68, -15.7 12.43,"
    " -16.75 12.35, -16.75 13.1, -15.8 13.15, -15.15 13.55, -14.35 13.25, -13.85 13.35,"
    " -13.95 13.55, -14.35 13.48, -15.1 13.8, -15.5 13.6, -16.55 13.6, -16.8 14.1,"
    " -17.1 14.65, -17.5 14.75))"
)
_SHARE_OF_RAIN = {6: 0.10, 7: 0.22, 8: 0.36, 9: 0.25, 10: 0.07}
_USUAL_HIGH = {6: 37.0, 7: 34.5, 8: 32.5, 9: 33.0, 10: 35.5}


class _Growth(NamedTuple):
    usual_yield: float
    usual_area: float
    rain: dict[int, float]
    """The share of the yield that a standard deviation of each month's rain brings."""


_CROPS = {
    "millet": _Growth(0.8, 38_000, {7: 0.06, 8: 0.11, 9: 0.05}),
    "maize": _Growth(1.7, 11_000, {7: 0.05, 8: 0.11, 9: 0.07}),
    "groundnut": _Growth(1.0, 45_000, {6: 0.11, 7: 0.05, 9: 0.06}),
}


def demo(out: str | Path, *, lang: Lang = "en") -> Outlook:
    """In a workspace of its own in `out`, publish July's outlook, and then write August's.

    It also writes one crop's `forecast.csv` and `report.html`.
    """
    out, year = Path(out), int(YEARS[-1])
    workspace = Workspace.open(out) if (out / HOME).is_dir() else init("demo", out)
    crops = {}
    for crop, frame in synthetic_crops().items():
        file = out / f"synthetic_senegal_{crop}.csv"
        write_file(file, frame_csv(frame))
        certify(
            file, file.stem, options=ReadOptions(crop=crop, synthetic=True), workspace=workspace
        )
        crops[crop] = Crop(file.stem, "yield_t_ha")
    write_file(map := out / "synthetic_map.geojson", sketch_map())
    recipe = Recipe(Language(lang)("page.demo"), crops, "06-10", map=str(map))
    recipe.write(out / "outlook.toml")

    july = outlook(recipe, year, out / "july", until="07-31", lang=lang, workspace=workspace)
    publish(july.bulletin, workspace=workspace)
    august = outlook(recipe, year, out, until="08-31", lang=lang, workspace=workspace)
    model = august.crops["millet"].forecast.model
    millet = issue(model, year, out / "forecast.csv", recipe.level, workspace)
    Writer(lang, map, [], workspace).report(millet, out / "report.html")
    return august


def synthetic_crops(seed: int = 1) -> dict[str, pl.DataFrame]:
    """Weather explains about a quarter of the yields' swings: no more than on good real panels.

    The last year stops in August, which is dry in the north, and has no yields yet. The default
    seed was picked because the crops show skill with it, so it is no evidence of accuracy.
    """
    random, shape = np.random.default_rng(seed), (len(_ZONES), len(YEARS))
    distances = np.hypot(*(_POINTS[:, None] - _POINTS).T)
    mixing = np.linalg.cholesky(np.exp(-distances / 3))

    def field() -> Array:
        """Standard normal, and alike in neighbouring zones."""
        return np.asarray(mixing @ random.normal(size=shape))

    north = (_POINTS[:, 1:] - 14.4) / 2
    wet = {month: field() for month in _SHARE_OF_RAIN}
    for month, mean, slope in ((6, 0.7, 0), (7, -0.1, -0.4), (8, -1.25, -1.3)):
        wet[month][:, -1:] = mean + slope * north + wet[month][:, -1:] / 3
    weather: dict[str, Array] = {}
    for month, share in _SHARE_OF_RAIN.items():
        rain = 600 * np.exp(-0.65 * north) * share * (1 + 0.27 * wet[month]).clip(0.1)
        high = _USUAL_HIGH[month] + north + 0.6 * (field() - wet[month])
        to_come = np.where((YEARS[-1] == YEARS) & (month > 8), np.nan, 0)
        weather |= {f"rain_mm_m{month:02}": rain + to_come, f"tmax_c_m{month:02}": high + to_come}

    def harvests(growth: _Growth) -> pl.DataFrame:
        level = growth.usual_yield * np.exp(-0.25 * north + 0.006 * (YEARS - 2015))
        response = sum(share * wet[month] for month, share in growth.rain.items())
        yields = level * np.exp(response + 0.07 * field() + random.normal(0, 0.185, shape))
        drift = random.normal(0.003, 0.03, shape).cumsum(1) + 0.04 * field()
        area = growth.usual_area * np.exp(random.normal(0, 0.45, north.shape) + drift)
        yields[:, -1] = area[:, -1] = np.nan
        regions = [region for region, zones in _PLACES.items() for _ in zones]
        columns = {
            "zone": np.repeat(_ZONES, len(YEARS)),
            "region": np.repeat(regions, len(YEARS)),
            "year": np.tile(YEARS, len(_ZONES)),
            "yield_t_ha": yields.round(3),
            "area_ha": area.round(),
            **{name: values.round(1) for name, values in sorted(weather.items())},
        }
        return pl.DataFrame({name: one.ravel() for name, one in columns.items()}, nan_to_null=True)

    return {crop: harvests(growth) for crop, growth in _CROPS.items()}


def sketch_map() -> bytes:
    """Each place gets the land that is nearest to it, within a sketch of the country."""
    land = shapely.from_wkt(_SKETCH)
    cells = shapely.voronoi_polygons(shapely.multipoints(_POINTS), extend_to=land, ordered=True)
    features = [
        {"type": "Feature", "properties": {"name": zone}, "geometry": mapping(cell & land)}
        for zone, cell in zip(_ZONES, cells.geoms, strict=True)
    ]
    return msgspec.json.encode({"type": "FeatureCollection", "features": features})
