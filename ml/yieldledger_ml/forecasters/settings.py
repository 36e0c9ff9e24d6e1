"""The seed and the paper's network's settings, and the file in which `tune` hands them on."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from yieldledger import InputError
from yieldledger.storage.files import read_file, write_file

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
    """Every forecaster takes the seed. The rest shape `paper`, and default to the paper's own."""

    d_model: int = 256
    lstm_hidden: int = 128
    """The width of each direction of the BiLSTM."""
    temporal_layers: int = 2
    """The number of Transformer encoder layers."""
    learning_rate: float = 0.001
    temporal: Temporal = "both"
    stacked: bool = True
    """Whether the tree models' predictions join the network at its last step."""
    seed: int = 0
    tuned_through: int | None = None
    """The last year that tuning saw. Only later years can test these settings."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError("setting-out-of-range", name=name, low=low, high=high, value=value)
        if self.d_model % HEADS:
            raise InputError("width-splits-no-heads", heads=HEADS)

    @property
    def shape_a_network(self) -> bool:
        """Whether anything but the seed was chosen."""
        return self != Settings(seed=self.seed)


DEFAULTS = Settings()


class _SettingsFile(Struct, forbid_unknown_fields=True):
    format: Literal[1]
    settings: dict[str, object]


def write_settings(path: Path, settings: Settings) -> None:
    content = msgspec.json.encode(_SettingsFile(1, msgspec.structs.asdict(settings)))
    write_file(path, msgspec.json.format(content) + b"\n")


def read_settings(path: str | Path) -> Settings:
    """Read the `settings.json` that `tune` wrote."""
    content = read_file(Path(path))
    try:
        given = msgspec.json.decode(content.decode("utf-8-sig"), type=_SettingsFile).settings
        if unknown := given.keys() - set(Settings.__struct_fields__):
            raise InputError("no-such-setting", name=min(unknown))
        return msgspec.convert(given, Settings)
    except (ValueError, InputError) as error:
        reason = error.problem if isinstance(error, InputError) else str(error)
        raise InputError("unusable-settings", file=path, reason=reason) from error
