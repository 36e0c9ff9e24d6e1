"""A faulty reply certifies nothing, and its message names the cause."""

import os
import subprocess
import threading
import time

import polars as pl
import pytest

import yieldledger
from tests.sources import HARVESTSTAT, POWER, dekads, harvests, squares
from tests.support import PROGRAM
from yieldledger import InputError, UnreachableError, YieldLedgerError
from yieldledger.sources import download

RAIN = "/store/sen-rainfall-subnat-full.csv"
WHOLE = dekads("rfh").write_csv().encode()
CUT = WHOLE[: WHOLE.index(b"\n", len(WHOLE) // 2) + 1]
MAP = "/wmgeolab/raw/9ce/releaseData/SEN-ADM2.geojson"
ELSEWHERE = b"Location: latitude 9.35 longitude 2.61\r\n-END HEADER-\r\nYEAR,DOY\r\n"


def csv(rows):
    return rows.write_csv().encode()


def stored(workspace):
    return {file for file in workspace.home.rglob("*") if "journal" not in file.name}


@pytest.mark.parametrize(
    ("source", "path", "reply", "cause"),
    [
        ("wfp-rain", RAIN, lambda h: h.reply(CUT, Content_Length=len(WHOLE)), "cut short"),
        ("wfp-rain", RAIN, lambda h: h.reply(CUT, Content_Length=None), "cut short"),
        ("wfp-rain", RAIN, b"\n<!DOCTYPE html><p>Down for maintenance", "an HTML page"),
        ("wfp-rain", RAIN, b"", "is empty"),
        ("wfp-rain", RAIN, csv(dekads("rfh").clear()), "is empty"),
        ("wfp-rain", RAIN, csv(dekads("rfh", ["MZ01"])), '"MZ01", which is not in Senegal'),
        ("wfp-rain", RAIN, csv(dekads("vim")), "lacks rfh"),
        ("wfp-rain", RAIN, WHOLE.replace(b"2010-03-11", b"2010-13-11"), "can't be read"),
        ("wfp-rain", RAIN, lambda h: h.reply(b"x" * 99_999, Content_Length=10**9), "limit of 300"),
        ("wfp-rain", RAIN, lambda h: h.reply(b"", 503), r"busy .*HTTP 503"),
        ("wfp-rain", RAIN, lambda h: h.reply(b"", 429, Retry_After=3600), "wait 60 minutes"),
        ("wfp-rain", "/api/3/action/package_show?id=sen-rainfall-subnational", b"{}", "result"),
        ("power", POWER, lambda h: h.server.power(h, ["PRECTOTCORR"]), "lacks PRECTOTCORR"),
        ("power", POWER, lambda h: h.reply(b'{"messages": ["Bad dates"]}', 422), "Bad dates"),
        ("power", POWER, ELSEWHERE, "another place, at 9.35, 2.61"),
        ("boundaries", MAP, b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("boundaries", MAP, squares({"Gaza": (33, -23)}, "MOZ"), "another country"),
        (
            "harveststat",
            HARVESTSTAT.format("v1.2"),
            csv(harvests().with_columns(country_code=pl.lit("NA"))),
            "no row for Senegal",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "/" not in value else "",
)
def test_a_faulty_reply_certifies_nothing(pull, sources, workspace, source, path, reply, cause):
    before = yieldledger.status().checkpoint, stored(workspace)
    sources.files[path] = reply
    with pytest.raises(YieldLedgerError, match=cause):
        pull(source)
    assert (yieldledger.status().checkpoint, stored(workspace)) == before


def test_a_busy_source_is_asked_again_when_it_says(pull, sources, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    replies = [(WHOLE, 200), (CUT, 200), (b"", 429)]
    headers = {"Retry_After": 7, "Content_Length": len(WHOLE)}
    sources.files[RAIN] = lambda h: h.reply(*replies.pop(), **headers)
    assert pull("wfp-rain").datasets[0].preview.receipt
    assert pauses == [7, 0.002]


def test_a_silent_source_is_given_up(pull, sources, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", (5, 0.05))
    done = threading.Event()
    sources.files[RAIN] = lambda h: done.wait(20)
    with pytest.raises(UnreachableError, match="timed out"):
        pull("wfp-rain")
    done.set()


def test_a_pull_goes_through_the_proxy_that_the_environment_names(pull, sources, monkeypatch):
    monkeypatch.setenv("http_proxy", sources.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    pull("harveststat", crop="millet")
    assert sources.asked[0][0].startswith("http://")  # Only a proxy is sent the whole address.


def test_a_pull_of_power_that_failed_does_not_ask_again_for_what_it_got(pull, sources):
    sources.files[POWER] = lambda h: sources.power(h, ["T2M_MIN"] if "=16.1" in h.path else [])
    with pytest.raises(InputError, match="lacks T2M_MIN"):
        pull("power")
    sources.files[POWER] = sources.power
    sources.asked.clear()
    pull("power")
    assert ["=16.1" in path for path, _ in sources.asked if POWER in path] == [True]


def test_a_kill_in_mid_download_leaves_the_ledger_unchanged(pull, sources, workspace):
    before, halfway, done = yieldledger.status().checkpoint, threading.Event(), threading.Event()

    def hang(handler):
        handler.reply(CUT, Content_Length=len(WHOLE))
        halfway.set()
        done.wait(60)

    sources.files[RAIN] = hang
    command = ["pull", "wfp-rain", "--country", "SEN", "--dataset", "wfp-rain"]
    with subprocess.Popen([PROGRAM, *command, "--mirror", sources.url]) as process:
        assert halfway.wait(60)
        process.kill()
    done.set()
    assert yieldledger.status().checkpoint == before
    sources.files[RAIN] = WHOLE
    assert pull("wfp-rain").datasets[0].preview.new == 7 * 13


@pytest.mark.skipif(not os.environ.get("YIELDLEDGER_LIVE"), reason="it asks the real services")
def test_the_live_sources_give_a_small_country_what_an_outlook_needs(workspace):
    data = yieldledger.pull_country("LSO", ["maize"])
    assert len(data.predictors) == 3
    assert data.map.is_file()
