"""A workspace's `config.json`. Relative paths start from the folder that holds it."""

from typing import Literal

from msgspec import Struct


class EmbeddedConfig(Struct, frozen=True, tag="embedded", forbid_unknown_fields=True):
    path: str


class Peer(Struct, frozen=True, forbid_unknown_fields=True):
    org: str
    address: str
    tls_root: str
    """The PEM text of the authority that signed its TLS certificate."""


class FabricConfig(Struct, frozen=True, tag="fabric", forbid_unknown_fields=True):
    channel: str
    peers: list[Peer]


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    org: str
    ledger: EmbeddedConfig | FabricConfig
    store: str
    """A folder or URL, for every organisation that `stores` doesn't name."""
    stores: dict[str, str] = {}
    format: Literal[1] = 1
