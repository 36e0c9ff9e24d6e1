"""A file that 0.2.0 read rightly gets the same seals today.

Each line of the record is a synthetic file, its options, and the SHA-256 of the seals that 0.2.0
logged for it, in the order of their records. Line N, from 0, was the public dataset `s/dN`.
"""

import hashlib
import json
from pathlib import Path

import msgspec

import yieldledger
from yieldledger.datasets.dataset import revisions

RECORD = Path(__file__).with_name("synthetic-seals-0.2.0.jsonl")


def test_files_get_the_seals_that_an_earlier_release_gave_them(tmp_path):
    workspace = yieldledger.init("s", tmp_path)
    cases = [json.loads(line) for line in RECORD.read_bytes().splitlines()]
    assert cases
    for number, case in enumerate(cases):
        file = yieldledger.Upload("data.csv", case["text"].encode())
        options = msgspec.convert(case["options"], yieldledger.ReadOptions)
        yieldledger.certify(file, f"d{number}", public=True, options=options, workspace=workspace)
        logged = revisions(workspace.ledger.view(), f"s/d{number}").sort("zone", "year")
        assert hashlib.sha256("".join(logged["seal"]).encode()).hexdigest() == case["seals"], case
