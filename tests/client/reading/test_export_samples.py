"""A few synthetic lines in the shape of each export, for machines without the real files."""

import pytest

from tests.client.reading.support import cells, refusal, table_of

NASA = """-BEGIN HEADER-
NASA/POWER Source Native Resolution Daily Data
Location: latitude  1.5   longitude -2.5
parameter(s):
T2M_MAX     MERRA-2 Temperature at 2 Meters Maximum (C)
-END HEADER-
YEAR,DOY,T2M_MAX
2020,60,31.5
2020,61,-999.0
"""
COMPOSITES = '"No. of Observations";"Max";"2023"\n1, Jan;9;\n16, Aug;9;0,5\n'

SAMPLES = {
    NASA: ("lat 1.5 lon -2.5", 2020, "02-29", "t2m_max", 31.5, "°C"),
    "Area Code,Area,Element,Item Code,Item,Year,Unit,Value,Flag\n"
    "1,Mali,Yield,2,Millet,2020,kg/ha,900,A\n": (
        "Mali",
        2020,
        "",
        "yield_kg_ha",
        900,
        "kg/ha",
    ),
    "fnid,admin_1,admin_2,product,season_name,harvest_year,yield\n,Bay,none,Maize,Gu,2020,0.5\n": (
        "Bay (region)",
        2020,
        "",
        "yield",
        0.5,
        "t/ha",
    ),
    "crop_name,adm_id,harvest_year,yield\nwinter_wheat,X1,2020,8\n": (
        "X1",
        2020,
        "",
        "yield",
        8,
        "t/ha",
    ),
    "date,adm_id,PCODE,rfh,rfh_avg,r1h,r3h\n2021-01-11,5,X01,1.5,,,\n": (
        "X01",
        2021,
        "01-11",
        "rfh",
        1.5,
        "mm",
    ),
    "Dist Code,Year,State Code,State Name,Dist Name,RICE YIELD (Kg per ha)\n"
    "1,2000,2,S,D,600\n1,2001,2,S,D,0\n": (
        "D (S)",
        2000,
        "",
        "yield_kg_ha",
        600,
        "kg/ha",
    ),
    "Region,X\nRegion Name,KOLDA\nCulture Name,MIL\n"
    "Indicateur Name,Production\nUnits,tonnes\n2020,5\n": (
        "KOLDA",
        2020,
        "",
        "production_t",
        5,
        "t",
    ),
}


@pytest.mark.parametrize("text", SAMPLES, ids=lambda text: text[:12])
def test_an_export_needs_no_options(file, text):
    *key, value, unit = SAMPLES[text]
    numbers = {key: cell for key, cell in cells(file(text)).items() if isinstance(cell, float)}
    assert numbers == {tuple(key): value}
    assert table_of(file(text)).description.attributes[key[-1]].unit == unit


def test_the_sixteenth_composite_is_not_the_sixteenth_day(file):
    options = {"zone": "A", "attribute": "ndvi"}
    assert cells(file(COMPOSITES), **options) == {("A", 2023, "08-29", "ndvi"): 0.5}
    january = file(COMPOSITES.replace("16, Aug", "2, Jan"))
    assert "Export whole years" in refusal(january, **options)
