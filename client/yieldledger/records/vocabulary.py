"""The French and English words that the reader knows, each in the form that `slug` gives."""

import re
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

_PLACES = "location place lieu localite entity adm admin geo name nom fnid fips pcode code"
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
ROLES = ("zone", *dict.fromkeys(_ROLE_WORDS.values()), "composite")
LEVEL_HEADERS = {"level", "niveau", "admin_level", "zone_level", "type", "echelon"}

TOTAL = r"^(grand |sous[- ]|sub-?)?(totals?|totaux|ensemble|sum|moyenne|mean|average)\b"
"""Matches the key of a row or column that sums up others. `Somme` is a French department."""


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
            "january janvier jan janv",
            "february fevrier feb fev fevr",
            "march mars mar",
            "april avril apr avr",
            "may mai",
            "june juin jun",
            "july juillet jul juil",
            "august aout aug aou",
            "september septembre sep sept",
            "october octobre oct",
            "november novembre nov",
            "december decembre dec",
        ),
        start=1,
    )
    for word in words.split()
}

CROPS = _index(
    {
        "millet": "millet millets mil mils pearl_millet",
        "maize": "maize mais corn maize_corn",
        "sorghum": "sorghum sorgho",
        "rice": "rice riz",
        "wheat": "wheat ble",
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


class Unit(NamedTuple):
    symbol: str
    measures: Literal["yield", "mass", "area", "depth", "temperature", "radiation", "share"]


UNITS = {
    spelling: unit
    for unit, spellings in {
        Unit("t/ha", "yield"): "t_ha tha tonnes_ha tonne_ha tons_ha mt_ha t_per_ha t_ha_1 "
        "tonnes_per_hectare tonnes_per_ha tonnes_par_hectare",
        Unit("kg/ha", "yield"): "kg_ha kgha kg_per_ha kg_ha_1 kg_per_hectare kg_par_hectare",
        Unit("hg/ha", "yield"): "hg_ha 100_g_ha",
        Unit("q/ha", "yield"): "q_ha qx_ha dt_ha",
        Unit("bu/acre", "yield"): "bu_acre bu_ac",
        Unit("t", "mass"): "t tonne tonnes tons mt",
        Unit("1000 t", "mass"): "1000_t 1000_tons 1000_tonnes 1000_mt kt 000_t 000_tons 000_tonnes "
        "000_mt thousand_tonnes milliers_de_tonnes",
        Unit("kg", "mass"): "kg",
        Unit("ha", "area"): "ha hectare hectares",
        Unit("1000 ha", "area"): "1000_ha kha 000_ha 000_hectares thousand_ha thousand_hectares",
        Unit("acre", "area"): "acre acres",
        Unit("km2", "area"): "km2",
        Unit("mm", "depth"): "mm millimeters millimetres",
        Unit("mm/day", "depth"): "mm_day mm_jour mm_j",
        Unit("cm", "depth"): "cm",
        Unit("inch", "depth"): "inch inches in",
        Unit("°C", "temperature"): "c degc deg_c celsius centigrade centigrate",
        Unit("°F", "temperature"): "f degf deg_f fahrenheit",
        Unit("K", "temperature"): "k kelvin",
        Unit("MJ/m2/day", "radiation"): "mj_m2_day mj_m_2_day",
        Unit("W/m2", "radiation"): "w_m2",
        Unit("%", "share"): "pct percent",
    }.items()
    for spelling in spellings.split()
}


def is_unit(text: str) -> bool:
    return slug(text) in UNITS or bool(re.search(r"/ ?[^\W\d]", text))


def unit_symbol(text: str) -> str:
    """Spell a unit in one way, if it is one that the reader knows."""
    return UNITS[slug(text)].symbol if slug(text) in UNITS else text.strip()


_QUANTITIES = _index(
    {
        "yield": "yield yields rendement rendements rdt",
        "production": "production",
        "area": "area superficie superficies surface_recoltee surface_cultivee",
        "rain": "rain rainfall pluie pluies pluviometrie precipitation precipitations precip prec "
        "prcp prectot prectotcorr rfh",
        "tmax": "tmax t2m_max temp_max max_temp temperature_max maximum_temperature",
        "tmin": "tmin t2m_min temp_min min_temp temperature_min minimum_temperature",
        "temperature": "temperature temp tavg tmean tmoy t2m",
        "ndvi": "ndvi",
    }
)
_QUANTITY = re.compile(rf"(?<![^_])({'|'.join(sorted(_QUANTITIES, key=len)[::-1])})(?![^_])")
_DERIVED = re.compile(
    r"(^|_)(z|anomaly|anomalie|anom|index|indice|pct|ratio|diff|change|trend|std|sd|rolling"
    r"|cumulative|cum|days|jours)(_|$)"
)
_MULTIPLE = re.compile(r"(^|_)(1?(000)+|thousands?|lakhs?|milli(on|er)s?)(_(de|d|of))?$")
HARVEST = ("yield", "production", "area")


@_cached
def quantity(name: str) -> str | None:
    """Say what an attribute measures: yield, production, area, rain, tmax, tmin, temperature, ndvi.

    An anomaly, an index or a rolling total of one of them is none of them.
    """
    found = _QUANTITY.search(name)
    return _QUANTITIES[found[1]] if found and not _DERIVED.search(name) else None


@_cached
def split_unit(name: str) -> tuple[str, str | None]:
    """Part an attribute's name into its stem and its unit: `yield_t_ha` is `yield` in t/ha."""
    words = name.split("_")
    for cut in range(1, len(words)):
        stem, ending = "_".join(words[:cut]), "_".join(words[cut:])
        if ending in UNITS and quantity(stem) == "yield" and UNITS[ending].measures != "yield":
            continue  # `yield_lb_ha` is not in hectares.
        if _MULTIPLE.search(stem):
            continue  # `production_million_tonnes` is not in tonnes.
        # A short ending is a unit only after a word that could have one: `soil_k` is potassium.
        if ending in UNITS and (quantity(stem) or ending not in ("c", "f", "k", "t", "in", "mt")):
            return stem, UNITS[ending].symbol
    return name, None


@_cached
def meaning(name: str, unit: str | None = None) -> str:
    """Give a name in English, less its unit and crop: `rendement_mil_t_ha` meets `yield_kg_ha`."""
    stem = split_unit(name.removesuffix(f"_{slug(unit or '')}"))[0]
    stem = without_crop(stem) if quantity(stem) in HARVEST else stem
    return _QUANTITY.sub(lambda word: _QUANTITIES[word[1]], re.sub("_(en|in)$", "", stem))
