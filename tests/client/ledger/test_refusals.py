"""The contract's refusals reach users in their language, and later rules are not tampering."""

from string import Formatter

import pytest

from tests.support import run, yields
from yieldledger import UpgradeError, Workspace, audit_export, certify, speaking
from yieldledger.ledger.refusals import problem_of, refused
from yieldledger_chaincode import messages
from yieldledger_chaincode.context import REASONS, Refusal


@pytest.mark.parametrize("reason", REASONS)
def test_a_refusal_s_text_gives_back_its_reason_and_values(reason):
    values = {name: f"<{name}>" for _, name, _, _ in Formatter().parse(REASONS[reason][1]) if name}
    sent = Refusal.of(reason, **values)
    problem = problem_of(Refusal(sent.code, sent.message))
    assert (problem.code, problem.place | problem.values) == (f"rule-{reason}", values)
    assert problem.text == sent.message
    with speaking("fr"):
        assert problem.text != sent.message


@pytest.mark.parametrize(
    "message",
    ["the contract has no function 'SetGrant'", "this release knows version 1 of the rules"],
)
def test_what_the_first_rules_say_to_later_writes_means_upgrade(message):
    assert refused(Refusal("malformed", message)).problem.code == "chaincode-needs-upgrade"


def test_a_block_under_later_rules_asks_for_an_upgrade(workspace, tmp_path, monkeypatch):
    certify(yields(), "millet")
    record = messages.RecordSeal("kolda", 2001, "extend", "a" * 64)
    with monkeypatch.context() as later:
        later.setattr(messages, "RULES", messages.RULES + 1)
        workspace.ledger.submit(messages.Page("statistics/maize", [record], rules=messages.RULES))
        checkpoint = audit_export("ledger.audit").checkpoint
    (workspace.home / "journal.db").unlink()
    with pytest.raises(UpgradeError, match=r"Block 2 .* Upgrade yieldledger"):
        Workspace(workspace.home).ledger.view()
    done = run(tmp_path, "audit", "check", "ledger.audit", "--checkpoint", checkpoint, code=2)
    assert "Upgrade yieldledger" in done.stderr
