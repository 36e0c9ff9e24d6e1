"""`trace`, `impact` and `publish`."""

import json

import polars as pl
import pytest

from tests.client.support import IN_KILOGRAMS, cheat, exported, log_run, restate
from tests.support import invoke, let_read, run, yields
from yieldledger import (
    InputError,
    ReadOptions,
    answer,
    certify,
    dispute,
    impact,
    log_reports,
    official_forecasts,
    out_of_date,
    publish,
    scope_of,
    trace,
    withdraw,
)
from yieldledger.records.description import Origin
from yieldledger.runs import artifacts as runs
from yieldledger_chaincode.messages import RecordName, Target

MILLET = "statistics/millet"


def cell(year, **values):
    return pl.DataFrame({"zone": "Kolda", "year": year} | values)


def revised(traced):
    return {
        read.by: [(r.zone, r.year, r.used) for r in read.revised]
        for read in traced.datasets[0].reads
    }


def ids(listed):
    return [getattr(each, "signed", each).id for each in listed]


def test_a_report_leads_to_its_signers_with_or_without_a_workspace(members, name, tmp_path):
    statistics, research = members["statistics"], members["research"]
    receipt = certify(yields(), name, workspace=statistics).datasets[0].receipt
    let_read(name, statistics)
    logged = log_run(research, name, tmp_path)
    publish(logged.forecast_file, workspace=research)
    doubt = dispute(name, "Kolda", 2002, "Too low", workspace=research).dispute
    answer(doubt.id, "A slip", accept=True, workspace=statistics)
    certify(cell(2002, yield_t_ha=0.9), name, reason="A slip", workspace=statistics)
    harvest = certify(cell(2004, yield_t_ha=0.8), name, workspace=statistics).datasets[0].receipt

    here = trace(logged.report_file, workspace=members["auditor"])
    away = trace(logged.report_file, **exported(members["auditor"], tmp_path))
    for traced in (here, away):
        assert (traced.ok, traced.pinning, traced.out_of_date) == (True, "pinned", True)
        forecast, [dataset] = traced.forecast, traced.datasets
        assert ids([forecast, traced.model]) == [logged.forecast.id, logged.model.id]
        assert (forecast.standing, forecast.harvest.order) == ("official", "before")
        assert forecast.harvest.batch.id == harvest.batch
        assert dataset.batches[0].signed.signature == receipt.signature
        assert [(d.id, d.answers[0].outcome) for d in dataset.disputes] == [(doubt.id, "accepted")]
    [change] = here.datasets[0].reads[0].revised[0].changes
    assert (change.zone, change.before, change.after) == ("Kolda", 0.66725, 0.9)
    assert here.datasets[0].batches[1].reason == "A slip"
    assert away.datasets[0].reads[0].revised[0].changes is None
    assert (here.datasets[0].values_checked, away.datasets[0].values_checked) == (True, False)


def test_any_name_for_an_entry_finds_it(consortium, logged, tmp_path):
    offline, model, forecast = (
        exported(consortium["auditor"], tmp_path),
        logged.model,
        logged.forecast,
    )
    batch = model.body.inputs[0].batch
    for entry, names in {
        model.id: ["millet", "research/millet", model.id[:8], model.body.hash, model.id.upper()],
        forecast.id: [logged.forecast_file, str(logged.forecast_file), forecast.body.hash[:12]],
        batch: [batch[:12]],
    }.items():
        assert {trace(what, **offline).entry.id for what in names} == {entry}
    doubt = dispute(MILLET, "Kolda", 2002, "Too low", workspace=consortium["weather"]).dispute
    assert trace(doubt.id, workspace=consortium["auditor"]).datasets[0].reads[0].records == 1
    for unknown in ("maize", "f" * 64, "x" * 5000, ""):
        with pytest.raises(InputError, match="not a file, nor an id"):
            trace(unknown, **offline)
    with pytest.raises(InputError, match="--audit FILE"):
        trace("millet")


def test_a_run_and_a_trace_never_take_one_name_for_two_models(consortium, logged):
    research, weather, first = consortium["research"], consortium["weather"], logged.model

    def log_as(workspace, name):
        says = {"target": first.body.target, "inputs": first.body.inputs, "through": 2003}
        blank = {"settings": {}, "libraries": {}, "scores": {}, "seed": 0}
        return runs.log_model(workspace, name, {"name": name.encode()}, **says, **blank).entry

    finders = (
        lambda name: runs.load_model(research, name).entry.id,
        lambda name: trace(name, workspace=research).entry.id,
    )
    log_as(research, first.id)
    log_as(weather, first.id[:12])
    twin = log_as(research, first.id[:8])
    for find in finders:
        assert {find(name) for name in (first.id, first.id[:12], first.body.hash)} == {first.id}
        assert find(twin.subject) == twin.id
        with pytest.raises(InputError, match="both a model's name and the start of an id"):
            find(first.id[:8])
    with pytest.raises(InputError, match=r"(?s)No model millet .*It has: research/millet"):
        runs.load_model(weather, "millet")


@pytest.fixture
def in_season(consortium, tmp_path):
    """A forecast for 2004, from May to 15 August, logged when all of 2004 was already certified."""
    rain = {f"rain_mm_m{month:02}": 50.0 for month in (4, 7, 9)}
    for year in (2002, 2003, 2004, 2005):
        sent = cell(year, yield_t_ha=0.5, price=100.0, **rain)
        certify(sent, MILLET, workspace=consortium["statistics"])
    let_read(MILLET, consortium["statistics"])
    return log_run(
        consortium["research"],
        MILLET,
        tmp_path,
        until="08-15",
        months=[5, 6, 7, 8],
        unused=[Target(MILLET, "price")],
        exclusions=[RecordName(MILLET, "kolda", 2002)],
    )


@pytest.mark.parametrize(
    ("year", "column", "by_model", "by_forecast"),
    [
        (2003, "yield_t_ha", True, True),
        (2003, "rain_mm_m07", True, True),
        (2004, "rain_mm_m07", False, True),
        (2004, "yield_t_ha", False, False),
        (2005, "rain_mm_m07", False, False),
        (2003, "rain_mm_m04", False, False),
        (2003, "rain_mm_m09", False, False),
        (2003, "price", False, False),
        (2002, "yield_t_ha", False, False),
    ],
)
def test_only_a_used_cell_puts_a_forecast_out_of_date(
    consortium, in_season, year, column, by_model, by_forecast
):
    certify(cell(year, **{column: 0.75}), MILLET, reason="Slip", workspace=consortium["statistics"])
    traced = trace(in_season.forecast_file, workspace=consortium["auditor"])
    expected = {"model": [("Kolda", year, by_model)], "forecast": [("Kolda", year, by_forecast)]}
    assert (revised(traced), traced.out_of_date) == (expected, by_forecast)
    assert any(
        "excludes certified records from training: kolda 2002" in c.text for c in traced.cautions
    )


def test_new_cells_and_undone_corrections_change_nothing(consortium, logged, tmp_path):
    statistics, auditor = consortium["statistics"], consortium["auditor"]
    certify(cell(2002, rain_mm_m08=90.0), MILLET, workspace=statistics)
    away = trace(logged.forecast_file, **exported(auditor, tmp_path))
    assert (away.out_of_date, away.datasets[0].reads[0].extended) == (False, 1)
    assert any("later extensions" in gap.text for gap in away.not_established)

    certify(cell(2002, rain_mm_m08=95.0), MILLET, reason="A slip", workspace=statistics)
    for frame in (cell(2001, yield_t_ha=0.9), yields()):
        certify(frame, MILLET, reason="There and back", workspace=statistics)
    assert not trace(logged.forecast_file, workspace=auditor).out_of_date
    assert trace(logged.forecast_file, **exported(auditor, tmp_path)).out_of_date

    withdraw(MILLET, "Forms lost", zones=["Louga"], years=[2003], workspace=statistics)
    assert ("Louga", 2003, True) in revised(trace("millet", workspace=auditor))["model"]


def test_a_change_passed_off_as_an_extension_fails_the_trace(consortium, logged):
    cheat(consortium["statistics"], "extend", 9.0, 9.0)
    [problem] = trace(logged.forecast_file, workspace=consortium["auditor"]).problems
    assert "claims only to add cells: Kolda 2001" in problem.text


def test_a_member_who_sees_only_seals_is_told_so_and_nothing_fails(consortium, logged):
    traced = trace(logged.forecast_file, workspace=consortium["weather"])
    assert (traced.ok, traced.datasets[0].values_checked) == (True, False)
    assert any(f"store holds {MILLET}" in gap.text for gap in traced.not_established)


def test_this_year_s_rain_is_not_taken_for_its_harvest(consortium, tmp_path):
    statistics, research = consortium["statistics"], consortium["research"]

    def orders(logged):
        ways = [{"workspace": research}, exported(research, tmp_path)]
        return [trace(logged.forecast_file, **way).forecast.harvest.order for way in ways]

    certify(yields(), MILLET, workspace=statistics)
    let_read(MILLET, statistics)
    early = log_run(research, MILLET, tmp_path)
    assert orders(early) == ["pending", "pending"]
    certify(cell(2004, rain_mm_m07=80.0), MILLET, workspace=statistics)
    in_time = log_run(research, MILLET, tmp_path)
    assert orders(in_time) == ["pending", "pending"]
    certify(cell(2004, yield_t_ha=0.8), MILLET, workspace=statistics)
    late = log_run(research, MILLET, tmp_path)
    assert [orders(each) for each in (early, in_time, late)] == [
        ["before", "before"],
        ["before", "before"],
        ["after", "unknown"],
    ]
    publish(in_time.forecast_file, workspace=research)
    assert "but published after" in trace(in_time.forecast.id, workspace=research).cautions[0].text


def test_publishing_names_what_it_supersedes(members, name, tmp_path):
    research = members["research"]
    certify(yields(), name, workspace=members["statistics"])
    let_read(name, members["statistics"], "research")
    first, second, june = (
        log_run(research, name, tmp_path, until=u) for u in (None, None, "06-30")
    )
    published = publish(first.forecast_file, workspace=research)
    assert (published.forecast, published.supersedes) == (first.forecast.id, None)
    assert publish(first.forecast.id[:12], workspace=research) == published
    assert publish(second.report_file, workspace=research).supersedes == first.forecast.id
    assert publish(june.forecast_file, workspace=research).supersedes is None

    traced = trace(first.forecast_file, workspace=members["auditor"]).forecast
    assert (traced.standing, traced.official) == ("superseded", second.forecast.id)
    assert [(o.signed.id, o.standing) for o in traced.others if o.target.dataset == name] == [
        (second.forecast.id, "official"),
        (june.forecast.id, "official"),
    ]
    assert publish(first.forecast_file, workspace=research).supersedes == second.forecast.id
    with pytest.raises(InputError, match="Only research publishes"):
        publish(first.forecast_file, workspace=members["weather"])
    with pytest.raises(InputError, match="isn't a forecast"):
        publish(first.model.id, workspace=research)


def test_impact_finds_the_runs_that_read_a_record_or_a_batch(members, name, tmp_path):
    statistics, research = members["statistics"], members["research"]
    first = certify(yields(), name, workspace=statistics).datasets[0].receipt
    let_read(name, statistics, "research")
    whole = log_run(research, name, tmp_path)
    second = certify(cell(2000, yield_t_ha=0.2), name, workspace=statistics).datasets[0].receipt
    recent = log_run(research, name, tmp_path, scope=scope_of(first_year=2002))
    newest = log_run(research, name, tmp_path)

    for way in ({"workspace": members["auditor"]}, exported(members["auditor"], tmp_path)):
        for found, expected in [
            (impact(dataset=name, zone="KOLDA", year=2001, **way), [whole, newest]),
            (impact(dataset=name, year=2000, **way), [newest]),
            (impact(first.batch[:12], **way), [whole, recent, newest]),
            (impact(second.batch, **way), [newest]),
        ]:
            assert ids(found.models) == [each.model.id for each in expected]
            assert ids(found.forecasts) == [each.forecast.id for each in expected]
            assert len(found.reports) == len(expected)


def test_impact_follows_a_key_by_its_hash_or_certificate(consortium, logged):
    auditor = consortium["auditor"]
    by_owner = impact(consortium["statistics"].identity_file, workspace=auditor)
    by_analyst = impact(logged.model.signing_key[:12], workspace=auditor)
    assert {entry.kind for entry in by_owner.signed} == {"version", "announcement", "grant"}
    assert [entry.kind for entry in by_analyst.signed] == ["model", "forecast", "report"]
    assert ids(by_owner.forecasts) == ids(by_analyst.forecasts) == [logged.forecast.id]
    for arguments, message in [
        ({}, "Name a batch"),
        ({"batch_or_key": "f" * 64}, "no key that has signed"),
        ({"dataset": "statistics/maize"}, f"It has: {MILLET}"),
        ({"dataset": MILLET, "zone": "Matam"}, "no record for Matam"),
    ]:
        with pytest.raises(InputError, match=message):
            impact(**arguments, workspace=auditor)


def test_one_file_may_report_several_forecasts(consortium, logged, tmp_path):
    statistics, research = consortium["statistics"], consortium["research"]
    certify(yields(), "maize", workspace=statistics)
    let_read("maize", statistics)
    maize = log_run(research, "statistics/maize", tmp_path)
    forecasts, bulletin = [logged.forecast, maize.forecast], tmp_path / "bulletin.html"
    bulletin.write_bytes(logged.report_file.read_bytes() + maize.report_file.read_bytes())
    log_reports(research, forecasts[:1], [bulletin.read_bytes()])
    assert [p.code for p in trace(bulletin, workspace=research).problems] == ["report-misfiled"]

    assert len(log_reports(research, forecasts, [bulletin.read_bytes(), b"zone,year"])) == 4
    published = publish(bulletin, workspace=research)
    assert [each.forecast for each in (published, *published.also)] == ids(forecasts)
    official = official_forecasts(research, maize.model.body.target, 2004)
    assert official == [(maize.forecast, maize.model)]
    assert trace(bulletin, workspace=research).established

    certify(cell(2002, yield_t_ha=0.9), "maize", reason="A slip", workspace=statistics)
    traced = trace(bulletin, workspace=research)
    assert (traced.ok, traced.out_of_date, traced.established) == (True, True, False)
    assert "Kolda 2002 was corrected" in invoke("research", "trace", bulletin, code=4).stdout
    assert out_of_date(research, logged.model) == []
    [problem] = out_of_date(research, maize.model)
    assert problem.text.endswith("since: Kolda 2002.")


def test_impact_finds_the_runs_that_read_a_description(consortium, logged, tmp_path):
    statistics = consortium["statistics"]
    restate(statistics, MILLET, description=IN_KILOGRAMS)
    later = log_run(consortium["research"], MILLET, tmp_path)
    batch = later.model.body.inputs[0].batch
    assert ids(impact(batch, workspace=statistics).models) == [later.model.id]


def test_a_forecast_made_outside_is_not_traced_to_the_yields_that_score_it(consortium, tmp_path):
    statistics, research = consortium["statistics"], consortium["research"]
    certify(yields(), MILLET, workspace=statistics)
    let_read(MILLET, statistics)
    file = log_run(research, MILLET, tmp_path, settings={"forecaster": "outside"}).forecast_file
    certify(cell(2002, yield_t_ha=0.9), MILLET, reason="A slip", workspace=statistics)
    traced = trace(file, workspace=research)
    assert (traced.outside, traced.datasets, traced.out_of_date) == (True, [], False)
    assert "MADE OUTSIDE" in invoke("research", "trace", file).stdout
    assert impact(dataset=MILLET, workspace=research).forecasts == []


def test_fetched_data_is_traced_to_its_producer(consortium):
    origin = Origin(
        "A synthetic agency", "https://example.org/a.csv", "CC0", "2024-05-01", "0" * 64
    )
    options, statistics = ReadOptions(origins=(origin,)), consortium["statistics"]
    batch = (
        certify(yields(), MILLET, options=options, workspace=statistics).datasets[0].receipt.batch
    )
    assert trace(batch, workspace=statistics).datasets[0].origins == [origin]
    assert 'fetched it from "A synthetic agency"' in invoke("statistics", "trace", batch).stdout


def test_the_commands(consortium, logged, tmp_path):
    done = run("research", "publish", logged.forecast_file, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "is official for 2004" in done.stdout
    assert ("typer" in done.stderr, "polars" in done.stderr) == (True, False)
    certify(cell(2002, yield_t_ha=0.9), MILLET, reason="Slip", workspace=consortium["statistics"])
    text = invoke("auditor", "trace", logged.report_file, code=4).stdout
    assert "OUT OF DATE" in text
    assert "Kolda 2002 was corrected in version 2: yield_t_ha: 0.66725 -> 0.9" in text
    assert "1 model and 1 forecast" in invoke("auditor", "impact", "--dataset", MILLET).stdout

    file = exported(consortium["auditor"], tmp_path)["audit"]
    text = invoke(".", "trace", logged.report_file, "--audit", file, code=4).stdout
    assert "no checkpoint was given" in text.splitlines()[0]
    logged.report_file.write_text(logged.report_file.read_text().replace("poor", "good"))
    result = invoke(".", "trace", logged.report_file, "--audit", file, "--json", code=1).stdout
    assert (json.loads(result)["ok"], json.loads(result)["pinning"]) == (False, "unpinned")
