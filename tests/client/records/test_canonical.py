import hashlib
import hmac
import json
from pathlib import Path

import polars as pl
import pytest
import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

from yieldledger.datasets.sealing import sealed
from yieldledger.records.canonical import canonical_form, canonical_rows
from yieldledger.records.seals import PUBLIC, SealKey
from yieldledger.records.table import ROW_SCHEMA
from yieldledger.records.zones import zone_key

GOLDEN = json.loads((Path(__file__).parents[3] / "docs" / "golden-vectors.json").read_bytes())

numbers = st.floats(allow_nan=False, allow_infinity=False)
names = st.text(min_size=1, max_size=6).filter(lambda name: name not in ROW_SCHEMA)


def frame_of(zone, year, cells):
    types = {
        name: pl.String if isinstance(value, str) else pl.Float64
        for row in cells.values()
        for name, value in row.items()
    }
    rows = [{"zone": zone, "year": year, "period": period, **row} for period, row in cells.items()]
    return pl.DataFrame(rows, schema=dict(ROW_SCHEMA) | types)


def text_of(dataset, zone, year, cells):
    rows = dict(canonical_rows(frame_of(zone, year, cells)))
    return canonical_form(dataset, zone, year, rows).decode()


def oracle(zone, year, cells):
    record = {"cells": cells, "dataset": "org/name", "format": 1, "year": year, "zone": zone}
    return rfc8785.dumps(record).decode()


@given(st.lists(numbers, min_size=1, max_size=100))
@example([-0.0, 1.0, 100.0, 1e-6, 1e-7, 9.9e-7, 1e15, 1e16, 1e20, 1e21, 5e-324, 0.5, 2.5, 0.125])
@example([2.0**53 - 1, 2.0**53, 2.0**53 + 2, -(2.0**63), 2.0**52 - 0.5])
@example([sign * 1.2345678901234567 * 10.0**power for power in range(-25, 25) for sign in (1, -1)])
def test_numbers_are_written_as_the_rfc_says(values):
    cells = {f"{index:03}": {"x": value} for index, value in enumerate(values)}
    assert text_of("org/name", "a", 1, cells) == oracle("a", 1, cells)


@given(st.data(), st.text(min_size=1), st.none() | st.integers(1, 9999))
def test_records_are_written_as_the_rfc_says(data, zone, year):
    types = data.draw(st.dictionaries(names, st.sampled_from([numbers, st.text()]), min_size=1))
    row = st.fixed_dictionaries({}, optional=types).filter(bool)
    cells = data.draw(st.dictionaries(st.sampled_from(["", "05", "05-01", "12"]), row, min_size=1))
    assert text_of("org/name", zone, year, cells) == oracle(zone, year, cells)


@given(st.data())
def test_records_are_sealed_alike_whatever_the_order_of_their_rows(data):
    row = st.fixed_dictionaries({}, optional={"a": numbers, "b": st.text()}).filter(bool)
    record = st.dictionaries(st.sampled_from(["", "05", "05-01", "12"]), row, min_size=1)
    records = data.draw(st.dictionaries(st.sampled_from("xyz"), record, min_size=1))
    frame = pl.concat([frame_of(z, 2020, cells) for z, cells in records.items()], how="diagonal")
    frame = frame[data.draw(st.permutations(range(len(frame))))]
    wanted = pl.DataFrame({"zone": [*"zyxx"], "year": 2020, "revision": [1, 1, 1, 2]})
    found = sealed("org/name", PUBLIC, frame, wanted.cast({"year": pl.Int32}))
    assert len(found) == len(wanted)
    for zone, digest in found["zone", "computed"].rows():
        text = oracle(zone, 2020, records[zone]) if zone in records else None
        assert digest == (text and hashlib.sha256(text.encode()).hexdigest())


def test_zero_and_missing_differ():
    zero, missing = ({"": {"a": 1.0, "b": 0.0}}, {"": {"a": 1.0}})
    assert text_of("o/n", "z", 1, zero) != text_of("o/n", "z", 1, missing)


@pytest.mark.parametrize(("name", "key"), GOLDEN["zones"].items())
def test_golden_zone_keys(name, key):
    assert zone_key(name) == key


@pytest.mark.parametrize("vector", GOLDEN["records"], ids=lambda vector: vector["zone"])
def test_golden_records(vector):
    zone, year = vector["zone"], vector["year"]
    frame, key = frame_of(zone, year, vector["cells"]), SealKey(bytes.fromhex(GOLDEN["key"]))
    assert text_of(vector["dataset"], zone, year, vector["cells"]) == vector["text"]
    assert vector["digest"] == hashlib.sha256(vector["text"].encode()).hexdigest()
    wanted = frame.head(1).select("zone", "year", revision=vector["revision"])
    assert sealed(vector["dataset"], key, frame, wanted)["computed"].item() == vector["seal"]
    assert sealed(vector["dataset"], PUBLIC, frame, wanted)["computed"].item() == vector["digest"]


def test_golden_key_and_object():
    secret = bytes.fromhex(GOLDEN["key"])
    key, content = SealKey(secret), GOLDEN["object"]["content"].encode()
    assert key.fingerprint == GOLDEN["fingerprint"]
    assert key.fingerprint == hmac.new(secret, b"fingerprint", "sha256").hexdigest()
    assert key.seal_object(content) == GOLDEN["object"]["seal"]
