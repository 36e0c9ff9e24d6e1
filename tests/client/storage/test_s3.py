"""The store on S3, against a real server."""

import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from s3fs import S3FileSystem

import yieldledger
from tests.support import yields
from yieldledger import DatasetKeyError, UnreachableError, VerificationError
from yieldledger.storage.stores import open_store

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


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH, so the store on S3 is NOT tested")
    folder = tmp_path_factory.mktemp("seaweedfs")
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
    return S3FileSystem(key="statistics", secret="statistics", endpoint_url=url)


@pytest.fixture
def sign_in(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def sign_in(user):
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", user)

    return sign_in


@pytest.fixture
def statistics(sign_in, tmp_path):
    sign_in("statistics")
    return yieldledger.init("statistics", tmp_path / "statistics", store=STORE)


def test_an_owner_keeps_values_from_a_member_who_sees_only_seals(statistics, sign_in, tmp_path):
    for name in ("shared", "kept"):
        yieldledger.certify(yields(), name, workspace=statistics)
    sign_in("research")
    research = yieldledger.init("research", tmp_path / "research", join=tmp_path / "statistics")
    assert yieldledger.fetch("statistics/shared", workspace=research).records == 9
    with pytest.raises(DatasetKeyError, match="keeps the key"):
        yieldledger.fetch("statistics/kept", workspace=research)
    history = yieldledger.history("statistics/kept", zone="Kolda", workspace=research)
    assert history.seals_only
    assert len({revision.seal for revision in history.revisions}) == 3


def test_an_object_altered_on_the_server_is_caught(statistics, endpoint):
    yieldledger.certify(yields(), "altered", workspace=statistics)
    path = owner(endpoint).find(f"{STORE}/statistics/datasets/altered/objects")[0]
    owner(endpoint).pipe_file(path, b"altered")
    with pytest.raises(VerificationError, match="was altered"):
        yieldledger.fetch("altered", workspace=statistics)


def test_a_store_that_refuses_a_write_leaves_the_ledger_as_it_was(statistics, sign_in):
    sign_in("research")
    with pytest.raises(UnreachableError, match="denies access"):
        yieldledger.certify(yields(), "refused", workspace=statistics)
    assert statistics.ledger.view().checkpoint.height == 1


@pytest.mark.parametrize("act", ["get", "names"])
@pytest.mark.parametrize(
    ("store", "settings", "code"),
    [
        (STORE, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "store-credentials"),
        (STORE, {"AWS_ACCESS_KEY_ID": "nobody"}, "store-credentials"),
        (STORE, {"AWS_ENDPOINT_URL": "127.0.0.1:9"}, "store-endpoint"),
        ("s3://no-such-bucket/ledger", {}, "store-no-bucket"),
    ],
)
def test_a_wrong_setting_is_not_a_missing_object(sign_in, monkeypatch, act, store, settings, code):
    sign_in("statistics")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UnreachableError) as caught:
        getattr(open_store(store), act)("statistics/absent")
    assert caught.value.problem.code == code


class Faulty(BaseHTTPRequestHandler):
    """Answers as S3 does to a wrong clock, or stops in the middle of every download."""

    def do_GET(self):
        late = self.path.endswith("clock")
        body = b"<Error><Code>RequestTimeTooSkewed</Code><Message>Too large</Message></Error>"
        self.send_response(403 if late else 200)
        self.send_header("Content-Length", str(len(body) if late else 10_000))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(("path", "code"), [("clock", "store-clock"), ("cut", "store-unusable")])
def test_a_wrong_clock_and_a_cut_download_are_out_of_reach(monkeypatch, path, code):
    with ThreadingHTTPServer(("127.0.0.1", 0), Faulty) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        monkeypatch.setattr(S3FileSystem, "retries", 2)
        try:
            with pytest.raises(UnreachableError) as caught:
                open_store(STORE).get(path)
        finally:
            server.shutdown()
    assert caught.value.problem.code == code


def test_a_console_s_folder_marker_is_not_a_key(statistics, endpoint):
    marker = "ledger/statistics/datasets/marked/keys/"
    owner(endpoint).call_s3("put_object", Bucket="crops", Key=marker)
    yieldledger.certify(yields(), "marked", workspace=statistics)
    assert yieldledger.fetch("marked", workspace=statistics).records == 9
