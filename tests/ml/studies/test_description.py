import datetime
import json

import polars as pl
import pytest

import yieldledger
import yieldledger_ml
from tests.support import invoke

HARVESTS = pl.DataFrame(
    [
        ("Thiès", 2001, 1.0, 100.0),
        ("=Kolda", 2001, 2.0, 300.0),
        ("Thiès", 2003, 3.0, None),
        ("=Kolda", 2003, 6.0, None),
        ("Thiès", 2004, 0.5, 100.0),
    ],
    ["zone", "year", "yield_t_ha", "area_ha"],
    orient="row",
)


def described(frame, **options):
    yieldledger.certify(frame, "data")
    return yieldledger_ml.describe("data", **options)


def test_statistics_gaps_and_series_match_a_count_by_hand(workspace):
    summary = described(HARVESTS)
    figures = summary.statistics.filter(attribute="yield_t_ha")
    assert figures.select("unit", "cells", "missing", "mean", "median", "max").rows() == [
        ("t/ha", 5, 3 / 8, 2.5, 2.0, 6.0)
    ]
    by_year = summary.missing_by_year.filter(attribute="yield_t_ha")
    assert by_year["missing"].to_list() == [0, 1, 0, 0.5]
    by_zone = summary.missing_by_zone.filter(attribute="yield_t_ha")
    assert dict(by_zone.select("zone", "missing").rows()) == {"=Kolda": 0.5, "Thiès": 0.25}
    assert summary.national.select("year", "value", "method").rows() == [
        (2001, 400, "total"),
        (2004, 100, "total"),
        (2001, 1.75, "weighted by area"),
        (2003, 4.5, "mean of zones"),
        (2004, 0.5, "weighted by area"),
    ]


def test_an_unfinished_year_of_rain_is_a_gap_and_no_drought(workspace):
    days = pl.date_range(datetime.date(2003, 1, 1), datetime.date(2006, 12, 10), eager=True)
    summary = described(pl.DataFrame({"zone": "Thiès", "date": days, "rain_mm": 2.0}))
    assert summary.national.select("year", "value").rows() == [
        (2003, 730),
        (2004, 732),
        (2005, 730),
    ]
    assert summary.missing_by_year["missing"][-1] == pytest.approx(21 / 365)


def test_static_data_and_text_are_described(workspace):
    soil = pl.DataFrame({"zone": ["A", "B"], "clay_pct": [20.5, None], "texture": ["sand", "loam"]})
    summary = described(soil, out="out")
    rows = summary.statistics.select("attribute", "missing", "distinct", "mean").rows()
    assert rows == [("clay_pct", 0.5, 1, 20.5), ("texture", 0, 2, None)]
    assert {file.suffix for file in summary.files} == {".csv"}


def test_the_command_writes_tables_and_charts_in_which_names_stay_text(workspace, tmp_path):
    yieldledger.certify(HARVESTS, "data")
    assert "weighted by area" in invoke(tmp_path, "describe", "--dataset", "data").stdout
    result = json.loads(
        invoke(tmp_path, "describe", "--dataset", "data", "--out", "o", "--json").stdout
    )
    assert (result["zones"], result["first_year"], result["last_year"]) == (2, 2001, 2004)
    assert (tmp_path / "o/national.png").read_bytes().startswith(b"\x89PNG")
    assert ",'=Kolda," in (tmp_path / "o/missing_by_zone.csv").read_text()


def test_rows_that_are_totals_are_not_counted_again(workspace):
    tonnes = {"Dagana": 1.0, "Podor": 2.0, "Kolda": 4.0, "Mbour": 8.0, "Senegal": 15.0}
    frame = pl.DataFrame({"zone": [*tonnes], "year": 2020, "production_t": [*tonnes.values()]})
    summary = described(frame.with_columns(price=pl.when(zone="Senegal").then(200.0)))
    assert summary.totals == ["Senegal"]
    series = summary.national.select("attribute", "value", "zones").rows()
    assert series == [("price", 200, 1), ("production_t", 15, 4)]
