"""The choices that make a model. They are logged with it."""

from typing import Literal

from msgspec import Struct

from yieldledger.errors import InputError

Temporal = Literal["both", "lstm", "transformer"]

HEADS = 2

_RANGES = {
    "d_model": (HEADS, 1024),
    "lstm_hidden": (1, 512),
    "temporal_layers": (1, 8),
    "learning_rate": (1e-6, 0.1),
    "seed": (0, 2**31 - 1),
}


class Settings(Struct, frozen=True):
    """The network's size and parts. The defaults serve every data set."""

    d_model: int = 16
    lstm_hidden: int = 8
    """The width of each direction of the BiLSTM."""
    temporal_layers: int = 1
    """The number of Transformer encoder layers."""
    learning_rate: float = 0.003
    temporal: Temporal = "both"
    stacked: bool = True
    """Whether the tree models' predictions join the network at its last step."""
    seed: int = 0
    tuned_through: int | None = None
    """The last year that tuning saw. Only later years can test these settings."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")
        if self.d_model % HEADS:
            raise InputError(f"d_model must be a multiple of the {HEADS} attention heads.")


DEFAULTS = Settings()
