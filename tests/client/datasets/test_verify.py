import shutil

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import yieldledger
from tests.support import yields
from yieldledger import DatasetKeyError, certify, verify

WEATHER = pl.DataFrame(
    {
        "zone": ["Kolda", "Kolda", "Kolda", "Louga"],
        "date": ["2001-08-01", "2001-08-02", "2002-08-01", "2001-08-01"],
        "rain_mm": [0.0, 12.5, 3.0, None],
        "tmax_c": [31.5, 30.25, 33.0, 36.0],
    }
)


@pytest.fixture
def certified(workspace):
    certify(yields(), "millet")
    certify(WEATHER, "weather")
    return workspace


def failures(source, dataset="millet"):
    verification = verify(source, dataset)
    found = verification.datasets[0].failures
    assert verification.ok == (not found)
    return {(f.zone, f.year): (f.problem, [(c.before, c.after) for c in f.cells]) for f in found}


def test_a_changed_digit_names_its_record_and_cell(certified):
    assert failures(yields({("Thiès", 2001): 0.512})) == {
        ("Thiès", 2001): ("changed", [(0.511, 0.512)])
    }


def test_swapped_values_name_both_records(certified):
    assert failures(yields({("Thiès", 2001): 0.636, ("Kolda", 2001): 0.511})) == {
        ("Thiès", 2001): ("changed", [(0.511, 0.636)]),
        ("Kolda", 2001): ("changed", [(0.636, 0.511)]),
    }


def test_an_added_row_or_cell_is_uncertified(certified):
    assert failures(yields({("Matam", 2001): 0.5})) == {("Matam", 2001): ("uncertified", [])}
    filled = WEATHER.with_columns(pl.col("rain_mm").fill_null(0.0))
    assert failures(filled, "weather") == {("Louga", 2001): ("changed", [(None, 0.0)])}


def test_a_part_verifies_and_what_it_leaves_out_is_counted(certified):
    verification = verify(WEATHER.slice(1, 2), "weather")
    assert verification.ok
    left_out = [(r.zone, r.year, r.cells) for r in verification.datasets[0].left_out]
    assert left_out == [("Kolda", 2001, 2), ("Louga", 2001, None)]


def test_a_changed_part_fails(certified):
    part = WEATHER.head(1).drop("tmax_c").with_columns(rain_mm=1.0)
    assert failures(part, "weather") == {("Kolda", 2001): ("changed", [(0.0, 1.0)])}


def test_without_the_originals_records_are_still_named(certified):
    shutil.rmtree(certified.home / "store/statistics/datasets/millet/objects")
    assert verify(yields(), "millet")
    assert failures(yields({("Kolda", 2003): 9.0})) == {("Kolda", 2003): ("changed", [])}


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "missing"), (b"x" * 32, "forged or damaged")]
)
def test_a_key_fault_is_not_called_tampering(certified, content, cause):
    [key] = (certified.home / "store/statistics/datasets/millet/keys").iterdir()
    key.write_bytes(content) if content else key.unlink()
    with pytest.raises(DatasetKeyError, match=cause):
        verify(yields(), "millet")


def test_public_data_needs_no_key(workspace):
    certify(yields(), "open", public=True)
    shutil.rmtree(workspace.home / "store/statistics")
    assert verify(yields(), "open")
    assert not verify(yields({("Kolda", 2001): 0.1}), "open")


def test_static_records_have_no_year(workspace):
    soil = pl.DataFrame({"zone": ["Kolda", "Louga"], "clay_pct": [21.5, 4.0]})
    certify(soil, "soil")
    certify(soil.select("zone", texture=pl.lit("loam")), "soil")
    assert verify(soil, "soil")
    assert failures(soil.with_columns(clay_pct=4.0), "soil") == {
        ("Kolda", None): ("changed", [(21.5, 4.0)])
    }


def test_order_and_spelling_do_not_matter(certified, tmp_path):
    spellings = ["{}", "{}00", "+{}", "{:.8e}"]

    @given(st.permutations(yields().rows(named=True)), st.permutations(yields().columns), st.data())
    def check(rows, header, data):
        lines = [",".join(header)]
        for row in rows:
            number = data.draw(st.sampled_from(spellings)).format(row["yield_t_ha"])
            spelt = row | {"yield_t_ha": number, "zone": row["zone"].upper()}
            lines.append(",".join(str(spelt[name]) for name in header))
        (tmp_path / "again.csv").write_text("\r\n".join(lines), encoding="utf-8")
        assert yieldledger.verify(tmp_path / "again.csv", "millet").datasets[0].verified == 9

    check()
