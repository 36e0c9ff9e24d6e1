"""Attacks on blocks that 0.2.0 recorded from its local network. They need no Fabric.

`recorded.zip` holds an honest chain, another network's, and blocks to follow the first that were
forged with the orderer's and the peers' keys. Being a release's, it is never recorded again.
"""

import hashlib
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from fabric_protos.common.common_pb2 import SIGNATURES, TRANSACTIONS_FILTER, Block, Metadata
from fabric_protos.peer import transaction_pb2 as codes

from tests.fabric.support import checked
from tests.support import invoke
from yieldledger import VerificationError
from yieldledger.ledger.fabric.verification import blocks
from yieldledger.ledger.quarantine import quarantines
from yieldledger_chaincode.messages import Version


def unpacked(file):
    with zipfile.ZipFile(Path(__file__).parents[1] / file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


FILES = unpacked("recorded.zip")
CHAIN = [content for name, content in FILES.items() if name.startswith("chain/")]
LOOK_ALIKE = [content for name, content in FILES.items() if name.startswith("look-alike/")]
SCENES = json.loads(FILES["scenes.json"])


def contract_state(view):
    pairs = view.state.scan("", "", 10**6)
    return {key: value for key, value in pairs if not key.startswith(("block/", "fabric/"))}


@pytest.fixture(scope="module")
def honest():
    return checked(CHAIN)


def edited(scene, change):
    block = Block.FromString(CHAIN[SCENES[scene]])
    change(block)
    return [*CHAIN[: SCENES[scene]], block.SerializeToString(), *CHAIN[SCENES[scene] + 1 :]]


def flags(scene):
    return list(Block.FromString(CHAIN[SCENES[scene]]).metadata.metadata[TRANSACTIONS_FILTER])


def flagged(scene, *values):
    def change(block):
        block.metadata.metadata[TRANSACTIONS_FILTER] = bytes(values)

    return edited(scene, change)


def forged(name):
    return [*CHAIN, FILES[f"forged/{name}"]]


def change_seal(block):
    block.data.data[0] = block.data.data[0].replace(b"a" * 64, b"c" * 64)


def change_seal_and_hash(block):
    change_seal(block)
    block.header.data_hash = hashlib.sha256(b"".join(block.data.data)).digest()


def join_transactions(block):
    block.data.data[:] = [b"".join(block.data.data)]
    block.metadata.metadata[TRANSACTIONS_FILTER] = b"\0"


def strip_signatures(block):
    block.metadata.metadata[SIGNATURES] = b""


FIRST = SCENES["first"]
MOVED = "removed, moved or replayed"
CHANGED = "transaction changed, removed, reordered or replayed"
TOO_FEW = "flagged valid, but it has too few endorsements"
ATTACKS = {
    "changed transaction": (edited("first", change_seal), CHANGED),
    "changed, with a new hash": (edited("first", change_seal_and_hash), "orderers' signatures"),
    "removed transaction": (edited("race", lambda block: block.data.data.pop()), CHANGED),
    "reordered transactions": (edited("race", lambda block: block.data.data.reverse()), CHANGED),
    "joined transactions": (edited("race", join_transactions), "split or joined"),
    "replayed transaction": (flagged("replayed", codes.VALID), "an earlier transaction, replayed"),
    "removed block": (CHAIN[:FIRST] + CHAIN[FIRST + 1 :], MOVED),
    "reordered blocks": ([*CHAIN[:-2], CHAIN[-1], CHAIN[-2]], MOVED),
    "replayed block": ([*CHAIN, CHAIN[-1]], MOVED),
    "another ledger's block": ([CHAIN[0], *LOOK_ALIKE[1:]], "hash chain is broken"),
    "stripped signatures": (edited("first", strip_signatures), "orderers' signatures"),
    "block signed by a peer": (forged("signed by a peer"), "orderers' signatures"),
    "cut-off tail": (CHAIN[:-1], "tail is cut off"),
    "forked history": ([*CHAIN[:-1], FILES["forged/fork"]], "history has forked"),
    "look-alike ledger": (LOOK_ALIKE, "another ledger"),
    "valid flagged invalid": (flagged("rotated", codes.MVCC_READ_CONFLICT), "but it is valid"),
    "loser flagged valid": (flagged("race", 0, 0), "before another transaction changed it"),
    "winner and loser swapped": (flagged("race", *flags("race")[::-1]), "false validity flag"),
    "flags removed": (flagged("first"), "lacks a validity flag"),
    "one endorsement": (flagged("drop_endorsement", codes.VALID), TOO_FEW),
    "one endorser twice": (flagged("repeat_endorsement", codes.VALID), TOO_FEW),
    "malleated endorsement": (flagged("raise_s", codes.VALID), TOO_FEW),
    "endorsed by users": (forged("endorsed by users"), TOO_FEW),
    "endorsed by look-alikes": (forged("endorsed by look-alikes"), TOO_FEW),
    "revoked creator": (forged("revoked creator"), "statistics has revoked"),
    "one admin and the orderer": (forged("one admin"), "too few admins signed .* Writers"),
    "orderer smuggles a change": (forged("smuggled change"), "no admin signed .*research"),
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_attack_is_caught_and_named(honest, attack):
    chain, message = ATTACKS[attack]
    with pytest.raises(VerificationError, match=message):
        checked(chain, honest.checkpoint)


@pytest.mark.parametrize(
    ("attack", "dataset", "cause"),
    [
        ("write by the auditor", "auditor/notes", "auditor, which may only read"),
        ("edited writes", "statistics/maize", "wrote what the contract doesn't"),
        ("impersonation", "statistics/maize", "belongs to statistics, not to weather"),
    ],
)
def test_a_majority_s_forged_write_is_left_out_and_quarantines_its_dataset(
    honest, attack, dataset, cause
):
    view = checked(forged(attack), honest.checkpoint)
    [found] = quarantines(view.state)
    assert (found.kind, found.subject, found.block) == ("dataset", dataset, len(CHAIN))
    assert cause in found.problem.text
    assert contract_state(view) == contract_state(honest)


@pytest.mark.parametrize("name", ["honest", "honest configuration"])
def test_the_forger_s_tools_make_blocks_that_pass_when_it_is_honest(honest, name):
    assert checked(forged(name), honest.checkpoint).checkpoint.height == len(CHAIN) + 1


def test_the_checkpoint_is_the_one_that_0_2_0_gave(honest):
    assert str(honest.checkpoint) == (
        "3510a8daa57bc726520d8ab8f618f9c91796ef8def85fa0df13ddf02bbe83508:16:"
        "2abff01722fe41930f2d6e046cbe27421a6d5481e21ba119569b31778e30aac2"
    )


def test_transactions_count_exactly_where_the_real_peers_said_so(honest):
    assert flags("race") == [codes.VALID, codes.MVCC_READ_CONFLICT]
    assert flags("replayed") == [codes.DUPLICATE_TXID]
    for scene in ("drop_endorsement", "repeat_endorsement", "raise_s"):
        assert flags(scene) == [codes.ENDORSEMENT_POLICY_FAILURE]
    versions = honest.in_order(Version, "statistics/millet")
    assert [version.body.pages[0].first[0] for version in versions] == [2001, 2002, 2004]
    staged = [key.partition(":")[0] for key, _ in honest.state.scan("page/statistics/", "", 99)]
    assert set(staged) == {"page/statistics/millet", "page/statistics/pad_signature"}


def test_records_stay_valid_after_their_key_is_revoked(honest):
    first, _, rotated = honest.in_order(Version, "statistics/millet")
    assert first.signing_key != rotated.signing_key
    assert honest.position(first)[0] < SCENES["revocation"] < honest.position(rotated)[0]


def test_members_are_those_of_the_configuration_at_each_height(honest):
    def writers(view):
        return {member.org: member.writer for member in blocks.members(view.state)}

    founders = {"auditor": False, "research": True, "statistics": True, "weather": True}
    assert writers(honest.at(SCENES["new member"])) == founders
    assert writers(honest) == founders | {"markets": True}


def test_no_flipped_byte_passes_with_different_contents():
    def contents(view):
        return [pair for pair in view.state.scan("", "", 10**6) if not pair[0].startswith("block/")]

    chain, chance = CHAIN[: SCENES["race"] + 1], random.Random(7)
    truth = checked(chain)
    caught = 0
    for _ in range(400):
        number = chance.randrange(len(chain))
        content = bytearray(chain[number])
        # No hash covers the metadata at a block's end, so half of the flips go there.
        start = chance.choice([0, max(0, len(content) - 1000)])
        content[chance.randrange(start, len(content))] ^= 1 << chance.randrange(8)
        try:
            view = checked(
                [*chain[:number], bytes(content), *chain[number + 1 :]], truth.checkpoint
            )
        except VerificationError:
            caught += 1
        else:
            assert contents(view) == contents(truth)
    assert caught > 300


def test_an_audit_file_of_format_1_is_checked_offline(honest, tmp_path):
    def check(chain, code):
        header = {
            "type": "yieldledger-audit",
            "format": 1,
            "ledger": "fabric",
            "height": len(chain),
        }
        framed = b"".join(len(block).to_bytes(4) + block for block in chain)
        (tmp_path / "audit").write_bytes(json.dumps(header).encode() + b"\n" + framed)
        return invoke(
            tmp_path, "audit", "check", "audit", "--checkpoint", honest.checkpoint, code=code
        )

    assert "markets/prices" in check(CHAIN, 0).stdout
    assert "false validity flag" in check(flagged("race", 0, 0), 1).stderr


def test_the_recording_holds_no_private_key():
    contents = (FILES | unpacked("consortium.zip")).values()
    assert not any(b"PRIVATE KEY" in content for content in contents)


def test_checking_blocks_loads_no_network_library():
    script = (
        "import sys, yieldledger.ledger.fabric.verification.blocks; sys.exit('grpc' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_channel_unlike_our_own_is_checked_by_its_own_rules():
    """Recorded from a network with cryptogen's identities and Fabric's default policies.

    It has four BFT orderers, an intermediate authority, an Ed25519 peer and a second chaincode.
    """
    chain = list(unpacked("consortium.zip").values())
    members = blocks.members(checked(chain).state)
    assert [(m.org, m.writer) for m in members] == [(f"Org{n}MSP", True) for n in (1, 2, 3)]

    last = Block.FromString(chain[-1])
    signed = Metadata.FromString(last.metadata.metadata[SIGNATURES])
    del signed.signatures[2:]
    signed.signatures.append(signed.signatures[0])
    last.metadata.metadata[SIGNATURES] = signed.SerializeToString()
    with pytest.raises(VerificationError, match="orderers' signatures"):
        checked([*chain[:-1], last.SerializeToString()])
