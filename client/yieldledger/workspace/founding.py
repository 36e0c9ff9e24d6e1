"""Making a workspace: with a ledger of its own, or on one that exists."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from yieldledger.errors import InputError, RefusedError, UnreachableError
from yieldledger.ledger.checkpoint import Checkpoint
from yieldledger.ledger.config import EmbeddedConfig, FabricConfig
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.log import BlockLog
from yieldledger.ledger.members import AddMember
from yieldledger.storage.files import create, making_folder, write_file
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
    ledger: str | Path | None = None,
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

    `store` is a folder or an `s3://` URL. `ledger` is a folder for the new ledger and the members'
    store, which others can join with no access to this workspace and its keys. An organisation that
    joins can read at once, and can write once the founder has added it.

    Fabric takes a user's `msp` folder, `peers` as `ORG=HOST:PORT`, and a file of TLS roots for each
    peer or one for all. Peers that demand a TLS certificate of their clients are answered with the
    files `tls_cert` and `tls_key`.
    """
    if msp and peers and tls_roots and not (join or ledger):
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
    if join and ledger:
        raise InputError("joining-and-founding")
    if join is not None:
        config = _beside(org, _host(Path(join)), store)
    elif ledger is not None:
        config = _beside(org, _common(Path(ledger)), store)
    else:
        config = Config(org, EmbeddedConfig(LEDGER), _located(store))
    authority = Identity.authority(org)
    with (
        nullcontext() if ledger is None else _claiming(Path(ledger)),
        new_workspace(Path(folder), config, authority.issue(org, "signer"), authority) as draft,
    ):
        if join is None:
            BlockLog(Path(ledger or draft.home) / LEDGER).close()
            founder = AddMember(org, authority.pem.decode(), writer=True)
            draft.ledger.change_membership(founder, authority)
        draft.ledger.adopt(Checkpoint.given(checkpoint))
    return _introduced(Workspace.open(folder), to_ledger=bool(ledger and store))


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


@contextmanager
def _claiming(folder: Path) -> Iterator[None]:
    """Make a ledger's empty file, and keep it only if the block succeeds."""
    if os.path.lexists(folder / LEDGER):
        raise InputError("ledger-exists", folder=folder)
    try:
        create(folder / LEDGER, 0o666).close()  # SQLite's own mode would let no other member write.
    except OSError as error:
        raise InputError("cannot-write", file=folder / LEDGER, reason=error.strerror) from error
    try:
        yield
    except BaseException:
        (folder / LEDGER).unlink()
        raise


def _common(folder: Path) -> Config:
    """Describe a folder that holds the members' ledger and store, and nobody's keys."""
    if re.match(r"\w{2,}:/", folder.as_posix()):  # A path keeps only one of a URL's slashes.
        raise InputError("ledger-needs-folder")
    return Config("", EmbeddedConfig(locate(LEDGER, folder)), locate(STORE, folder))


def _host(folder: Path) -> Config:
    try:
        if (folder / LEDGER).is_file() and not (folder / HOME).exists():
            return _common(folder)
        host = Workspace.open(folder)
    except OSError as error:
        raise InputError("cannot-read", file=folder, reason=error.strerror) from error
    if not isinstance(host.config.ledger, EmbeddedConfig):
        raise InputError("joining-fabric", folder=host.home.parent)
    return host.config


def _beside(org: str, host: Config, store: str | None) -> Config:
    own = {org: _located(store)} if store else {}
    return Config(org, host.ledger, host.store, host.stores | own)


def _located(store: str | None) -> str:
    return locate(store, Path.cwd()) if store else STORE
