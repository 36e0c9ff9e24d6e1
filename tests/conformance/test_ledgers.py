"""What must hold on the embedded ledger and on Fabric alike."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import polars as pl
import pytest
from msgspec.structs import replace
from polars.testing import assert_frame_equal

from tests.client.support import branch_office
from tests.support import as_a_thief, let_read, yields
from yieldledger import (
    ConflictError,
    InputError,
    RefusedError,
    UnreachableError,
    VerificationError,
    Workspace,
    answer,
    certify,
    dispute,
    fetch,
    history,
    reaffirm,
    verify,
    withdraw,
)
from yieldledger.datasets.notes import write_note
from yieldledger.ledger.base import Ledger
from yieldledger.runs import artifacts as runs
from yieldledger_chaincode.contract import ARGUMENT_BYTES, Call
from yieldledger_chaincode.messages import PAGE_RECORDS, Batch, Page, RecordSeal, Target, Theft

RECORD = RecordSeal("kolda", 2001, "extend", "a" * 64)
CORRECTED = yields({("Kolda", 2002): 0.9})


def problems(verification):
    return [(f.zone, f.year, f.problem) for f in verification.datasets[0].failures]


def many_records(count):
    numbers = pl.int_range(count, eager=True)
    zones = "zone " + (numbers // 20).cast(pl.String)
    return pl.DataFrame({"zone": zones, "year": 2000 + numbers % 20, "rain_mm": numbers * 0.25})


def log_model(workspace, dataset, cited):
    return runs.log_model(
        workspace,
        dataset.partition("/")[2],
        {"weights": b"synthetic"},
        target=Target(dataset, "yield_t_ha"),
        inputs=[cited],
        through=2003,
        settings={"rate": 0.001},
        seed=0,
        libraries={},
        scores={},
    )


def test_what_one_member_certifies_and_shares_every_member_reads(members, statistics, name):
    receipt = certify(yields(), name, workspace=statistics).datasets[0].receipt
    assert (receipt.version, receipt.records) == (1, {"extend": 9})
    let_read(name, statistics, "weather", "research", "auditor")
    for workspace in members.values():
        assert verify(yields(), name, workspace=workspace)
        frame = fetch(name, workspace=workspace).frame
        assert_frame_equal(frame, yields(), check_row_order=False, check_dtypes=False)
        assert str(workspace.ledger.view(receipt.signature.height).checkpoint) == receipt.checkpoint


def test_a_file_with_nothing_new_changes_nothing(statistics, name):
    first = certify(yields(), name, workspace=statistics)
    again = certify(yields().reverse(), name, workspace=statistics)
    assert (again.datasets[0].receipt, again.datasets[0].unchanged) == (None, 9)
    assert again.checkpoint == first.checkpoint


def test_a_correction_needs_a_reason_and_both_revisions_stay(statistics, research, name):
    first = certify(yields(), name, workspace=statistics)
    with pytest.raises(InputError, match="Kolda 2002"):
        certify(CORRECTED, name, reason="  ", workspace=statistics)
    assert str(statistics.ledger.view().checkpoint) == first.checkpoint

    certify(CORRECTED, name, reason="Survey re-weighted", workspace=statistics)
    let_read(name, statistics, "research")
    past = history(name, zone="KOLDA", year=2002, workspace=research)
    assert [(r.revision, r.kind) for r in past.revisions] == [(1, "extend"), (2, "correct")]
    assert [(c.before, c.after) for c in past.revisions[1].changes] == [(0.66725, 0.9)]
    assert [version.reason for version in past.versions] == [None, "Survey re-weighted"]

    assert problems(verify(yields(), name, workspace=research)) == [("Kolda", 2002, "superseded")]
    then = first.datasets[0].receipt.signature.height
    assert verify(yields(), name, as_of=then, workspace=research)
    assert 0.9 not in fetch(name, as_of=then, workspace=research).frame["yield_t_ha"]


def test_a_new_month_needs_no_reason_and_keeps_the_earlier_ones(statistics, name):
    for month, rain in [("06", 12.5), ("07", 0.0), ("08", 151.0)]:
        sent = pl.DataFrame({"zone": "Kolda", "year": 2001, f"rain_mm_m{month}": rain})
        certify(sent, name, workspace=statistics)
    assert fetch(name, workspace=statistics).frame.rows() == [("Kolda", 2001, 12.5, 0.0, 151.0)]


def test_a_withdrawn_record_is_gone_until_it_is_corrected(statistics, name):
    certify(yields(), name, workspace=statistics)
    withdraw(name, "Forms lost", zones=["kolda"], years=[2002], workspace=statistics)
    assert fetch(name, workspace=statistics).records == 8
    assert problems(verify(yields(), name, workspace=statistics)) == [("Kolda", 2002, "withdrawn")]
    with pytest.raises(InputError, match="--reason"):
        certify(yields(), name, workspace=statistics)
    certify(yields(), name, reason="Forms found", workspace=statistics)
    assert verify(yields(), name, workspace=statistics)


def test_a_batch_of_many_pages_counts_whole_and_resumes(statistics, name, monkeypatch):
    table, submit = many_records(2 * PAGE_RECORDS + 1), Ledger.submit

    def stop_before_the_commit(ledger, *messages):
        if any(isinstance(message, Batch) for message in messages):
            raise UnreachableError("stopped")
        submit(ledger, *messages)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "submit", stop_before_the_commit)
        with pytest.raises(UnreachableError):
            certify(table, name, workspace=statistics)
    with pytest.raises(InputError, match="No dataset"):
        fetch(name, workspace=statistics)

    assert certify(table, name, workspace=statistics).datasets[0].receipt.version == 1
    assert fetch(name, workspace=statistics).records == len(table)
    pages = statistics.ledger.view().state.scan(f"summary/{name}:", "", 99)
    assert len(pages) == 3  # The pages of the first attempt were used, not staged again.


def test_of_two_racing_submitters_one_wins_and_the_other_is_told(statistics, name):
    certify(yields(), name, workspace=statistics)
    both_ready = Barrier(2, timeout=60)

    def race(value):
        try:
            certify(
                yields({("Kolda", 2004): value}),
                name,
                approve=lambda _: both_ready.wait() >= 0,
                workspace=Workspace(statistics.home),
            )
        except ConflictError:
            return None
        return value

    with ThreadPoolExecutor(2) as pool:
        [winner] = filter(None, pool.map(race, [0.7, 0.8]))
    assert verify(yields({("Kolda", 2004): winner}), name, workspace=statistics)
    assert len(history(name, workspace=statistics).versions) == 2


def test_the_ledger_itself_keeps_others_out_of_a_dataset(research, name):
    with pytest.raises(RefusedError, match="belongs to statistics"):
        research.ledger.submit(Page(name, [RECORD]))


def test_the_ledger_itself_keeps_the_auditor_from_writing(members):
    before = members["auditor"].ledger.view().checkpoint
    with pytest.raises(RefusedError):
        members["auditor"].ledger.submit(Page("auditor/notes", [RECORD]))
    assert members["auditor"].ledger.view().checkpoint == before


@pytest.mark.parametrize("argument", [b"{", b'{"rules":1}', b" " * (ARGUMENT_BYTES + 1)], ids=len)
def test_the_ledger_itself_refuses_a_malformed_batch(statistics, argument):
    with pytest.raises(RefusedError, match="malformed"):
        statistics.ledger.backend.submit([Call("CommitBatch", argument)])


def test_a_model_is_logged_once_and_only_on_certified_inputs(members, statistics, research, name):
    certify(yields(), name, workspace=statistics)
    let_read(name, statistics, "research")
    cited = fetch(name, workspace=research).input
    with pytest.raises(RefusedError, match="version 2"):
        log_model(research, name, replace(cited, version=2))

    model = log_model(research, name, cited)
    assert log_model(research, name, cited) == model
    forecast = runs.log_forecast(research, model.entry, 2004, b"synthetic", [cited], {})
    let_read(name, statistics, "auditor")
    let_read(model.entry.subject, research, "auditor", of="model")
    assert runs.load_model(members["auditor"], model.entry.subject).files == {
        "weights": b"synthetic"
    }
    assert runs.load_forecast(research, forecast.entry) == b"synthetic"


def test_a_dispute_shows_until_it_is_settled(statistics, research, name):
    def showing():
        return [found.text for found in fetch(name, workspace=research).disputes]

    certify(yields(), name, workspace=statistics)
    let_read(name, statistics, "research")
    low = dispute(name, "Kolda", 2002, "Too low", workspace=research).dispute
    high = dispute(name, "Louga", 2001, "Too high", workspace=research).dispute
    assert showing() == ["Too low", "Too high"]
    with pytest.raises(InputError, match="Only statistics"):
        answer(low.id, "No", accept=False, workspace=research)
    answer(high.id[:12], "It was a good year", accept=False, workspace=statistics)
    answer(low.id, "A slip", accept=True, workspace=statistics)
    assert showing() == ["Too low"]
    certify(CORRECTED, name, reason="A slip", workspace=statistics)
    assert showing() == []


def test_a_stolen_key_stops_runs_until_the_owner_acts(statistics, research, name, tmp_path):
    statistics = branch_office(statistics, tmp_path / "office")
    first = certify(yields(), name, workspace=statistics).datasets[0].receipt
    let_read(name, statistics, "research")
    second = certify(CORRECTED, name, reason="Forged", workspace=statistics).datasets[0].receipt
    model = log_model(research, name, fetch(name, workspace=research).input)
    note = write_note(
        statistics, statistics.ledger.view(), "statistics/keys", "statistics", "Laptop stolen"
    )
    statistics.ledger.submit(Theft(second.signature.signing_key, second.signature.height, note))

    for as_of in (None, second.signature.height):
        with pytest.raises(VerificationError, match=r"stolen: Kolda 2002\."):
            fetch(name, as_of=as_of, workspace=research)
    with pytest.raises(VerificationError, match="stolen"):
        runs.load_model(research, model.entry.id)
    assert problems(verify(CORRECTED, name, workspace=research)) == [("Kolda", 2002, "stolen-key")]
    assert fetch(name, as_of=first.signature.height, workspace=research).records == 9

    with as_a_thief():
        reaffirm(name, "Still the stolen key", workspace=statistics)
    with pytest.raises(VerificationError, match="stolen"):
        fetch(name, workspace=research)
