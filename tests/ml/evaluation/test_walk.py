import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest

from tests.ml.panels import panel_of
from tests.synthetic import senegal
from yieldledger import CancelledError, Problem, watching
from yieldledger_ml.evaluation.walk import walk
from yieldledger_ml.forecasters.base import Forecaster
from yieldledger_ml.forecasters.naive import Naive
from yieldledger_ml.parallel import on_local_cores, run_all


@dataclass(frozen=True)
class Spy(Forecaster):
    fits: list = field(default_factory=list, compare=False)

    def fit(self, data, record):
        self.fits.append((data, record))
        return Naive("last").fit(data, {})

    def from_files(self, files, data):
        raise NotImplementedError


@pytest.fixture(scope="module")
def panel():
    return panel_of(senegal(years=14))


def test_a_member_is_fitted_once_for_each_year_that_anything_reads(panel):
    leaf = Spy("leaf")
    middle = Spy("middle", (leaf,), memory=2)
    walk(panel, [2021, 2022, 2023], Spy("top", (leaf, middle), memory=3))
    assert Counter(data.year for data, _ in middle.fits) == Counter(range(2018, 2024))
    assert Counter(data.year for data, _ in leaf.fits) == Counter(range(2016, 2024))


def test_a_fit_sees_earlier_years_and_its_members_forecasts_of_them(panel):
    top = Spy("top", (Naive("last"),), memory=2)
    walk(panel, [2020], top)
    [(data, record)] = top.fits
    assert data.known.years[-1] == 2020
    assert np.isnan(data.known.reported[:, -1]).all()
    assert np.isnan(data.known.values[:, -1]).all()
    assert data.known.years[~np.isnan(record["last"][0])].tolist() == [2018, 2019]
    np.testing.assert_array_equal(record["last"][:, -3:-1], data.known.yields[:, -4:-2])


def test_progress_is_told_and_a_callback_can_cancel(panel):
    def cancel(progress):
        told.append((progress.task.code, progress.done, progress.total))
        if progress.done:
            raise CancelledError

    told, leaf = [], Spy("leaf")
    top = Spy("top", (leaf,), memory=10)
    with watching(cancel), pytest.raises(CancelledError):
        walk(panel, [2023], top, map)
    assert told == [("fitting-members", 0, 11), ("fitting-members", 1, 11)]
    assert (len(leaf.fits), top.fits) == (1, [])


def test_after_a_cancellation_no_further_task_begins():
    def cancel(progress):
        if progress.done:
            raise CancelledError

    def task(number):
        begun.append(number)
        time.sleep(0.01)

    begun = []
    with watching(cancel), pytest.raises(CancelledError) as kept:
        run_all(on_local_cores, task, range(1000), Problem.of("fitting-members"))
    so_far = len(begun)
    time.sleep(0.05)
    assert kept.traceback  # It keeps the mapper's frame alive, as a server's handler would.
    assert len(begun) == so_far < 1000
