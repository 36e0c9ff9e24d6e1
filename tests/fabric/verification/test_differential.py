"""One member sends odd transactions through real Fabric, and our checks judge them too.

The member holds its own organisation's keys, and gets others' endorsements only by asking for them.
"""

import json
import os
import random
from contextlib import suppress
from itertools import groupby

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from fabric_protos.common.common_pb2 import Block, ChannelHeader, Envelope, Payload
from fabric_protos.ledger.rwset.kvrwset.kv_rwset_pb2 import HashedRWSet
from google.protobuf.message import DecodeError

from tests.fabric import forging
from tests.fabric.foreign import CHANNEL, RESEARCH, STATISTICS, WEATHER
from tests.fabric.support import RECORD, assert_work_goes_on, batch, fresh, send
from yieldledger import Identity
from yieldledger.ledger.fabric.verification.wire import decode
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import (
    Batch,
    Dispute,
    Heading,
    Note,
    RecordName,
    Version,
)

SEEDS = range(int(os.environ.get("FABRIC_SEEDS", 1)))
MIXED = 40
"""How many transactions of a run are made by two oddities at once."""

CERTIFICATES = {
    "a plain one": {},
    "one that has expired": {"days": (-0.5, -0.4)},
    "one from before its authority": {"days": (-3, 9)},
    "one from the future": {"days": (30, 60)},
    "one from the end of time": {"days": (10**7, 10**7)},
    "one with two roles": {"units": ["peer", "client"]},
    "one with a role twice": {"units": ["peer", "peer"]},
    "one with no role": {"units": ["sales"]},
    "one with a further unit": {"units": ["sales", "peer"]},
    "one on another curve": {"key": ec.generate_private_key(ec.SECP384R1())},
    "an authority's": {"extensions": [(x509.BasicConstraints(ca=True, path_length=0), True)]},
    "one for TLS clients": {
        "extensions": [(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), False)]
    },
    "one for TLS servers": {
        "extensions": [(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)]
    },
    "one with an unknown demand": {
        "extensions": [(x509.UnrecognizedExtension(x509.ObjectIdentifier("1.2.3"), b"\5\0"), True)]
    },
}
UNPARSABLE = {"a flipped byte", "actions cut short", "no action"}
"""These get a block each. Ahead of a valid write, one would hang Fabric's own validator."""
BEYOND_US = {
    "endorsed under a certificate that we can't read",
    "endorsed under a garbled certificate",
    "a flipped byte",
}
"""The oddities on which a ruling may be needed. On all others our verdict must be Fabric's."""


class Extended:
    """An envelope with more bytes at its end, which Python's protobuf couldn't hold."""

    def __init__(self, envelope, more):
        self.payload, self.signature = envelope.payload, envelope.signature
        self.SerializeToString = lambda: envelope.SerializeToString() + more


class Member:
    """Each oddity takes an endorsed transaction, and returns one that is signed again."""

    def __init__(self, consortium, chance):
        self.client, self.chance = consortium.client(WEATHER), chance
        self.authority = consortium.authorities[WEATHER]
        self.peer = consortium.client(WEATHER, "peer")
        self.signer = lambda identity: consortium.client(WEATHER, identity)

    def oddities(self):
        odd = {
            f"endorsed under {name}": self.endorsing_as(
                forging.issued(self.authority, **{"units": ["peer"]} | options)
            )
            for name, options in CERTIFICATES.items()
        }
        unreadable = forging.beyond_our_parser(self.authority, "peer")
        stranger = Identity.authority(WEATHER).issue(WEATHER, "peer", "peer")
        nested, overlong = forging.NESTED, b"\xf8" + b"\x80" * 8 + b"\0\1"
        return odd | {
            "none": lambda envelope: envelope,
            "endorsed under a certificate that we can't read": self.endorsing_as(unreadable),
            "endorsed under a garbled certificate": lambda envelope: self.endorsing_as(
                forging.edited(self.authority, "peer", self.flip)
            )(envelope),
            "endorsed by a stranger": self.endorsing_as(stranger),
            "endorsed by a user": self.endorsing_as(self.client.identity),
            "one endorsement": self.action(forging.drop_endorsement),
            "an endorsement twice": self.action(forging.repeat_endorsement),
            "a high S": self.action(forging.raise_s),
            "a padded signature": self.action(forging.pad_signature),
            "endorsements reversed": self.action(lambda action: action.endorsements.reverse()),
            "an endorsement of junk": self.action(lambda a: a.endorsements.add(endorser=b"\xff")),
            "an empty endorsement": self.action(lambda action: action.endorsements.add()),
            "other writes": self.action(forging.endorsed_by([self.peer], b"c" * 64)),
            "nested groups in the envelope": lambda envelope: Extended(envelope, nested),
            "an unknown field in the envelope": lambda envelope: Extended(envelope, b"\x7a\1x"),
            "nested groups in the payload": self.bytes(lambda payload: payload + nested),
            "an overlong tag in the payload": self.bytes(lambda payload: overlong + payload),
            "the payload twice": self.bytes(lambda payload: payload + payload),
            "a flipped byte": self.bytes(self.flip),
            "nested groups in the actions": self.data(lambda data: data + nested),
            "two actions": self.data(lambda data: data + data),
            "no action": self.data(lambda data: b""),
            "actions cut short": self.data(lambda data: data[:-9]),
            "no id": self.heading(tx_id=""),
            "another id": self.heading(tx_id="f" * 64),
            "another type": self.heading(type=0),
            "another epoch": self.heading(epoch=1),
        }

    def endorsing_as(self, identity):
        def swap(action):
            signer = self.signer(identity)
            for each in action.endorsements:
                if WEATHER.encode() in each.endorser[:20]:
                    each.endorser = signer.creator
                    each.signature = identity.sign(action.proposal_response_payload + each.endorser)

        return self.action(swap)

    def action(self, change):
        return lambda envelope: forging.reworked(envelope, self.client, change)

    def bytes(self, change):
        def signed(envelope):
            payload = change(envelope.payload)
            return Envelope(payload=payload, signature=self.client.identity.sign(payload))

        return signed

    def data(self, change):
        def signed(envelope):
            payload = Payload.FromString(envelope.payload)
            return self.client.envelope(payload.header, change(payload.data))

        return signed

    def heading(self, **values):
        def signed(envelope):
            payload = Payload.FromString(envelope.payload)
            heading = ChannelHeader.FromString(payload.header.channel_header)
            for name, value in values.items():
                setattr(heading, name, value)
            payload.header.channel_header = heading.SerializeToString()
            return self.client.envelope(payload.header, payload.data)

        return signed

    def flip(self, content):
        changed = bytearray(content)
        changed[self.chance.randrange(len(changed))] ^= 1 << self.chance.randrange(8)
        return bytes(changed)


def fabric_s_datasets(consortium):
    found, after = {}, ""
    while after is not None:
        call = json.dumps({"Args": ["ListDatasets", json.dumps({"limit": 500, "after": after})]})
        query = "chaincode", "query", "-C", CHANNEL, "-n", "yieldledger", "-c", call
        page = json.loads(consortium.peer(RESEARCH, *query))
        found |= {item["dataset"]: item["head"] for item in page["items"]}
        after = page["next"]
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_no_odd_transaction_stops_a_mirror_or_parts_it_from_fabric(consortium, tmp_path, seed):
    chance, reader = random.Random(seed), consortium.workspace(RESEARCH)
    oddities, before = Member(consortium, chance).oddities(), reader.ledger.view()
    plans = [[name] for name in oddities] + [["a flipped byte"]] * 20
    plans += [["endorsed under a garbled certificate"]] * 30
    plans += [chance.sample(sorted(oddities), 2) for _ in range(MIXED)]
    chance.shuffle(plans)

    prefix, made = fresh(WEATHER), []
    with consortium.connect(consortium.client(WEATHER)) as peer:
        for number, plan in enumerate(plans):
            # Some write one dataset twice, so that the later of them has read what is stale.
            name = f"{prefix}-{number - (chance.random() < 0.1)}"
            heading = Heading(before.checkpoint.ledger, name, None, None, f"{number:064}")
            _, envelope = peer.endorse(Call.of(Batch(heading, [], [RECORD])), [WEATHER, RESEARCH])
            for oddity in plan:
                with suppress(DecodeError, ValueError, IndexError):  # The first may spoil it.
                    envelope = oddities[oddity](envelope)
            made.append((plan, envelope))
        made += chance.sample(made, 10)
        flags = []
        for alone, run in groupby(made, lambda each: not UNPARSABLE.isdisjoint(each[0])):
            envelopes = [envelope for _, envelope in run]
            for block in [[each] for each in envelopes] if alone else [envelopes]:
                flags += send(peer, *block)
    assert len(set(flags)) >= 7, "Fabric should find many kinds of fault"

    consortium.settle(WEATHER)
    audit = assert_work_goes_on(consortium.workspace(STATISTICS), reader, tmp_path)
    ours = {head.subject: head.id for head in reader.ledger.view().heads(Version, prefix)}
    theirs = {name: id for name, id in fabric_s_datasets(consortium).items() if prefix in name}
    assert len(ours) > 20
    assert ours == theirs
    assert [q for q in audit.quarantines if q.block >= before.checkpoint.height] == []

    plan_of = {envelope.signature: plan for plan, envelope in made}
    ruled = [
        plan_of[decode(Envelope, block.data.data[ruling.transaction]).signature]
        for ruling in audit.rulings
        if ruling.block >= before.checkpoint.height
        for block in [Block.FromString(reader.ledger.backend.log.block(ruling.block))]
    ]
    assert ruled
    assert [plan for plan in ruled if BEYOND_US.isdisjoint(plan)] == []


def test_one_member_can_spoil_only_what_is_its_own(consortium, tmp_path):
    statistics, weather = map(consortium.workspace, (STATISTICS, WEATHER))
    victim, own = fresh(STATISTICS), fresh(WEATHER)
    statistics.ledger.submit(batch(statistics, victim))
    honest = statistics.ledger.view().latest(Version, victim)
    creator, endorser = consortium.client(WEATHER), consortium.client(WEATHER, "peer")
    colleague = consortium.client(WEATHER, consortium.authorities[WEATHER].issue(WEATHER, "other"))
    dispute = Dispute(RecordName(victim, RECORD.zone, RECORD.year), 1, Note("a" * 64, "b" * 64))
    overwrite = {"writes": [{"key": f"latest/version/{victim}:", "value": b"c" * 64}]}
    hashed = HashedRWSet(hashed_writes=[{"key_hash": b"k" * 32, "value_hash": b"v" * 32}])
    collection = {
        "collection_name": f"_implicit_org_{WEATHER}",
        "hashed_rwset": hashed.SerializeToString(),
    }
    private = {"collection_hashed_rwset": [collection]}

    consortium.settle()
    with consortium.connect(creator) as peer:
        flags = send(
            peer,
            forging.made_up(creator, [endorser] * 2, {"yieldledger": overwrite}),
            forging.made_up(creator, [endorser], {"yieldledger": private}),
            forging.made_up(creator, [endorser], {"_lifecycle": private}, chaincode="_lifecycle"),
            forging.passed_off(peer, Call.of(dispute), colleague),
            forging.passed_off(peer, Call.of(batch(weather, own)), colleague),
        )
    assert flags == ["ENDORSEMENT_POLICY_FAILURE", *["VALID"] * 4]

    audit = assert_work_goes_on(weather, statistics, tmp_path)
    assert [found.subject for found in audit.quarantines[-2:]] == [None, own]
    view = statistics.ledger.view()
    assert view.latest(Version, victim) == honest
    assert list(view.all(Dispute, victim)) == []
    statistics.ledger.submit(batch(statistics, victim, 2002))
    assert statistics.ledger.view().latest(Version, victim).body.number == 2
