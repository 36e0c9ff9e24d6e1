"""The store on S3, against a real server."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from s3fs import S3FileSystem

import yieldledger
from tests.s3 import STORE, owner
from tests.support import yields
from yieldledger import DatasetKeyError, UnreachableError, VerificationError
from yieldledger.storage.stores import open_store


@pytest.fixture
def statistics(sign_in, tmp_path):
    sign_in("statistics")
    return yieldledger.init("statistics", tmp_path / "statistics", store=STORE)


def test_a_reader_needs_only_to_get_the_objects_of_its_dataset(statistics, sign_in, tmp_path):
    research = yieldledger.init("research", tmp_path / "research", join=tmp_path / "statistics")
    yieldledger.add_member(research.home / "authority-certificate.pem", workspace=statistics)
    for name in ("shared", "kept"):
        yieldledger.certify(yields(), name, workspace=statistics)
    yieldledger.share("shared", "research", workspace=statistics)
    sign_in("research")
    assert yieldledger.fetch("statistics/shared", workspace=research).records == 9
    with pytest.raises(DatasetKeyError, match="doesn't share it"):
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


def test_a_send_from_a_snapshot_notices_an_object_altered_on_the_server(statistics, endpoint):
    def send(day):
        rain = pl.DataFrame({"zone": "Kolda", "date": f"2021-06-{day:02}", "rain_mm": 1.5})
        yieldledger.certify(rain, "daily", workspace=statistics)

    send(1)
    path = owner(endpoint).find(f"{STORE}/statistics/datasets/daily/objects")[0]
    for day in range(2, 11):
        send(day)
    assert list(statistics.home.glob("snapshots/*"))
    owner(endpoint).pipe_file(path, owner(endpoint).cat_file(path)[::-1])
    with pytest.raises(VerificationError, match="version 1"):
        send(11)


def test_a_store_that_refuses_a_write_leaves_the_ledger_as_it_was(statistics, sign_in):
    sign_in("research")
    statistics.close()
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

    def do_PUT(self):
        """Agree to anything, as a network's sign-in page does."""
        self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("act", "code"),
    [
        (lambda store: store.get("clock"), "store-clock"),
        (lambda store: store.get("cut"), "store-unusable"),
        (lambda store: store.put("lost", b"values"), "store-not-s3"),
    ],
)
def test_a_wrong_clock_a_cut_download_and_a_portal_are_out_of_reach(monkeypatch, act, code):
    with ThreadingHTTPServer(("127.0.0.1", 0), Faulty) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        monkeypatch.setattr(S3FileSystem, "retries", 2)
        try:
            with pytest.raises(UnreachableError) as caught:
                act(open_store(STORE))
        finally:
            server.shutdown()
    assert caught.value.problem.code == code


def test_a_console_s_folder_marker_is_not_a_key(statistics, endpoint):
    marker = "ledger/statistics/datasets/marked/keys/"
    owner(endpoint).call_s3("put_object", Bucket="crops", Key=marker)
    yieldledger.certify(yields(), "marked", workspace=statistics)
    assert yieldledger.fetch("marked", workspace=statistics).records == 9


def test_a_backup_holds_the_organisation_s_objects(sign_in, endpoint, tmp_path):
    sign_in("statistics")
    lost = yieldledger.init("statistics", tmp_path / "lost", store=f"{STORE}/lost")
    yieldledger.certify(yields(), "millet", workspace=lost)
    yieldledger.backup(tmp_path / "a.backup", encrypt=False, workspace=lost)
    owner(endpoint).rm(f"{STORE}/lost", recursive=True)

    found = yieldledger.Workspace(yieldledger.restore(tmp_path / "a.backup", tmp_path / "new").home)
    yieldledger.add_store("statistics", str(found.home / "store"), workspace=found)
    assert yieldledger.verify(yields(), "millet", workspace=found)
