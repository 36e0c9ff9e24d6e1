"""What is written reads back as it was, and stays text in a spreadsheet."""

import csv
import io
import re

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import yieldledger
from tests.client.reading.support import cells_of, table_of
from tests.support import invoke
from yieldledger.records.csv import frame_csv, table_csv
from yieldledger.records.description import Attribute, Description
from yieldledger.records.table import ROW_SCHEMA, Table
from yieldledger.records.zones import zone_key

AWKWARD = [
    "=1+1",
    "'=1+1",
    "+33",
    "-x",
    "@A1",
    "../x",
    "'s-Hertogenbosch",
    "007",
    'a,"b";c',
    "Thiès",
]
NUMBERS = st.floats(allow_nan=False, allow_infinity=False).filter(
    # Codes for no figure, and rasters' fill values.
    lambda x: not re.fullmatch(r"-?[6-9.]+0?|-3276[78].0|.*e\+(19|20|29|30|36|38)", str(x))
)
ZONES = st.sampled_from([*AWKWARD, "NA"])
DATED = st.tuples(
    ZONES, st.integers(1990, 1992), st.sampled_from(["", "05", "12", "02-28", "12-31"])
)


@st.composite
def tables(draw):
    rain = draw(st.dictionaries(DATED, NUMBERS.filter(lambda x: x > -1), min_size=1, max_size=8))
    remarks = draw(
        st.dictionaries(DATED, st.sampled_from([*AWKWARD[3:], "=A1", "a\nb"]), max_size=3)
    )
    clay = draw(st.dictionaries(st.tuples(ZONES, st.none(), st.just("")), NUMBERS, max_size=3))
    keys = list(rain | remarks | clay)
    rows = [
        (zone_key(key[0]), *key[1:], clay.get(key), rain.get(key), remarks.get(key)) for key in keys
    ]
    schema = ROW_SCHEMA | {"clay": pl.Float64, "rain_mm": pl.Float64, "remark": pl.String}
    attributes = {
        "clay": Attribute("number", static=True),
        "rain_mm": Attribute("number", "mm", "sum"),
        "remark": Attribute("text", aggregate="last"),
    }
    names = {zone_key(key[0]): key[0] for key in keys}
    return Table(pl.DataFrame(rows, schema, orient="row"), names, Description(attributes))


@given(tables())
def test_a_table_reads_back_with_or_without_its_description(tmp_path_factory, table):
    path = tmp_path_factory.mktemp("written") / "table.csv"
    path.write_bytes(table_csv(table))
    for known in (None, table.description):
        assert cells_of(table_of(path, known)) == cells_of(table)


def test_formulas_stay_text_in_cells_and_headers():
    texts = ["=1+1", "@x", "\tx", "a=1", None]
    frame = pl.DataFrame(
        {"=h": texts, "kind": pl.Series(texts, dtype=pl.Categorical), "n": [-1] * 5}
    )
    header, *rows = csv.reader(io.StringIO(frame_csv(frame).decode()))
    assert header == ["'=h", "kind", "n"]
    assert rows == [[text, text, "-1"] for text in ("'=1+1", "'@x", "'\tx", "a=1", "")]


def test_awkward_zones_pass_through_the_ledger_as_text(workspace, tmp_path):
    yieldledger.certify(pl.DataFrame({"zone": ["=1+1", "../x"], "year": 2020, "x": 1.5}), "d")
    invoke(tmp_path, "fetch", "--dataset", "d", "--out", "out.csv")
    assert (tmp_path / "out.csv").read_text() == "zone,year,x\n../x,2020,1.5\n'=1+1,2020,1.5\n"
    assert yieldledger.verify("out.csv", "d").datasets[0].verified == 2
    assert not [path for path in tmp_path.rglob("*") if path.stem == "x" or "=" in path.name]
