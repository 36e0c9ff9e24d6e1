"""The field's own exports, described as data. Columns go by their header's `slug`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from yieldledger.records.description import Aggregate
from yieldledger.records.vocabulary import slug


@dataclass(frozen=True)
class Export:
    """What an export's contents don't say in words that the reader knows."""

    name: str
    signature: str = ""
    """Headers that, together, only this export has."""
    banner: str | None = None
    """A pattern that only this export has above its table or in its header."""
    producer: str | None = None

    transposed: bool = False
    """Its headers run down the first column."""
    packed: bool = False
    """Its first column holds several, with commas between them."""
    split: Mapping[str, str] = field(default_factory=dict)
    """For a column, a pattern whose named groups become columns in its place."""
    stated_above: tuple[str, ...] = ()
    """Patterns above the table, whose named groups become columns that hold for every row."""
    flags_beside: bool = False
    """A figure's flags are in the next column, which has no header."""
    footer: str | None = None
    """A pattern for the first cell of the notes below the table."""
    notes_sheets: tuple[str, ...] = ()
    """The sheets that only describe the others."""
    skip: Mapping[str, str] = field(default_factory=dict)
    """For a column, a pattern for the rows that are no measurement of a zone."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the codes in its column of attributes stand for."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """For a role, the headers that play it; the first that is present does."""
    ignore: str | None = None
    """A pattern for columns that repeat others or are worked out from them."""
    heading: str | None = None
    """A pattern that finds the `crop` and the attribute's `name` in a header."""
    crop: str | None = None
    """A pattern that finds the crop in a cell of the crop column."""
    place: str | None = None
    """A pattern that finds each point's `lat` and `lon`, and any `id`, above the table."""
    utc_offset: str | None = None
    """A pattern that finds, above the table, by how many seconds local time is ahead of UTC."""
    codes: str | None = None
    """The column of zones' codes, each of which starts with its wider zone's."""
    weight: str | None = None
    """The column by which rows for one zone and time are averaged."""

    legend: str | None = None
    """A pattern that finds an attribute and its unit above the table."""
    decimal_point: bool = False
    flags: str = "bdeprsu"
    """The letters that may follow a figure without being a unit."""
    forecast: str | None = None
    """A pattern for a figure whose flag makes it a forecast."""
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    aggregates: Mapping[str, Aggregate] = field(default_factory=dict)


PLAIN = Export("")

_WFP_ROLLING = ("r1h", "r1h_avg", "r3h", "r3h_avg", "r1q", "r3q")
_WFP = Export(
    "WFP",
    "date rfh rfh_avg r1h r3h",
    producer="WFP",
    skip={"version": "forecast"},
    columns={"zone": "adm2_pcode pcode"},
    codes="pcode",
    weight="n_pixels",
    units=dict.fromkeys(("rfh", "rfh_avg", "r1h", "r1h_avg", "r3h", "r3h_avg"), "mm")
    | dict.fromkeys(("rfq", "r1q", "r3q", "viq"), "%"),
    aggregates={"rfh_avg": "sum", **dict.fromkeys(_WFP_ROLLING, "last")},
)
_NASS_ITEM = r"^(?P<crop>.+?) - (?P<attribute>.+?)(?:, MEASURED IN (?P<unit>.+))?$"
_NASS_SKIPPED = r".*FORECAST|.* (ACREAGE|ESTIMATE)|OTHER.* (COUNTIES|STATES)"
_NASS = Export(
    "NASS QuickStats",
    "program year period state data_item value",
    producer="USDA NASS",
    split={"data_item": _NASS_ITEM},
    skip=dict.fromkeys(("period", "county", "state"), _NASS_SKIPPED),
    labels={"ACRES PLANTED": "area planted (acre)", "ACRES HARVESTED": "area harvested (acre)"},
    ignore=r"commodity|geo level|.*(ansi|code)|cv pct|watershed|region",
    decimal_point=True,
    missing={"*": ("(D)", "(NA)", "(S)", "(X)", "(Z)")},
)
_EUROSTAT = Export(
    "Eurostat",
    "geo time_period obs_value",
    producer="Eurostat",
    skip={"obs_flag": "[a-z]*f[a-z]*"},
    labels={"HU_EU": "humidity (%)", "MA": "main area (1000 ha)"}
    | dict.fromkeys(("AR", "AR_THS_HA"), "area (1000 ha)")
    | dict.fromkeys(("PR", "PR_HU_EU", "HPRD_HUMD_EU_THS_T"), "production (1000 t)")
    | dict.fromkeys(("YI_HU_EU", "YLD_HUMD_EU_T_HA"), "yield (t/ha)"),
    columns={"zone": "geo", "crop": "crops", "attribute": "strucpro", "period": "time_period"},
    ignore=r"dataflow|structure.*|last update|freq|obs flag|conf status",
    decimal_point=True,
    flags="bcdeimnprsuzCNP@",
    forecast=r"\d +[a-z]*f[a-z]*$",
)
_WORLD_BANK = Export(
    "World Bank",
    "country_name country_code indicator_name",
    producer="World Bank",
    columns={"zone": "country_name", "attribute": "indicator_name series_name"},
    ignore=r".* code",
    decimal_point=True,
)

EXPORTS = (
    Export(
        "NASA POWER",
        banner="NASA/POWER",
        producer="NASA POWER",
        ignore="ann",
        place=r"(?i)latitude\s+(?P<lat>-?[\d.]+)\s+longitude\s+(?P<lon>-?[\d.]+)",
        legend=r"(?m)^(\w+)\s\s.*\(([^()]+)\)\s*$",
        units={"prectotcorr_sum": "mm"},  # Its legend says mm/day, but these are monthly totals.
    ),
    Export(
        "Open-Meteo",
        banner="latitude longitude elevation utc_offset_seconds",
        producer="Open-Meteo",
        place=r"(?m)^(?:(?P<id>\d+) )?(?P<lat>-?[\d.]+) (?P<lon>-?[\d.]+) \S+ -?\d+ [^\d-]",
        utc_offset=r"(?m)^(?:\S+ ){3,4}(-?\d+) [^\d-]",
        decimal_point=True,
    ),
    Export(
        "DSSAT",
        "date srad tmax tmin rain",
        banner=r"@ *INSI",
        columns={"yyddd": "date"},
        place=r"@ *INSI +LAT +LONG.*\n *\S+ +(?P<lat>-?[\d.]+) +(?P<lon>-?[\d.]+)",
        decimal_point=True,
        missing={"*": ("-99",)},
        units={"srad": "MJ/m2/day", "tmax": "°C", "tmin": "°C", "dewp": "°C", "rain": "mm"},
    ),
    Export(
        "HarvestStat",
        "fnid admin_1 product season_name harvest_year",
        producer="HarvestStat",
        ignore="country|country code|name",
        units={"area": "ha", "production": "t", "yield": "t/ha"},
    ),
    Export(
        "CY-Bench",
        "crop_name adm_id",
        producer="AgML CY-Bench",
        ignore="country code",
        crop=r"([^_]+)$",  # The yields say `winter_wheat` where the predictors say `wheat`.
        units={"yield": "t/ha", "production": "t", "harvest_area": "ha", "prec": "mm"}
        | dict.fromkeys(("tmin", "tmax", "tavg"), "°C"),
        aggregates={"et0": "sum", "cwb": "sum"},
    ),
    *(
        Export(
            "FAOSTAT",
            signature,
            producer="FAO",
            columns={"zone": "area", "crop": "item"},
            ignore=r"domain|.*\bcode\b.*|flag.*|note|y\d{4}[fn]",
        )
        for signature in ("area element item year unit value", "area area_code element item unit")
    ),
    Export(
        "FAOSTAT",
        "code_element zone element produit annee valeur",
        producer="FAO",
        ignore=r"domaine|code\b.*|.*symbole|note",
    ),
    _WFP,
    replace(_WFP, signature="date n_pixels vim vim_avg"),
    Export(
        "ICRISAT",
        "dist_code year state_code state_name dist_name",
        producer="ICRISAT",
        columns={"zone": "dist_name+state_name"},  # Several states have an Aurangabad.
        ignore="(dist|state) code",
        heading=r"(?i)(?P<crop>.+) (?P<name>(area|production|yield) \(.+\))",
        missing={"yield": ("0", "-1"), "area": ("-1",), "production": ("-1",), "rain": ("-1",)},
    ),
    Export(
        "ANSD/DAPSA",
        "region_name culture_name indicateur_name",
        producer="ANSD/DAPSA",
        transposed=True,
        columns={"zone": "region_name", "crop": "culture_name", "attribute": "indicateur_name"},
        ignore="region|culture|indicateur|.* description|.* regionid",
        codes="region_regionid",
    ),
    _NASS,
    replace(
        _NASS,
        signature="short_desc reference_period_desc state_name year value",
        split={"short_desc": _NASS_ITEM},
        skip=dict.fromkeys(("reference_period_desc", "county_name", "state_name"), _NASS_SKIPPED),
        columns={"period": "reference_period_desc"},
        ignore=r"(?!source|domain|asd desc).* desc|.*(ansi|code|alpha)"
        r"|cv pct|load time|country name",
    ),
    _EUROSTAT,
    replace(_EUROSTAT, signature="", banner=r"(?i)geo\\time", packed=True),
    replace(
        _EUROSTAT,
        signature="",
        banner=r"from \[ESTAT\]",
        stated_above=(
            r"(?m)^Crops(?: \[\w+\])? (?P<crops>.+?)(?: \[\w+\])?$",
            r"(?m)^Structure of production(?: \[\w+\])? (?P<strucpro>.+?)(?: \[\w+\])?$",
            r"(?m)^Unit of measure(?: \[\w+\])? (?P<unit>.+?)(?: \[\w+\])?$",
        ),
        flags_beside=True,
        footer="Special value|Available flags|Observation flags|Confidentiality flags",
        notes_sheets=("Summary", "Structure"),
        columns={"zone": "geo_labels geo_codes", "attribute": "strucpro"},
        ignore="geo codes",
    ),
    _WORLD_BANK,
    replace(_WORLD_BANK, signature="country_name country_code series_name"),
    Export(
        "Earth Engine",
        banner=r"\bsystem:(index|time_start)\b",
        split={"system_index": r"^(?P<image_date>(?:19|20)\d\d_?\d\d_?\d\d)(?:[_T]|$)"},
        columns={"date": "date system_time_start image_date", "value": "mean sum first median"},
        ignore="system (index|time start)|image date",
        decimal_point=True,
    ),
    Export(
        "AppEEARS",
        "file_name dataset aid date mean median",
        split={"dataset": r"^(?:\w+_\d+_days_)?(?P<attribute>.+)$"},
        columns={"zone": "aid", "value": "mean"},
        ignore="file name|count|minimum|maximum|range|standard deviation|variance|median"
        "|(upper|lower) .*",
        decimal_point=True,
    ),
    Export(
        "Satellite",
        "no_of_observations",
        columns={"composite": "no_of_observations"},
        ignore="max|mean|min|fill .*",
    ),
)


def recognise(headers: Iterable[str], above: str = "", transposed: bool = False) -> Export:
    headers = list(headers)
    present, text = set(map(slug, headers)), "\n".join([above, *headers])
    for export in EXPORTS:
        if (
            export.transposed == transposed
            and present.issuperset(export.signature.split())
            and re.search(export.banner or "", text)
        ):
            return export
    return PLAIN
