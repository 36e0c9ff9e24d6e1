"""A preview is signed exactly as it was shown, once, or not at all."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import polars as pl
import pytest

from tests.support import yields
from yieldledger import (
    CancelledError,
    ConflictError,
    InputError,
    ReadOptions,
    Upload,
    certify,
    commit,
    preview,
    status,
    verify,
    watching,
)

CHANGED = yields({("Kolda", 2002): 0.9})
TWO_CROPS = pl.concat(yields().with_columns(crop=pl.lit(crop)) for crop in ("millet", "maize"))
BY_CROP = ReadOptions(split_by="crop")


def test_what_was_shown_is_signed_though_the_file_has_changed(workspace, tmp_path):
    yields().write_csv(tmp_path / "millet.csv")
    pending = preview("millet.csv", "millet")
    assert (pending.datasets[0].new, status().datasets) == (9, {})
    CHANGED.write_csv(tmp_path / "millet.csv")
    commit(pending)
    assert verify(yields(), "millet")


def test_a_reason_may_follow_the_preview_of_an_upload(workspace):
    certify(yields(), "millet")
    pending = preview(Upload("millet.csv", CHANGED.write_csv().encode()), "millet")
    assert [(c.before, c.after) for c in pending.datasets[0].changes] == [(0.66725, 0.9)]
    with pytest.raises(InputError, match="would revise 1"):
        commit(pending, reason=" ")
    assert commit(pending, reason="A slip").datasets[0].receipt.records == {"correct": 1}


def test_committing_again_signs_nothing(workspace):
    pending = preview(yields(), "millet")
    receipt = commit(pending).datasets[0].receipt
    later = certify(CHANGED, "millet", reason="A slip").checkpoint
    again = commit(pending)
    assert (again.datasets[0].receipt, again.checkpoint) == (receipt, later)


def test_threads_that_commit_one_preview_sign_it_once(workspace):
    pending = preview(yields(), "millet")

    def click(_):
        with suppress(ConflictError):
            return commit(pending).datasets[0].receipt.batch

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(click, range(4))) - {None}) == 1
    assert status().datasets == {"statistics/millet": 1}
    assert verify(yields(), "millet")


@pytest.mark.parametrize("shown", [yields(), yields({("Kolda", 2004): 0.7})], ids=["same", "new"])
def test_a_dataset_that_has_moved_refuses_an_old_preview(workspace, shown):
    certify(yields(), "millet")
    pending = preview(shown, "millet")
    certify(CHANGED, "millet", reason="A slip")
    with pytest.raises(ConflictError, match="has gone to version 2"):
        commit(pending)


@pytest.mark.parametrize("moved", ["maize", "millet"])
def test_no_part_of_a_split_file_is_signed_if_one_has_moved(workspace, moved):
    pending = preview(TWO_CROPS, "crops", options=BY_CROP)
    certify(CHANGED, f"crops-{moved}")
    with pytest.raises(ConflictError):
        commit(pending)
    assert status().datasets == {f"statistics/crops-{moved}": 1}


def test_cancelling_at_any_step_signs_nothing(workspace):
    def cancel(progress):
        seen.append(progress)
        if len(seen) > allowed:
            raise CancelledError

    for allowed in range(100):  # noqa: B007
        seen = []
        with suppress(CancelledError), watching(cancel):
            certify(TWO_CROPS, "crops", options=BY_CROP)
            break
        assert status().datasets == {}
    assert allowed > 0
    assert len(status().datasets) == 2
    assert (seen[-1].task.code, seen[-1].done) == ("storing-dataset", seen[-1].total)
