"""The audit file: a line of JSON, then a ledger's raw blocks, each after its length.

It holds no state and no summary, so there is nothing in it to take on trust.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import msgspec

from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.log import BlockLog
from yieldledger.progress import track
from yieldledger.storage.files import writing
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import encode

Kind = Literal["embedded", "fabric"]

_FORMAT = 1
_HEADER_BYTES = 200
_LENGTH_BYTES = 4
_BLOCK_BYTES = 2**27
"""Above the 100 MiB that Fabric sends in one message."""


class _FileType(msgspec.Struct, frozen=True):
    type: Literal["yieldledger-audit"]
    format: int


class _FileHeader(_FileType, frozen=True, forbid_unknown_fields=True):
    ledger: Kind
    height: int


@dataclass(frozen=True)
class AuditExport:
    file: Path
    ledger: Kind
    height: int
    checkpoint: str


def audit_export(out: str | Path, *, workspace: Workspace | None = None) -> AuditExport:
    """Write the whole ledger to one file. It holds no value, no free text and no secret key."""
    workspace = workspace or Workspace.open()
    head = workspace.ledger.view().checkpoint
    with writing(Path(out)) as file:
        kind = write_blocks(file, workspace, head.height)
    return AuditExport(Path(out), kind, head.height, str(head))


def write_blocks(file: IO[bytes], workspace: Workspace, height: int) -> Kind:
    kind: Kind = "embedded" if isinstance(workspace.config.ledger, EmbeddedConfig) else "fabric"
    file.write(encode(_FileHeader("yieldledger-audit", _FORMAT, kind, height)) + b"\n")
    for number in track(range(height), "Copying blocks", least=500):
        block = workspace.ledger.backend.log.block(number)
        file.writelines([len(block).to_bytes(_LENGTH_BYTES), block])
    return kind


def read_blocks(file: IO[bytes], name: object, log: BlockLog) -> Kind:
    """Copy a file's blocks, still unchecked, into an empty log. `name` is for messages."""
    header = _header(file.readline(_HEADER_BYTES), name)

    def take(size: int, number: int) -> bytes:
        if size > _BLOCK_BYTES or len(content := file.read(size)) < size:
            raise VerificationError(
                f"{name} is cut off or damaged, at block {number} of {header.height}.",
                "Ask for it again.",
            )
        return content

    with log.locked():
        for number in range(header.height):
            log.append(take(int.from_bytes(take(_LENGTH_BYTES, number)), number))
    if file.read(1) or header.height < 1:
        raise VerificationError(
            f"{name} was changed: it isn't the {header.height} blocks it names."
        )
    return header.ledger


def _header(line: bytes, name: object) -> _FileHeader:
    try:
        if (found := msgspec.json.decode(line, type=_FileType).format) != _FORMAT:
            raise InputError(f"{name} has format {found}.", "Upgrade yieldledger to read it.")
        return msgspec.json.decode(line, type=_FileHeader)
    except ValueError as error:
        raise InputError(
            f"{name} isn't an audit file.", "`yieldledger audit export` writes one."
        ) from error
