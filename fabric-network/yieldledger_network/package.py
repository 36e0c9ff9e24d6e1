"""The chaincode package. It holds no code: it says that the contract runs as a service."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path

from yieldledger.storage.files import read_file, write_file
from yieldledger_chaincode.service import CHAINCODE

_CONNECTION = {
    "address": "{{.address}}",
    "dial_timeout": "10s",
    "tls_required": True,
    "client_auth_required": True,
    "client_key": "{{.client_key}}",
    "client_cert": "{{.client_cert}}",
    "root_cert": "{{.root_cert}}",
}
"""Fabric's own builder fills these in from each peer's settings."""


def write_package(path: Path) -> str:
    """Return the package's id."""
    metadata = json.dumps({"type": "ccaas", "label": CHAINCODE}).encode()
    code = _archive({"connection.json": json.dumps(_CONNECTION).encode()})
    write_file(path, _archive({"metadata.json": metadata, "code.tar.gz": code}))
    return package_id(path)


def package_id(path: Path) -> str:
    return f"{CHAINCODE}:{hashlib.sha256(read_file(path)).hexdigest()}"


def _archive(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), mtime=0)
