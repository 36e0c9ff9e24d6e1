import hashlib
import html
import json
import re
import shlex

import pytest

import yieldledger
import yieldledger_ml
from tests.ml.panels import YIELD, at
from tests.ml.reporting.shapes import chessboard
from tests.support import invoke
from tests.synthetic import senegal
from yieldledger import InputError
from yieldledger_chaincode.messages import Report


def test_a_run_ends_with_a_report_whose_hash_is_on_the_ledger(unskilled):
    report, forecast = unskilled.run.report, unskilled.run.forecast
    content = report.file.read_bytes()
    entry = unskilled.workspace.ledger.view().get(Report, report.id)
    assert report.file == forecast.file.with_name("report.html")
    assert entry.body == Report(forecast.id, hashlib.sha256(content).hexdigest())
    assert f'<meta name="yieldledger-forecast" content="{forecast.id}">'.encode() in content


def test_making_a_report_again_under_any_name_logs_nothing_new(unskilled, tmp_path):
    workspace = unskilled.workspace
    before = workspace.ledger.view().checkpoint
    again = yieldledger_ml.report(
        "panel", 2023, tmp_path / "other.html", level=unskilled.level, workspace=workspace
    )
    assert (again.id, again.checkpoint) == (unskilled.run.report.id, str(before))


def test_the_commands_that_it_shows_check_it_and_catch_an_edit(unskilled):
    folder = unskilled.en.parent
    command = ("report", "--model", "panel", "--year", 2023, "--out", "mine.html", "--json")
    done = json.loads(invoke(folder, *command).stdout)
    page = (file := folder / done["file"]).read_text("utf-8")
    lines = (re.sub("<.*?>", "", line) for line in re.findall("<pre>(.*)</pre>", page))
    blanks = {"THIS_FILE": file, "CHECKPOINT": done["checkpoint"]}
    shown = [[blanks.get(one, one) for one in shlex.split(html.unescape(line))] for line in lines]
    assert len(shown) == 3
    for _, *arguments in shown:
        invoke(folder, *arguments)
    file.write_text(page.replace("Nothing here is", "This is"), "utf-8")
    invoke(folder, *shown[-1][1:], code=1)


def test_a_model_trained_before_a_correction_warns_first(workspace):
    frame = senegal(years=8)
    assert not yieldledger_ml.run(frame, "yield_t_ha", ".", forecaster="mean").report.out_of_date
    mended = frame.filter(at("Kolda", 2020)).select("zone", "year", YIELD + 0.2)
    yieldledger.certify(mended, "panel", reason="A sum was wrong")
    report = yieldledger_ml.report("panel", 2024, "late.html")
    lead = report.file.read_text("utf-8").partition('class="tiles')[0]
    assert "Out of date: figures that the model learnt from have been corrected" in lead
    assert yieldledger.trace(report.file).out_of_date


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"lang": "de"}, "no-report-in-language"),
        ({"geojson": "absent.json"}, "cannot-read"),
        ({"geojson": "france.json"}, "map-names-no-zone"),
        ({"out": "."}, "no-place-for-file"),
        ({"out": "france.json/report.html"}, "no-place-for-file"),
    ],
)
def test_a_wrong_option_leaves_nothing_behind(unskilled, tmp_path, monkeypatch, options, code):
    monkeypatch.chdir(tmp_path)
    chessboard(tmp_path / "france.json", ["Paris"])
    workspace, out = unskilled.workspace, tmp_path / "report.html"
    before = workspace.ledger.view().checkpoint
    with pytest.raises(InputError) as refusal:
        yieldledger_ml.report(
            "panel", 2023, level=0.9, workspace=workspace, **{"out": out} | options
        )
    assert refusal.value.problem.code == code
    assert (workspace.ledger.view().checkpoint, out.exists()) == (before, False)
