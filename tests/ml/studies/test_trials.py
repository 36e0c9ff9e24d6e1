import numpy as np
import polars as pl

from yieldledger_ml.studies.trials import contrast


def outcome(errors):
    """Judge a part that misses by `errors` (years, seeds) against one that misses by 1."""
    year, seed = np.indices(errors.shape).reshape(2, -1)
    naive = dict.fromkeys(["mean", "last5", "trend", "recent", "last", "rival"], 3.0)
    columns = {"year": year, "seed": seed, "observed": 2.0, "part": 2 + errors.ravel()}
    return contrast(
        pl.DataFrame(columns | naive | {"harvests": 5, "slip": False}), "part", "rival"
    )["outcome"]


def test_a_steady_gain_is_called_one_given_enough_years():
    errors = np.random.default_rng(0).normal(0.8, 0.03, (8, 3))
    assert outcome(errors) == "better"
    assert outcome(errors + 0.4) == "worse"
    assert outcome(errors[:3]) == outcome(errors[:1]) == "too few years to tell"


def test_a_gain_in_every_year_from_one_lucky_seed_is_noise():
    assert outcome(np.random.default_rng(0).normal([0.6, 1, 1.02], 0.01, (8, 3))) == (
        "no clear difference"
    )


def test_equal_variants_are_seldom_told_apart():
    random = np.random.default_rng(0)

    def noise():
        return sum(random.normal(0, 0.05, shape) for shape in ((8, 1), (1, 3), (8, 3)))

    assert sum(outcome(1 + noise()) != "no clear difference" for _ in range(200)) <= 14
