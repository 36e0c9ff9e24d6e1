"""Structured pruning: whole units leave every layer, and what is left is a smaller `Network`."""

import re
from collections.abc import Mapping

import torch
from msgspec.structs import replace
from torch import Tensor

from yieldledger_ml.forecasters.network import Network
from yieldledger_ml.forecasters.settings import HEADS, Settings

_LSTM_GATES = 4

Weights = Mapping[str, Tensor]
Kept = dict[str, tuple[Tensor | None, Tensor | None]]
"""By the pattern of a weight's name, the rows and the columns that stay. None keeps them all."""


def narrowed(settings: Settings, share: float) -> Settings:
    """The settings of a network with `share` of each layer's units gone."""
    return replace(
        settings,
        d_model=HEADS * max(round(settings.d_model * (1 - share) / HEADS), 1),
        lstm_hidden=max(round(settings.lstm_hidden * (1 - share)), 1),
    )


def shrink(network: Network, smaller: Settings) -> Network:
    """Keep the units whose weights are largest, as many as `smaller` has. Nothing is retrained."""
    weights = network.state_dict()
    kept = _kept(weights, smaller)
    small = Network(network.features, network.injected, smaller)
    cut = {name: _cut(name, tensor, kept) for name, tensor in weights.items()}
    for name, tensor in cut.items():
        if "in_proj" in name:  # Attention divides by the root of a head's width, which has shrunk.
            tensor[: len(tensor) // 3] *= (len(tensor) / len(weights[name])) ** 0.5
    small.load_state_dict(cut)
    return small.eval()


def _kept(weights: Weights, smaller: Settings) -> Kept:
    hidden = _strongest(_through(weights, "embed.0", "embed.2"), smaller.d_model)
    embedded = _strongest(weights["embed.2.weight"].norm(dim=1), smaller.d_model)
    kept: Kept = {r"embed\.0": (hidden, None), r"embed\.2": (embedded, hidden)}

    width = weights["reconstruct.weight"].shape[1]
    stream = embedded  # The channels that run from the BiLSTM, through the encoder, to the head.
    if smaller.temporal != "transformer":
        read = weights["head.0.weight"][:, :width].norm(dim=0)
        stream = _strongest(read, 2 * smaller.lstm_hidden, groups=2)
        for direction, units in zip(("", "_reverse"), stream.chunk(2), strict=True):
            units = units % (width // 2)
            gates = _in_each(units, _LSTM_GATES, width // 2)
            kept[rf"lstm\.\w+_ih_l0{direction}$"] = gates, embedded
            kept[rf"lstm\.\w+_hh_l0{direction}$"] = gates, units
    if smaller.temporal != "lstm":
        kept["positions"] = None, stream
        for layer in range(smaller.temporal_layers):
            kept |= _encoder_layer(weights, f"encoder.layers.{layer}", stream)

    kept["reconstruct"] = None, stream
    units = _strongest(_through(weights, "head.0", "head.2"), smaller.d_model)
    beside = torch.arange(width, weights["head.0.weight"].shape[1])
    return kept | {r"head\.0": (units, torch.cat([stream, beside])), r"head\.2": (None, units)}


def _encoder_layer(weights: Weights, layer: str, stream: Tensor) -> Kept:
    mixing = weights[f"{layer}.self_attn.out_proj.weight"]
    attended = _strongest(mixing.norm(dim=0), len(stream), groups=HEADS)
    wide = _strongest(_through(weights, f"{layer}.linear1", f"{layer}.linear2"), 2 * len(stream))
    parts: Kept = {
        "self_attn.in_proj": (_in_each(attended, 3, len(mixing)), stream),
        "self_attn.out_proj": (stream, attended),
        "linear1": (wide, stream),
        "linear2": (stream, wide),
        "norm": (stream, None),
    }
    return {re.escape(f"{layer}.{part}"): units for part, units in parts.items()}


def _through(weights: Weights, into: str, out_of: str) -> Tensor:
    """How much can pass through each unit between two layers."""
    passing: Tensor = weights[f"{into}.weight"].norm(dim=1) * weights[f"{out_of}.weight"].norm(
        dim=0
    )
    return passing


def _strongest(strength: Tensor, count: int, groups: int = 1) -> Tensor:
    """The places of the `count` strongest units, taken equally from each of the `groups`."""
    order = strength.view(groups, -1).argsort(dim=1, descending=True, stable=True)
    return (order[:, : count // groups] + order.shape[1] * torch.arange(groups)[:, None]).flatten()


def _in_each(units: Tensor, blocks: int, size: int) -> Tensor:
    """The same units in each of the blocks that torch packs into one matrix."""
    return torch.cat([units + block * size for block in range(blocks)])


def _cut(name: str, tensor: Tensor, kept: Kept) -> Tensor:
    rows, columns = next(units for pattern, units in kept.items() if re.match(pattern, name))
    tensor = tensor if rows is None else tensor[rows]
    return tensor if columns is None or tensor.ndim == 1 else tensor[:, columns]
