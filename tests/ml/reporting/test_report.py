import hashlib
import html
import json
import re
import shlex

import pytest

import yieldledger_ml
from tests.ml.in_process import printed_by
from tests.support import run
from yieldledger.errors import InputError
from yieldledger_chaincode.messages import Report


def test_a_run_ends_with_a_report_whose_hash_is_on_the_ledger(unskilled):
    report, forecast = unskilled.run.report, unskilled.run.forecast
    content = report.file.read_bytes()
    entry = unskilled.workspace.ledger.view().get(Report, report.id)
    assert report.file == forecast.file.with_name("report.html")
    assert entry.body == Report(forecast.id, hashlib.sha256(content).hexdigest())
    assert f'<meta name="yieldledger-forecast" content="{forecast.id}">'.encode() in content


def test_making_a_report_again_logs_nothing_new(unskilled, tmp_path):
    before = unskilled.workspace.ledger.view().checkpoint
    again = yieldledger_ml.report(
        "panel", 2023, tmp_path / "report.html", workspace=unskilled.workspace
    )
    assert (again.id, again.checkpoint) == (unskilled.en.id, str(before))


def test_the_commands_that_it_shows_check_it_and_catch_an_edit(unskilled):
    folder = unskilled.en.file.parent
    command = ("report", "--model", "panel", "--year", 2023, "--out", "my report.html", "--json")
    file = folder / json.loads(printed_by(*command, folder=folder))["file"]
    page = file.read_text("utf-8")
    shown = [shlex.split(html.unescape(line)) for line in re.findall("<pre>(.*)</pre>", page)]
    assert len(shown) == 4
    for _, *arguments in shown:
        run(folder, *arguments)
    file.write_text(page.replace("Nothing here is", "This is"), "utf-8")
    run(folder, *shown[-1][1:], code=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lang": "de"}, "no report in 'de'"),
        ({"geojson": "absent.json"}, "Can't read absent.json"),
        ({"out": "."}, "is a folder"),
    ],
)
def test_a_wrong_option_leaves_nothing_behind(unskilled, tmp_path, options, cause):
    workspace, out = unskilled.workspace, tmp_path / "report.html"
    before = workspace.ledger.view().checkpoint
    with pytest.raises(InputError, match=cause):
        yieldledger_ml.report(
            "panel", 2023, level=0.9, workspace=workspace, **{"out": out} | options
        )
    assert (workspace.ledger.view().checkpoint, out.exists()) == (before, False)
