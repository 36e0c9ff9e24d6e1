"""Nothing that a run reads can change unnoticed, whether the store or the owner cheats."""

import polars as pl
import pytest

from tests.client.support import cheat
from tests.support import yields
from yieldledger import (
    InputError,
    UnreachableError,
    VerificationError,
    certify,
    fetch,
    scope_of,
    verify,
    withdraw,
)


@pytest.fixture
def certified(workspace):
    certify(yields(), "millet")
    certify(yields({("Kolda", 2004): 0.7}), "millet")
    return workspace


@pytest.mark.parametrize("harm", ["alter", "delete"])
def test_every_object_in_the_store_is_checked(certified, harm):
    objects = [path for path in certified.home.glob("store/*/datasets/**/*") if path.is_file()]
    assert len(objects) == 5  # A key, and a manifest and cells for each version.
    for path in objects:
        content = path.read_bytes()
        path.write_bytes(
            content[:-1] + bytes([content[-1] ^ 1])
        ) if harm == "alter" else path.unlink()
        with pytest.raises(VerificationError, match=path.name[:64]):
            fetch("millet")
        path.write_bytes(content)
    assert fetch("millet").records == 10


def test_a_store_that_is_not_there_is_out_of_reach_not_tampered_with(certified):
    (certified.home / "store").rename(certified.home / "unmounted")
    with pytest.raises(UnreachableError, match="store"):
        fetch("millet")


@pytest.mark.parametrize(
    ("kind", "stored", "signed", "problem"),
    [
        ("extend", 9.0, 9.0, "claims only to add cells"),
        ("reaffirm", 9.0, 9.0, "changed while reaffirmed"),
        ("correct", 9.0, 8.0, "don't match their seals"),
    ],
)
def test_an_owner_cannot_disguise_a_change(certified, kind, stored, signed, problem):
    cheat(certified, kind, stored, signed)
    with pytest.raises(VerificationError, match=f"{problem}.*: Kolda 2001"):
        fetch("millet")


def test_a_false_revision_is_not_hidden_by_a_true_one(certified):
    cheat(certified, "correct", 9.0, 8.0)
    cheat(certified, "correct", 7.0, 7.0)
    with pytest.raises(VerificationError, match=r"don't match their seals.*: Kolda 2001"):
        fetch("millet")


@pytest.mark.parametrize(
    ("period", "value"), [('":{"x":1},"05', 9.0), (None, 9.0), ("", float("inf"))]
)
def test_an_owner_cannot_store_what_has_no_canonical_form(certified, period, value):
    cheat(certified, "correct", value, 9.0, period)
    with pytest.raises(VerificationError, match="no record may have"):
        fetch("millet")


def test_an_owner_cannot_hide_a_row_under_the_sealed_one(certified):
    cheat(certified, "correct", 9.0, 9.0, hidden=[99.0])
    with pytest.raises(VerificationError, match="a row twice in one revision: Kolda 2001"):
        fetch("millet")


def test_an_extension_that_changed_a_cell_does_not_verify_either(certified):
    cheat(certified, "extend", 9.0, 9.0)
    with pytest.raises(VerificationError, match="claims only to add cells"):
        verify(yields({("Kolda", 2001): 9.0}), "millet")


def test_an_owner_cannot_revive_a_record_without_a_reason(certified):
    withdraw("millet", "Lost", zones=["Kolda"], years=[2001])
    cheat(certified, "extend", 9.0, 9.0)
    with pytest.raises(VerificationError, match="claims only to add cells"):
        fetch("millet")


def test_a_scope_picks_records_and_is_cited(certified):
    fetched = fetch("millet", scope=scope_of(2002, 2003, ["THIES"]))
    assert fetched.frame.select("zone", "year").rows() == [("Thiès", 2002), ("Thiès", 2003)]
    assert (fetched.input.version, fetched.input.scope.zones) == (2, ("thies",))


def test_what_is_fetched_verifies(certified, tmp_path):
    fetch("millet", out=tmp_path / "millet.csv")
    assert verify(tmp_path / "millet.csv", "millet").datasets[0].verified == 10


def test_an_unknown_dataset_or_height_says_what_there_is(certified):
    with pytest.raises(InputError, match="It has: statistics/millet"):
        fetch("milet")
    with pytest.raises(InputError, match="heights 1 to 3"):
        fetch("millet", as_of=4)


@pytest.mark.parametrize(
    ("out", "scope", "cause"),
    [
        ("out.xlsx", scope_of(), "writes a CSV file"),
        (".", scope_of(), "not a file"),
        ("out.csv", scope_of(zones=["Kolda", "Kolad"]), "no current record for kolad"),
        ("out.csv", scope_of(first_year=2030), "no current record"),
    ],
)
def test_no_misleading_file_is_written(workspace, tmp_path, out, scope, cause):
    certify(pl.DataFrame({"zone": ["Kolda"], "year": [2020], "x": [1.0]}), "d")
    with pytest.raises(InputError, match=cause):
        fetch("d", out=out, scope=scope)
    assert not list(tmp_path.glob("out.*"))
