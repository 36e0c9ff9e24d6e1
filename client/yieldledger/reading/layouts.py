"""The field's own exports, described as data. Columns go by their header's `slug`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from yieldledger.records.description import Aggregate
from yieldledger.records.vocabulary import slug


@dataclass(frozen=True)
class Layout:
    """What an export's contents don't say in words that the reader knows."""

    name: str
    signature: str = ""
    """Headers that, together, only this export has."""
    transposed: bool = False
    """Its headers run down the first column."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a role, the headers that play it; the first that is present does."""
    ignore: str | None = None
    """A pattern for columns that repeat others or are worked out from them."""
    heading: str | None = None
    """A pattern that finds the `crop` and the attribute's `name` in a header."""
    crop: str | None = None
    """A pattern that finds the crop in a cell of the crop column."""
    place: str | None = None
    """A pattern that finds a latitude and a longitude above the table."""
    legend: str | None = None
    """A pattern that finds an attribute and its unit above the table."""
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    aggregates: Mapping[str, Aggregate] = field(default_factory=dict)
    producer: str | None = None


PLAIN = Layout("a plain table")

_WFP_ROLLING = ("r1h", "r1h_avg", "r3h", "r3h_avg", "r1q", "r3q")
_NASA_POWER = Layout(
    "a NASA POWER export",
    ignore="ann",
    place=r"(?i)latitude\s+(-?[\d.]+)\s+longitude\s+(-?[\d.]+)",
    legend=r"(?m)^(\w+)\s\s.*\(([^()]+)\)\s*$",
    units={"prectotcorr_sum": "mm"},  # Its legend says mm/day, but these are monthly totals.
    producer="NASA POWER",
)

LAYOUTS = (
    Layout(
        "a HarvestStat export",
        "fnid admin_1 product season_name harvest_year",
        ignore="country|country code|name",
        units={"area": "ha", "production": "t", "yield": "t/ha"},
        producer="HarvestStat",
    ),
    Layout(
        "a CY-Bench file",
        "crop_name adm_id",
        ignore="country code",
        crop=r"([^_]+)$",  # The yields say `winter_wheat` where the predictors say `wheat`.
        units={"yield": "t/ha", "production": "t", "harvest_area": "ha", "prec": "mm"}
        | dict.fromkeys(("tmin", "tmax", "tavg"), "°C"),
        aggregates={"et0": "sum", "cwb": "sum"},
        producer="AgML CY-Bench",
    ),
    Layout(
        "a FAOSTAT export",
        "area element item year unit value",
        columns={"zone": "area", "crop": "item"},
        ignore=r"domain|.*\bcode\b.*|flag.*|note",
        producer="FAO",
    ),
    Layout(
        "a FAOSTAT export",
        "code_element zone element produit annee valeur",
        ignore=r"domaine|code\b.*|.*symbole|note",
        producer="FAO",
    ),
    Layout(
        "a WFP rainfall export",
        "date rfh rfh_avg r1h r3h",
        columns={"zone": "adm2_pcode pcode"},
        units=dict.fromkeys(("rfh", "rfh_avg", "r1h", "r1h_avg", "r3h", "r3h_avg"), "mm")
        | dict.fromkeys(("rfq", "r1q", "r3q"), "%"),
        aggregates={"rfh_avg": "sum", **dict.fromkeys(_WFP_ROLLING, "last")},
        producer="WFP",
    ),
    Layout(
        "an ICRISAT district export",
        "dist_code year state_code state_name dist_name",
        columns={"zone": "dist_name+state_name"},  # Several states have an Aurangabad.
        ignore="(dist|state) code",
        heading=r"(?i)(?P<crop>.+) (?P<name>(area|production|yield) \(.+\))",
        missing={"yield": ("0", "-1"), "area": ("-1",), "production": ("-1",), "rain": ("-1",)},
        producer="ICRISAT",
    ),
    Layout(
        "an ANSD/DAPSA export",
        "region_name culture_name indicateur_name",
        transposed=True,
        columns={"zone": "region_name", "crop": "culture_name", "attribute": "indicateur_name"},
        ignore="region|culture|indicateur|.* description|.* regionid",
        producer="ANSD/DAPSA",
    ),
    Layout(
        "a satellite export",
        "no_of_observations",
        columns={"composite": "no_of_observations"},
        ignore="max|mean|min|fill .*",
    ),
)


def recognise(headers: Iterable[str], preamble: str = "", transposed: bool = False) -> Layout:
    if "NASA/POWER" in preamble:
        return _NASA_POWER
    present = set(map(slug, headers))
    for layout in LAYOUTS:
        if layout.transposed == transposed and present.issuperset(layout.signature.split()):
            return layout
    return PLAIN
