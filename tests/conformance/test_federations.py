"""A federation's entries, on both ledgers."""

import hashlib

import yieldledger
from tests.support import yields
from yieldledger_chaincode.messages import Federation, Participation, Round, Target


def test_each_member_keeps_the_result_of_a_round(members, statistics, name):
    yieldledger.certify(yields(), name, public=True, workspace=statistics)
    cited, orgs = (
        yieldledger.fetch(name, workspace=statistics).input,
        ["statistics", "weather", "research"],
    )

    def add(org, body):
        return members[org].ledger.add(body, members[org].ledger.view())[0]

    season = {"first_month": 5, "last_month": 9, "until": None, "predictors": [("rain_mm", 8)]}
    short = name.partition("/")[2]
    task = add(
        "statistics",
        Federation(
            name=short, previous=None, members=orgs, format=1, measure=None, authority="", **season
        ),
    )
    nothing = {field: [] for field in ("predictors", "months", "exclusions", "unused")}
    data = {"target": Target(name, "yield_t_ha"), "inputs": [cited], "years": [2001], "until": None}
    joined = [
        add(org, Participation(federation=task.id, node_key="", **data, **nothing)).id
        for org in orgs
    ]
    hash = hashlib.sha256(b"result").hexdigest()
    round = add(
        "statistics",
        Round(federation=task.id, participations=joined, absent=[], sum=hash, result=hash),
    )

    yieldledger.keep_federation(members["research"], task, b"result")
    assert yieldledger.load_federation(name, members["research"]).content == b"result"
    traced = yieldledger.trace(round.id, workspace=members["auditor"])
    assert [one.signature.org for one in traced.federation.participations] == orgs
