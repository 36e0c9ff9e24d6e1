"""Making a workspace: with a ledger of its own, or on one that exists."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from yieldledger.errors import InputError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.config import EmbeddedConfig, FabricConfig
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.members import AddMember
from yieldledger.storage.files import sync, write_file
from yieldledger.storage.stores import locate
from yieldledger.workspace import AUTHORITY_CERTIFICATE, HOME, Config, Workspace
from yieldledger_chaincode.messages import ORG


def init(
    org: str,
    folder: str | Path = ".",
    *,
    store: str | None = None,
    join: str | Path | None = None,
    checkpoint: str | None = None,
    msp: str | Path | None = None,
    channel: str = "yieldledger",
    peers: Sequence[str] = (),
    tls_roots: Sequence[str | Path] = (),
) -> Workspace:
    """Make a workspace on a new embedded ledger, on that of the folder `join`, or on Fabric.

    `store` is a folder or an `s3://` URL. An organisation that joins can read at once, and can
    write once the founder has added it. Fabric takes a user's `msp` folder, `peers` as
    `ORG=HOST:PORT`, and a file of TLS roots for each peer or one for all.
    """
    if msp and peers and tls_roots and not join:
        from yieldledger.ledger.fabric.joining import channel_config, msp_identity

        identity = msp_identity(Path(msp))
        fabric = channel_config(channel, peers, [Path(root) for root in tls_roots])
        return init_fabric(org, folder, identity, fabric, store=store, checkpoint=checkpoint)
    if msp or peers or tls_roots:
        raise InputError("A Fabric channel needs --msp, --peer and --tls-root, and no --join.")

    require_org_name(org)
    if join is None:
        config = Config(org, EmbeddedConfig("ledger.db"), _located(store))
    else:
        config = _joining(org, Workspace.open(join), store)
    authority = Identity.authority(org)
    with new_home(Path(folder)) as home:
        workspace = furnish(home, config, authority.issue(org, "signer"), authority)
        if join is None:
            BlockLog(home / "ledger.db")
            founder = AddMember(org, authority.pem.decode(), writer=True)
            workspace.ledger.backend.change_membership(founder, authority)
        workspace.ledger.adopt(Checkpoint.given(checkpoint))
    return Workspace.open(folder)


def init_fabric(
    org: str,
    folder: str | Path,
    identity: Identity,
    channel: FabricConfig,
    *,
    authority: Identity | None = None,
    store: str | None = None,
    checkpoint: str | None = None,
) -> Workspace:
    """Make a workspace on a Fabric channel that `identity` can read. `org` is its MSP's id.

    A workspace that holds its organisation's `authority` can issue and revoke signers itself.
    """
    require_org_name(org)
    with new_home(Path(folder)) as home:
        workspace = furnish(home, Config(org, channel, _located(store)), identity, authority)
        workspace.ledger.adopt(Checkpoint.given(checkpoint))
    return Workspace.open(folder)


@contextmanager
def new_home(folder: Path) -> Iterator[Path]:
    """Yield a private draft folder that becomes `folder`'s workspace only if the block succeeds."""
    if (folder / HOME).exists():
        raise InputError(f"{folder.resolve()} is already a workspace.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f"{HOME}-", dir=folder) as scratch:
            draft = Path(scratch, HOME)
            draft.mkdir(mode=0o700)
            yield draft
            draft.rename(folder / HOME)
        sync(folder)
    except OSError as error:
        raise InputError(f"Can't make a workspace in {folder}: {error.strerror}.") from error


def furnish(
    home: Path, config: Config, identity: Identity, authority: Identity | None
) -> Workspace:
    """Give a new home its configuration and signer, and keep it out of version control."""
    write_file(home / "config.json", msgspec.json.format(msgspec.json.encode(config)) + b"\n")
    write_file(home / ".gitignore", b"*\n")
    workspace = Workspace(home)
    identity.save(workspace.identity_file)
    if authority:
        authority.save(workspace.authority_file)
        write_file(home / AUTHORITY_CERTIFICATE, authority.pem)
    workspace.store(config.org).prepare()
    return workspace


def require_org_name(org: str) -> None:
    if not re.fullmatch(ORG, org):
        raise InputError(
            f"{org!r} can't name an organisation.",
            "Use up to 64 letters and digits without accents, with . - or _ between them.",
        )


def _joining(org: str, host: Workspace, store: str | None) -> Config:
    ledger = host.config.ledger
    if not isinstance(ledger, EmbeddedConfig):
        raise InputError(f"{host.home.parent} is on Fabric: join its channel with --msp.")
    stores = {name: locate(url, host.home) for name, url in host.config.stores.items()}
    own = {org: _located(store)} if store else {}
    shared = EmbeddedConfig(str(host.home / ledger.path))
    return Config(org, shared, locate(host.config.store, host.home), stores | own)


def _located(store: str | None) -> str:
    return locate(store, Path.cwd()) if store else "store"
