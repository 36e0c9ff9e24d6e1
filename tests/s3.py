"""A real S3 server for the session, on free ports of this machine and with dummy credentials."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

STORE = "s3://crops/ledger"
USERS = {
    "statistics": ["Admin", "Read", "List", "Write"],
    "research": ["Read:crops/ledger/statistics/datasets/shared/*"],
}


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [held.getsockname()[1] for held in sockets]


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH, so the store on S3 is NOT tested")
    with serving(tmp_path_factory.mktemp("seaweedfs")) as url:
        yield url


@contextmanager
def serving(folder):
    identities = [
        {"name": user, "credentials": [{"accessKey": user, "secretKey": user}], "actions": actions}
        for user, actions in USERS.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    services = [f"{s}.port{g}" for s in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
    ports = dict(zip(services, free_ports(len(services)), strict=True))
    command = ["weed", "server", "-s3", "-s3.config=s3.json", "-dir=.", "-ip=127.0.0.1"]
    command += ["-ip.bind=127.0.0.1", "-master.volumeSizeLimitMB=16", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += ["-volume.max=100"]
    command += ["-master.electionTimeout=500ms", "-master.heartbeatInterval=100ms"]
    command += [f"-{service}={port}" for service, port in ports.items()]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        url = f"http://127.0.0.1:{ports['s3.port']}"
        wait_for(ports["s3.port"])
        owner(url).mkdir("crops")
        yield url
    finally:
        server.kill()
        server.wait()


def wait_for(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("SeaweedFS didn't start")


def owner(url):
    from s3fs import S3FileSystem

    return S3FileSystem(key="statistics", secret="statistics", endpoint_url=url)


def variables(url, user=None):
    """The environment that leads to the server, and to no other source of credentials."""
    credentials = {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": user} if user else {}
    return {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true", **credentials}


@pytest.fixture
def sign_in(endpoint, monkeypatch):
    def sign_in(user):
        for name, value in variables(endpoint, user).items():
            monkeypatch.setenv(name, value)

    sign_in(None)
    return sign_in
