"""One lost or false batch doesn't end a dataset."""

import shutil
from itertools import count

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.client.support import cheat, exported, log_run, restate, stored
from tests.support import invoke, yields
from yieldledger import (
    Dataset,
    DatasetKeyError,
    InputError,
    ReadOptions,
    VerificationError,
    certify,
    fetch,
    first_figures,
    history,
    set_aside,
    status,
    trace,
    verify,
    withdraw,
)

SECOND = yields({("Kolda", 2002): 0.9, ("Kolda", 2004): 0.7})


def opened(workspace, name="millet"):
    return Dataset.existing(workspace, workspace.ledger.view(), name)


@pytest.fixture
def certified(workspace):
    certify(yields(), "millet")
    certify(SECOND, "millet", reason="A slip")
    return workspace


@pytest.mark.parametrize("harm", ["deleted", "altered"])
@pytest.mark.parametrize(
    ("version", "what"),
    [(1, "cells"), (1, "manifest"), (2, "cells"), (2, "manifest"), (2, "reason")],
)
def test_the_original_file_puts_a_lost_object_back(certified, version, what, harm):
    file, before = stored(certified, "millet", version, what), status().checkpoint
    original, reason = (yields(), None) if version == 1 else (SECOND, "A slip")
    file.unlink() if harm == "deleted" else file.write_bytes(b"other")
    assert certify(original, "millet", reason=reason, dry_run=True).datasets[0].repaired == [
        version
    ]
    assert list(opened(certified).damage()) == [version]
    assert certify(original, "millet", reason=reason).checkpoint == before
    assert opened(certified).damage() == {}
    assert fetch("millet").frame.sort("zone", "year").equals(SECOND.sort("zone", "year"))


def test_a_dataset_comes_back_from_its_key_and_its_files(certified, tmp_path):
    shutil.rmtree(stored(certified, "millet", 1, "cells").parent)
    yields().write_csv(tmp_path / "first.csv")
    with pytest.raises(VerificationError, match="doesn't give it back"):
        certify(SECOND, "millet")
    said = invoke(".", "certify", "first.csv", "--dataset", "millet").stdout
    assert "Put back the lost objects of statistics/millet version 1" in said
    assert "still lack objects: 2" in said
    certify(SECOND, "millet", reason="A slip")
    assert (opened(certified).damage(), fetch("millet").records) == ({}, 10)


def test_a_repair_uses_the_options_that_the_dataset_remembers(workspace):
    noted = yields().with_columns(remark=pl.lit("checked"))
    certify(noted, "millet", options=ReadOptions(ignore=["remark"], producer="Survey office"))
    stored(workspace, "millet", 1, "cells").unlink()
    assert certify(noted, "millet").datasets[0].repaired == [1]


def test_a_split_file_repairs_its_parts(workspace):
    both = pl.concat(yields().with_columns(crop=pl.lit(crop)) for crop in ("millet", "maize"))
    certify(both, "crops", options=ReadOptions(split_by="crop"))
    stored(workspace, "crops-maize", 1, "cells").unlink()
    certify(both, "crops", options=ReadOptions(split_by="crop"))
    assert fetch("crops-maize").records == 9


def test_other_values_repair_nothing_and_no_key_is_made_anew(certified):
    stored(certified, "millet", 1, "cells").unlink()
    with pytest.raises(VerificationError, match="set-aside"):
        certify(yields({("Louga", 2001): 0.1}), "millet", reason="Other values")
    [key] = certified.home.glob("store/*/datasets/millet/keys/*")
    key.unlink()
    for mend in (lambda: certify(yields(), "millet"), lambda: set_aside("millet", [1], "Lost")):
        with pytest.raises(DatasetKeyError):
            mend()


@pytest.mark.parametrize("what", ["cells", "manifest"])
def test_setting_a_lost_version_aside_leaves_the_earlier_values(certified, what):
    stored(certified, "millet", 2, what).unlink()
    arguments = ["--dataset", "millet", "--version", 2, "--reason", "Disk lost"]
    assert "1 record keeps only" in invoke(".", "set-aside", *arguments).stdout
    assert (verify(yields(), "millet").ok, fetch("millet").records) == (True, 9)
    assert opened(certified).damage() == {}
    assert "Set aside by version 3" in invoke(".", "history", "--dataset", "millet").stdout
    with pytest.raises(InputError, match="set aside already"):
        set_aside("millet", [2], "Again")
    certify(SECOND, "millet", reason="Found again")
    assert (verify(SECOND, "millet").ok, fetch("millet").records) == (True, 10)
    assert [version.set_aside_by for version in history("millet").versions] == [None, 3, None, None]


@pytest.mark.parametrize(
    "falsify",
    [
        lambda workspace: cheat(workspace, "correct", 9.0, 8.0),
        lambda workspace: cheat(workspace, "extend", 9.0, 9.0),
        lambda workspace: restate(workspace, "millet", names={"kolda": "Louga"}),
    ],
)
def test_a_false_version_is_set_aside_too(certified, falsify):
    falsify(certified)
    with pytest.raises(VerificationError, match="set-aside"):
        fetch("millet")
    set_aside("millet", [3], "Forged")
    assert (verify(SECOND, "millet").ok, fetch("millet").records) == (True, 10)


@pytest.mark.parametrize(
    ("versions", "cause"), [([2], "is whole"), ([3], "1 to 2"), ([0], "1 to 2"), ([], "1 to 2")]
)
def test_only_a_damaged_version_can_be_set_aside(certified, versions, cause):
    with pytest.raises(InputError, match=cause):
        set_aside("millet", versions, "Inconvenient")


def test_a_dataset_that_lost_every_object_starts_again_under_its_name(certified):
    shutil.rmtree(stored(certified, "millet", 1, "cells").parent)
    assert set_aside("millet", [1, 2], "Disk lost").records == {"withdraw": 10}
    certify(SECOND, "millet", reason="From the forms")
    assert fetch("millet").records == 10


def test_setting_aside_neither_clears_a_run_nor_makes_it_early(certified, tmp_path):
    late = log_run(certified, "statistics/millet", tmp_path, year=2004)
    stored(certified, "millet", 2, "cells").unlink()
    set_aside("millet", [2], "Disk lost")
    assert not trace(late.forecast_file)
    certify(SECOND, "millet", reason="Found again")
    traced = trace(late.forecast_file)
    assert traced.forecast.harvest.order == "unknown"
    assert "versions-set-aside" in [caution.code for caution in traced.cautions]
    assert trace(late.forecast_file, **exported(certified, tmp_path)).out_of_date
    assert first_figures(opened(certified), "yield_t_ha", 2004).rows() == [("kolda", 2, 0.7)]


def test_what_is_left_is_what_the_other_versions_gave(workspace):
    zone, column = st.sampled_from("ab"), st.sampled_from(["x", "y_m05"])
    step = st.tuples(zone, column) | zone
    names = (f"run-{number}" for number in count())

    @settings(max_examples=10)
    @given(st.lists(step, min_size=2, max_size=5), st.data())
    def check(steps, data):
        name, done = next(names), []
        for number, each in enumerate([("a", "x"), ("b", "x"), *steps]):
            if isinstance(each, tuple):
                cell = {"zone": each[0], "year": 2001, each[1]: float(number)}
                certify(pl.DataFrame([cell]), name, reason="Test")
            elif each in fetch(name).table.names:
                withdraw(name, "Test", zones=[each])
            else:
                continue
            done.append((each, number))
        lost = data.draw(st.sets(st.integers(1, len(done)), min_size=1, max_size=2))
        for file in {stored(workspace, name, version, "manifest") for version in lost}:
            file.unlink()
        lost = set(opened(workspace, name).damage())  # Two versions may share a manifest.
        set_aside(name, lost, "Lost")

        expected = {}
        for version, (each, value) in enumerate(done, 1):
            if not isinstance(each, tuple):
                expected = {cell: kept for cell, kept in expected.items() if cell[0] != each}
            elif version not in lost:
                expected[each] = value
        rows = fetch(name).frame.rows(named=True)
        cells = {(row["zone"], c): row.get(c) for row in rows for c in ("x", "y_m05")}
        assert {cell: value for cell, value in cells.items() if value is not None} == expected

    check()
