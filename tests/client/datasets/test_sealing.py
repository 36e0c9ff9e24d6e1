"""Sealing spells a bounded share of the rows at a time, and each row once."""

import polars as pl

from yieldledger import certify, fetch
from yieldledger.datasets import sealing


def test_a_year_sent_in_parts_is_spelt_once_and_in_shares(workspace, monkeypatch):
    days = [(zone, f"2021-06-{day:02}", day / 4) for day in range(1, 13) for zone in "abcde"]
    table = pl.DataFrame(days, ["zone", "date", "rain_mm"], orient="row")
    for part in table.iter_slices(15):
        certify(part, "rain")

    spelt, spell = [], sealing.canonical_rows
    monkeypatch.setattr(sealing, "_rows_at_once", lambda frame: 20)
    monkeypatch.setattr(sealing, "canonical_rows", lambda *a: spelt.append(len(a[0])) or spell(*a))
    assert sorted(fetch("rain").frame["rain_mm"]) == sorted(table["rain_mm"])
    assert sum(spelt) == len(table)
    assert max(spelt) <= 20 + 3  # A revision is never cut in two.
