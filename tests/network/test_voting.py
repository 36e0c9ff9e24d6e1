"""Proposals: what a signer refuses, and what a majority can do."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fabric_protos.common.configtx_pb2 import ConfigUpdate
from msgspec.structs import replace

from tests.network.support import FOUNDERS, heard, new_node, refuses
from tests.support import invoke, yields
from yieldledger import (
    RefusedError,
    UnreachableError,
    VerificationError,
    certify,
    list_members,
)
from yieldledger_network import hosting
from yieldledger_network.consortium import proposals, voting
from yieldledger_network.consortium.proposals import Proposal
from yieldledger_network.node import Node
from yieldledger_network.organisations import Organisation, write_json


@pytest.fixture
def founders(root):
    nodes = [new_node(root, org) for org in FOUNDERS]
    voting.found(nodes[0], [node.public() for node in nodes], root / "founding.json")
    return nodes


def alter(file, **changes):
    write_json(file, replace(Proposal.read(file), **changes))


def test_a_founder_signs_only_with_the_fingerprint_that_it_heard(founders, root):
    weather, file = founders[1].folder, root / "founding.json"
    right, unsigned = Proposal.read(file).fingerprint, file.read_bytes()
    asked = invoke(weather, "consortium", "sign", file, "--fingerprint", "1234", code=1)
    assert founders[2].public().fingerprint in asked.stderr
    assert right not in asked.stdout + asked.stderr
    assert file.read_bytes() == unsigned
    # As a mail program may save it, and as a person may type it.
    file.write_bytes(b"\xef\xbb\xbf" + unsigned.replace(b"\n", b"\r\n"))
    typed = right.upper().replace("-", " ")
    vote = invoke(weather, "consortium", "sign", file, "--fingerprint", typed, "--json")
    tally = {"signed": ["statistics", "weather"], "unsigned": ["research"], "carried": True}
    assert json.loads(vote.stdout)["tally"] == tally


def test_a_first_block_must_hold_just_the_founders_that_are_shown(founders, root):
    file, unseen = root / "founding.json", new_node(root, "unseen", services=False)
    members = [node.public() for node in (*founders, unseen)]
    other = proposals.draft(founders[0], "found", members)
    alter(file, steps=other.steps, checkpoint=other.checkpoint)
    with refuses("proposal-altered", VerificationError):
        voting.sign(founders[1], file, heard)
    alter(file, steps=[b"no block"])
    with refuses("proposal-altered", VerificationError):
        voting.sign(founders[1], file, heard)


def test_a_founder_notices_that_its_member_file_was_swapped(founders, root):
    file, impostor = root / "founding.json", new_node(root / "elsewhere", "weather")
    voting.found(founders[0], [impostor.public(), founders[2].public()], file)
    for step in (voting.sign, hosting.join):
        with refuses("proposal-for-others"):
            step(founders[1], file, heard)


def test_one_founder_s_signature_under_two_names_is_no_majority(founders, root):
    file = root / "founding.json"
    own = Proposal.read(file).signatures["statistics"]
    alter(file, signatures={"statistics": own, "weather": own})
    with refuses("proposal-not-carried"):
        hosting.join(founders[2], file, heard)


def test_founders_must_be_several_distinct_and_whole(founders, root):
    weather = founders[1].public()
    for code, others in {
        "too-few-voters": [],
        "claimed-twice": [weather, replace(founders[2].public(), peer=weather.peer)],
        "member-file-faulty": [replace(weather, orderer=None)],
    }.items():
        with refuses(code):
            voting.found(founders[0], others, root / "out.json")
    with refuses("not-a-member-file"):
        Organisation.read(root / "founding.json")
    with refuses("not-a-proposal"):
        Proposal.read(founders[1].folder / "weather.json")
    with refuses("not-a-proposal"):
        voting.found(founders[0], [weather], founders[1].folder / "weather.json")
    assert not (root / "out.json").exists()


def test_a_founder_that_joins_early_finishes_later(founders, root):
    early, *others = founders
    file = root / "founding.json"
    voting.sign(others[0], file, heard)
    with refuses("waiting-for-members", UnreachableError):
        hosting.join(early, file, heard, seconds=0)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: hosting.join(node, file, heard), others))
    invoke(early.folder, "node", "up")
    hosting.down(others[0])
    certify(yields(), "millet", workspace=Node.open(early.folder).workspace())


def test_an_update_that_does_more_than_it_says_gets_no_signature(consortium, root):
    file, markets = root / "admission.json", new_node(root, "markets", services=False).public()
    voting.admit(consortium["statistics"], markets, file)
    honest = Proposal.read(file)
    update = ConfigUpdate.FromString(honest.steps[0])
    del update.write_set.groups["Application"].groups["research"]
    for changes in (
        {"steps": [update.SerializeToString()]},
        {"steps": [update.SerializeToString(), *honest.steps]},
        {"subjects": [replace(markets, writer=False)]},
        {"voters": [replace(voter, tls_root=markets.tls_root) for voter in honest.voters]},
    ):
        write_json(file, replace(honest, **changes))
        with refuses("proposal-outdated"):
            voting.sign(consortium["weather"], file, heard)


def test_a_leaver_is_shown_as_what_it_is(consortium, root):
    file = root / "removal.json"
    voting.remove(consortium["statistics"], "research", file)
    [leaver] = Proposal.read(file).subjects
    alter(file, subjects=[replace(leaver, writer=False, peer=None, orderer=None)])
    with refuses("proposal-outdated"):
        voting.sign(consortium["weather"], file, heard)


def test_a_step_that_cant_be_checked_any_more_is_never_signed(founders, root):
    half_done = replace(Proposal.read(root / "founding.json"), steps=[b"anything", b"checked"])
    signatures = proposals.signed(founders[1], half_done, done=1).signatures["weather"]
    assert list(map(bool, signatures)) == [False, True]


def test_files_that_go_round_hold_no_key_and_are_refused_when_cut(founders, root):
    member, proposal = founders[1].folder / "weather.json", root / "founding.json"
    for content in (member.read_bytes(), proposal.read_bytes(), *Proposal.read(proposal).steps):
        assert b"PRIVATE KEY" not in content
    for file, kind, code in (
        (member, Organisation, "not-a-member-file"),
        (proposal, Proposal, "not-a-proposal"),
    ):
        for content in (b"", file.read_bytes()[:-40], b"\xff\xfe", b"[" * 10**5):
            (root / "cut").write_bytes(content)
            with refuses(code):
                kind.read(root / "cut")


def test_nobody_moves_another_member(consortium, root):
    file, elsewhere = root / "move.json", new_node(root, "research").public()
    statistics = consortium["statistics"]
    write_json(file, proposals.signed(statistics, proposals.draft(statistics, "move", [elsewhere])))
    with refuses("move-unsigned"):
        voting.sign(consortium["weather"], file, heard)


def test_members_without_a_peer_come_and_go_by_others_votes(consortium, root):
    statistics, weather, research = consortium.values()
    file, late = root / "admission.json", root / "late.json"
    auditor = new_node(root, "auditor", services=False, writer=False)
    press = new_node(root, "press", services=False)
    assert not voting.admit(statistics, press.public(), file).in_force
    assert not voting.sign(statistics, file, heard).in_force
    voting.admit(research, auditor.public(), late)
    with refuses("proposal-not-carried"):
        hosting.join(press, file, heard)

    assert voting.sign(weather, file, heard).in_force
    hosting.join(press, file, heard)
    certify(yields(), "prices", workspace=press.workspace())
    with refuses("already-in-consortium"):
        voting.sign(research, file, heard)
    with refuses("proposal-outdated"):
        voting.sign(weather, late, heard)
    with refuses("no-vote"):
        voting.remove(press, "weather", file)

    voting.remove(research, "press", file)
    voting.sign(statistics, file, heard)
    assert [m.org for m in list_members(workspace=weather.workspace()).members] == sorted(FOUNDERS)
    with pytest.raises(RefusedError):
        certify(yields(), "more", workspace=press.workspace())


def test_a_founder_leaves_and_comes_back_with_new_keys(consortium, root):
    statistics, weather, research = consortium.values()
    file = root / "proposal.json"
    voting.remove(weather, "statistics", file)
    assert not voting.sign(statistics, file, heard).in_force
    assert voting.sign(weather, file, heard).in_force
    hosting.down(statistics)
    certify(yields(), "rain", workspace=weather.workspace())
    with refuses("too-few-voters"):
        voting.remove(weather, "research", file)

    reborn = new_node(root, "statistics")
    voting.admit(weather, reborn.public(), file)
    voting.sign(research, file, heard)
    hosting.join(reborn, file, heard)
    hosting.down(research)
    certify(yields(), "millet", workspace=reborn.workspace())
