import polars as pl
import pytest
import torch
from msgspec.structs import replace

from tests.ml.panels import TINY, panel_of
from tests.synthetic import senegal
from yieldledger_ml.evaluation.walk import Walk, walk
from yieldledger_ml.forecasters import paper
from yieldledger_ml.forecasters.network import Network
from yieldledger_ml.forecasters.registry import named


@pytest.fixture(scope="module")
def panel():
    return panel_of(senegal(years=8))


def test_by_default_it_has_the_papers_sizes():
    network = Network(5, 4, named("paper").settings)
    sizes = network.embed[2].out_features, network.lstm.hidden_size, len(network.encoder.layers)
    assert sizes == (256, 128, 2)


def test_every_part_is_trained_and_every_step_and_tree_reaches_the_forecast(panel):
    [fold] = walk(panel, [2024], named("paper", TINY))
    ensemble, fitted = fold.ensemble, fold.ensemble.parts["paper"]
    network = fitted.network
    fresh = Network(network.features, network.injected, TINY)
    for part in ("embed", "lstm", "encoder", "head", "reconstruct"):
        before, after = (next(getattr(one, part).parameters()) for one in (fresh, network))
        assert not torch.equal(before, after), part
    readings = ensemble.readings[None]
    assert abs(fitted.gradients(readings, ensemble.predict_members(readings))).sum((0, 2)).all()
    trees = torch.zeros(1, 4, requires_grad=True)
    departure = network(torch.zeros(1, 4, network.features), trees).departure
    assert torch.autograd.grad(departure, trees)[0].all()


def test_each_setting_changes_the_forecast(panel):
    changes = [
        {},
        {"temporal": "lstm"},
        {"temporal": "transformer"},
        {"stacked": False},
        {"seed": 1},
    ]
    variants = [named("paper", replace(TINY, **change)) for change in changes]
    runs = Walk(panel).run(variants, [2023], lambda fold: tuple(fold.rows["stack"]))
    assert len({forecast for [forecast] in runs}) == len(variants)


def test_it_trains_for_longer_where_the_held_out_years_keep_improving(monkeypatch):
    def updates(frame):
        losses, loss = [], paper._loss
        with monkeypatch.context() as patched:
            patched.setattr(paper, "_loss", lambda *given: losses.append(1) or loss(*given))
            walk(panel_of(frame), [2024], named("paper", replace(TINY, stacked=False)))
        return len(losses)

    frame = senegal(years=20).select("zone", "year", "yield_t_ha", "rain_mm_m08")
    unrelated = frame.with_columns(pl.col("rain_mm_m08").shuffle(0).over("zone"))
    assert updates(unrelated) < updates(frame) < paper.MAX_ROUNDS
