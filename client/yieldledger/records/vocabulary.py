"""The words and units that the reader knows, each in the form that `slug` gives."""

import re
from collections.abc import Set
from functools import lru_cache
from typing import Literal, NamedTuple

from yieldledger.records.zones import zone_key

_cached = lru_cache(maxsize=65_536)
"""A wide table asks the same of one name for each of its thousands of columns."""


@_cached
def slug(text: str) -> str:
    """Fold a header or a label to lower-case words with `_` between them."""
    return "_".join(re.findall(r"[^\W_]+", zone_key(text).replace("%", " pct ")))


def _index(groups: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in groups.items() for word in words.split()}


LEVELS = _index(
    {
        "station": "station poste site village",
        "commune": "commune municipality municipio admin_3 admin3 adm3 arrondissement",
        "department": "department departement dept dep district dist county cercle lga woreda "
        "admin_2 admin2 adm2 nuts3",
        "province": "province prefecture",
        "region": "region state etat wilaya gouvernorat governorate admin_1 admin1 adm1 nuts2",
        "country": "country pays national admin_0 admin0 adm0",
    }
)
"""Administrative levels, the finest first."""

_OTHER_LEVELS = _index(
    {
        "station": "estacion estacao posto locality localidad localite location town city ville",
        "commune": "comuna ward taluk tehsil parish",
        "department": "departamento distrito partido subdivision division",
        "province": "provincia",
        "region": "estado oblast zone",
        "country": "pai nation",
    }
)
"""These make a column worth offering as the zone, but never choose it."""
_MARKETS = ("market", "marche", "mercado")

_PLACES = "location place lieu localite entity adm admin geo name nom fnid fips pcode code ref_area"
# Any other place is finer than a country.
_ZONE_ORDER = ["zone", *list(dict.fromkeys(LEVELS.values()))[:-1], *_PLACES.split(), "country"]
_NAME_WORDS = {"name", "nom", "libelle", "de", "du", "la", "of"}
_CODE_WORDS = {"code", "id", "pcode", "fips", "fnid"}

_ROLE_WORDS = _index(
    {
        "year": "harvest_year annee_de_recolte annee_recolte year years yr annee annees an "
        "crop_year campagne campagne_agricole",
        "date": "date dates time datetime timestamp",
        "month": "month mois mo",
        "dekad": "dekad decade",
        "day": "day jour dy",
        "doy": "doy day_of_year jour_julien",
        "period": "period periode",
        "crop": "crop crops crop_name culture cultures speculation product produit commodity",
        "season": "season season_name saison",
        "attribute": "attribute attribut variable indicator indicateur element parameter "
        "parametre measure mesure metric",
        "value": "value values valeur valeurs obs_value",
        "unit": "unit units unite unites",
    }
)
SPARE_ROLE_WORDS = _index(
    {
        "year": "ano anio anos yyyy aaaa jahr erntejahr anno",
        "date": "fecha datum yyyymmdd aaaammjj time_period",
        "month": "mes mon mm monat mese",
        "day": "dia dd giorno",
        "dekad": "dek dekad_no decada",
        "pentad": "pentad pentade",
        "week": "week wk week_no week_number iso_week semaine semana",
        "hour": "hour hr heure hora hora_utc stunde",
    }
)
"""Headers that date a row only where nothing else does as much. Elsewhere they are attributes."""
ROLES = (
    "zone",
    *dict.fromkeys([*_ROLE_WORDS.values(), *SPARE_ROLE_WORDS.values()]),
    *("yyddd", "composite"),
)
LEVEL_HEADERS = {"level", "niveau", "admin_level", "zone_level", "type", "echelon"}

TOTAL = r"^(grand |sous[- ]|sub-?)?(totals?|totaux|ensemble|sum|moyenne|mean|average)\b"
"""Matches the key of a row or column that sums up others. `Somme` is a French department."""
_WHOLE = re.compile(
    rf"{TOTAL}|\b(totale?|subtotal)\)?$|\((region|country)\)$"
    r"|^(national|nation|pays|(whole |the )?country|(moyenne|niveau) nationale?"
    r"|national (mean|average|level)|all (zones|regions|districts|states|provinces|india))$"
)
_REGION = re.compile(r"^(region|province)\b( d[eu'] ?| of)? ?| ?\(?\b(region|province)\)?$")


def totals_by_name(zones: Set[str]) -> set[str]:
    """Find the zones whose keys tell of totals.

    One `Region de Murcia` among its peers is a zone, unless `Murcia` stands beside it. So are
    regions that are the most, and zones that are all marked as wider places.
    """
    whole = {zone for zone in zones if _WHOLE.search(zone)}
    wide = {zone for zone in zones if _REGION.search(zone)}
    if not 2 < len(wide) <= len(zones - (whole - wide)) / 2:
        wide = {zone for zone in wide if _REGION.sub("", zone) in zones}
    return set() if whole | wide == zones else whole | wide


@_cached
def role_of(header: str) -> str | None:
    """Give the role that a column with this header can play."""
    return "zone" if _zone_rank(header) is not None else _ROLE_WORDS.get(slug(header))


def rank(header: str) -> tuple[int, int]:
    """Order the columns that could play one role, the best first."""
    return _zone_rank(header) or (list(_ROLE_WORDS).index(slug(header)), 0)


def _zone_rank(header: str) -> tuple[int, int] | None:
    """Prefer `zone`, then the finest level, and names to codes."""
    word = level_of(header) or _place_word(header)
    if word not in _ZONE_ORDER:
        return None
    return _ZONE_ORDER.index(word), is_code(header) + (slug(header) != word)


def place_rank(header: str) -> int | None:
    """Say how fine a place a header mentions among any other words, if it mentions one."""
    if _place_word(header) in _MARKETS:  # But `market access` is no place.
        return _ZONE_ORDER.index("station")
    words = (word.removesuffix("s") for word in slug(header).split("_"))
    levels = [LEVELS.get(word) or _OTHER_LEVELS.get(word) for word in words]
    return min((_ZONE_ORDER.index(level) for level in levels if level), default=None)


def level_of(header: str) -> str | None:
    return LEVELS.get(_place_word(header))


def _place_word(header: str) -> str:
    words = [word for word in slug(header).split("_") if word not in _NAME_WORDS | _CODE_WORDS]
    word = "_".join(words) or slug(header)
    return word.removesuffix("s") if word.removesuffix("s") in (*LEVELS, "zone") else word


def is_code(name: str) -> bool:
    """Say whether a column holds identifiers, which are text however they look."""
    words = slug(name).split("_")
    listed = zone_table_field(name) in ("aliases", "parent", "successors")
    # Only as a first word, since COD is also the code of a country.
    listed |= words[0] in ("cod", "codigo")
    return listed or not _CODE_WORDS.isdisjoint((words[0], words[-1]))


def is_remark(name: str) -> bool:
    """Say whether a column holds free text, even where this file's happens to look like numbers."""
    return name.removesuffix("s") in ("note", "comment", "commentaire", "remark", "remarque")


_ZONE_TABLE_FIELDS = _index(
    {
        "aliases": "aliases alias autres_noms",
        "parent": "parent parents parent_code parent_id",
        "valid_from": "valid_from valide_depuis",
        "valid_to": "valid_to valid_until valide_jusqu_a",
        "successors": "successors successor successeurs successeur",
    }
)


def zone_table_field(name: str) -> str | None:
    return _ZONE_TABLE_FIELDS.get(name)


MONTHS = {
    word: number
    for number, words in enumerate(
        (
            "january janvier jan janv enero ene janeiro januar gener gennaio",
            "february fevrier feb fev fevr febrero fevereiro februar febrer febbraio",
            "march mars mar marzo marco marz mrz marc",
            "april avril apr avr abril abr aprile",
            "may mai mayo maio maig maggio",
            "june juin jun junio junho juni juny giugno",
            "july juillet jul juil julio julho juill juli juliol luglio",
            "august aout aug aou agosto ago agost",
            "september septembre sep sept septiembre setiembre setembro set setembre settembre",
            "october octobre oct octubre outubro out oktober okt ottobre",
            "november novembre nov noviembre novembro",
            "december decembre dec diciembre dic dezembro dez dezember desembre dicembre",
        ),
        start=1,
    )
    for word in words.split()
}

CROPS = _index(
    {
        "millet": "millet millets mil mils pearl_millet",
        "maize": "maize mais corn maize_corn corn_grain maiz milho",
        "sorghum": "sorghum sorgho sorgo",
        "rice": "rice riz arroz",
        "wheat": "wheat ble trigo",
        "barley": "barley orge",
        "groundnut": "groundnut groundnuts peanut peanuts arachide arachides",
        "cowpea": "cowpea cowpeas niebe",
        "cotton": "cotton coton",
        "cassava": "cassava manioc",
        "soybean": "soybean soybeans soja",
        "sesame": "sesame",
        "fonio": "fonio",
        "teff": "teff tef",
        "yam": "yam yams igname ignames",
        "bean": "bean beans haricot haricots",
        "oats": "oat oats avoine",
        "rye": "rye seigle",
        "rapeseed": "rapeseed colza",
        "sunflower": "sunflower tournesol",
        "cocoa": "cocoa cacao",
        "coffee": "coffee cafe",
    }
)


def label_key(label: str) -> str:
    """Give the key under which two spellings of a crop or a season are the same."""
    return CROPS.get(slug(label), slug(label))


def crops_in(text: str) -> set[str]:
    """Give the crops that a file's name, a title or a header mentions."""
    return {CROPS[word] for word in slug(text).split("_") if word in CROPS}


def are_other_crops(one: str, other: str) -> bool:
    """Say whether two texts both mention crops, and none in common."""
    return bool(crops_in(one) and crops_in(other) and crops_in(one).isdisjoint(crops_in(other)))


def without_crop(name: str) -> str:
    return re.sub(rf"(^|_)((de|du|of)_)?({'|'.join(CROPS)})(?![^_])", "", name).strip("_")


Measure = Literal["yield", "mass", "area", "depth", "temperature", "radiation", "share", "pressure"]


class Unit(NamedTuple):
    symbol: str
    measures: Measure
    size: float | None = None
    """How many t/ha, t, ha or mm it is. A bushel's depends on the crop."""

    @property
    def is_rate(self) -> bool:
        return self.measures == "depth" and "/" in self.symbol


# An attribute's name has these units in their symbol's spelling, and any other as it is written.
# So a new spelling belongs below, in `_BASES`: here, it would rename attributes and change seals.
UNITS = {
    spelling: unit
    for unit, spellings in {
        Unit("t/ha", "yield", 1): "t_ha tha tonnes_ha tonne_ha tons_ha mt_ha t_per_ha t_ha_1 "
        "tonnes_per_hectare tonnes_per_ha tonnes_par_hectare",
        Unit("kg/ha", "yield", 1e-3): "kg_ha kgha kg_per_ha kg_ha_1 kg_per_hectare kg_par_hectare",
        Unit("hg/ha", "yield", 1e-4): "hg_ha 100_g_ha",
        Unit("q/ha", "yield", 0.1): "q_ha qx_ha dt_ha",
        Unit("bu/acre", "yield"): "bu_acre bu_ac",
        Unit("t", "mass", 1): "t tonne tonnes tons mt",
        Unit("1000 t", "mass", 1e3): "1000_t 1000_tons 1000_tonnes 1000_mt kt 000_t 000_tons "
        "000_tonnes 000_mt thousand_tonnes milliers_de_tonnes",
        Unit("kg", "mass", 1e-3): "kg",
        Unit("ha", "area", 1): "ha hectare hectares",
        Unit("1000 ha", "area", 1e3): "1000_ha kha 000_ha 000_hectares thousand_ha "
        "thousand_hectares",
        Unit("acre", "area", 0.40468564224): "acre acres",
        Unit("km2", "area", 100): "km2",
        Unit("mm", "depth", 1): "mm millimeters millimetres",
        Unit("mm/day", "depth", 1): "mm_day mm_jour mm_j",
        Unit("cm", "depth", 10): "cm",
        Unit("inch", "depth", 25.4): "inch inches in",
        Unit("°C", "temperature"): "c degc deg_c celsius centigrade centigrate",
        Unit("°F", "temperature"): "f degf deg_f fahrenheit",
        Unit("K", "temperature"): "k kelvin",
        Unit("MJ/m2/day", "radiation"): "mj_m2_day mj_m_2_day",
        Unit("W/m2", "radiation"): "w_m2",
        Unit("%", "share"): "pct percent",
    }.items()
    for spelling in spellings.split()
}
_BASES = {spelling: unit for spelling, unit in UNITS.items() if "000" not in spelling} | {
    spelling: unit
    for unit, spellings in {
        UNITS["t"]: "ton tn tm metric_ton metric_tons metric_tonnes tonelada toneladas",
        UNITS["kg"]: "kgs kilograms kilogrammes quilogramas",
        UNITS["ha"]: "has hectarea hectareas",
        UNITS["acre"]: "ac",
        UNITS["c"]: "degree_c degrees_c degrees_celsius",
        Unit("q", "mass", 0.1): "q qx dt quintal quintals quintaux",
        Unit("lb", "mass", 0.00045359237): "lb lbs pounds",
        Unit("bu", "mass"): "bu bushel bushels",
        Unit("kg/ha", "yield", 1e-3): "kgxha",
        Unit("hPa", "pressure"): "hpa mb mbar",
        Unit("kPa", "pressure"): "kpa",
    }.items()
    for spelling in spellings.split()
}
_MULTIPLIERS = {
    spelling: factor
    for factor, spellings in {
        0.01: "0_01 1_100 hundredths centiemes",
        0.1: "0_1 1_10 1_10e 1_10eme tenth tenths dixieme dixiemes",
        10: "10",
        100: "100 00 hundred hundreds",
        1e3: "1000 1_000 10_3 000 000s thousand thousands ths mille millier milliers mil miles",
        1e4: "10000 10_000 10_4",
        1e5: "100000 lakh lakhs",
        1e6: "1000000 1_000_000 10_6 million millions mn mln mio millones milhoes",
    }.items()
    for spelling in spellings.split()
}
_PER_TIME = _index(
    {"day": "day d j jour dia", "h": "h hr hour heure", "s": "s", "month": "month mois"}
)
_UNIT = re.compile(
    rf"(?:(?:in|en)_)?(?:x?_?(?P<times>{'|'.join(_MULTIPLIERS)})(?:_(?:de|d|of))?_?)?"
    rf"(?P<base>{'|'.join(_BASES)})(?:_(?:(?:per|par|por)_)?(?P<per>[a-z]+)(?:_1)?)?"
)


@_cached
def parse_unit(text: str) -> Unit | None:
    """Read a unit with its multiplier and its rate, as `million tonnes` or `0.1 mm/day`."""
    if _is_unsure(text):
        return None
    if slug(text) in UNITS or not (found := _UNIT.fullmatch(slug(text))):
        return UNITS.get(slug(text))
    symbol, measures, size = _BASES[found["base"]]
    if per := found["per"]:
        area = _BASES.get(per)
        if measures == "depth" and per in _PER_TIME:
            symbol = f"{symbol}/{_PER_TIME[per]}"
        # Tons to the acre may be short, long or metric.
        elif measures == "mass" and area and area.measures == "area" and area.size:
            if (symbol, area.symbol) == ("t", "acre"):
                return None
            symbol, measures, size = f"{symbol}/{area.symbol}", "yield", size and size / area.size
        else:
            return None
    if factor := _MULTIPLIERS.get(found["times"]):
        symbol, size = (
            f"{'million' if factor == 1e6 else f'{factor:g}'} {symbol}",
            size and size * factor,
        )
    return Unit(symbol, measures, size)


def _is_unsure(text: str) -> bool:
    """`Mt` is a million tonnes to some, and a metric tonne to others."""
    return text.strip() == "Mt"


def multiplier(text: str) -> float | None:
    """Read a multiplier that stands alone, as `thousands` or `'000`."""
    return _MULTIPLIERS.get(re.sub("^(in_|en_|x_?)", "", slug(text)))


def is_unit(text: str) -> bool:
    return bool(parse_unit(text) or _is_unsure(text) or re.search(r"/ ?[^\W\d]", text))


def is_unit_or_scale(text: str) -> bool:
    return is_unit(text) or bool(multiplier(text))


def unit_symbol(text: str) -> str:
    """Spell a unit as it is to stand in an attribute's name."""
    return (
        UNITS[slug(text)].symbol if slug(text) in UNITS and not _is_unsure(text) else text.strip()
    )


def full_symbol(text: str) -> str:
    """Spell a unit in one way if it is understood, and else as it is written."""
    return unit.symbol if (unit := parse_unit(text)) else text.strip()


_QUANTITIES = _index(
    {
        "yield": "yield yields rendement rendements rdt rendimiento rendimento",
        "production": "production produccion producao",
        "area": "area superficie superficies surface_recoltee surface_cultivee",
        "rain": "rain rainfall pluie pluies pluviometrie precipitation precipitations precip prec "
        "prcp prectot prectotcorr rfh lluvia precipitacion precipitacao chuva "
        "niederschlag pioggia precipitazione",
        "tmax": "tmax t2m_max temp_max max_temp temperature_max maximum_temperature "
        "temperature_2m_max max_temperature temperature_maximale temperatura_maxima",
        "tmin": "tmin t2m_min temp_min min_temp temperature_min minimum_temperature "
        "temperature_2m_min min_temperature temperature_minimale temperatura_minima",
        "temperature": "temperature temperatura temp tavg tmean tmoy t2m",
        "ndvi": "ndvi",
    }
)
_QUANTITY = re.compile(rf"(?<![^_])({'|'.join(sorted(_QUANTITIES, key=len)[::-1])})(?![^_])")
_LONG_WORD = "rainfall|rain|precipitation|precip|yield|production|temperature|temp|ndvi|rr"
_SHORT_WORD = "total|sum|annual|monthly|daily|crop|grain|average|avg|mean|max|min|mm"
_RUN_TOGETHER = re.compile(rf"(?<![^_])({_SHORT_WORD})?({_LONG_WORD})({_SHORT_WORD})?(?![^_])")
_DERIVED = re.compile(
    r"(^|_)(z|anomaly|anomalie|anom|index|indice|pct|ratio|diff|change|trend|std|sd|rolling"
    r"|cumulative|cum|days|jours)(_|$)"
)
_SOURCES = _index({"rain": "chirps rfe rfe2 tamsat imerg rr rrr ppt pcp tp pluvio", "ndvi": "vim"})
"""Products and short forms, which say what is measured where no other word does."""
_SCALED = re.compile(
    r"(^|_)(x?1?(000)+s?|thousands?|lakhs?|milli(on|er)s?|tenths?|dixiemes?)(_|$)"
    r"|(^|_)(x?10+|0_\d+|10_\d|per|par|(?<!\d_)[mk])$"
)
QUANTITY_WORDS = (*_QUANTITIES, *_SOURCES)
HARVEST = ("yield", "production", "area")
MEASURES = {"yield": "yield", "production": "mass", "area": "area", "rain": "depth"}
MEASURES |= dict.fromkeys(("tmax", "tmin", "temperature"), "temperature")
"""What each quantity's unit measures."""


@_cached
def quantity(name: str) -> str | None:
    """Say what an attribute measures: yield, production, area, rain, tmax, tmin, temperature, ndvi.

    An anomaly, an index or a rolling total of one of them is none of them.
    """
    if is_derived(name):
        return None
    if found := _QUANTITY.search("_".join(words_of(name))):
        return _QUANTITIES[found[1]]
    if name.removesuffix("_mm") in ("pr", "pre"):  # As climate archives write it.
        return "rain"
    return next((_SOURCES[word] for word in words_of(name) if word in _SOURCES), None)


def words_of(name: str) -> list[str]:
    """Give a name's words, with those that `TotalRainfall` or `tempmax` ran together."""
    return _RUN_TOGETHER.sub(lambda run: "_".join(filter(None, run.groups())), name).split("_")


def is_derived(name: str) -> bool:
    """Say whether a name tells of an anomaly, an index or the like."""
    return bool(_DERIVED.search(name))


def is_scaled(name: str) -> bool:
    """Say whether a name holds a multiplier or a rate, as `production_thousands` does."""
    return bool(_SCALED.search(name))


@_cached
def split_unit(name: str) -> tuple[str, str | None]:
    """Part an attribute's name into its stem and its unit: `yield_t_ha` is `yield` in t/ha."""
    words = name.split("_")
    for cut in range(1, len(words)):
        stem, ending = "_".join(words[:cut]), "_".join(words[cut:])
        unit, measured = parse_unit(ending), quantity(stem)
        if not unit or is_scaled(stem) or ending.startswith(("mil_", "in_", "en_")):
            continue  # `mil` is millet here.
        fits = unit.measures == MEASURES.get(measured or "")
        # A short ending is a unit only after a word that could have one: `soil_k` is potassium.
        usual = ending in UNITS and (measured or ending not in ("c", "f", "k", "t", "in", "mt"))
        if fits or (usual and measured != "yield"):  # `yield_bags_ha` is not in hectares.
            return stem, unit.symbol
    return name, None


@_cached
def meaning(name: str, unit: str | None = None) -> str:
    """Give a name in English, less its unit and crop: `rendement_mil_t_ha` meets `yield_kg_ha`."""
    stem = split_unit(name.removesuffix(f"_{slug(unit or '')}"))[0]
    stem = without_crop(stem) if quantity(stem) in HARVEST else stem
    return _QUANTITY.sub(lambda word: _QUANTITIES[word[1]], re.sub("_(en|in)$", "", stem))
