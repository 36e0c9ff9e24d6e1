"""`audit export` and `audit check`, when nobody cheats."""

import json
import subprocess
import sys

import pytest

from tests.client.support import blocks_of, exported, packed
from tests.support import invoke, yields
from yieldledger import InputError, VerificationError, audit_check, certify, init
from yieldledger.ledger.identity import Identity, fingerprint


def test_an_export_passes_against_a_checkpoint_from_another_member(members, name, tmp_path):
    certify(yields(), name, workspace=members["statistics"])
    file = exported(members["auditor"], tmp_path)["audit"]
    audit = audit_check(file, checkpoint=str(members["weather"].ledger.view().checkpoint))
    assert audit
    assert (audit.verdict, audit.not_established) == ("pinned", [])
    assert [(d.versions, d.revisions) for d in audit.datasets if d.dataset == name] == [(1, 9)]
    shown = {member.org: (member.authorities, member.writer) for member in audit.members}
    for org, workspace in members.items():
        authority = fingerprint(Identity.load(workspace.authority_file).certificate)
        assert shown[org] == ([authority], org != "auditor")
    assert b"0.66725" not in file.read_bytes()
    assert b"PRIVATE KEY" not in file.read_bytes()


def test_checking_needs_no_workspace_socket_or_heavy_library(members, name, tmp_path):
    certify(yields(), name, workspace=members["statistics"])
    script = """
import sys, yieldledger
used = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and used.append(event))
assert yieldledger.audit_check(sys.argv[1], checkpoint=sys.argv[2])
assert "polars" not in sys.modules
yieldledger.impact(dataset=sys.argv[3], audit=sys.argv[1])
assert not used and not {"grpc", "torch", "sklearn", "pandas"} & set(sys.modules)
"""
    offline = exported(members["auditor"], tmp_path)
    subprocess.run(
        [sys.executable, "-c", script, *offline.values(), name], cwd=tmp_path, check=True
    )


def test_without_a_checkpoint_nothing_reads_as_a_pass(consortium, logged, tmp_path):
    invoke(tmp_path / "auditor", "audit", "export", "--out", tmp_path / "ledger.audit")
    assert not audit_check("ledger.audit")
    text = invoke(tmp_path, "audit", "check", "ledger.audit", code=4).stdout
    assert text.startswith("INCOMPLETE")
    assert "Not established" in text
    assert "pass" not in text.lower()
    result = json.loads(invoke(tmp_path, "audit", "check", "ledger.audit", "--json", code=4).stdout)
    assert (result["verdict"], len(result["not_established"])) == ("unpinned", 2)
    assert True not in [value for value in result.values() if isinstance(value, bool)]


def test_blocks_past_the_checkpoint_are_pointed_out(consortium, tmp_path):
    earlier = certify(yields(), "millet", workspace=consortium["statistics"]).checkpoint
    certify(yields(), "maize", workspace=consortium["statistics"])
    file, head = exported(consortium["auditor"], tmp_path).values()
    audit = audit_check(file, checkpoint=earlier)
    assert (bool(audit), audit.verdict, audit.pinned_height) == (False, "partly-pinned", 5)
    text = invoke(tmp_path, "audit", "check", file, "--checkpoint", earlier).stdout
    assert "1 block past the checkpoint" in text
    assert invoke(tmp_path, "audit", "check", file, "--checkpoint", head).stdout.startswith(
        "PASSED"
    )


@pytest.mark.parametrize(
    ("harm", "error", "message"),
    [
        (lambda content: b"", InputError, "isn't an audit file"),
        (lambda content: b"zone,year\n" + content, InputError, "isn't an audit file"),
        (lambda content: content.replace(b'"format":1', b'"format":2', 1), InputError, "Upgrade"),
        (lambda content: content[:-1], VerificationError, "cut off or damaged, at block 3 of 4"),
        (lambda content: content + b"\n", VerificationError, "isn't the 4 blocks"),
        (lambda content: content.replace(b"embedded", b"fabric", 1), VerificationError, "Block 0"),
        (lambda content: content.replace(b"\n", b"\n\xff", 1), VerificationError, "damaged"),
    ],
)
def test_a_bad_file_is_named(consortium, tmp_path, harm, error, message):
    file = exported(consortium["auditor"], tmp_path)["audit"]
    file.write_bytes(harm(file.read_bytes()))
    with pytest.raises(error, match=message):
        audit_check(file)


def test_bad_arguments_are_named(consortium, tmp_path):
    file = exported(consortium["auditor"], tmp_path)["audit"]
    for checkpoint in ("", "abc:1:def"):  # An unset shell variable must not mean "no checkpoint".
        with pytest.raises(InputError, match="not a checkpoint"):
            audit_check(file, checkpoint=checkpoint)
        with pytest.raises(InputError, match="not a checkpoint"):
            init("press", "press", join="statistics", checkpoint=checkpoint)
    with pytest.raises(InputError, match="Can't read"):
        audit_check("absent.audit")
    with pytest.raises(VerificationError, match="isn't the 0 blocks"):
        audit_check(packed(tmp_path / "empty.audit", []))
    assert audit_check(packed(tmp_path / "again.audit", blocks_of(file))).height == 4
