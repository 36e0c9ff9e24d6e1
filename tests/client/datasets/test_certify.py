import json
import stat
import struct

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import yields
from yieldledger import (
    Dataset,
    InputError,
    ReadOptions,
    VerificationError,
    certify,
    fetch,
    history,
    scope_of,
    verify,
    withdraw,
)
from yieldledger.ledger.base import Ledger


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_ledger_holds_no_value_no_key_and_no_free_text(workspace):
    certify(yields(), "millet")
    certify(yields({("Kolda", 2001): 7.654321}), "millet", reason="Locust survey")
    ledger = b"".join((workspace.home / name).read_bytes() for name in ("ledger.db", "journal.db"))
    key = Dataset.existing(workspace, workspace.ledger.view(), "millet").key(1).secret
    values = [*yields()["yield_t_ha"], 7.654321]
    secrets = [key, key.hex().encode(), b"PRIVATE KEY", b"Locust"]
    secrets += [repr(v).encode() for v in values] + [struct.pack("<d", v) for v in values]
    assert b"kolda" in ledger
    assert [secret for secret in secrets if secret in ledger] == []


def test_keys_are_readable_by_their_owner_only(workspace):
    certify(yields(), "millet")
    keys = [
        workspace.identity_file,
        workspace.authority_file,
        *workspace.home.glob("encryption-keys/*"),
    ]
    assert [stat.S_IMODE(key.stat().st_mode) for key in keys] == [0o600] * 3
    assert stat.S_IMODE(workspace.home.stat().st_mode) == 0o700


def test_a_refusal_a_dry_run_and_a_no_write_nothing(workspace):
    certify(yields(), "millet")
    before, changed = (
        everything_in(workspace.home),
        yields({("Kolda", 2001): 9.0, ("Fatick", 2001): 1.0}),
    )
    with pytest.raises(InputError, match=r"Kolda 2001, yield_t_ha: 0\.636 -> 9\.0"):
        certify(changed, "millet")
    with pytest.raises(InputError, match="Called off"):
        certify(changed, "millet", reason="Slip", approve=lambda previews: False)
    [preview] = certify(changed, "millet", dry_run=True).datasets
    assert (preview.new, preview.revised, preview.unchanged, preview.needs_reason) == (
        1,
        1,
        8,
        True,
    )
    assert everything_in(workspace.home) == before


def test_a_receipt_is_kept_and_comes_back_after_a_crash(workspace):
    receipt = certify(yields(), "millet").datasets[0].receipt
    file = workspace.home / "receipts" / "millet.1.json"
    kept = file.read_bytes()
    assert json.loads(kept)["checkpoint"] == receipt.checkpoint
    file.unlink()
    certify(yields(), "millet")
    assert file.read_bytes() == kept


def test_no_receipt_is_given_on_a_false_acknowledgement(workspace, monkeypatch):
    monkeypatch.setattr(Ledger, "submit", lambda *messages: None)
    with pytest.raises(VerificationError, match="its blocks lack it"):
        certify(yields(), "millet")


def test_a_private_dataset_stays_private(workspace):
    certify(yields(), "millet")
    with pytest.raises(InputError, match="is private"):
        certify(yields({("Fatick", 2001): 1.0}), "millet", public=True)


def test_changing_the_description_needs_a_reason(workspace):
    certify(yields(), "millet", options=ReadOptions(producer="Survey office"))
    other = ReadOptions(producer="Census office")
    with pytest.raises(InputError, match="producer: Survey office -> Census office"):
        certify(yields(), "millet", options=other)
    certify(yields(), "millet", options=other, reason="Wrong office")
    assert fetch("millet").table.description.producer == "Census office"


def test_pandas_and_polars_frames_are_the_same_data(workspace):
    certify(pd.DataFrame(yields().to_dict(as_series=False)), "millet")
    assert verify(yields(), "millet").datasets[0].verified == 9


def test_findings_travel_with_their_records_until_those_are_corrected(workspace):
    series = {("Kolda", year): 0.8 + year % 5 / 50 for year in range(2001, 2013)}
    certify(yields(series | {("Kolda", 2008): 0.085}), "millet")
    assert [(f.zone, f.year) for f in fetch("millet").findings] == [("kolda", 2008)]
    assert sum(history("millet").versions[0].findings.values()) == 1
    assert fetch("millet", scope=scope_of(last_year=2007)).findings == []
    certify(yields(series), "millet", reason="A slipped decimal point")
    assert fetch("millet").findings == []


def test_withdrawing_stops_at_a_zone_that_matches_nothing(workspace):
    certify(yields(), "millet")
    with pytest.raises(InputError, match="zone Koldaa"):
        withdraw("millet", "Lost", zones=["Louga", "Koldaa"])
    with pytest.raises(InputError, match="which records"):
        withdraw("millet", "Lost")
    assert fetch("millet").records == 9


def test_any_run_of_files_and_withdrawals_merges_like_a_dictionary(workspace):
    record = st.tuples(st.sampled_from("ab"), st.sampled_from([2001, 2002]))
    cell = st.tuples(record, st.sampled_from(["x", "y", "y_m05"]))
    file = st.dictionaries(cell, st.sampled_from([0.0, 1.5, 2.5]), min_size=1)
    names = (f"run-{number}" for number in range(1000))

    @settings(max_examples=15)
    @given(file, st.lists(file | record, max_size=4))
    def check(first, later):
        name, expected = next(names), {}
        for step in [first, *later]:
            if isinstance(step, dict):
                rows = [(*record, column, value) for (record, column), value in step.items()]
                long = pl.DataFrame(rows, ["zone", "year", "column", "value"], orient="row")
                certify(long.pivot("column", values="value"), name, reason="Test")
                expected |= step
            elif any(record == step for record, _ in expected):
                withdraw(name, "Test", zones=[step[0]], years=[step[1]])
                expected = {cell: value for cell, value in expected.items() if cell[0] != step}
        found = {
            ((row["zone"], row["year"]), column): value
            for row in fetch(name).frame.rows(named=True)
            for column, value in row.items()
            if column not in ("zone", "year") and value is not None
        }
        assert found == expected

    check()
