"""Disclosing one record."""

import hashlib
import hmac
import json

import polars as pl
import pytest

from tests.client.support import exported
from tests.support import invoke, yields
from yieldledger import (
    InputError,
    VerificationError,
    certify,
    check_disclosure,
    disclose,
    history,
    withdraw,
)


@pytest.mark.parametrize("public", [False, True])
def test_a_proof_opens_one_record_offline(members, statistics, name, tmp_path, public):
    certify(yields(), name, public=public, workspace=statistics)
    proof = disclose(name, "THIES", 2002, tmp_path / "proof.json", workspace=statistics).file
    checked = check_disclosure(proof, **exported(members["auditor"], tmp_path))
    assert (checked.ok, checked.pinning, checked.batch.signature.org) == (
        True,
        "pinned",
        "statistics",
    )
    assert checked.record.cells == {"": {"yield_t_ha": 0.54225}}
    assert proof.stat().st_size < 500


def test_a_proof_is_checked_as_the_guide_says_and_its_key_opens_nothing_else(workspace):
    def sealed(proof, key):
        digest = hashlib.sha256(proof["record"].encode()).digest()
        return hmac.digest(bytes.fromhex(key), digest, "sha256").hex()

    certify(yields(), "millet")
    kolda, louga = (
        json.loads(disclose("millet", zone, 2002, f"{zone}.json").file.read_text())
        for zone in ("Kolda", "Louga")
    )
    seals = [revision.seal for revision in history("millet", year=2002).revisions]
    assert sealed(kolda, kolda["key"]) in seals
    assert sealed(louga, kolda["key"]) not in seals  # Even the right guess can't be confirmed.


def test_an_old_revision_passes_only_as_of_its_time(workspace):
    certify(yields(), "millet")
    withdraw("millet", "Forms lost", zones=["Kolda"])
    with pytest.raises(InputError, match="no current record Kolda 2002"):
        disclose("millet", "Kolda", 2002, "proof.json")
    disclose("millet", "Kolda", 2002, "proof.json", as_of=2)
    assert check_disclosure("proof.json", as_of=2)
    assert [problem.text for problem in check_disclosure("proof.json").problems] == [
        "This is an old revision: version 2 withdrew the record."
    ]
    with pytest.raises(VerificationError, match="has no revision 1 of kolda 2002"):
        check_disclosure("proof.json", as_of=1)


def test_a_proof_holds_the_whole_record_and_says_when_it_has_grown(workspace):
    for month in ("07", "08"):
        certify(pl.DataFrame({"zone": "Kolda", "year": 2001, f"rain_mm_m{month}": 9.5}), "rain")
        disclose("rain", "Kolda", 2001, f"{month}.json")
    july, august = check_disclosure("07.json"), check_disclosure("08.json")
    assert (july.ok, july.extended_since, august.extended_since) == (True, True, False)
    assert list(august.record.cells) == ["07", "08"]


def test_the_commands(workspace, tmp_path):
    certify(pl.DataFrame({"zone": ["Thiès", "Kolda"], "clay_pct": [12.0, 30.5]}), "soil")
    invoke(tmp_path, "disclose", "--dataset", "soil", "--zone", "Kolda", "--out", "proof.json")
    proof = tmp_path / "proof.json"
    laid_out = json.dumps(json.loads(proof.read_text()), indent=8, sort_keys=True)
    proof.write_text(laid_out, encoding="utf-8-sig", newline="\r\n")
    assert "clay_pct: 30.5" in invoke(tmp_path, "audit", "disclosure", proof).stdout
    proof.write_text(laid_out.replace("30.5", "31"))
    assert "doesn't match" in invoke(tmp_path, "audit", "disclosure", proof, code=1).stderr
    proof.write_text("{}")
    assert "isn't a proof" in invoke(tmp_path, "audit", "disclosure", proof, code=2).stderr
