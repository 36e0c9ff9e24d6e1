"""Each user's whole job in a real browser, on both ledgers."""

import secrets
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys

import yieldledger
from tests.web.support import MILLET, serving, versions
from yieldledger_ml.outlooks.demo import synthetic_crops

DROP = """
const data = new DataTransfer();
data.items.add(new File([arguments[1] ?? new Uint8Array(arguments[2])], arguments[0]));
document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: data, bubbles: true}));
"""


@pytest.fixture
def name():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def owner(members, person):
    with serving(members["statistics"].home.parent) as server:
        person.open(f"{server.address}?lang=en")
        yield members["statistics"]


def start(person, file, name):
    person.click("Datasets")
    person.drop(file)
    person.fill(dataset=name)
    person.click("Continue")


def test_an_officer_certifies_a_real_export_and_its_next_dekad(
    person,
    owner,
    members,
    name,
    shared_data,
    tmp_path,
):
    real = shared_data / "raw/wfp_hdx/btn-rainfall-adm2-5ytd.csv"
    header, tags, *rows = real.read_text().splitlines(keepends=True)
    last = max(row[:10] for row in rows)
    earlier = tmp_path / "earlier.csv"
    earlier.write_text("".join([header, tags, *(row for row in rows if row[:10] != last)]))
    start(person, earlier, name)
    person.click("Sign for")
    person.click("Choose who may read")
    with person.leaving():
        person.find("form:has([value=research]) [value=read]").click()

    person.click("Datasets")
    with person.leaving():
        person.browser.execute_script(DROP, "dekad.csv", "".join([header, tags, *rows]))
    person.clicks = 0
    person.click(name)
    person.click("Sign for")
    assert ("version 2" in person.text, person.clicks) == (True, 2)

    research = members["research"]
    table = yieldledger.fetch(f"statistics/{name}", workspace=research).table
    assert len(table.frame) == len(rows)
    zone, year = table.frame.select("zone", "year").row(0)
    yieldledger.dispute(f"statistics/{name}", zone, year, "Too wet", workspace=research)
    person.click("Datasets")
    person.click(f"{name}, ")
    person.fill(reason="The gauge agrees")
    person.click("Stand by")
    assert "Rejected" in person.text


@pytest.mark.parametrize(
    ("file", "button", "cell"),
    [
        ("season-as-month.csv", "second", ("alder", 2006, "", 1.2)),
        ("geo-as-zone.csv", "Continue", ("alder", 2020, "07-11", 0.41)),
    ],
)
def test_an_officer_settles_an_ambiguous_file(person, owner, name, shared_data, file, button, cell):
    start(person, shared_data.parent / "cases" / file, name)
    if button == "Continue":
        person.fill(typed="Alder")
    person.click(button)
    person.click("Sign for")
    assert cell in yieldledger.fetch(name, workspace=owner).table.frame.rows()


def test_a_double_click_a_reload_and_the_back_button_sign_once(person, owner, name):
    browser = person.browser
    with person.leaving():
        browser.execute_script(DROP, "millet.csv", MILLET)
    person.fill(dataset=name)
    with person.leaving():
        ActionChains(browser).send_keys(Keys.ENTER).perform()
    with person.leaving():
        ActionChains(browser).double_click(person.find("#sign button")).perform()
    receipt = person.find("code").text
    for move in (browser.refresh, browser.back, browser.forward):
        move()
        person.settle()
    assert person.find("code").text == receipt
    assert versions(owner, name) == 1


def test_an_analyst_publishes_and_an_auditor_checks(person, owner, members, name):
    frame = synthetic_crops()["millet"].select("zone", "year", "yield_t_ha", "rain_mm_m08")
    frame = frame.filter((frame["year"] > 2012) & (frame["zone"] < "L"))
    yieldledger.certify(frame, name, public=True, workspace=owner)
    person.click("Outlooks")
    person.click("New recipe")
    person.fill(title=name, crop=name, target=f"statistics/{name}, yield")
    person.click("Save")
    recipe = owner.home.parent / f"{name.replace('-', '_')}.toml"
    recipe.write_text(recipe.read_text().replace("target =", 'forecaster = "last5"\ntarget ='))
    person.fill(year=2024)
    person.click("Run the outlook")
    person.browser.switch_to.frame(person.find("iframe"))
    assert person.find(".title").text == name
    person.browser.switch_to.default_content()
    person.click("Publish")
    bulletin = owner.home.parent / "outlooks" / Path(person.path).name / "bulletin.html"

    auditor = members["auditor"].home.parent
    with serving(auditor) as server:
        person.open(f"{server.address}check")
        person.fill(file=bulletin)
        with person.leaving():
            person.find("main button").click()
        assert person.find("h1").text == "Genuine, and it still stands"
    with serving(auditor, public=True) as server:
        person.open(server.address)
        person.drop(bulletin)
        assert person.find("h1").text == "Genuine, and it still stands"


def test_a_large_upload_shows_progress_and_one_past_the_limit_is_never_sent(person, workspace):
    watch = """
    const bar = document.querySelector("progress");
    new MutationObserver(() => bar.hidden || (sessionStorage.sent = bar.value))
        .observe(bar, {attributes: true});
    """
    with serving(workspace.home.parent) as server:
        person.open(f"{server.address}?lang=en")
        person.browser.execute_script(DROP, "huge.csv", None, 251_000_000)
        assert "The limit is 250 MB" in person.text
        with person.leaving():
            person.browser.execute_script(watch + DROP, "large.csv", None, 50_000_000)
        assert person.browser.execute_script("return sessionStorage.sent") == "1"
