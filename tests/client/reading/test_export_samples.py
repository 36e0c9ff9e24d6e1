"""A few synthetic lines in the shape of each export, for machines without the real files."""

import pytest

from tests.client.reading.support import cells, offered, refusal, table_of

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
    "*WEATHER DATA : X, Y\n\n@ INSI      LAT     LONG\n  XXXX   12.400   -5.300\n"
    "@DATE  SRAD  TMAX  TMIN  RAIN\n99060 -99.0         -99  12.5\n": (
        "lat 12.400 lon -5.300",
        1999,
        "03-01",
        "rain",
        12.5,
        "mm",
    ),
    "location_id,latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
    "0,1.5,2.5,9.0,0,GMT,GMT\n1,3.5,-4.5,9.0,0,GMT,GMT\n\n"
    "location_id,time,rain (mm)\n1,2020-07-01T00:00,1.5\n1,2020-07-01T01:00,2\n": (
        "lat 3.5 lon -4.5",
        2020,
        "07-01",
        "rain_mm",
        3.5,
        "mm",
    ),
    'system:index,ADM1_NAME,NDVI,.geo\n2020_07_11_00a1,Bay,0.4,"{""type"":""Point""}"\n': (
        "Bay",
        2020,
        "07-11",
        "ndvi",
        0.4,
        None,
    ),
    "Program,Year,Period,State,County,Commodity,Data Item,Value\n"
    'SURVEY,2020,YEAR,S,C,OATS,"OATS - PRODUCTION, MEASURED IN BU","12,500"\n'
    'SURVEY,2020,YEAR - AUG FORECAST,S,C,OATS,"OATS - PRODUCTION, MEASURED IN BU",900\n'
    'SURVEY,2021,YEAR,S,C,OATS,"OATS - PRODUCTION, MEASURED IN BU", (D)\n': (
        "C",
        2020,
        "",
        "production_bu",
        12500,
        "bu",
    ),
    "freq,crops,strucpro,geo\\TIME_PERIOD\t2019 \t2020 \nA,C1110,AR,XA\t: c\t6.04 p\n": (
        "XA",
        2020,
        "",
        "area_1000_ha",
        6.04,
        "1000 ha",
    ),
    "DATAFLOW,freq,crops,strucpro,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n"
    "ESTAT:X(1.0),A,C1110,YI_HU_EU,XA,2020,6.04,e\n": ("XA", 2020, "", "yield_t_ha", 6.04, "t/ha"),
    '"Data Source","WDI",\n\n"Country Name","Country Code","Indicator Name","Indicator Code",'
    '"2019","2020",\n"N","NRL","Cereal yield (kg per hectare)","AG.X","","1.5",\n': (
        "N",
        2020,
        "",
        "cereal_yield_kg_ha",
        1.5,
        "kg/ha",
    ),
    "File Name,Dataset,aid,Date,Count,Minimum,Mean,Upper Quartile,Median\n"
    "a_aid1,_250m_16_days_NDVI,aid1,2020-02-18,50.0,0.1,0.4,0.6,0.5\n": (
        "aid1",
        2020,
        "02-18",
        "ndvi",
        0.4,
        None,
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


def test_wfp_leaves_out_forecasts_and_weights_a_zones_polygons(file):
    table = table_of(
        file(
            "date,adm_level,adm_id,PCODE,n_pixels,rfh,rfh_avg,r1h,r3h,version\n"
            "2021-01-01,1,7,X1,30,10,,,,final\n"
            "2021-01-01,1,8,X1,10,50,,,,final\n"
            "2021-01-01,2,9,X101,5,0.1,,,,prelim\n"
            "2021-01-11,2,9,X101,5,99,,,,forecast\n"
        )
    )
    assert sorted(table.frame.select("zone", "period", "rfh", "n_pixels").rows()) == [
        ("x1", "01-01", 20, 40),
        ("x101", "01-01", 0.1, 5),
    ]
    assert table.description.within == {"x101": "x1"}


def test_production_systems_never_make_one_series(file):
    path = file("zone,year,crop_production_system,yield\nA,2019,All,2\nA,2020,Irrigated,5\n")
    assert offered(path) == [f"--only crop_production_system={one}" for one in ("All", "Irrigated")]


def test_an_option_renames_an_exports_one_series_but_not_its_unit(file):
    path = file(
        "Country Name,Country Code,Series Name,2019 [YR2019]\nN,NRL,Cereal yield (kg/ha),9\n"
    )
    assert cells(path, attribute="yield") == {("N", 2019, "", "yield_kg_ha"): 9}
    assert "no effect" in refusal(path, attribute="yield (t/ha)")


def test_eurostats_forecasts_are_left_out_and_its_codes_keep_their_units(file):
    path = file(
        "freq,crops,strucpro,geo\\TIME_PERIOD\t2019 \t2020 \n"
        "A,C1110,MA,XA\t5.5 bp\t6.5 f\nA,C1110,PR,XA\t7.5 \t: \n"
    )
    assert cells(path) == {
        ("XA", 2019, "", "main_area_1000_ha"): 5.5,
        ("XA", 2019, "", "production_1000_t"): 7.5,
    }
    long = "crops,strucpro,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n"
    long += "C1,AR,XA,2019,5.5,\nC1,AR,XA,2020,6,f\n"
    assert cells(file(long)) == {("XA", 2019, "", "area_1000_ha"): 5.5}


def test_every_column_of_systems_counts(file):
    header = "zone,year,irrigation,production_system,yield\n"
    path = file(header + "A,2019,Rainfed,Smallholder,2\nA,2020,Irrigated,Smallholder,5\n")
    assert offered(path) == ["--only irrigation=Irrigated", "--only irrigation=Rainfed"]


def test_a_dataset_whose_zones_are_not_the_exports_keeps_them(file):
    plain = table_of(file("date,adm_id,PCODE,vim\n2020-01-01,7,X1,0.25\n")).description
    path = file("date,adm_id,PCODE,n_pixels,vim,vim_avg\n2021-01-01,7,X1,3,0.5,0.5\n")
    assert list(table_of(path).names) == ["x1"]
    assert list(table_of(path, plain).names) == ["7"]


def test_nass_acres_are_an_area(file):
    path = file(
        "Program,Year,Period,State,Data Item,Value\n"
        'SURVEY,2020,YEAR,ALDER,"OATS - ACRES HARVESTED","6,800"\n'
    )
    assert cells(path)["ALDER", 2020, "", "area_harvested_acre"] == 6800
