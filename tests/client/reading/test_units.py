"""Units keep their multipliers and rates, and an attribute's aggregate fits what it measures."""

import pytest
from msgspec import structs

from tests.client.reading.support import notes, offered, refusal, table_of, values
from yieldledger.records.description import Attribute, unsaid
from yieldledger.records.vocabulary import parse_unit


def only_attribute(source, known=None, **options):
    described = table_of(source, known, **options).description.attributes
    ((name, attribute),) = (
        item for item in described.items() if not item[0].startswith(("unit", "scale"))
    )
    return name, attribute.unit


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("Production (000 t)", "production_1000_t", "1000 t"),
        ("Production (million tonnes)", "production_million_tonnes", "million t"),
        ("Production en milliers de quintaux", "production_en_milliers_de_quintaux", "1000 q"),
        ("Produção (mil t)", "producao_mil_t", "1000 t"),
        ("production_mil_t", "production_mil_t", "t"),
        ("Production (Mt)", "production_mt", "Mt"),
        ("million_production_t", "million_production_t", None),
        ("Area ('000 ha)", "area_1000_ha", "1000 ha"),
        ("Area (lakh ha)", "area_lakh_ha", "100000 ha"),
        ("produccion_tm", "produccion_tm", "t"),
        ("rendimiento_kgxha", "rendimiento_kgxha", "kg/ha"),
        ("Vapour pressure (kPa)", "vapour_pressure_kpa", "kPa"),
        ("Rain (0.1 mm)", "rain_0_1_mm", "0.1 mm"),
        ("rain_0.1mm", "rain_0_1mm", "0.1 mm"),
        ("Pluie (1/10 mm)", "pluie_1_10_mm", "0.1 mm"),
        ("Rain (mm x 10)", "rain_mm_x_10", None),
        ("Rain (mm/h)", "rain_mm_h", "mm/h"),
        ("Yield (100 kg/ha)", "yield_100_kg_ha", "100 kg/ha"),
        ("Yield (bags/ha)", "yield_bags_ha", "bags/ha"),
        ("Tmax (0.1 °C)", "tmax_0_1_c", "0.1 °C"),
    ],
)
def test_a_unit_in_a_header(file, header, name, unit):
    assert only_attribute(file(f"zone,year,{header}\nA,2020,1\n")) == (name, unit)


def test_sizes_convert():
    assert parse_unit("million metric tons").size == 1e6
    assert parse_unit("lb/acre").size == pytest.approx(0.001120851)
    assert parse_unit("tons/acre") is None


@pytest.mark.parametrize(
    "text",
    [
        "zone,year,variable,value,unit\nA,2020,production,5,Thousand Tonnes\n",
        "zone,year,variable,value,unit,scale\nA,2020,production,5,t,thousands\n",
        "zone,year,variable,value,unit,UNIT_MULT\nA,2020,production,5,t,3\n",
        "zone,year,production,Unit_Description\nA,2020,5,(1000 MT)\n",
        "zone,year,production\n,,'000 t\nA,2020,5\n",
        "Millet harvest (in thousand tonnes)\nzone,year,production\nA,2020,5\n",
    ],
)
def test_a_multiplier_from_elsewhere(file, text):
    assert only_attribute(file(text))[1] == "1000 t"


def test_units_that_disagree_stop(file):
    path = file("zone,year,value,unit\nA,2020,900,kg/ha\n")
    assert "one unit" in refusal(path, attribute="yield (t/ha)")
    assert "one unit" in refusal(file("zone,unit,2020\nA,t,1\nB,ha,2\n"), attribute="production")
    path = file("zone,year,production_t,scale\nA,2020,9,thousands\n")
    assert "one unit" in refusal(path)
    assert "one unit" in refusal(file("zone,year,rain (0.1 mm)\nA,2020,9\n"), units={"*": "mm"})


def test_a_multiplier_that_a_dataset_lost_is_put_back_with_a_reason(file):
    path = file("zone,year,production (million tonnes)\nA,2020,5\n")
    lost = {"production_million_tonnes": Attribute("number", "t", "sum")}
    old = structs.replace(table_of(path).description, attributes=lost)
    (change,) = unsaid(old, table_of(path, old).description)
    assert change.text == "unit of production_million_tonnes: t -> million t"


def dekadal(header, figures):
    days = (f"2020-{6 + at // 3:02}-{at % 3}1" for at in range(len(figures)))
    return f"zone,date,{header}\n" + "".join(map("A,{},{}\n".format, days, figures))


@pytest.mark.parametrize(
    ("header", "figures", "aggregate"),
    [
        *(
            (name, [5, 0, 9], "sum")
            for name in ("chirps", "rr", "rfe", "ppt", "tp", "pr", "lluvia", "snowfall", "et0")
        ),
        ("TotalRainfall", [5, 0, 9], "sum"),
        ("PET (mm)", [5, 0, 9], "sum"),
        *((name, [5, 0, 9], "mean") for name in ("P/PET", "ETR/ETM (%)", "PET (°C)", "SNODP (cm)")),
        ("soil water (mm)", [5, 0, 9], "mean"),
        ("RRmm", [5, 0, 9], "sum"),
        ("AvgRainfall", [5, 0, 9], "mean"),
        ("chirps_tmax", [5, 0, 9], "mean"),
        ("rain (mm/day)", [5, 0, 9], "mean"),
        ("Cumul pluie (mm)", [5, 5, 9], "last"),
        ("accumulated_rain", [5, 5, 9], "last"),
        ("Cumul décadaire (mm)", [5, 0, 9, 2, 30, 4], "sum"),
        ("Cumul du mois", [5, 9, 9, 2, 30, 40, 0, 1, 7], "last"),
        ("rain", range(0, 150, 10), "last"),
    ],
)
def test_aggregates(file, header, figures, aggregate):
    path = file(dekadal(header, figures))
    (attribute,) = table_of(path).description.attributes.values()
    assert attribute.aggregate == aggregate
    assert ("running total" in notes(path)) == (aggregate == "last")


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Curah hujan (mm)", "curah_hujan_mm"),
        ("Panen (t)", "panen_t"),
        ("Average (mm)", "average_mm"),
    ],
)
def test_a_dated_amount_with_an_unknown_name_is_not_averaged_unasked(file, header, name):
    path = file(dekadal(header, [5, 0, 9]))
    assert offered(path) == [f"--aggregate {name}=sum", f"--aggregate {name}=mean"]
    known = table_of(path, aggregates={name: "sum"}).description
    assert table_of(path, known).description.attributes[name].aggregate == "sum"
    assert only_attribute(file(f"zone,year,{header}\nA,2020,5\n"))[0] == name


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("snow_depth (m)", ("snow_depth_m", "m")),
        ("sunshine_duration (s)", ("sunshine_duration_s", "s")),
        ("wind_direction (°)", ("wind_direction", "°")),
        ("tiller(s)", ("tiller_s", None)),
        ("temperature (min)", ("temperature_min", None)),
        ("humidity (min)", ("humidity_min", None)),
    ],
)
def test_a_short_unit_in_brackets_is_kept(file, header, expected):
    assert only_attribute(file(dekadal(header, [5, 0, 9]))) == expected


def test_prices_by_the_kilo_and_by_the_sack_are_not_one_series_unasked(file):
    text = "zone,year,unit,price,usdprice\nA,2020,90 KG,1480,20\nB,2020,{},17,0.2\n"
    path = file(text.format("KG"))
    assert offered(path) == ['--only "unit=90 KG"', "--only unit=KG", "--text unit_column"]
    assert values(path, only={"unit": "KG"}) == [17, "KG", 0.2]
    assert values(file(text.format("90 KG"))) == [1480, "90 KG", 20, 17, "90 KG", 0.2]


def test_unlike_units_are_asked_about_once_in_any_file(file):
    known = table_of(file("zone,year,unit,price\nA,2020,KG,17\n")).description
    path = file("zone,year,unit,price\nA,2021,KG,18\nB,2021,Sack,1500\n")
    assert offered(path, known) == ["--only unit=KG", "--only unit=Sack", "--text unit_column"]
    known = table_of(path, known, text=("unit_column",)).description
    assert values(path, known) == [18, "KG", 1500, "Sack"]


@pytest.mark.parametrize("restart", [60, 288])
def test_a_running_total_may_start_anew_within_the_year(file, restart):
    rows = "".join(f"A,2021,{day},{(day - restart) % 365}\n" for day in range(1, 366))
    assert (
        table_of(file(f"zone,year,doy,rain\n{rows}")).description.attributes["rain"].aggregate
        == "last"
    )


def test_a_rate_that_begins_by_dekad_is_averaged_though_a_later_year_is_daily(file):
    dates = [f"2020-08-{day:02}" for day in (1, 11, 21)]
    dates += [f"2021-08-{day:02}" for day in range(1, 32)]
    path = file("zone,date,rain (mm/day)\n" + "".join(f"A,{day},5\n" for day in dates))
    (attribute,) = table_of(path).description.attributes.values()
    assert attribute.aggregate == "mean"


@pytest.mark.parametrize(
    ("figure", "asks"),
    [
        pytest.param(lambda day: day * (day % 3 == 0), True, id="showers"),
        pytest.param(lambda day: max(0, 30 - day), False, id="melting snow"),
        pytest.param(lambda day: day % 2, False, id="a flag"),
        pytest.param(lambda day: day % 11 - 5, False, id="a balance"),
    ],
)
def test_figures_that_fall_like_rain_are_not_averaged_unasked(file, figure, asks):
    path = file(
        "zone,year,doy,hujan\n" + "".join(f"A,2021,{n},{figure(n)}\n" for n in range(1, 61))
    )
    if asks:
        assert offered(path) == ["--aggregate hujan=sum", "--aggregate hujan=mean"]
    else:
        assert table_of(path).description.attributes["hujan"].aggregate == "mean"


def test_a_running_total_with_no_year_is_static(file):
    assert table_of(file("zone,cumul\nA,1\n")).description.attributes["cumul"].static


TWO_UNITS = (
    "zone,year,metric,year_raw,unit_raw,value_raw,value_converted,unit_converted\n"
    "A,2020,Area,2019–20,000 ha,2.5,2500,ha\nA,2020,Production,2019–20,kt,4.5,4500,tonnes\n"
)


@pytest.mark.parametrize(
    ("column", "units"), [("value_raw", ["1000 ha", "1000 t"]), ("value_converted", ["ha", "t"])]
)
def test_each_column_of_values_takes_its_own_column_of_units(file, column, units):
    path = file(TWO_UNITS)
    assert offered(path)[:2] == ["--column value=value_raw", "--column value=value_converted"]
    described = table_of(path, columns={"value": column}).description.attributes
    assert [described[name].unit for name in ("area", "production")] == units


def test_columns_of_units_that_disagree_stop(file):
    path = file("zone,year,production,source_unit,report_unit\nA,2020,5,kt,tonnes\n")
    assert '"1000 t", "t"' in refusal(path)
