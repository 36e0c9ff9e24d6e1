"""Finding Fabric, and downloading it from a local server that stands in for the release page."""

import hashlib
import io
import platform
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from yieldledger import InputError, UnreachableError, VerificationError
from yieldledger_network import programs
from yieldledger_network.programs import NEEDED, VERSION, Programs


def stand_in(version):
    return f"#!/bin/sh\necho 'Version: v{version}'\n".encode()


def install(folder, version=VERSION):
    folder.mkdir()
    for name in NEEDED:
        (folder / name).write_bytes(stand_in(version))
        (folder / name).chmod(0o755)
    return str(folder)


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    """The archive on the server, for a machine without Fabric."""
    path = tmp_path / f"site/v{VERSION}/hyperledger-fabric-linux-arm64-{VERSION}.tar.gz"
    path.parent.mkdir(parents=True)
    with tarfile.open(path, "w:gz") as archive:
        for name in [*(f"bin/{name}" for name in NEEDED), "config/core.yaml", "bin/../../escaped"]:
            member = tarfile.TarInfo(name)
            member.size = len(stand_in(VERSION))
            archive.addfile(member, io.BytesIO(stand_in(VERSION)))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(programs, "RELEASES", f"http://127.0.0.1:{server.server_port}")
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        monkeypatch.setattr(programs, "SHA256", {"linux-arm64": digest})
        monkeypatch.setattr(platform, "system", lambda: "Linux")
        monkeypatch.setattr(platform, "machine", lambda: "aarch64")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("PATH", str(tmp_path / "path"))
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("FABRIC_BIN", raising=False)
        yield path
        server.shutdown()


def kept(tmp_path):
    return sorted(path.name for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_the_release_is_downloaded_once_and_only_its_programs_are_kept(release, tmp_path):
    first = Programs.obtain()
    assert VERSION in first.run("orderer", "version")
    assert kept(tmp_path) == list(NEEDED)
    release.unlink()
    assert Programs.obtain() == first


def test_a_download_with_another_hash_is_refused(release, tmp_path):
    release.write_bytes(release.read_bytes() + b"\0")
    with pytest.raises(VerificationError, match="not the pinned"):
        Programs.obtain()
    assert kept(tmp_path) == []


def test_a_failed_download_says_what_to_do_instead(release):
    release.unlink()
    with pytest.raises(UnreachableError, match=r"(?s)404.*FABRIC_BIN"):
        Programs.obtain()


def test_a_machine_without_a_pinned_release_is_told(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(InputError, match="linux-riscv64"):
        Programs.obtain()


def test_fabric_bin_comes_before_path_and_path_before_a_download(tmp_path, monkeypatch):
    on_path, named = install(tmp_path / "path"), install(tmp_path / "named")
    assert Programs.obtain().paths["peer"] == f"{on_path}/peer"
    monkeypatch.setenv("FABRIC_BIN", named)
    assert Programs.obtain().paths["peer"] == f"{named}/peer"
    assert kept(tmp_path) == []


def test_a_wrong_fabric_bin_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("FABRIC_BIN", str(tmp_path))
    with pytest.raises(InputError, match="must hold the programs"):
        Programs.obtain()


def test_an_older_fabric_is_refused(tmp_path):
    install(tmp_path / "path", "2.5.9")
    with pytest.raises(InputError, match="isn't from Fabric 3"):
        Programs.obtain()
