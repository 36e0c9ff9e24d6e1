"""The audit file: a line of JSON, then a ledger's raw blocks, each after its length.

It holds no state and no summary, so there is nothing in it to take on trust. Fabric's format 2
differs from its format 1 only in that a block may carry the signatures behind a ruling.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Literal

import msgspec

from yieldledger.errors import InputError, UpgradeError, VerificationError
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.log import BlockLog
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.storage.files import writing
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import encode

Kind = Literal["embedded", "fabric"]

_FORMATS = {"embedded": 1, "fabric": 2}
_HEADER_BYTES = 200
_LENGTH_BYTES = 4
_BLOCK_BYTES = 2**29
"""Room for the 100 MiB that Fabric sends in one message, and for signed copies of them."""


class _FileType(msgspec.Struct, frozen=True):
    type: Literal["yieldledger-audit"]
    format: Annotated[int, msgspec.Meta(ge=1)]
    ledger: str = ""


class _FileHeader(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    type: str
    format: int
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
    file.write(encode(_FileHeader("yieldledger-audit", _FORMATS[kind], kind, height)) + b"\n")
    for number in track(range(height), Problem.of("copying-blocks"), least=500):
        block = workspace.ledger.backend.log.block(number)
        file.writelines([len(block).to_bytes(_LENGTH_BYTES), block])
    return kind


def read_blocks(file: IO[bytes], name: object, log: BlockLog) -> Kind:
    """Copy a file's blocks, still unchecked, into an empty log. `name` is for messages."""
    header = _header(file.readline(_HEADER_BYTES), name)

    def take(size: int, number: int) -> bytes:
        if size > _BLOCK_BYTES or len(content := file.read(size)) < size:
            place = {"file": name, "block": number, "height": header.height}
            raise VerificationError("audit-file-cut-off", **place)
        return content

    with log.locked():
        for number in range(header.height):
            log.append(take(int.from_bytes(take(_LENGTH_BYTES, number)), number))
    if file.read(1) or header.height < 1:
        raise VerificationError("audit-file-changed", file=name, height=header.height)
    return header.ledger


def _header(line: bytes, name: object) -> _FileHeader:
    try:
        found = msgspec.json.decode(line, type=_FileType)
        if found.format > _FORMATS.get(found.ledger, 1):
            raise UpgradeError("newer-format", file=name, format=found.format)
        return msgspec.json.decode(line, type=_FileHeader)
    except ValueError as error:
        raise InputError("not-an-audit-file", file=name) from error
