"""The rules for federations, on a bare dictionary."""

import pytest

from tests.chaincode.test_contract import HASH, OTHER, Host, cite, record
from yieldledger_chaincode.context import Refusal

MEMBERS = ["stats", "mali", "niger", "chad"]


class Federated(Host):
    def __init__(self):
        self.version = self.commit([record("a")])
        self.task = self.propose()["id"]
        self.joined = [self.join(org)["id"] for org in MEMBERS[:3]]

    def propose(self, **fields):
        season = {"first_month": 5, "last_month": 9, "until": None, "predictors": [["rain", 8]]}
        usual = {"name": "sahel", "previous": None, "members": MEMBERS, "authority": "", **season}
        return self.write("ProposeFederation", rules=2, format=1, measure=None, **usual | fields)

    def join(self, org, **fields):
        usual = {
            "federation": self.task,
            "node_key": "",
            "target": {"dataset": "stats/millet", "attribute": "yield_t_ha"},
            "inputs": [cite(self.version)],
            "years": [2001],
            "until": None,
            **{name: [] for name in ("predictors", "months", "exclusions", "unused")},
        }
        return self.write("JoinFederation", org, rules=2, **usual | fields)

    def round(self, org="stats", **fields):
        usual = {"federation": self.task, "participations": self.joined, "sum": HASH}
        usual |= {"result": HASH, "absent": [{"org": "chad", "cause": "absent"}]}
        return self.write("LogRound", org, rules=2, **usual | fields)

    def elsewhere(self):
        return self.join("niger", federation=self.propose(name="other")["id"])["id"]


@pytest.mark.parametrize(
    ("write", "refusal"),
    [
        (lambda h: h.propose(name="b", members=MEMBERS[:2]), "malformed"),
        (lambda h: h.propose(name="b", members=MEMBERS[1:]), "with its proposer"),
        (lambda h: h.propose(name="b", members=["stats", "mali", "mali"]), "distinct"),
        (lambda h: h.propose(first_month=6), "conflict"),
        (lambda h: h.join("togo"), "togo is not invited"),
        (
            lambda h: h.write("Abstain", "togo", rules=2, federation=h.task, cause="unsuited"),
            "not invited",
        ),
        (lambda h: h.join("chad", inputs=[cite(h.version) | {"batch": OTHER}]), "is not batch"),
        (lambda h: h.round("mali"), "forbidden"),
        (lambda h: h.round(absent=[]), "each of its federation's members"),
        (lambda h: h.round(participations=[*h.joined[:2], h.joined[0]]), "members once"),
        (lambda h: h.round(participations=[*h.joined[:2], h.elsewhere()]), "members once"),
        (lambda h: h.round() and h.round(result=OTHER), "conflict"),
        (lambda h: h.model(h.version, rules=2, round=OTHER), "no round"),
        (lambda h: h.model(h.version, round=h.round()["id"]), "needs version 2"),
    ],
)
def test_a_write_that_breaks_a_rule_is_refused(write, refusal):
    with pytest.raises(Refusal, match=refusal):
        write(Federated())


def test_a_model_cites_a_round_that_any_member_can_list():
    host = Federated()
    round = host.round()
    assert host.model(host.version, rules=2, round=round["id"])["body"]["round"] == round["id"]
    assert host.call("ListEntries", {"kind": "round"})["items"] == [round]
    assert "round" not in host.model(host.version, name="alone")["body"]
