import pytest
import torch

from yieldledger_ml.forecasters.network import STEPS, Network
from yieldledger_ml.forecasters.settings import Settings
from yieldledger_ml.studies.shrinking import narrowed, shrink

FEATURES = 5


def random_network(settings):
    network, generator = Network(FEATURES, 4, settings), torch.Generator().manual_seed(0)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.4, generator=generator)
    return network.eval().requires_grad_(False)


def outputs(network):
    generator = torch.Generator().manual_seed(1)
    shapes = (9, STEPS, FEATURES), (9, 4)
    return torch.column_stack(
        network(*(torch.randn(shape, generator=generator) for shape in shapes))
    )


@pytest.fixture(params=["both", "lstm", "transformer"])
def settings(request):
    return Settings(d_model=12, lstm_hidden=10, temporal_layers=2, temporal=request.param)


def test_keeping_every_unit_reorders_them_and_changes_no_output(settings):
    network = random_network(settings)
    reordered = shrink(network, settings)
    assert not torch.equal(reordered.embed[0].weight, network.embed[0].weight)
    torch.testing.assert_close(outputs(reordered), outputs(network), atol=1e-4, rtol=0)


def test_every_matrix_really_shrinks(settings):
    network = random_network(settings)
    small = shrink(network, narrowed(settings, 0.5))
    for before, after in zip(network.parameters(), small.parameters(), strict=True):
        assert after.numel() <= before.numel() / 2 or after.shape == (FEATURES,)
    assert outputs(shrink(network, narrowed(settings, 0.99))).isfinite().all()


def test_the_units_that_go_are_those_that_do_nothing():
    settings = Settings(d_model=8, lstm_hidden=4, temporal="lstm")
    network = random_network(settings)
    embed, idle = network.embed, slice(0, None, 2)
    embed[2].weight[:, idle] = embed[2].weight[idle] = embed[2].bias[idle] = 0
    for direction in (network.lstm.weight_hh_l0, network.lstm.weight_hh_l0_reverse):
        direction[:, idle] = 0
    network.reconstruct.weight[:, idle] = 0
    network.head[0].weight[:, 0:8:2] = network.head[2].weight[:, idle] = 0
    small = shrink(network, narrowed(settings, 0.5))
    torch.testing.assert_close(outputs(small), outputs(network))
