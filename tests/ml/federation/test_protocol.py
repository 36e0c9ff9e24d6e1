"""The coordinator and its members in one process, with Flower's real workflow and masks."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import httpx
import numpy as np
import polars as pl
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Error, Message, RecordDict
from flwr.common import bytes_to_ndarray, ndarray_to_bytes
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key, Stage
from flwr.supercore.primitives.asymmetric import generate_key_pairs, public_key_to_bytes

import yieldledger
import yieldledger_ml
from tests.ml.federation.support import TARGET, consortium, free_address, millet
from yieldledger import Identity, InputError, UnreachableError, VerificationError
from yieldledger_chaincode.messages import Absence, Federation
from yieldledger_ml.data.task import Task
from yieldledger_ml.data.verified import verified
from yieldledger_ml.federation import aggregation, coordinator, node
from yieldledger_ml.federation.aggregation import MODULUS, OURS, quantised
from yieldledger_ml.federation.link import Link, serving
from yieldledger_ml.federation.member import Member, plan_of
from yieldledger_ml.federation.plan import Plan

PROTOBUF = {"content-type": "application/protobuf"}
ORGS = ["north", "south", "east", "west"]


@pytest.fixture(scope="module")
def offices(tmp_path_factory):
    return offices_in(tmp_path_factory.mktemp("offices"))


def offices_in(folder):
    frames = {org: millet(part, first_year=2021) for part, org in enumerate(ORGS)}
    workspaces = consortium(folder, frames)
    return {org: (one, verified("millet", Task(TARGET), one)) for org, one in workspaces.items()}


class Wire(Link):
    """Hands messages straight to members. A test may change what goes out and what comes back."""

    def __init__(self, offices, allow_difference=True):
        super().__init__()
        north, data = offices["north"]
        authority = Identity.authority("north")
        self.task = coordinator._log_task(north, "north/sahel", ORGS, data, authority)
        self.members = {
            org: Member(one, self.task, data, allow_difference)
            for org, (one, data) in offices.items()
        }
        self.orgs = {self.admit(one.entry.body.node_key): org for org, one in self.members.items()}
        self.coordinator = coordinator.Coordinator(
            north, self.task, self.members["north"], self, 1, lambda news: None
        )
        self.outgoing = lambda org, stage, content: None
        self.incoming = lambda org, stage, reply: reply

    def online(self):
        return set(self.orgs)

    def send(self, messages):
        replies = {}
        for message in map(deepcopy, messages):
            org = self.orgs[node := message.metadata.dst_node_id]
            stage = message.content.get(RECORD_KEY_CONFIGS, {}).get(Key.STAGE)
            self.outgoing(org, stage, message.content)
            if reply := self.incoming(org, stage, self.members[org].answer(message)):
                replies[node] = reply
        return lambda seconds: replies

    def train(self):
        self.coordinator.gather(0)
        return self.coordinator.train()

    def in_the_clear(self, offices, orgs):
        plan = plan_of(self.task, [self.members[org].entry for org in orgs])
        return plan, [quantised(plan.update(offices[org][1].panel)) for org in orgs]


@pytest.fixture
def wire(offices):
    return Wire(offices)


def masked_update(reply):
    return reply.content[RECORD_KEY_CONFIGS][Key.MASKED_PARAMETERS]


def test_what_the_coordinator_receives_from_one_member_is_masked(wire, offices, monkeypatch):
    received, seeds = {}, []

    def listen(org, stage, reply):
        if org == "south" and stage == Stage.COLLECT_MASKED_VECTORS:
            assert not any(map(len, reply.content.array_records.values()))
            received[org] = bytes_to_ndarray(masked_update(reply)[1])
        return reply

    workflow = "flwr.server.workflow.secure_aggregation.secaggplus_workflow"
    masks = aggregation._masks
    monkeypatch.setattr(f"{workflow}.pseudo_rand_gen", lambda *a: seeds.append(a) or masks(*a))
    wire.incoming = listen
    wire.train()
    plan, updates = wire.in_the_clear(offices, ORGS)
    assert wire.members["south"].result == plan.result(sum(updates))

    # Nor does it help to take off any of the masks that the coordinator gets to know.
    assert len(seeds) == len(ORGS)
    for known in (0, *(masks(*seed)[1] for seed in seeds)):
        seen = ((received["south"] - known) % MODULUS).ravel()
        counts = np.bincount(seen * 16 // MODULUS, minlength=16)
        assert counts.min() > 0.75 * counts.mean()
        assert abs(np.corrcoef(seen, updates[1].ravel())[0, 1]) < 0.08


def test_masks_depend_on_all_of_their_seed():
    """Flower's own would be the same for these two."""
    from flwr.client.mod import secaggplus_mod

    draw = secaggplus_mod.__globals__["pseudo_rand_gen"]
    [one], [other] = (draw(bytes([byte]) * 32, MODULUS, [(100,)]) for byte in (1, 2))
    assert (one != other).all()


@pytest.mark.parametrize("at", [Stage.SETUP, Stage.SHARE_KEYS, Stage.COLLECT_MASKED_VECTORS])
def test_the_others_start_again_without_a_member_that_drops_out(wire, offices, at):
    wire.incoming = lambda org, stage, reply: None if (org, stage) == ("west", at) else reply
    assert wire.train().absent == [Absence("west", "dropped")]
    plan, updates = wire.in_the_clear(offices, ORGS[:3])
    assert wire.members["east"].result == plan.result(sum(updates))


def test_a_member_that_drops_out_after_its_update_stays_in_the_sum(wire):
    gone = [("west", Stage.UNMASK), ("west", None)]
    wire.incoming = lambda org, stage, reply: None if (org, stage) in gone else reply
    done = wire.train()
    assert (done.members, done.unreached) == (sorted(ORGS), ["west"])


def test_a_member_that_never_got_the_result_is_told_so(wire, offices, monkeypatch):
    monkeypatch.setattr("yieldledger_ml.federation.member.keep_federation", lambda *given: None)
    monkeypatch.setattr(Plan, "result", lambda *given, of=Plan.result: of(*given) + b" ")
    wire.train()
    with pytest.raises(VerificationError, match="proposed again"):
        yieldledger.load_federation("north/sahel", offices["west"][0])


def test_nothing_is_summed_over_two_members(wire):
    wire.incoming = lambda org, stage, reply: reply if org == "south" else None
    with pytest.raises(UnreachableError, match=r"Without \w+st: it stopped answering"):
        wire.train()


@pytest.mark.parametrize("figure", [np.nan, 1e9, -1.0])
def test_an_absurd_update_is_not_sent(wire, offices, monkeypatch, figure):
    update, west = Plan.update, offices["west"][1].panel
    monkeypatch.setattr(Plan, "update", lambda p, of: update(p, of) * (figure if of is west else 1))
    assert wire.train().absent == [Absence("west", "absurd")]
    assert wire.members["west"].error.problem.code == "update-absurd"


def test_a_proposer_that_is_left_out_hears_why_and_the_others_finish(wire, offices, monkeypatch):
    update, north = Plan.update, offices["north"][1].panel
    monkeypatch.setattr(Plan, "update", lambda p, of: update(p, of) * (-1 if of is north else 1))
    with pytest.raises(InputError, match="no harvests could"):
        wire.train()
    assert wire.members["south"].result


def test_a_member_cannot_join_with_another_measure_or_season(wire, offices):
    south = offices["south"][0]
    yieldledger.certify(millet(1).rename({TARGET: "production_t"}), "tonnes", workspace=south)
    winter = millet(1).rename(lambda name: name.replace("m06", "m12").replace("m07", "m01"))
    winter = winter.select("zone", "year", TARGET, "rain_mm_m12", "rain_mm_m01")
    harvest = yieldledger.ReadOptions(year_is="harvest")
    yieldledger.certify(winter, "winter", options=harvest, workspace=south)
    for data, message in [
        (("tonnes", "production_t"), "same measure"),
        (("winter", TARGET), "12-01"),
    ]:
        with pytest.raises(InputError, match=message):
            yieldledger_ml.federate_join(
                "north/sahel", *data, address=free_address(), workspace=south
            )
    wire.online = lambda: {node for node, org in wire.orgs.items() if org != "south"}
    wire.coordinator.gather(600)
    assert wire.coordinator.absent == {"south": "unsuited"}


def altering(change):
    def incoming(org, stage, reply):
        if (org, stage) == ("west", Stage.COLLECT_MASKED_VECTORS):
            masked = masked_update(reply)
            masked[1] = ndarray_to_bytes(change(bytes_to_ndarray(masked[1])))
        return reply

    return incoming


def test_an_update_of_the_wrong_shape_is_named(wire):
    wire.incoming = altering(lambda masked: masked[:, 1:])
    assert wire.train().absent == [Absence("west", "absurd")]


def test_a_sum_that_is_absurd_under_the_masks_is_never_logged(wire, offices):
    wire.incoming = altering(np.zeros_like)
    with pytest.raises(VerificationError, match="no result was logged"):
        wire.train()
    assert yieldledger.round_of(offices["north"][0].ledger.view(), wire.task) is None
    assert "no result was logged" in str(wire.members["south"].error)


def other_keys(content):
    asked = content[RECORD_KEY_CONFIGS]
    for name in asked.keys() - {Key.STAGE}:
        asked[name] = [asked[name][0], public_key_to_bytes(generate_key_pairs()[1])]
        return


def fewer_masks(content):
    for name in (Key.SOURCE_LIST, Key.CIPHERTEXT_LIST):
        content[RECORD_KEY_CONFIGS][name].pop()


def false_drop_out(content):
    asked = content[RECORD_KEY_CONFIGS]
    asked[Key.DEAD_NODE_ID_LIST] = asked[Key.ACTIVE_NODE_ID_LIST][:1]


def one_member_throughout(content):
    content[OURS].update(dict.fromkeys(content[OURS], next(iter(content[OURS].values()))))


@pytest.mark.parametrize(
    ("at", "change"),
    [
        (Stage.SETUP, lambda content: content[RECORD_KEY_CONFIGS].update({Key.THRESHOLD: 2})),
        (Stage.SETUP, lambda content: content[OURS].update({"7": "a" * 64})),
        (Stage.SETUP, one_member_throughout),
        (Stage.SHARE_KEYS, other_keys),
        (Stage.COLLECT_MASKED_VECTORS, fewer_masks),
        (Stage.UNMASK, false_drop_out),
        (None, lambda content: content[OURS].update(result=content[OURS]["result"] + b" ")),
    ],
)
def test_a_member_refuses_terms_that_the_ledger_does_not_bear_out(wire, at, change):
    wire.outgoing = lambda org, stage, content: (org, stage) == ("west", at) and change(content)
    wire.train()
    assert isinstance(wire.members["west"].error, VerificationError)
    assert wire.members["west"].result is None


def test_a_later_sum_may_not_differ_by_one_member(tmp_path):
    offices = offices_in(tmp_path)
    for _ in range(2):
        Wire(offices, allow_difference=False).train()
    wire = Wire(offices, allow_difference=False)
    wire.incoming = lambda org, stage, reply: None if org == "west" else reply
    with pytest.raises(InputError, match="would differ by west alone"):
        wire.train()
    assert "would differ by west alone" in str(wire.members["south"].error)

    wire = Wire({org: offices[org] for org in ORGS[:3]}, allow_difference=False)
    wire.members["north"]._allow_difference = True
    with pytest.raises(UnreachableError, match="Without east: it refused"):
        wire.train()


def test_a_sum_that_was_unmasked_and_never_logged_counts_too(tmp_path):
    offices = offices_in(tmp_path)
    unlogged = Wire(offices).coordinator
    unlogged.gather(0)
    unlogged._sum()
    wire = Wire({org: offices[org] for org in ORGS[:3]}, allow_difference=False)
    wire.members["north"]._allow_difference = True
    with pytest.raises(UnreachableError, match="Without east: it refused"):
        wire.train()
    assert "would differ by west alone" in str(wire.members["east"].error)

    [record] = (offices["east"][0].home / "sums").iterdir()
    record.write_bytes(record.read_bytes()[:-1])
    east = Wire(offices, allow_difference=False).members["east"]
    with pytest.raises(InputError, match="record of an earlier sum"):
        east.plan([east.entry])


def test_a_new_harvest_of_every_member_does_not_hide_one_s_correction(tmp_path):
    offices = offices_in(tmp_path)
    Wire(offices, allow_difference=False).train()

    def certify(org, frame):
        workspace, _ = offices[org]
        yieldledger.certify(frame, "millet", reason="Final survey", workspace=workspace)
        offices[org] = workspace, verified("millet", Task(TARGET), workspace)

    for part, org in enumerate(ORGS):
        certify(org, millet(part).filter(year=2023).with_columns(year=2024))
    certify("west", millet(3).filter(year=2022).with_columns(pl.col(TARGET) * 1.1))
    with pytest.raises(InputError, match="would differ by west alone"):
        Wire(offices, allow_difference=False).train()

    certify("east", millet(2).filter(year=2022).with_columns(pl.col(TARGET) * 1.1))
    assert Wire(offices, allow_difference=False).train()


def test_a_member_is_in_no_second_sum(wire):
    wire.train()
    del wire.coordinator.roster[next(n for n, org in wire.orgs.items() if org == "west")]
    with pytest.raises(UnreachableError):
        wire.coordinator.train()
    assert wire.members["south"].error.problem.code == "coordinator-wants-second-sum"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"members": ["south"]}, "takes 3 to 50 members, and this one would have 2"),
        ({"members": ["south", "nobody"]}, "nobody is not a member"),
        ({"address": "https://north"}, "is not an address"),
        ({"months": "01-02"}, "these datasets have 0"),
    ],
)
def test_a_bad_proposal_leaves_nothing_on_the_ledger(offices, given, message):
    north = offices["north"][0]
    usual = {"members": ORGS, "address": free_address(), "workspace": north}
    with pytest.raises(InputError, match=message):
        yieldledger_ml.federate_propose("bad", "millet", TARGET, **usual | given)
    assert north.ledger.view().latest(Federation, "north/bad") is None


def test_only_admitted_keys_connect_and_only_to_the_named_coordinator(monkeypatch):
    monkeypatch.setattr(node, "ADMISSION_SECONDS", 0)
    authority, address = Identity.authority("north"), node.Address.parse(free_address())
    key = ec.generate_private_key(ec.SECP256R1())

    def attend(root):
        node.attend(address, root.pem.decode(), key, Message, lambda: True)

    with serving(address, authority.issue("north", "link", hosts=[address.host])) as link:
        with pytest.raises(UnreachableError):
            attend(authority)
        admitted = link.admit(public_key_to_bytes(key.public_key()).decode())
        with pytest.raises(VerificationError, match="certificate"):
            attend(Identity.authority("north"))
        assert not link.online()
        attend(authority)
        assert link.online() == {admitted}
        with httpx.Client(base_url=f"https://{address}", verify=False, trust_env=False) as client:
            assert client.post("/v1/control/start-run", headers=PROTOBUF).status_code == 404


def test_a_refusal_crosses_the_network_and_a_member_sees_the_coordinator_go(monkeypatch):
    monkeypatch.setattr(node, "OUTAGE_SECONDS", 0)
    authority, address = Identity.authority("north"), node.Address.parse(free_address())
    key = ec.generate_private_key(ec.SECP256R1())

    def refuse(message):
        return Message(Error(0, "absurd"), reply_to=message)

    with ThreadPoolExecutor() as threads:
        with serving(address, authority.issue("north", "link", hosts=[address.host])) as link:
            admitted = link.admit(public_key_to_bytes(key.public_key()).decode())
            member = threads.submit(node.attend, address, authority.pem.decode(), key, refuse, bool)
            while not (link.online() or member.done()):
                time.sleep(0.05)
            replies = link.send([Message(RecordDict(), admitted, "train")])(60)
        assert replies[admitted].error.reason == "absurd"
        assert isinstance(member.exception(), UnreachableError)


def test_flower_neither_reports_nor_looks_for_updates():
    assert os.environ["FLWR_TELEMETRY_ENABLED"] == "0"
    assert os.environ["FLWR_DISABLE_UPDATE_CHECK"] == "1"
