"""Making a workspace: with a ledger of its own, or on one that exists."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from yieldledger.errors import InputError, RefusedError, UnreachableError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.config import EmbeddedConfig, FabricConfig
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.members import AddMember
from yieldledger.storage.files import making_folder, write_file
from yieldledger.storage.stores import locate
from yieldledger.workspace import announcements
from yieldledger.workspace.config import HOME, LEDGER, STORE, Config
from yieldledger.workspace.home import AUTHORITY_CERTIFICATE, Workspace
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
    tls_cert: str | Path | None = None,
    tls_key: str | Path | None = None,
) -> Workspace:
    """Make a workspace on a new embedded ledger, on that of the folder `join`, or on Fabric.

    `store` is a folder or an `s3://` URL. An organisation that joins can read at once, and can
    write once the founder has added it. Fabric takes a user's `msp` folder, `peers` as
    `ORG=HOST:PORT`, and a file of TLS roots for each peer or one for all. Peers that demand a TLS
    certificate of their clients are answered with the files `tls_cert` and `tls_key`.
    """
    if msp and peers and tls_roots and not join:
        from yieldledger.ledger.fabric.joining import channel_config, msp_identity

        identity = msp_identity(Path(msp))
        roots = [Path(root) for root in tls_roots]
        fabric = channel_config(channel, peers, roots, tls_cert, tls_key)
        return init_fabric(
            org, folder, identity, fabric, store=store, checkpoint=checkpoint, announce=True
        )
    if msp or peers or tls_roots or tls_cert or tls_key:
        raise InputError("fabric-options")

    require_org_name(org)
    if join is None:
        config = Config(org, EmbeddedConfig(LEDGER), _located(store))
    else:
        config = _joining(org, Workspace.open(join), store)
    authority = Identity.authority(org)
    with new_workspace(Path(folder), config, authority.issue(org, "signer"), authority) as draft:
        if join is None:
            BlockLog(draft.home / LEDGER).close()
            founder = AddMember(org, authority.pem.decode(), writer=True)
            draft.ledger.change_membership(founder, authority)
        draft.ledger.adopt(Checkpoint.given(checkpoint))
    return _introduced(Workspace.open(folder), to_ledger=False)


def init_fabric(
    org: str,
    folder: str | Path,
    identity: Identity,
    channel: FabricConfig,
    *,
    authority: Identity | None = None,
    store: str | None = None,
    checkpoint: str | None = None,
    announce: bool = False,
) -> Workspace:
    """Make a workspace on a Fabric channel that `identity` can read. `org` is its MSP's id.

    A workspace that holds its organisation's `authority` can issue and revoke signers itself.
    Unless all members use one store, it should `announce` its key and store on the ledger.
    """
    require_org_name(org)
    config = Config(org, channel, _located(store))
    with new_workspace(Path(folder), config, identity, authority) as draft:
        draft.ledger.adopt(Checkpoint.given(checkpoint))
    return _introduced(Workspace.open(folder), to_ledger=announce)


@contextmanager
def new_workspace(
    folder: Path, config: Config, identity: Identity, authority: Identity | None
) -> Iterator[Workspace]:
    """Yield a workspace with its settings and keys, which `folder` gets if the block succeeds."""
    with new_home(folder) as home:
        config.save(folder.resolve() / HOME, home)
        write_file(home / ".gitignore", b"*\n")
        with Workspace(home) as draft:
            identity.save(draft.identity_file)
            if authority:
                authority.save(draft.authority_file)
                write_file(home / AUTHORITY_CERTIFICATE, authority.pem)
            draft.store(config.org).prepare()
            yield draft


@contextmanager
def new_home(folder: Path) -> Iterator[Path]:
    """Yield an empty draft of `folder`'s workspace. Paths that leave it hold for the real one."""
    if (folder / HOME).exists():
        raise InputError("workspace-exists", folder=folder.resolve())
    try:
        with making_folder(folder.resolve() / HOME) as draft:
            yield draft
    except OSError as error:
        raise InputError("cannot-make-workspace", folder=folder, reason=error.strerror) from error


def require_org_name(org: str) -> None:
    if not re.fullmatch(ORG, org):
        raise InputError("not-an-org-name", name=org)


def _introduced(workspace: Workspace, to_ledger: bool) -> Workspace:
    """Let others share with a new workspace. Where this fails, `publish_key` does it later."""
    with workspace, suppress(RefusedError, UnreachableError):
        announcements.announce(workspace, workspace.ledger.local_view(), to_ledger)
    return workspace


def _joining(org: str, host: Workspace, store: str | None) -> Config:
    if not isinstance(host.config.ledger, EmbeddedConfig):
        raise InputError("joining-fabric", folder=host.home.parent)
    own = {org: _located(store)} if store else {}
    return Config(org, host.config.ledger, host.config.store, host.config.stores | own)


def _located(store: str | None) -> str:
    return locate(store, Path.cwd()) if store else STORE
