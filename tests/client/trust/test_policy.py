"""Each kind of tampering, theft and loss goes through every command that reads data.

A harm spoils one thing, and a command relies on some things. It must fail, and say why, exactly
when the two meet.
"""

import shutil
from pathlib import Path
from typing import get_args

import polars as pl
import pytest

from tests.client.support import IN_KILOGRAMS, cheat, restate, stored
from tests.support import invoke, with_new_signer, yields
from yieldledger import Workspace, audit_export, certify, disclose, init, publish, report_stolen
from yieldledger.ledger.quarantine import Quarantine
from yieldledger.trust import policy
from yieldledger.trust.entries import the_kind
from yieldledger_chaincode.messages import AnyBody, Model, kind_of

MILLET = "statistics/millet"
PANEL = {
    (zone, year): 0.5 + (year * 7 + len(zone) * index) % 11 / 20
    for index, zone in enumerate(["Thiès", "Kolda", "Louga"], 1)
    for year in range(2001, 2011)
}

# What can be spoilt.
SIGNERS, KEY, OBJECTS, LATER_BATCH, MODEL_SIGNER, MODEL_FILES = range(6)
DATA = {SIGNERS, KEY, OBJECTS, LATER_BATCH}
RUN = DATA | {MODEL_SIGNER, MODEL_FILES}

_TASK = "--dataset millet --target yield_t_ha"
_FORECAST = "--model millet --year 2010"
_OFFLINE = "--audit ledger.audit --checkpoint {checkpoint}"
CHECKS = {
    "fetch --dataset millet --out out.csv": DATA,
    "disclose --dataset millet --zone Kolda --year 2001 --out out.json": DATA,
    "trace forecast.csv": RUN,
    "scorecard": DATA,  # No theft takes a published forecast off the record: it is marked.
    # These set something in hand against its seal, and can do so with nothing from the store.
    "verify millet.csv --dataset millet": DATA - {OBJECTS},
    "audit disclosure proof.json": {SIGNERS, LATER_BATCH},
    f"audit disclosure proof.json {_OFFLINE}": {SIGNERS, LATER_BATCH},
    "publish forecast.csv": {SIGNERS, MODEL_SIGNER},
    # This asks only that all is there as it was sealed.
    "backup --out a.backup --no-encrypt": {KEY, OBJECTS, MODEL_FILES},
}
FITS = {
    "describe --dataset millet": DATA,
    f"train {_TASK} --model other": DATA,
    f"evaluate {_TASK}": DATA,
    **{f"{study} {_TASK} --out out": DATA for study in ("ablate", "tune", "prune", "stress")},
    f"forecast {_FORECAST} --out out.csv": RUN,
    f"explain {_FORECAST} --out out": RUN,
    f"report {_FORECAST} --out out.html": RUN,
    "reproduce --model millet": RUN - {LATER_BATCH},
}
"""These take seconds where they go ahead, so they are run only where they must refuse."""
LISTINGS = {
    "history --dataset millet": {SIGNERS, KEY},
    "impact --dataset millet": {SIGNERS, MODEL_SIGNER},
}
"""These exit 0, and show the problem."""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Three keys sign the values, a correction, and a description. A fourth trains on them."""
    from yieldledger_ml import forecast, train

    folder = tmp_path_factory.mktemp("honest")
    owner, corrected = init("statistics", folder), yields(PANEL | {("Kolda", 2001): 0.75})
    certify(yields(PANEL), "millet", workspace=owner)
    certify(corrected, "millet", reason="A slip", workspace=with_new_signer(owner))
    restate(with_new_signer(owner), "millet")
    train("millet", "yield_t_ha", "millet", through=2009, workspace=with_new_signer(owner))
    forecast("millet", 2010, out=folder / "forecast.csv", workspace=owner)
    publish(folder / "forecast.csv", workspace=owner)
    disclose("millet", "Kolda", 2001, folder / "proof.json", workspace=owner)
    corrected.write_csv(folder / "millet.csv")
    return folder


@pytest.fixture
def owner(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "copy"))
    return Workspace.open()


def alter(file):
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def folder(owner, kind="datasets"):
    return owner.home / "store" / "statistics" / kind / "millet"


def on_file(harm, version, what):
    return lambda owner, _: harm(stored(owner, "millet", version, what))


def on_every(harm, kind, pattern):
    return lambda owner, _: [harm(file) for file in folder(owner, kind).glob(pattern)]


def theft(version):
    def report(owner, _):
        view = owner.ledger.view()
        entry = view.version(MILLET, version) if version else view.latest(Model, MILLET)
        report_stolen(entry.signing_key, "Laptop lost", from_height=1, workspace=owner)

    return report


def quarantine(kind):
    found = Quarantine(kind, MILLET, "weather", 1, 0, "an-object")

    def quarantine_of(state, *asked):
        return found if asked == (kind, MILLET) else None

    return lambda _, monkeypatch: monkeypatch.setattr(policy, "quarantine_of", quarantine_of)


HARMS = {
    "nothing": (lambda *_: None, None, ""),
    "records signed by a thief": (theft(2), SIGNERS, "reported stolen"),
    "description signed by a thief": (theft(3), SIGNERS, "description of statistics/millet was"),
    "model signed by a thief": (theft(None), MODEL_SIGNER, "stolen signed the model"),
    "dataset quarantined": (quarantine("dataset"), SIGNERS, "quarantine"),
    "model quarantined": (quarantine("model"), MODEL_SIGNER, "quarantine"),
    "dataset gone": (lambda owner, _: shutil.rmtree(folder(owner)), KEY, "missing"),
    "key lost": (on_every(Path.unlink, "datasets", "keys/*"), KEY, "missing"),
    "key altered": (on_every(alter, "datasets", "keys/*"), KEY, "key"),
    "cells lost": (on_file(Path.unlink, 1, "cells"), OBJECTS, "missing"),
    "cells altered": (on_file(alter, 2, "cells"), OBJECTS, "altered"),
    "old manifest lost": (on_file(Path.unlink, 1, "manifest"), OBJECTS, "missing"),
    "newest manifest altered": (on_file(alter, 3, "manifest"), OBJECTS, "altered"),
    "one value signed and another stored": (
        lambda owner, _: cheat(owner, "correct", 9.0, 8.0),
        LATER_BATCH,
        "Kolda 2001",
    ),
    "model lost": (on_every(Path.unlink, "models", "objects/*"), MODEL_FILES, "missing"),
    "model altered": (on_every(alter, "models", "objects/*"), MODEL_FILES, "altered"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_every_command_agrees(owner, monkeypatch, harm):
    inflict, spoilt, cause = HARMS[harm]
    inflict(owner, monkeypatch)
    checkpoint = audit_export("ledger.audit").checkpoint

    def said(command, code):
        done = invoke(".", *command.format(checkpoint=checkpoint).split(), code=code)
        return (done.stdout + done.stderr).lower()

    for command, relied_on in (CHECKS | FITS).items():
        if spoilt in relied_on:
            assert cause.lower() in said(command, 1), command
        elif command in CHECKS:
            said(command, 0)
    for command, relied_on in LISTINGS.items():
        if spoilt in relied_on:
            assert cause.lower() in said(command, 0), command
    offline = {SIGNERS: 1, MODEL_SIGNER: 1, LATER_BATCH: 4}  # Seals show only a correction.
    said(f"trace forecast.csv {_OFFLINE}", offline.get(spoilt, 0))


def test_a_thief_s_unit_is_not_blamed_on_the_file_nor_cleared_by_next_season(workspace):
    certify(yields(), "millet")
    thief = with_new_signer(workspace)
    restate(thief, "millet", description=IN_KILOGRAMS)
    certify(pl.DataFrame({"zone": "Kolda", "year": 2004, "rain_mm": 9.5}), "millet")
    key = workspace.ledger.view().version(MILLET, 2).signing_key
    report_stolen(key, "Laptop lost", from_height=1)
    yields().rename({"yield_t_ha": "yield (t/ha)"}).write_csv("millet.csv")
    for command in (["verify", "millet.csv"], ["fetch", "--out", "out.csv"]):
        done = invoke(".", *command, "--dataset", "millet", code=1)
        assert "description of statistics/millet was signed" in done.stdout + done.stderr
    invoke(".", "reaffirm", "--dataset", "millet", "--reason", "The unit is right")
    invoke(".", "fetch", "--dataset", "millet", "--out", "out.csv")


def test_a_store_that_is_out_of_reach_is_neither_a_pass_nor_a_failure(consortium, logged):
    store = consortium["statistics"].home / "store"
    store.rename(store.with_name("unmounted"))
    invoke("research", "fetch", "--dataset", MILLET, "--out", "out.csv", code=3)
    invoke("research", "trace", logged.forecast_file, code=3)
    invoke("auditor", "trace", logged.forecast_file, code=4)


def test_a_dataset_gone_from_a_shared_store_fails_for_its_other_readers(consortium, logged):
    shutil.rmtree(folder(consortium["statistics"]))
    assert "missing" in invoke("research", "trace", logged.forecast_file, code=1).stdout


@pytest.mark.parametrize("kind", get_args(AnyBody))
def test_every_kind_of_entry_has_a_name(kind):
    assert the_kind(kind_of(kind)).text.startswith("the ")
