"""What the server refuses, and what a killed one leaves."""

import http.client
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import requests

from tests.support import invoke
from tests.web.support import MILLET, ORIGIN, TOKEN, Page, serving, versions
from yieldledger import InputError
from yieldledger_web import app
from yieldledger_web.server import Server
from yieldledger_web.shortcut import launcher

FOREIGN = [
    {"Host": "example.org"},
    {"Host": "127.0.0.1:8001"},
    {"Origin": "http://example.org"},
    {"Origin": "http://127.0.0.1:8001"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
]


def test_no_route_answers_without_the_token_or_to_a_stranger(home, workspace):
    preview = home.preview(MILLET)
    rules = home.client.application.url_map.iter_rules()
    paths = [re.sub("<.*?>", "1", rule.rule) for rule in rules]
    paths.append(preview.html.select_one("#sign")["action"].removeprefix(f"/{TOKEN}"))
    attempts = [(prefix, {}) for prefix in ("", "/secre", "/secrets", "/é", f"/x/{TOKEN}")]
    attempts += [(f"/{TOKEN}", headers) for headers in FOREIGN]
    for path in paths:
        for prefix, headers in attempts:
            for method in ("GET", "POST"):
                answer = home.client.open(ORIGIN + prefix + path, method=method, headers=headers)
                assert answer.status_code == 403, (path, prefix, headers)
                assert TOKEN not in answer.text
    assert versions(workspace, "millet") == 0
    preview.send("#sign")
    assert versions(workspace, "millet") == 1


def test_every_answer_forbids_scripts_frames_and_caches(home):
    for page in (home, home.go("absent"), home.go("/")):
        headers = page.response.headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "same-origin")


def test_too_many_forms_are_refused_and_pages_still_answer(workspace, monkeypatch):
    monkeypatch.setitem(app._RATES, "POST", "3/minute")
    home = Page.of(app.private_app(workspace.home.parent, [ORIGIN], TOKEN), f"{ORIGIN}/{TOKEN}/")
    assert [home.drop(MILLET).status for _ in range(4)] == [200, 200, 200, 429]
    assert home.reload().status == 200


def test_an_upload_past_the_limit_is_refused_before_any_of_it_is_sent(tmp_path):
    with serving(tmp_path) as server:
        address = urlsplit(server.address)
        assert address.hostname == "127.0.0.1"
        connection = http.client.HTTPConnection(address.netloc, timeout=60)
        connection.request("POST", f"{address.path}certify", headers={"Content-Length": 10**9})
        assert connection.getresponse().status == 413
        with pytest.raises(InputError, match="Can't listen"):
            Server(tmp_path, address.port)


def test_a_server_killed_while_it_signs_leaves_one_version_at_most(workspace, home):
    command = [sys.executable, "-m", "yieldledger", "serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            sent = {"files": {"file": ("millet.csv", MILLET)}, "data": {"dataset": "millet"}}
            draft = requests.post(f"{address}certify", **sent).url
            while requests.get(draft).status_code == 202:
                pass
            assert requests.post(f"{draft}/sign", allow_redirects=False).status_code == 303
        finally:
            server.kill()
    again = home.preview(MILLET)
    if again.title != "Nothing new":
        again.send("#sign")
    assert versions(workspace, "millet") == 1


def test_the_app_and_the_scorecard_need_no_other_extra():
    script = "import sys, yieldledger_web.server, yieldledger_ml.scorecards; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "requests", "shapely", "tomlkit", "yieldledger.sources"}.isdisjoint(loaded)


def test_the_shortcut_names_this_python_and_the_workspace(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_desktop_path", lambda: tmp_path / "Bureau")
    invoke(tmp_path, "serve", "--shortcut")
    [file] = (tmp_path / "Bureau").iterdir()
    assert f"{sys.executable} -m yieldledger serve --open --folder {tmp_path}" in file.read_text()
    suffix, script = launcher([r"C:\Aïssatou & fils\python.exe", r"C:\100%"], "win32")
    assert (suffix, script.split("\r\n")[3]) == (
        ".cmd",
        r'"C:\Aïssatou & fils\python.exe" "C:\100%%"',
    )
