"""Fabric's own programs: finding them, fetching the official release, and running them."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import IO

from yieldledger.errors import InputError, UnreachableError, VerificationError
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.storage.files import replacing

VERSION = "3.1.5"
RELEASES = "https://github.com/hyperledger/fabric/releases/download"
SHA256 = {
    "darwin-amd64": "866b64b036ba9eff51ba2131bbe34b4b9057192f5766859ede22ea1cdd564158",
    "darwin-arm64": "d67a5c3366746a984f8ee9ae0ebf5c8b357c9d33dd589fa0b7668d739472cef0",
    "linux-amd64": "b9c31fd490991e76f8acb1835dee09fc19fee5428cb13e190ee6e0bdd2c37858",
    "linux-arm64": "4a42cad740a7e0373eda6bf1e27c86e9b06132f9bb751daf7f0f7dc1d1bbfed9",
}
NEEDED = ("configtxgen", "configtxlator", "orderer", "osnadmin", "peer")

_CHUNK = 2**20
_RUN_SECONDS = 90


class ProgramError(UnreachableError):
    """One of Fabric's programs ran, and failed."""

    @property
    def said(self) -> str:
        return str(self.problem.values["said"])


@dataclass(frozen=True)
class Programs:
    paths: Mapping[str, str]

    @classmethod
    def installed(cls) -> "Programs | None":
        """Look in FABRIC_BIN if it is set, or else on PATH and among earlier downloads."""
        if folder := os.environ.get("FABRIC_BIN"):
            if found := cls._in(folder):
                return found
            raise InputError("fabric-bin-lacks", folder=folder, programs=NEEDED)
        return cls._in(None) or cls._in(str(_cache()))

    @classmethod
    def obtain(cls) -> "Programs":
        programs = cls.installed() or cls._download()
        if not re.search(r"Version: v?3\.", programs.run("peer", "version")):
            raise InputError("not-fabric-3", file=programs.paths["peer"], release=VERSION)
        return programs

    def run(self, name: str, *arguments: object, settings: Mapping[str, str] | None = None) -> str:
        """Run a program to its end, and return its output."""
        try:
            done = subprocess.run(
                [self.paths[name], *map(str, arguments)],
                env=environment(settings or {}),
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_RUN_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UnreachableError(
                "cannot-run", file=self.paths[name], reason=str(error)
            ) from error
        if done.returncode:
            said = (done.stderr or done.stdout).strip().rpartition("\n")[2]
            raise ProgramError("program-failed", program=f"{name} {arguments[0]}", said=said)
        return done.stdout

    @classmethod
    def _in(cls, folders: str | None) -> "Programs | None":
        found = {name: shutil.which(name, path=folders) for name in NEEDED}
        paths = {name: str(Path(path).absolute()) for name, path in found.items() if path}
        return cls(paths) if len(paths) == len(NEEDED) else None

    @classmethod
    def _download(cls) -> "Programs":
        machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(
            platform.machine(), platform.machine()
        )
        system = f"{platform.system().lower()}-{machine}"
        if system not in SHA256:
            raise InputError("no-fabric-release", system=system, release=VERSION)
        url = f"{RELEASES}/v{VERSION}/hyperledger-fabric-{system}-{VERSION}.tar.gz"
        try:
            with tempfile.TemporaryFile() as archive:
                if (digest := _fetch(url, archive)) != SHA256[system]:
                    raise VerificationError(
                        "fabric-download-differs", url=url, found=digest, pinned=SHA256[system]
                    )
                _unpack(archive)
        except (OSError, HTTPException) as error:
            raise UnreachableError(
                "fabric-download-failed", url=url, reason=str(error), release=VERSION
            ) from error
        return cls({name: str(_cache() / name) for name in NEEDED})


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Leave out the user's own Fabric variables, which would override our configuration."""
    theirs = ("CORE_", "ORDERER_", "FABRIC_", "CONFIGTX_", "CHAINCODE_")
    return {k: v for k, v in os.environ.items() if not k.startswith(theirs)} | dict(settings)


def _cache() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "yieldledger" / f"fabric-{VERSION}"


def _fetch(url: str, archive: IO[bytes]) -> str:
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=30) as response:
        chunks = iter(lambda: response.read(_CHUNK), b"")
        total = -(-response.length // _CHUNK) if response.length else None
        for chunk in track(chunks, Problem.of("downloading-fabric", release=VERSION), total):
            digest.update(chunk)
            archive.write(chunk)
    archive.seek(0)
    return digest.hexdigest()


def _unpack(archive: IO[bytes]) -> None:
    with tarfile.open(fileobj=archive, mode="r|gz") as release:
        for member in release:
            path = Path(member.name)
            if path.parent == Path("bin") and (content := release.extractfile(member)):
                with replacing(_cache() / path.name, 0o755) as program:
                    shutil.copyfileobj(content, program)
