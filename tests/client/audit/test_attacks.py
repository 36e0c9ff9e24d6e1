"""The table of attacks. Each is caught, with a message that names it.

Those that only Fabric's blocks allow are in tests/fabric/verification, and a few run again here
through the audit file.
"""

import hashlib
import random
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
from fabric_protos.common.common_pb2 import TRANSACTIONS_FILTER, Block

from tests.client.support import (
    IN_KILOGRAMS,
    Run,
    blocks_of,
    exported,
    log_run,
    packed,
    restate,
    stored,
)
from tests.fabric.verification import test_attacks as recorded
from tests.support import embedded_consortium, let_read, yields
from yieldledger import (
    VerificationError,
    Workspace,
    YieldLedgerError,
    audit_check,
    certify,
    check_disclosure,
    disclose,
    fetch,
    scope_of,
    trace,
    withdraw,
)
from yieldledger.audit.evidence import offline
from yieldledger.ledger.embedded import blocks as embedded
from yieldledger.ledger.identity import Identity
from yieldledger.runs import artifacts as runs
from yieldledger_chaincode.contract import Call
from yieldledger_chaincode.messages import Page, RecordSeal

MILLET = "statistics/millet"
CORRECTED = yields({("Kolda", 2002): 0.9})


@dataclass
class Scene:
    """An honest ledger, and the tools of those who would cheat on it. Each returns the verdict."""

    folder: Path
    members: dict
    run: Run

    def __post_init__(self):
        file, self.checkpoint = exported(self.members["auditor"], self.folder).values()
        self.chain = blocks_of(file)

    def __getitem__(self, org):
        return self.members[org]

    def audit(self, chain):
        return audit_check(packed(self.folder / "forged.audit", chain), checkpoint=self.checkpoint)

    def forge(self, org, signer, dataset):
        """Sign a block that the ledger's own software would refuse."""
        journal = self["auditor"].ledger.backend.journal
        call = Call.of(Page(dataset, [RecordSeal("kolda", 2001, "extend", "a" * 64)]))
        time = self.run.model.claimed_time
        return self.audit(
            [*self.chain, embedded.Block.next(journal, org, signer, time, call).signed(signer)]
        )

    def trace(self, what):
        traced = trace(what, **exported(self["auditor"], self.folder))
        return traced.problems + traced.cautions

    def disclosed(self, old, new):
        proof = disclose(MILLET, "Kolda", 2002, "proof.json", workspace=self["statistics"]).file
        proof.write_text(proof.read_text().replace(old, new))
        return check_disclosure(proof, **exported(self["auditor"], self.folder)).problems


ATTACKS = {}


def attack(message):
    return lambda play: ATTACKS.setdefault(play.__name__, (play, message))


@attack("Block 4 .* was changed: its signature doesn't match")
def changed_transaction(scene):
    scene.audit([block.replace(b"kolda", b"matam") for block in scene.chain])


@attack("Block 4 .* removed, moved or replayed")
def removed_transaction(scene):
    scene.audit(scene.chain[:4] + scene.chain[5:])


@attack("Block 6 .* removed, moved or replayed")
def reordered_transactions(scene):
    scene.audit(scene.chain[:6] + scene.chain[:5:-1])


@attack("Block 12 .* removed, moved or replayed")
def replayed_transaction(scene):
    scene.audit([*scene.chain, scene.chain[4]])


@attack("tail is cut off, at 11 of 12 blocks")
def cut_off_tail(scene):
    scene.audit(scene.chain[:-1])


@attack("history has forked at or before height 13")
def forked_history(scene):
    fork = Workspace(shutil.copytree(scene["statistics"].home, scene.folder / "fork"))
    scene.checkpoint = certify(yields(), "maize", workspace=scene["statistics"]).checkpoint
    certify(CORRECTED, "maize", workspace=fork)
    scene.audit(blocks_of(exported(fork, scene.folder)["audit"]))


@attack("This is another ledger")
def ledger_rebuilt_under_the_same_names(scene):
    twins = embedded_consortium(scene.folder / "twins")
    certify(CORRECTED, MILLET, workspace=twins["statistics"])
    let_read(MILLET, twins["statistics"])
    log_run(twins["research"], MILLET, scene.folder)
    scene.audit(blocks_of(exported(twins["auditor"], scene.folder)["audit"]))


@attack("isn't from an authority of a member weather")
def holder_signs_under_a_member_s_name(scene):
    scene.forge("weather", Identity.authority("weather").issue("weather", "signer"), "weather/rain")


@attack("statistics/millet belongs to statistics, not to research")
def member_writes_to_another_s_dataset(scene):
    scene.forge("research", scene["research"].identity(), MILLET)


@attack("auditor may only read")
def reader_writes(scene):
    scene.forge("auditor", scene["auditor"].identity(), "auditor/notes")


@attack("state of page/statistics/millet.* differs from the ledger's log")
def state_edited_behind_the_log(scene):
    with closing(sqlite3.connect(scene["auditor"].home / "journal.db")) as db, db:
        db.execute("UPDATE writes SET value = replace(value, 'kolda', 'x') WHERE key LIKE 'page%'")
    trace(scene.run.forecast_file, workspace=scene["auditor"])


@attack("model read version 1 of statistics/millet, when version 2 was already on the ledger")
def old_revision_read_as_current(scene):
    certify(CORRECTED, MILLET, reason="A slip", workspace=scene["statistics"])
    return scene.trace(log_run(scene["research"], MILLET, scene.folder, as_of=5).report_file)


@attack("old revision: version 2 corrected the record")
def old_revision_disclosed_as_current(scene):
    proof = disclose(MILLET, "Kolda", 2002, "proof.json", workspace=scene["statistics"]).file
    certify(CORRECTED, MILLET, reason="A slip", workspace=scene["statistics"])
    return check_disclosure(proof, workspace=scene["auditor"]).problems


@attack("cells of statistics/millet version 2 was altered in the store")
def old_revision_served_by_the_store(scene):
    owner = scene["statistics"]
    certify(CORRECTED, MILLET, reason="A slip", workspace=owner)
    shutil.copy(stored(owner, MILLET, 1, "cells"), stored(owner, MILLET, 2, "cells"))
    fetch(MILLET, workspace=scene["research"])


@attack("model left out certified records of statistics/millet: kolda 2001, louga 2001")
def drought_year_outside_the_scope(scene):
    run = log_run(scene["research"], MILLET, scene.folder, scope=scope_of(first_year=2002))
    return scene.trace(run.report_file)


@attack("model left out certified records of statistics/millet: kolda 2000")
def drought_year_avoided_by_citing_an_old_version(scene):
    certify(yields({("Kolda", 2000): 0.1}), MILLET, workspace=scene["statistics"])
    return scene.trace(log_run(scene["research"], MILLET, scene.folder, as_of=5).report_file)


@attack("withdrawn before the model: kolda 2002, louga 2002")
def drought_year_withdrawn_by_an_obliging_owner(scene):
    withdraw(MILLET, "Doubtful", years=[2002], workspace=scene["statistics"])
    return scene.trace(log_run(scene["research"], MILLET, scene.folder).report_file)


@attack("moved from another zone, year or dataset")
def record_moved_to_another_zone(scene):
    scene.disclosed("kolda", "louga")


@attack("moved from another zone, year or dataset")
def record_moved_to_another_dataset(scene):
    certify(yields(), "maize", workspace=scene["statistics"])
    scene.disclosed("millet", "maize")


@attack("records of kolda are moved to Louga by the manifest of statistics/millet version 2")
def records_moved_by_swapping_zones_names(scene):
    restate(scene["statistics"], MILLET, names={"kolda": "Louga", "louga": "Kolda"})
    fetch(MILLET, workspace=scene["research"])


@attack("described anew after the forecast: unit of yield_t_ha: t/ha -> kg/ha")
def unit_changed_under_the_same_figures(scene):
    restate(scene["statistics"], MILLET, description=IN_KILOGRAMS)
    return trace(scene.run.report_file, workspace=scene["auditor"]).cautions


@attack("version 2 hold yield_t_ha, which its owner called awaited")
def harvest_passed_off_as_still_awaited(scene):
    with patch("yieldledger.datasets.submission._awaited", return_value=["yield_t_ha"]):
        certify(yields({("Kolda", 2004): 0.7}), MILLET, workspace=scene["statistics"])
    fetch(MILLET, workspace=scene["research"])


@attack("its values were changed")
def disclosed_value_changed(scene):
    scene.disclosed("0.66725", "0.9")


@attack("file weights of model research/millet was altered")
def swapped_model_file(scene):
    [weights] = runs.load_model(scene["research"], "millet").files.values()
    folder = scene["statistics"].home / "store/research/models/millet/objects"
    (folder / f"{hashlib.sha256(weights).hexdigest()}.enc").unlink()
    (folder / hashlib.sha256(weights).hexdigest()).write_bytes(b"another model")
    let_read("millet", scene["research"], "auditor", of="model")
    return trace(scene.run.report_file, workspace=scene["auditor"]).problems


@attack("was edited: it names forecast")
def edited_report(scene):
    report = scene.run.report_file
    report.write_text(report.read_text().replace("poor", "good"))
    return scene.trace(report)


@attack("report was logged by weather, not by research")
def edited_report_logged_by_another_member(scene):
    report = scene.run.report_file
    report.write_text(report.read_text().replace("poor", "good"))
    runs.log_report(scene["weather"], scene.run.forecast, report.read_bytes())
    return scene.trace(report)


@attack("report names forecast .*, but wasn't logged as a report of it")
def report_logged_for_another_forecast(scene):
    later = log_run(scene["research"], MILLET, scene.folder).report_file
    later.write_text(later.read_text() + "!")
    runs.log_report(scene["research"], scene.run.forecast, later.read_bytes())
    return scene.trace(later)


@attack("isn't on the ledger .* it was edited")
def edited_forecast(scene):
    file = scene.run.forecast_file
    file.write_text(file.read_text().replace("0.7", "0.9"))
    scene.trace(file)


@attack("research has logged 3 forecasts for 2004")
def many_logged_and_the_best_shown(scene):
    for _ in range(2):
        log_run(scene["research"], MILLET, scene.folder)
    return scene.trace(scene.run.report_file)


@attack("forecast is for 2004, but was logged for 2009")
def forecast_hidden_from_its_rivals_under_another_year(scene):
    file, model = scene.folder / "hidden.csv", scene.run.model
    file.write_text("zone,year,forecast\nKolda,2004,0.9\n")
    runs.log_forecast(scene["research"], model, 2009, file.read_bytes(), model.body.inputs, {})
    return scene.trace(file)


@pytest.fixture
def scene(tmp_path, consortium, logged):
    return Scene(tmp_path, consortium, logged)


@pytest.mark.parametrize("played", ATTACKS)
def test_an_attack_is_caught_and_named(scene, played):
    play, message = ATTACKS[played]
    try:
        said = play(scene) or []
    except VerificationError as error:
        said = [error.message]
    assert any(re.search(message, str(sentence)) for sentence in said), said


def test_the_same_tools_raise_no_alarm_when_used_honestly(scene):
    assert scene.audit(scene.chain)
    assert scene.forge("weather", scene["weather"].identity(), "weather/rain").height == 13
    assert scene.trace(scene.run.report_file) == []
    assert scene.disclosed("kolda", "kolda") == []


@pytest.mark.parametrize(
    "played",
    ["changed transaction", "valid flagged invalid", "one endorsement", "revoked creator"],
)
def test_attacks_on_recorded_fabric_blocks_are_caught_in_an_audit_file(tmp_path, played):
    chain, message = recorded.ATTACKS[played]
    with pytest.raises(VerificationError, match=message):
        audit_check(packed(tmp_path / "forged.audit", chain, "fabric"))


def test_attacks_on_a_live_fabric_export(fabric_workspaces, name, tmp_path):
    certify(yields(), name, workspace=fabric_workspaces["statistics"])
    file, checkpoint = exported(fabric_workspaces["auditor"], tmp_path).values()
    *chain, last = blocks_of(file)
    flagged = Block.FromString(last)
    flagged.metadata.metadata[TRANSACTIONS_FILTER] = b"\x0b"
    for forged, message in [
        ([*chain, last.replace(b"kolda", b"matam")], "transaction changed"),
        ([*chain, flagged.SerializeToString()], "false validity flag"),
        ([*chain, last, last], "removed, moved or replayed"),
        (chain, "tail is cut off"),
        (recorded.CHAIN, "another ledger"),
    ]:
        with pytest.raises(VerificationError, match=message):
            audit_check(packed(file, forged, "fabric"), checkpoint=checkpoint)


def contents(file):
    with offline(file, None) as (_, found):
        state = found.view.state.scan("", "", 10**6)
        return found.view.checkpoint, [pair for pair in state if not pair[0].startswith("block/")]


@pytest.mark.parametrize("ledger", ["embedded", "fabric"])
def test_no_flipped_byte_of_an_export_passes_with_different_contents(scene, ledger):
    chain = scene.chain if ledger == "embedded" else recorded.CHAIN[: recorded.FIRST + 1]
    file = packed(scene.folder / "small.audit", chain, ledger)
    honest, (checkpoint, truth), chance = file.read_bytes(), contents(file), random.Random(7)
    framing = range(honest.index(b"\n") + 5)
    places = [*framing, *chance.sample(range(len(honest)), 200)]
    caught = 0
    for place in places:
        flipped = bytearray(honest)
        flipped[place] ^= chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
        file.write_bytes(flipped)
        try:
            audit_check(file, checkpoint=str(checkpoint))
        except YieldLedgerError:
            caught += 1
        else:
            assert contents(file) == (checkpoint, truth), place
    assert caught > 0.9 * len(places)
