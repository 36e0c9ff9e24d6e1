"""The rules, on a bare dictionary. tests/conformance runs them through both ledgers."""

import hashlib
import json

import pytest
import rfc8785

from yieldledger.ledger.replay import Draft
from yieldledger_chaincode.context import Caller, Context, Refusal, UnknownRules
from yieldledger_chaincode.contract import ARGUMENT_BYTES, invoke
from yieldledger_chaincode.messages import PAGE_RECORDS, RULES

HASH, OTHER = "a" * 64, "b" * 64
NOTE = {"key": HASH, "seal": HASH}


class Host(dict):
    def scan(self, prefix, after, limit):
        return sorted((k, v) for k, v in self.items() if k.startswith(prefix) and k > after)[:limit]

    def call(self, function, argument, org="stats", time=0):
        draft = Draft(self)
        content = argument if isinstance(argument, bytes) else json.dumps(argument).encode()
        result = invoke(Context(draft, Caller(org, "signer", HASH), time), function, content)
        self.update(draft.writes)
        return json.loads(result)

    def write(self, function, org="stats", **fields):
        return self.call(function, {"rules": 1, **fields}, org)

    def stage(self, records):
        return self.write("StagePage", dataset="stats/millet", records=records)["hash"]

    def commit(self, records, staged=(), org="stats", rules=1, **heading):
        usual = {"ledger": HASH, "dataset": "stats/millet", "parent": None, "key": HASH}
        heading = {**usual, "manifest": HASH, **heading}
        return self.write(
            "CommitBatch", org, rules=rules, heading=heading, staged=staged, records=records
        )

    def grant(self, org="stats", **fields):
        usual = {"rules": 2, "of": "dataset", "name": "stats/millet", "reader": "research"}
        return self.write("SetGrant", org, **usual | {"access": "read", "previous": None} | fields)

    def model(self, version, org="research", **fields):
        usual = {
            "name": "millet",
            "previous": None,
            "hash": HASH,
            "target": {"dataset": "stats/millet", "attribute": "yield_t_ha"},
            "inputs": [cite(version)],
            "through": 2015,
            "until": None,
            "exclusions": [],
            "settings": {"learning_rate": "0.001"},
            "seed": 0,
            "libraries": {},
            "scores": {},
        }
        return self.write("LogModel", org, **usual | fields)

    def forecast(self, model, hash=HASH):
        inputs = model["body"]["inputs"]
        return self.write(
            "LogForecast", "research", model=model["id"], year=2016, hash=hash, inputs=inputs
        )


def record(zone, year=2001, kind="extend", seal=HASH):
    return {"zone": zone, "year": year, "kind": kind, "seal": seal}


def cite(version):
    return {"dataset": "stats/millet", "version": version["body"]["number"], "batch": version["id"]}


def refusal(code, text=""):
    return pytest.raises(Refusal, match=f"^{code}: .*{text}")


@pytest.fixture
def host():
    return Host()


def test_an_id_is_the_hash_of_rfc_8785_json(host):
    entry = host.commit([record('thiès "nord" \U0001f33e')])
    text = rfc8785.dumps({"org": "stats", "body": entry["body"]})
    assert entry["id"] == hashlib.sha256(text).hexdigest()


def test_an_id_ignores_the_claimed_time():
    argument = {"rules": 1, "staged": [], "records": [record("a")]}
    argument["heading"] = Host().commit([record("a")])["body"]["heading"]
    early, late = (Host().call("CommitBatch", argument, time=time) for time in (1, 2))
    assert early["id"] == late["id"]
    assert early["claimed_time"] != late["claimed_time"]


def test_staged_pages_count_only_once_committed(host):
    staged = host.stage([record("a"), record("b")])
    where = {"dataset": "stats/millet", "zone": "b", "year": 2001}
    assert host.call("GetRecord", where)["items"] == []
    assert host.call("ListDatasets", {})["items"] == []
    host.commit([record("c")], [staged])
    assert [revision["seal"] for revision in host.call("GetRecord", where)["items"]] == [HASH]


def test_a_record_s_revisions_are_sought_in_a_few_versions_at_a_time(host):
    parent = None
    for zone in "abbba":
        parent = host.commit([record(zone)], parent=parent)["id"]
    where = {"dataset": "stats/millet", "zone": "a", "year": 2001, "limit": 2}
    pages, after = [], ""
    while after is not None:
        answer = host.call("GetRecord", where | {"after": after})
        pages.append([revision["version"] for revision in answer["items"]])
        after = answer["next"]
    assert pages == [[1], [], [5]]


def test_versions_chain_and_the_second_of_two_rivals_loses(host):
    first = host.commit([record("a")])
    second = host.commit([record("b")], parent=first["id"])
    assert second["body"]["number"] == 2
    for parent in (None, first["id"]):
        with refusal("conflict"):
            host.commit([record("c")], parent=parent)


def test_a_batch_that_arrives_twice_counts_once(host):
    first, before = host.commit([record("a")]), dict(host)
    assert host.commit([record("a")]) == first
    assert host == before


def test_an_old_batch_cannot_be_replayed(host):
    first = host.commit([record("a")])
    host.commit([record("a", kind="correct", seal=OTHER)], parent=first["id"], reason=HASH)
    with refusal("conflict"):
        host.commit([record("a")])


def test_a_batch_cannot_follow_another_dataset(host):
    other = host.commit([record("a")], dataset="stats/maize")
    with refusal("conflict"):
        host.commit([record("a")], parent=other["id"])


def test_only_the_owner_writes(host):
    with refusal("forbidden", "belongs to stats"):
        host.commit([record("a")], org="weather")
    with refusal("forbidden"):
        host.write("StagePage", "weather", dataset="stats/millet", records=[record("a")])


@pytest.mark.parametrize(
    "records",
    [
        [record("b"), record("a")],
        [record("a"), record("a")],
        [record("a", seal=None)],
        [record("a", seal=HASH + "\n")],
        [record("a", kind="withdraw")],
        [record("a", kind="delete")],
        [record("a", year=0)],
        [record("a\x00")],
        [record("a" * 201)],
        [record("a") | {"value": 0.85}],
        [record(f"{n:05}") for n in range(PAGE_RECORDS + 1)],
    ],
)
def test_malformed_records_are_refused(host, records):
    with refusal("malformed"):
        host.commit(records, reason=HASH)


@pytest.mark.parametrize(
    "argument",
    [b"", b"[]", b"\xff", b'{"rules": 0}', b"{}", b'{"rules": 1, "x": ' + b"[" * 10**5],
    ids=range(6),
)
def test_malformed_arguments_are_refused(host, argument):
    with refusal("malformed"):
        host.call("StagePage", argument)


def test_oversized_arguments_and_unknown_functions_are_refused(host):
    with refusal("malformed", "over"):
        host.call("StagePage", b" " * (ARGUMENT_BYTES + 1))
    with refusal("malformed", "no function"):
        host.write("Delete")


def test_pages_must_be_staged_and_must_not_overlap(host):
    with refusal("unknown", "page"):
        host.commit([record("c")], [OTHER])
    with refusal("malformed", "overlap"):
        host.commit([record("b")], [host.stage([record("a"), record("b")])])


@pytest.mark.parametrize(
    "revised", [record("a", kind="correct"), record("a", kind="withdraw", seal=None)]
)
def test_a_revision_needs_a_reason_even_on_a_staged_page(host, revised):
    parent, staged = host.commit([record("a")])["id"], [host.stage([revised])]
    with refusal("malformed", "reason"):
        host.commit([record("b")], staged, parent=parent)
    assert host.commit([record("b")], staged, parent=parent, reason=HASH)["body"]["number"] == 2


def test_a_dataset_keeps_its_key(host):
    first = host.commit([record("a")])
    with refusal("malformed", "key"):
        host.commit([record("b")], parent=first["id"], key=None)


def test_a_model_cites_only_what_is_on_the_ledger(host):
    version = host.commit([record("a")])
    for wrong in ({"version": 2}, {"batch": OTHER}, {"dataset": "stats/maize"}):
        with refusal("unknown"):
            host.model(version, inputs=[cite(version) | wrong])
    with refusal("malformed", "target"):
        host.model(version, target={"dataset": "stats/maize", "attribute": "yield"})
    assert host.model(version)["subject"] == "research/millet"


def test_forecasts_and_reports_cite_entries_of_the_right_kind(host):
    version = host.commit([record("a")])
    model = host.model(version)
    with refusal("unknown", "model"):
        host.forecast(model | {"id": version["id"]})
    with refusal("unknown", "forecast"):
        host.write("LogReport", forecast=model["id"], hash=HASH)


def test_logging_again_keeps_the_first_entry(host):
    model = host.model(host.commit([record("a")]))
    first, before = host.forecast(model), dict(host)
    assert host.forecast(model) == first
    assert host == before


def test_a_publication_names_what_it_supersedes(host):
    model = host.model(host.commit([record("a")]))
    first, second = host.forecast(model)["id"], host.forecast(model, OTHER)["id"]
    with refusal("forbidden"):
        host.write("Publish", "stats", forecast=first, supersedes=None)
    official = host.write("Publish", "research", forecast=first, supersedes=None)
    with refusal("conflict"):
        host.write("Publish", "research", forecast=second, supersedes=None)
    host.write("Publish", "research", forecast=second, supersedes=official["id"])


def test_anyone_disputes_a_real_record_and_only_its_owner_answers(host):
    host.commit([record("a")])
    where = {"dataset": "stats/millet", "zone": "a", "year": 2001}
    with refusal("unknown"):
        host.write("OpenDispute", "weather", record=where | {"year": 2002}, version=1, note=NOTE)
    dispute = host.write("OpenDispute", "weather", record=where, version=1, note=NOTE)["id"]
    with refusal("forbidden"):
        host.write("AnswerDispute", "weather", dispute=dispute, outcome="rejected", note=NOTE)
    host.write("AnswerDispute", dispute=dispute, outcome="rejected", note=NOTE)


def test_a_theft_is_filed_under_its_reporter(host):
    theft = {"signing_key": HASH, "height": 1, "note": NOTE}
    assert host.write("ReportTheft", "weather", **theft)["subject"] == "weather/keys"
    assert host.write("ReportTheft", **theft)["subject"] == "stats/keys"


def test_listings_come_in_pages(host):
    parent = None
    for year in range(2001, 2006):
        parent = host.commit([record("a", year)], parent=parent)["id"]
    wanted, numbers = {"kind": "version", "subject": "stats/millet", "limit": 2, "after": ""}, []
    while wanted["after"] is not None:
        page = host.call("ListEntries", wanted)
        numbers.append([entry["body"]["number"] for entry in page["items"]])
        wanted["after"] = page["next"]
    assert numbers == [[1, 2], [3, 4], [5]]
    assert host.call("ListDatasets", {})["items"] == [{"dataset": "stats/millet", "head": parent}]
    assert host.call("GetEntry", {"id": parent})["body"]["number"] == 5


@pytest.mark.parametrize("function", ["StagePage", "AFunctionOfTheFuture"])
def test_a_write_under_later_rules_is_neither_taken_nor_refused(host, function):
    with pytest.raises(UnknownRules):
        host.write(function, rules=RULES + 1)
    assert host.call("GetRules", {}) == {"rules": RULES}


def test_a_change_to_the_rules_binds_only_writes_that_name_it(host):
    first = host.commit([record("a")])["id"]
    with refusal("malformed", "keeps the ledger and the key"):
        host.commit([record("b")], parent=first, key=OTHER)
    with refusal("malformed", "needs version 2"):
        host.grant(rules=1)
    with refusal("malformed", "stays private"):
        host.commit([record("b")], parent=first, key=None, rules=2)
    second = host.commit([record("b")], parent=first, key=OTHER, rules=2)
    third = host.commit([record("c")], parent=second["id"], key=OTHER)
    assert [entry["body"]["rules"] for entry in (second, third)] == [2, 1]


def test_only_an_owner_grants_and_each_grant_replaces_the_last(host):
    with refusal("unknown", "dataset stats/millet"):
        host.grant()
    host.commit([record("a")])
    with refusal("unknown", "model stats/millet"):
        host.grant(of="model")
    with refusal("forbidden", "belongs to stats"):
        host.grant("research")
    with refusal("malformed", "needs no grant"):
        host.grant(reader="stats")
    given = host.grant()
    with refusal("conflict"):
        host.grant(access="none")
    host.grant(access="none", previous=given["id"])
    with refusal("conflict"):  # The first grant, sent again, doesn't bring itself back.
        host.grant()
    assert len(host.call("ListEntries", {"kind": "grant"})["items"]) == 2
