"""Where Fabric and our checks really differ, and where a majority of peers breaks the rules."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from fabric_protos.common.common_pb2 import SIGNATURES, TRANSACTIONS_FILTER, Block

from tests.fabric import forging
from tests.fabric.foreign import ORGS, RESEARCH, STATISTICS, WEATHER, edit_msp
from tests.fabric.support import assert_work_goes_on, batch, chain_of, checked, fresh, send
from tests.support import invoke, yields
from yieldledger import (
    Channel,
    Client,
    Connection,
    Identity,
    UpgradeError,
    VerificationError,
    Workspace,
    audit_export,
    backup,
    certify,
    fetch,
    restore,
)
from yieldledger.ledger.fabric.gateway import administration
from yieldledger.ledger.fabric.verification import votes
from yieldledger.ledger.quarantine import quarantines
from yieldledger.ledger.rulings import rulings
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Version


def endorsed(consortium, org, name):
    with consortium.connect(consortium.client(org)) as peer:
        return peer.endorse(Call.of(batch(consortium.workspace(org), name)))[1]


def sent(consortium, envelope, org):
    with consortium.connect(consortium.client(org)) as peer:
        [flag] = send(peer, envelope)
    consortium.settle(org)
    return flag


def with_unreadable_endorser(consortium, name):
    """One member alone can do this: Fabric counts its own endorsement, and we can't read it."""
    creator = consortium.client(WEATHER)
    odd = consortium.client(
        WEATHER, forging.beyond_our_parser(consortium.authorities[WEATHER], "peer")
    )
    endorse = forging.endorsed_by([odd, consortium.client(RESEARCH, "peer")])
    return forging.reworked(endorsed(consortium, WEATHER, name), creator, endorse)


def with_phantom_read(consortium, name):
    """Fabric checks the ranges that were read. We don't, as the contract's writes read none."""

    def claim_that_nothing_is_there(results):
        results.range_queries_info.add(start_key="a", end_key="z", itr_exhausted=True, raw_reads={})

    peers = [consortium.client(org, "peer") for org in ORGS]
    change = forging.with_results(claim_that_nothing_is_there, peers)
    return forging.reworked(endorsed(consortium, WEATHER, name), consortium.client(WEATHER), change)


@pytest.fixture(scope="module")
def ruled(consortium):
    """A chain that ends in one ruling of each kind, and its blocks as one mirror holds them."""
    counted, hidden = fresh(WEATHER), fresh(WEATHER)
    assert sent(consortium, with_unreadable_endorser(consortium, counted), WEATHER) == "VALID"
    flag = sent(consortium, with_phantom_read(consortium, hidden), WEATHER)
    assert flag == "PHANTOM_READ_CONFLICT"
    workspace = consortium.workspace(STATISTICS)
    view = workspace.ledger.view()
    return SimpleNamespace(counted=counted, hidden=hidden, view=view, chain=chain_of(workspace))


def test_a_majority_decides_either_way_and_all_mirrors_agree(consortium, ruled, tmp_path):
    valid, invalid = rulings(ruled.view.state)[-2:]
    assert (valid.valid, valid.objection.code) == (True, "too-few-endorsements")
    assert (invalid.valid, invalid.objection) == (False, None)
    assert len(valid.orgs) >= 2
    assert ruled.view.latest(Version, ruled.counted)
    assert ruled.view.latest(Version, ruled.hidden) is None
    newcomer = consortium.join(RESEARCH, tmp_path, checkpoint=str(ruled.view.checkpoint))
    assert_work_goes_on(consortium.workspace(WEATHER), newcomer, tmp_path)


def test_audit_files_and_backups_keep_rulings_and_audit_check_shows_them(
    consortium, ruled, tmp_path
):
    workspace, last = consortium.workspace(STATISTICS), len(ruled.chain) - 1
    pin = "--checkpoint", audit_export(tmp_path / "audit", workspace=workspace).checkpoint
    assert json.loads((tmp_path / "audit").read_bytes().partition(b"\n")[0])["format"] == 2
    shown = invoke(tmp_path, "audit", "check", "audit", *pin).stdout
    assert f"transaction 0 of block {last} invalid, though it passes our check" in shown
    assert f"of block {last - 1} valid, though by our check it has too few endorsements" in shown

    # Other tests sign batches on this channel whose objects were never stored.
    backup(tmp_path / "backup", encrypt=False, incomplete=True, workspace=workspace)
    restore(tmp_path / "backup", tmp_path / "restored", checkpoint=pin[1], incomplete=True)
    restored = Workspace.open(tmp_path / "restored").ledger.local_view()
    assert rulings(restored.state) == rulings(workspace.ledger.view().state)


def altered(chain, change):
    block = Block.FromString(chain[-1])
    change(block)
    return [*chain[:-1], block.SerializeToString()]


def recast(change):
    def edit(block):
        ballot = msgspec.msgpack.decode(block.metadata.metadata[votes.FABRIC_SLOTS])
        votes.attach(block, change([votes.Vote(**vote) for vote in ballot["votes"]]), [])

    return edit


def test_a_checkpoint_shows_a_ruling_that_was_taken_out(ruled):
    def count_it_after_all(block):
        del block.metadata.metadata[votes.FABRIC_SLOTS :]
        block.metadata.metadata[TRANSACTIONS_FILTER] = b"\0"

    chain = altered(ruled.chain, count_it_after_all)
    assert checked(chain).latest(Version, ruled.hidden)
    with pytest.raises(VerificationError, match="forked"):
        checked(chain, ruled.view.checkpoint)


def test_only_a_majority_of_peers_own_answers_make_a_ruling(consortium, ruled):
    def signed_by(signers, chaincode="qscc"):
        return lambda honest: forging.votes_for(honest[0].block(), signers, chaincode)

    def of_the_block_before(_):
        ballot = Block.FromString(ruled.chain[-2]).metadata.metadata[votes.FABRIC_SLOTS]
        return [votes.Vote(**vote) for vote in msgspec.msgpack.decode(ballot)["votes"]]

    peers = [consortium.client(org, "peer") for org in ORGS]
    second = consortium.client(
        STATISTICS, consortium.authorities[STATISTICS].issue("s", "2", "peer")
    )
    strangers = [Client("harvest", o, Identity.authority(o).issue(o, "p", "peer")) for o in ORGS]
    assert checked(altered(ruled.chain, recast(signed_by(peers[1:]))), ruled.view.checkpoint)
    for cast in [
        lambda honest: [],
        lambda honest: honest[:1] * 3,
        of_the_block_before,
        signed_by([peers[0], second]),
        signed_by([consortium.client(org) for org in ORGS]),
        signed_by(strangers),
        signed_by(peers, "echo"),
    ]:
        with pytest.raises(VerificationError, match="false validity flag"):
            checked(altered(ruled.chain, recast(cast)))


def test_a_peer_that_flags_as_we_would_can_t_part_a_mirror_from_fabric(
    consortium, ruled, tmp_path, monkeypatch, caplog
):
    honest = Connection.blocks

    def agreeable(connection, *asked, **how):
        for block in honest(connection, *asked, **how):
            if connection.peer.org == WEATHER and block.header.number == len(ruled.chain) - 1:
                block.metadata.metadata[TRANSACTIONS_FILTER] = b"\0"
            yield block

    monkeypatch.setattr(Connection, "blocks", agreeable)
    newcomer = consortium.join(WEATHER, tmp_path, checkpoint=str(ruled.view.checkpoint))
    assert newcomer.ledger.view().latest(Version, ruled.hidden) is None
    assert f"the peer of {WEATHER}" in caplog.text


def test_a_majority_vouches_for_a_block_whose_orderer_we_can_t_read(consortium, ruled):
    def unsign(block):
        block.metadata.metadata[SIGNATURES] = b""

    view = checked(altered(ruled.chain, unsign), ruled.view.checkpoint)
    assert "vouched for block" in rulings(view.state)[-2].problem.text


def test_a_majority_can_t_rule_a_write_into_another_s_name(consortium, ruled):
    """They hold the orderer's key too, and sign for a block that Fabric would never count."""
    name, peers = fresh(STATISTICS), [consortium.client(org, "peer") for org in ORGS[1:]]
    impostor = Client("harvest", STATISTICS, Identity.authority("s").issue("s", "signer"))
    envelope = forging.impersonated(endorsed(consortium, STATISTICS, name), impostor, peers)
    block = forging.ordered(envelope, ruled.chain[-1], consortium.orderer())
    votes.attach(block, forging.votes_for(block, peers), [])
    view = checked([*ruled.chain, block.SerializeToString()])
    assert view.latest(Version, name) is None
    assert quarantines(view.state)[-1].cause == "replay-unsigned"


def test_a_majority_can_t_rule_its_own_authority_into_another_s_name(consortium, ruled):
    name, peers = fresh(STATISTICS), [consortium.client(org, "peer") for org in ORGS[1:]]
    authority, channel = Identity.authority("s"), Channel.of(ruled.view.state)

    def after(chain, envelope):
        block = forging.ordered(envelope, chain[-1], consortium.orderer())
        votes.attach(block, forging.votes_for(block, peers), [])
        return [*chain, block.SerializeToString()]

    def configured(*orgs):
        changed = administration.editable(channel)
        for org in orgs:
            group = changed.groups["Application"].groups[org]
            edit_msp(group, lambda msp: msp.root_certs.append(authority.pem))
        update = administration.signed_update(channel, changed, [])
        return after(ruled.chain, forging.configuration(consortium.orderer(), changed, update))

    with pytest.raises(VerificationError, match="too few admins"):
        checked(configured(STATISTICS, WEATHER))
    impostor = Client("harvest", STATISTICS, authority.issue("s", "signer"))
    envelope = forging.impersonated(endorsed(consortium, STATISTICS, name), impostor, peers)
    view = checked(after(configured(STATISTICS), envelope))
    assert view.latest(Version, name) is None
    assert quarantines(view.state)[-1].cause == "replay-unsigned"


def test_a_member_s_change_by_an_admin_we_can_t_read_stops_nobody(consortium, tmp_path):
    weather = consortium.workspace(WEATHER)
    odd = consortium.client(
        WEATHER, forging.beyond_our_parser(consortium.authorities[WEATHER], "admin")
    )
    channel = weather.ledger.backend.channel()
    changed = administration.editable(channel)
    edit_msp(
        changed.groups["Application"].groups[WEATHER], lambda m: m.admins.append(odd.identity.pem)
    )
    update = administration.signed_update(channel, changed, [odd])
    weather.ledger.backend.commit_update(update, weather.identity())
    audit = assert_work_goes_on(weather, consortium.workspace(RESEARCH), tmp_path)
    assert audit.rulings[-1].objection.code == "too-few-admins"


def test_a_write_against_the_rules_quarantines_its_dataset_and_no_other(consortium, tmp_path):
    statistics, research = map(consortium.workspace, (STATISTICS, RESEARCH))
    spoiled, other = fresh(STATISTICS), fresh(STATISTICS)
    for name in (spoiled, other):
        certify(yields(), name, public=True, workspace=statistics)
    peers = [consortium.client(org, "peer") for org in ORGS[1:]]
    writes = [{"key": f"version/{spoiled}:0000000001", "value": b"no JSON"}]
    forged = forging.made_up(consortium.client(WEATHER), peers, {"yieldledger": {"writes": writes}})
    assert sent(consortium, forged, WEATHER) == "VALID"

    audit = assert_work_goes_on(statistics, research, tmp_path)
    assert (audit.quarantines[-1].subject, audit.quarantines[-1].org) == (spoiled, WEATHER)
    with pytest.raises(VerificationError, match="quarantined"):
        fetch(spoiled, workspace=research)
    assert fetch(other, workspace=research).frame.height == yields().height
    pin = "--checkpoint", audit.checkpoint
    assert (
        f"{spoiled} is quarantined"
        in invoke(tmp_path, "audit", "check", "ledger.audit", *pin).stdout
    )


def test_a_new_mirror_gets_an_old_block_s_ruling_after_every_key_has_changed(
    own_consortium, tmp_path
):
    consortium, name = own_consortium, fresh(WEATHER)
    assert sent(consortium, with_unreadable_endorser(consortium, name), WEATHER) == "VALID"
    known = consortium.workspace(WEATHER).ledger.view().checkpoint
    for org in ORGS:
        consortium.replace_authority(org)
    newcomer = consortium.join(RESEARCH, tmp_path / "newcomer", checkpoint=str(known))
    assert checked(chain_of(newcomer), known).latest(Version, name)


def test_a_write_under_later_rules_asks_for_an_upgrade(own_consortium):
    consortium = own_consortium
    peers = [consortium.client(org, "peer") for org in ORGS]
    results = {"yieldledger": {"writes": [{"key": f"version/{fresh(WEATHER)}:1", "value": b"{}"}]}}
    later = forging.made_up(consortium.client(WEATHER), peers, results, ("Novel", b'{"rules":99}'))
    with consortium.connect(consortium.client(WEATHER)) as peer:
        assert send(peer, later) == ["VALID"]
        consortium.await_block(peer.newest(10).number)
    for _ in range(2):  # The block stays in the mirror, unchecked.
        with pytest.raises(UpgradeError, match="Upgrade yieldledger"):
            consortium.workspace(RESEARCH).ledger.view()
