"""The field's own exports: what `fetch` gives back is, cell by cell, what the source holds.

Each expectation is read from the source with the standard library, by position.
"""

import csv
import zipfile
from datetime import date, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

import yieldledger
from yieldledger.reading import ReadOptions
from yieldledger.records.csv import frame_csv


@pytest.fixture
def raw(shared_data, workspace):
    return shared_data / "raw"


def rows(path, separator=",", skip=0):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()[skip:], delimiter=separator))


def fetched(path, **options):
    """Certify a file, and give the numbers that come back, by part, zone, time and column."""
    numbers = {}
    for preview in yieldledger.certify(path, "d", options=ReadOptions(**options)).datasets:
        part = preview.dataset.partition("-")[2]
        frame = yieldledger.fetch(preview.dataset).frame
        for row in frame.to_dicts():
            when = str(row.get("date") or row["year"] or "")
            figures = {name: value for name, value in row.items() if isinstance(value, float)}
            numbers |= {(part, row["zone"], when, name): value for name, value in figures.items()}
        Path("fetched.csv").write_bytes(frame_csv(frame))
        assert yieldledger.verify("fetched.csv", preview.dataset)
    assert yieldledger.verify(path, "d")
    return numbers


def test_harveststat(raw):
    (path,) = (raw / "harveststat").iterdir()
    expected = {}
    for row in rows(path)[1:]:
        record = row[7].lower(), row[6], row[11]
        expected |= {(*record, row[14]): float(row[15]), (*record, "planting_year"): float(row[9])}
    assert fetched(path, split_by="crop") == expected


def test_cybench_folder(raw):
    expected = {}
    for path in (raw / "cybench_wheat_NL").iterdir():
        header, *body = rows(path)
        for row in (dict(zip(header, cells, strict=True)) for cells in body):
            zone = row.pop("adm_id")
            when = (
                str(date.fromisoformat(row.pop("date")))
                if "date" in row
                else row.pop("harvest_year", "")
            )
            figures = {k: v for k, v in row.items() if v and k not in ("crop_name", "country_code")}
            expected |= {("", zone, when, name): float(text) for name, text in figures.items()}
    assert fetched(raw / "cybench_wheat_NL") == expected


def test_faostat(raw):
    (path,) = (raw / "faostat").iterdir()
    parts = {"Arachides non décortiquées": "arachides_non_decortiquees", "Maïs": "mais"}
    assert fetched(path, split_by="crop") == {
        (parts.get(row[7], row[7].lower()), "Sénégal", row[9], "rendement_kg_ha"): float(row[11])
        for row in rows(path)[1:]
    }


def test_nasa_power_daily(raw):
    path = raw / "nasa_power" / "Parakou_Daily.csv"
    header, *body = rows(path, skip=13)
    assert fetched(path, zone="Parakou") == {
        ("", "Parakou", str(date(int(year), 1, 1) + timedelta(int(day) - 1)), name.lower()): float(
            text
        )
        for year, day, *texts in body
        for name, text in zip(header[2:], texts, strict=True)
        if text != "-999.0"
    }


def test_nasa_power_monthly(raw):
    (path,) = (raw / "nasa_power").glob("VPOWER*")
    assert fetched(path) == {
        ("", "lat 14.7 lon -17.04", row[1], f"prectotcorr_sum_m{month:02}"): float(row[1 + month])
        for row in rows(path, skip=10)
        for month in range(1, 13)
    }


def test_wfp(raw):
    (path,) = (raw / "wfp_hdx").iterdir()
    header, _, *body = rows(path)
    assert fetched(path) == {
        ("", row[2], row[0], name): float(text)
        for row in body
        for name, text in zip(header[3:-1], row[3:-1], strict=True)
        if text
    }


def test_icrisat_rain(raw):
    path = raw / "icrisat" / "ICRISAT_prec.csv"
    assert fetched(path) == {
        ("", f"{row[4]} ({row[3]})", row[1], f"precipitation_mm_m{month:02}"): float(row[4 + month])
        for row in rows(path)[1:]
        for month in range(1, 13)
    }


def test_icrisat_crops(raw):
    path = raw / "icrisat" / "ICRISAT-District Level Data.csv"
    header, *body = rows(path)
    names = {"AREA": "area_1000_ha", "PRODUCTION": "production_1000_t", "YIELD": "yield_kg_ha"}
    expected = {}
    for at in range(5, len(header)):
        *crop, kind = header[at].split(" (")[0].split()
        for row in body:
            if (value := float(row[at])) != -1 and (value or kind != "YIELD"):
                expected["_".join(crop).lower(), f"{row[4]} ({row[3]})", row[1], names[kind]] = (
                    value
                )
    assert fetched(path, split_by="crop") == expected


def test_ansd(raw):
    path = raw / "ansd_dapsa" / "sorgho.csv"
    table = rows(path)
    assert fetched(path) == {
        ("", zone, year, "production_en_tonne"): float(text)
        for year, *texts in table[12:]
        for zone, text in zip(table[1][1:], texts, strict=True)
        if text
    }


@pytest.mark.parametrize(("name", "days"), [("rain", 1), ("lst", 8), ("ndvi", 16)])
def test_satellite_composites(raw, name, days):
    path = raw / "senegal_satellite_exports" / f"bambey_{name}.csv"
    header, *body = rows(path, ";")
    expected = {}
    for index, row in enumerate(body):
        start = date(2023, 1, 1) + timedelta(index * days)
        assert row[0].startswith(f"{index + 1}, {start:%b}")
        for year, text in zip(header[4:8], row[4:8], strict=True):
            if text:
                expected["", "Bambey", f"{year}-{start:%m-%d}", name] = float(
                    text.replace(",", ".")
                )
    assert fetched(path, zone="Bambey", attribute=name) == expected


def test_workbook_of_fourteen_crops(raw):
    path = raw / "xlsx" / "all_data.xlsx"
    expected = {}
    with zipfile.ZipFile(path) as book:
        for number in range(1, 15):
            sheet = ElementTree.fromstring(book.read(f"xl/worksheets/sheet{number}.xml"))
            header, *body = (
                {cell.get("r")[0]: text for cell in row if (text := "".join(cell.itertext()))}
                for row in sheet.findall(".//{*}row")
            )
            for row in body:
                part = row["B"].replace("ï", "i").replace(" ", "_")
                for column in row.keys() - set("ABC"):
                    expected[part, row["A"], header[column], "yield_kg_ha"] = float(row[column])
    assert fetched(path, split_by="crop", attribute="yield (kg/ha)") == expected


def test_yields_and_weather_share_their_zones(shared_data, workspace):
    for name in ("millet_yields", "weather_daily"):
        yieldledger.certify(shared_data / "senegal" / f"{name}.csv", name)
    yields, weather = (
        set(yieldledger.fetch(name).frame["zone"]) for name in ("millet_yields", "weather_daily")
    )
    assert len(yields) == 18
    assert yields <= weather
