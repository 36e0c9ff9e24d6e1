"""Where a ledger is, as a workspace's `config.json` says it."""

from msgspec import Struct


class EmbeddedConfig(Struct, frozen=True, tag="embedded", forbid_unknown_fields=True):
    path: str


class Peer(Struct, frozen=True, forbid_unknown_fields=True):
    org: str
    address: str
    tls_root: str
    """The PEM text of the authority that signed its TLS certificate."""


class FabricConfig(
    Struct, frozen=True, tag="fabric", forbid_unknown_fields=True, omit_defaults=True
):
    channel: str
    peers: list[Peer]
    """Those named at first. The channel's configuration says where they have moved since."""
    tls_cert: str | None = None
    tls_key: str | None = None
    """The files with which to answer peers that demand a TLS certificate of their clients."""
    nodes: str | None = None
    """For a network on this machine: the folder of its nodes, from the workspace's own."""
