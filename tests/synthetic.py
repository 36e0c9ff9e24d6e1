"""A synthetic millet panel for the tests. Only the departments' names are real."""

import numpy as np
import polars as pl

from yieldledger_ml.arrays import Array

_SEASON_RAIN_MM = {
    "Louga": 290,
    "Kébémer": 340,
    "Linguère": 390,
    "Tivaouane": 420,
    "Thiès": 460,
    "Bambey": 490,
    "Diourbel": 500,
    "Mbour": 540,
    "Fatick": 590,
    "Kaolack": 620,
    "Kaffrine": 650,
    "Tambacounda": 720,
    "Nioro du Rip": 770,
    "Vélingara": 900,
    "Kolda": 1020,
    "Sédhiou": 1100,
}
_SHARE_OF_RAIN = {6: 0.10, 7: 0.22, 8: 0.36, 9: 0.25, 10: 0.07}
_USUAL_HIGH = {6: 37.0, 7: 34.5, 8: 32.5, 9: 33.0, 10: 35.5}


def senegal(years: int = 24, last_year: int = 2024, seed: int = 0) -> pl.DataFrame:
    """Yields follow August's rain and, less, September's heat. Every other month is noise.

    The last year has no yields yet, and a dry August in the north.
    """
    random = np.random.default_rng(seed)
    shape = (len(_SEASON_RAIN_MM), years)
    usual_rain = np.array([*_SEASON_RAIN_MM.values()], float)[:, None]

    def weather() -> Array:
        """Standard normal, and half shared by all departments."""
        return np.asarray(random.normal(size=years) + random.normal(size=shape)) / 2**0.5

    wet = {month: weather() for month in _SHARE_OF_RAIN}
    hot = {month: weather() for month in _USUAL_HIGH}
    wet[8][:, -1] = np.linspace(-2.2, 0.8, shape[0]) + random.normal(0, 0.3, shape[0])
    level = 0.3 + usual_rain / 1400 + 0.004 * np.arange(years)
    yields = level * (1 + 0.16 * wet[8] - 0.06 * hot[9] + random.normal(0, 0.09, shape))
    area = random.uniform(20_000, 90_000, (shape[0], 1)) * random.normal(1, 0.05, shape)
    yields[:, -1] = area[:, -1] = np.nan
    columns = {
        "zone": np.repeat([*_SEASON_RAIN_MM], years),
        "year": np.tile(np.arange(years) + last_year - years + 1, shape[0]),
        "yield_t_ha": yields.round(3),
        "area_ha": area.round(),
        **{
            f"rain_mm_m{month:02}": (usual_rain * share * (1 + 0.25 * wet[month])).clip(0).round(1)
            for month, share in _SHARE_OF_RAIN.items()
        },
        **{
            f"tmax_c_m{month:02}": (high + hot[month]).round(1)
            for month, high in _USUAL_HIGH.items()
        },
    }
    return pl.DataFrame({name: array.ravel() for name, array in columns.items()}, nan_to_null=True)
