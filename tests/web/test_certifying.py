"""The officer's job, and that nothing is signed twice or unseen."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import yieldledger
from tests.support import embedded_consortium
from tests.web.support import MILLET, ORIGIN, TOKEN, Page, app_of, versions
from yieldledger_web.app import private_app

SCRIPT = "<script>alert(1)</script>"
PASSPHRASE = "four unrelated words here"


def one(value, zone="Kolda", year=2015):
    return f"zone,year,yield_t_ha\n{zone},{year},{value}\n"


def certified(workspace, zone="kolda", year=2015):
    frame = yieldledger.fetch("millet", workspace=workspace).table.frame
    return frame.filter(zone=zone, year=year)["yield_t_ha"].item()


def first_run(folder):
    return Page.of(private_app(folder, [ORIGIN], TOKEN), f"{ORIGIN}/{TOKEN}/")


def test_from_an_empty_folder_to_a_receipt_a_backup_and_a_restored_workspace(tmp_path):
    set_up = first_run(tmp_path / "new")
    assert set_up.send("form", org="no good").status == 422
    home = set_up.send("form", org="dapsa")
    receipt = home.preview(MILLET, "Mil d'été").send("#sign").follow("Download the receipt")
    kept = tmp_path / "new/.yieldledger/receipts/mil_d_ete.1.json"
    assert json.loads(receipt.response.data) == json.loads(kept.read_bytes())

    form = home.follow("Backup")
    assert "differ" in form.send("#backup", passphrase=PASSPHRASE, again="x").text
    backup = form.send("#backup", passphrase=PASSPHRASE, again=PASSPHRASE).follow("Download")
    again, file = first_run(tmp_path / "other"), ("a.backup", backup.response.data)
    assert again.send("form.upload", file=file, passphrase="wrong").status == 422
    restored = again.send("form.upload", file=file, passphrase=PASSPHRASE)
    assert "30 records match" in restored.follow("mil_d_ete").text


def test_a_newcomer_joins_and_the_founder_admits_it(home, tmp_path_factory, tmp_path):
    set_up = first_run(tmp_path_factory.mktemp("newcomer"))
    waiting = set_up.send("form", org="anacim", join=f'"{tmp_path}"')
    assert not waiting.html.select("form.upload")
    certificate = waiting.follow("certificate").response.data
    assert "anacim may sign" in home.follow("Backup").drop(certificate, "anacim.pem").text
    assert waiting.reload().preview(MILLET).send("#sign").title == "Your figures are certified"


@pytest.mark.parametrize(
    ("path", "status"), [("a\0b", 400), ("a" * 5000, 422)], ids=["nul", "long"]
)
def test_an_impossible_path_is_refused(tmp_path, path, status):
    assert first_run(tmp_path).send("form", org="dapsa", join=path).status == status


def test_a_slip_is_marked_in_its_cell_with_the_old_value_beside_it(home, workspace):
    home.preview(MILLET).send("#sign")
    before = certified(workspace)
    preview = home.preview(MILLET.replace(f"Kolda,2015,{before}", "Kolda,2015,7.67"))
    assert preview.texts("td.slip") == [f"before: {before} after: 7.67 !"]
    refused = preview.send("#sign", reason=" ")
    assert refused.texts("[role=alert]")
    assert versions(workspace, "millet") == 1
    history = refused.send("#sign", reason="Recounted").follow("See the dataset").follow("History")
    assert "Recounted" in history.text
    assert history.texts("ins") == ["after: 7.67"]


def test_a_slip_deep_in_a_long_file_is_on_the_first_page(home):
    rows = (
        f"Zone {z},{y},{1 + (y * z) % 7 / 20}\n" for z in range(1, 30) for y in range(2001, 2011)
    )
    preview = home.preview("zone,year,yield_t_ha\n" + "".join(rows) + "Zone 9,2011,-4\n")
    assert preview.texts("tbody tr")[0] == "Zone 9 2011 -4 !"
    assert "Page 2 of 8" in preview.follow("Next").text


def test_each_ambiguity_is_settled_by_a_choice(home, workspace):
    question = home.preview("date;pluie (mm)\n01/02/2020;4,5\n03/02/2020;1,5\n", "rain")
    for _ in range(2):
        assert "--" not in question.text
        is_typed = question.html.select(".choices [name=typed]")
        question = (
            question.choose("place", typed="Bambey")
            if is_typed
            else question.choose("1 February 2020")
        )
    question.send("#sign")
    table = yieldledger.fetch("rain", workspace=workspace).table
    assert sorted(table.frame.rows()) == [
        ("bambey", 2020, "02-01", 4.5),
        ("bambey", 2020, "02-03", 1.5),
    ]


def test_a_typed_year_must_have_four_digits(home):
    question = home.preview("zone,yield_t_ha\nKolda,1\n")
    for typed in ("24", "9" * 5000):
        assert question.choose("year", typed=typed).status == 422
    assert question.choose("year", typed="2024").texts("tbody td")[0] == "2024"


def test_options_make_another_draft_and_leave_the_first_as_it_was_shown(home, workspace):
    first = home.preview("zone,year,rain,note\nKolda,2020,500,1\n", "rain")
    second = first.send("#options", ignore="note", synthetic="on", **{"unit:rain": "mm"})
    assert second.texts("thead th")[2:] == ["rain mm"]
    assert second.send("#options", year="soon").status == 422
    first.send("#sign")
    description = yieldledger.fetch("rain", workspace=workspace).table.description
    assert (set(description.attributes), description.synthetic) == ({"rain", "note"}, False)


def test_clicks_at_once_a_reload_and_going_back_sign_once(home, workspace):
    preview = home.preview(MILLET)
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: preview.send("#sign"), range(4)))
    pages += [pages[0].reload(), preview.reload(), preview.send("#sign")]
    assert len({page.texts("code")[0] for page in pages}) == 1
    assert versions(workspace, "millet") == 1
    assert home.preview(MILLET).title == "Nothing new"


def test_a_tab_that_another_has_overtaken_signs_nothing_until_it_is_read_again(home, workspace):
    home.preview(MILLET).send("#sign")
    left, right = home.preview(one(0.8)), home.preview(one(0.9))
    left.send("#sign", reason="Left")
    overtaken = right.send("#sign", reason="Right")
    assert not overtaken.html.select("#sign")
    assert (versions(workspace, "millet"), certified(workspace)) == (2, 0.8)
    fresh = overtaken.send("form.signing")
    assert fresh.texts("del") == ["before: 0.8"]
    fresh.send("#sign", reason="Right")
    assert left.send("#sign", reason="Left again").texts("h2") == ["statistics/millet, version 2"]
    assert (versions(workspace, "millet"), certified(workspace)) == (3, 0.9)


def test_a_page_from_before_a_restart_signs_nothing(home, workspace):
    preview = home.preview(MILLET)
    preview.client = app_of(workspace).client
    assert preview.send("#sign").status == 410
    assert versions(workspace, "millet") == 0


@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02", b"PK\x03\x04 broken", b"a,b\n"])
def test_a_bad_file_gets_its_cause_and_another_drop_zone(home, content):
    page = home.preview(content)
    assert page.title == "This file can't be certified as it is"
    assert "figures.csv" in page.texts("[role=alert]")[0]
    assert page.drop(MILLET).title == "Check before you sign"


def test_sharing_and_disputes_between_two_members_keep_their_text_as_text(tmp_path):
    members = embedded_consortium(tmp_path)
    owner, reader = app_of(members["statistics"]), app_of(members["research"])
    preview = owner.preview(MILLET.replace("Louga", SCRIPT), name=f"{SCRIPT[:8]}.csv")
    readers = preview.send("#sign").follow("who may read")
    theirs = reader.reload().follow("statistics/millet")
    assert "hasn't let you read" in theirs.text
    form = "form:has([value=research])"
    readers.send(form, access="read")
    figures = theirs.reload()
    assert SCRIPT in figures.texts("tbody th")

    figures.follow("Disputes").send("main form", zone=SCRIPT, year="2015", reason=SCRIPT)
    waiting = owner.reload()
    dispute = waiting.follow(SCRIPT)
    for outcome in ("rejected", "rejected", "accepted"):  # The last comes from an old tab.
        answered = dispute.send("main form", outcome=outcome, reason=SCRIPT)
    assert answered.texts("q") == [SCRIPT, SCRIPT]
    assert "awaits" not in owner.reload().text
    for page in (preview, figures, waiting, answered, figures.go(f"?zone={SCRIPT}&year=x&page=-1")):
        assert page.status == 200
        assert not page.html.select("body script")

    readers.send(form, access="none")
    assert yieldledger.who_may_read("millet", workspace=members["statistics"]).grants == []


def test_the_language_follows_the_browser_until_one_is_chosen(home):
    asked = home.client.get(home.url, headers={"Accept-Language": "fr-SN,fr;q=0.9"})
    assert "Certifiez vos chiffres" in asked.text
    preview = home.follow("Français").preview(one(1234.5678))
    assert preview.texts("td.number") == ["1 234,5678 !"]


@pytest.mark.parametrize("language", ["en", "fr"])
def test_the_questions_of_a_pivot_table_are_answered_by_choices(home, workspace, language):
    table = "zone,date,production_t,flag\nA,2019-11-20,100,A\n,2020-11-25,120,A\n,2021-11-25,9,F\n"
    page = home.go(f"?lang={language}").preview(table)
    for _ in range(3):
        assert "--" not in page.text
        page = page.send(".choices form:nth-of-type(1)")
    page.send("#sign")
    frame = yieldledger.fetch("millet", workspace=workspace).table.frame
    assert frame.drop_nulls("production_t").select("year", "period", "production_t").rows() == [
        (2019, "", 100),
        (2020, "", 120),
    ]


def test_the_guess_that_a_yield_is_yearly_can_be_undone(home, workspace):
    preview = home.preview("zone,year,month,yield_t_ha\nA,2019,6,1.5\nA,2019,7,1.5\n")
    preview.send("form:has([name=figures])", figures="dated").send("#sign")
    frame = yieldledger.fetch("millet", workspace=workspace).table.frame
    assert frame["period"].to_list() == ["06", "07"]
