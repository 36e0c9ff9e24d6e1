"""Where a ledger is, as a workspace's `config.json` says it."""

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
