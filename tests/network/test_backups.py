"""Losing hosts, and coming back from backups that the ledger has left behind."""

import shutil

from tests.network.support import found, heard, new_address, new_node, refuses
from tests.support import yields
from yieldledger import VerificationError, certify, encrypting, verify
from yieldledger_network import backups, health, hosting, processes
from yieldledger_network.consortium import voting
from yieldledger_network.doctor import doctor

PASSPHRASE = "only for this test"


def lose(node):
    processes.stop(service.folder for service in node.services.values())
    shutil.rmtree(node.folder)


def test_a_lost_host_comes_back_at_its_old_address(root):
    statistics, weather, research = found(root).values()
    file, proposal = root / "weather.backup", root / "move.json"
    certify(yields(), "before", workspace=weather.workspace())
    backups.backup(weather, file, PASSPHRASE)
    assert all(service.pid for service in weather.services.values())
    certify(yields(), "since", workspace=weather.workspace())
    lose(weather)

    restored = backups.restore(file, root / "spare", PASSPHRASE)
    with refuses("node-restored"):
        hosting.up(restored)
    voting.move(restored, proposal)
    with refuses("proposal-not-carried"):
        hosting.join(restored, proposal, heard)
    assert voting.sign(statistics, proposal, heard).in_force
    hosting.join(restored, proposal, heard)

    hosting.down(research)  # So the restored peer and orderer can't be done without.
    certify(yields(), "after", workspace=restored.workspace())
    for name in ("before", "since", "after"):
        assert verify(yields(), name, workspace=restored.workspace())


def test_an_old_backup_finds_a_member_that_has_moved_since(root):
    statistics, weather, research = found(root).values()
    for node in (weather, research):
        backups.backup(node, root / f"{node.org}.backup", PASSPHRASE)
    for node in (weather, research):
        lose(node)
        moved = backups.restore(root / f"{node.org}.backup", node.folder, PASSPHRASE, new_address())
        voting.move(moved, root / "move.json")
        voting.sign(statistics, root / "move.json", heard)
        hosting.join(moved, root / "move.json", heard)
    assert doctor(moved.folder).state == "ok"


def test_a_lost_majority_comes_back_around_the_survivor(root):
    def has_no_leader():
        [pulse] = health.survey(survivor.client(), [], [survivor.public()])
        return pulse.problem and pulse.problem.code == "orderer-without-leader"

    survivor, *lost = found(root).values()
    for node in lost:
        backups.backup(node, root / f"{node.org}.backup", PASSPHRASE)
    certify(yields(), "since", workspace=survivor.workspace())
    assert doctor(survivor.folder).state == "ok"
    for node in lost:
        lose(node)
    assert processes.wait(has_no_leader, 60)

    for node in lost:
        file = root / f"{node.org}.backup"
        restored = backups.restore(file, node.folder, PASSPHRASE, keep_seat=True)
        hosting.up(restored)
    certify(yields(), "after", workspace=restored.workspace())
    assert verify(yields(), "since", workspace=survivor.workspace())
    assert doctor(survivor.folder).state == "ok"


def test_a_failed_restore_leaves_nothing(root):
    node = new_node(root, "weather")
    file, to = root / "weather.backup", root / "spare"
    with refuses("backup-inside-node"):
        backups.backup(node, node.home / "self.backup", PASSPHRASE)
    backups.backup(node, file, PASSPHRASE)
    with refuses("node-backup-exists"):
        backups.backup(node, file, PASSPHRASE)
    with refuses("in-the-way"):
        backups.restore(file, node.folder, PASSPHRASE)
    with refuses("passphrase-wrong"):
        backups.restore(file, to, "another passphrase")
    file.write_bytes(file.read_bytes()[:-1])
    with refuses("encrypted-file-damaged", VerificationError):
        backups.restore(file, to, PASSPHRASE)
    with (root / "other.backup").open("wb") as other, encrypting(other, PASSPHRASE) as stream:
        stream.write(b"something else")
    with refuses("not-a-node-backup"):
        backups.restore(root / "other.backup", to, PASSPHRASE)
    assert list(to.iterdir()) == []
