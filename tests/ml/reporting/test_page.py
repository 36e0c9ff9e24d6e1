"""The report as a reader meets it, in a real browser."""

import base64
import io
import json
import math
import re
from itertools import combinations

import pytest
from matplotlib.image import imread
from selenium.webdriver.common.by import By

import yieldledger_ml
from tests.ml.reporting.conftest import SCRIPT
from yieldledger_ml.reporting.language import Language

EVERY_REPORT = pytest.mark.parametrize(
    ("case", "lang"), [(case, lang) for case in ("skilled", "unskilled") for lang in ("en", "fr")]
)


@pytest.fixture
def visit(browser):
    def visit(report, width=1280, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get("about:blank")
        for log in ("browser", "performance"):
            browser.get_log(log)
        browser.get(report.file.as_uri())
        return browser

    return visit


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
    return [" ".join(text.split()) for text in page.execute_script(script, selector)]


def bottom(page, selector):
    rect = page.find_element(By.CSS_SELECTOR, selector).rect
    return rect["y"] + rect["height"] if rect["height"] else math.inf


@EVERY_REPORT
def test_it_loads_nothing_and_logs_no_error(request, visit, case, lang):
    report = getattr(request.getfixturevalue(case), lang)
    page = visit(report)
    events = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    sent = [e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"]
    assert [one["url"] for one in sent] == [report.file.as_uri()]
    assert page.get_log("browser") == []


@EVERY_REPORT
@pytest.mark.parametrize("width", [320, 390, 768])
def test_nothing_overflows_on_a_small_screen(request, visit, case, lang, width):
    page = visit(getattr(request.getfixturevalue(case), lang), width)
    overflowing = page.execute_script(
        """return [...document.querySelectorAll("body *:not(svg *)")].filter((one) =>
            one.getBoundingClientRect().right > document.documentElement.clientWidth
            || (one.matches(".scroll") && one.scrollWidth > one.clientWidth)
        ).map((one) => one.outerHTML.slice(0, 80))"""
    )
    assert overflowing == []


def test_the_first_screen_has_the_outlook_the_ranking_and_the_record(visit, skilled):
    page = visit(skilled.en)
    zones = yieldledger_ml.forecast("mil", 2024, workspace=skilled.workspace).zones.drop_nulls()
    likely = (zones["p_below_90"] >= 0.5).sum()
    outlook, shortfalls = texts(page, "h1")[0].split(", ")
    assert re.fullmatch(r"The 2024 yield is forecast \d+% below normal", outlook)
    assert shortfalls == f"with a shortfall likely in {likely} of 15 zones."
    chances = zones["p_below_90"].sort(descending=True).head(10)
    shown = [int(text.strip("%")) / 100 for text in texts(page, "#ranking b")]
    assert shown == pytest.approx(chances.to_list(), abs=0.0051)
    assert f"In {skilled.en.verdict.naive.years_won} of them" in texts(page, "#trust")[0]
    assert max(bottom(page, "#ranking"), bottom(page, "#trust")) < 800
    assert bottom(visit(skilled.en, 390), ".brief") < 400
    assert texts(page, ".caveats li")[:4] == [
        "Based on the season up to 30 September",
        "1 zone lacks some of this season’s data",
        "1 new zone is not ranked",
        "1 open dispute on the data",
    ]


def test_drivers_are_in_plain_words_and_lead_to_the_forecast(visit, skilled):
    page = visit(skilled.en)
    lines = texts(page, "#zone-1 .drivers li")
    assert re.fullmatch(r"August rain \d\d% below normal: −0\.\d\d t/ha", lines[1])
    assert {text.split()[0] for text in texts(page, ".up, .down")} == {"August", "September"}
    for card in range(1, 17):
        forecast, *steps = (
            float(text.split()[0].replace("−", "-"))
            for text in texts(page, f"#zone-{card} p b, #zone-{card} .drivers b")
        )
        assert sum(steps) == pytest.approx(forecast)


def test_a_model_without_skill_says_so_first_and_gives_no_drivers(visit, unskilled):
    page = visit(unskilled.en)
    first, second, *_ = texts(page, ".lead > *")
    assert first.startswith("This model has not shown that it beats a naive forecast")
    assert second.startswith("Nothing here is an all-clear")
    assert "August" not in texts(page, "main")[0]
    assert texts(page, ".drivers") == []
    assert texts(page, ".caveats li")[0].startswith("A rehearsal")


def test_skill_from_history_alone_is_no_all_clear_either(visit, blind):
    page = visit(blind.en)
    assert texts(page, ".verdict") == ["It has beaten a naive forecast."]
    [caution] = texts(page, "h1 + .caution")
    assert "not shown that it can see a bad season coming. Nothing here is an all-clear" in caution
    assert texts(page, ".drivers") == []


def test_a_skilled_model_without_the_seasons_data_gives_no_all_clear(visit, skilled, tmp_path):
    early = yieldledger_ml.report("mil", 2025, tmp_path / "early.html", workspace=skilled.workspace)
    [caution] = texts(visit(early), "h1 + .caution")
    assert "Nothing here is an all-clear" in caution
    assert texts(visit(skilled.en), ".caution") == []


def test_the_table_sorts_both_ways_with_unrated_zones_last(visit, skilled):
    page = visit(skilled.fr)

    def sorted_by(column):
        page.find_element(By.CSS_SELECTOR, f"thead th:nth-child({column}) button").click()
        return texts(page, f"tbody tr > :nth-child({column})")

    *changes, unrated = sorted_by(5)
    numbers = [int(text.split()[0].replace("−", "-")) for text in changes]
    assert numbers == sorted(numbers)
    assert (numbers[0] < -9, unrated) == (True, "–")
    assert sorted_by(5) == [*reversed(changes), "–"]
    assert sorted_by(1)[1:3] == ["Bambey", "Diourbel"]
    assert sorted_by(1)[0] == "Vélingara"


def test_users_text_stays_text(visit, skilled):
    page = visit(skilled.en)
    assert page.title.startswith("Yield outlook 2024")
    assert len(page.find_elements(By.CSS_SELECTOR, "script, img, q *")) == 1
    for place in ("#ranking a", "tbody a", "#map title", "article h3", "#provenance dd"):
        assert any(SCRIPT in text for text in texts(page, place))


def test_provenance_tells_all_that_is_known_of_the_inputs(visit, skilled):
    text = " ".join(visit(skilled.en).find_element(By.ID, "provenance").text.split())
    for fact in (
        "Dataset statistics/mil, version 2",
        "Certified by weather",
        "<i>virgule</i> Kolda 2010 corrected",
        "2020, by research: <img src=x> Unanswered.",
        "Fatick 2019, by research: douteux Rejected: vérifié",
        "ten times too large or too small (yield): Mbour (2012)",
        "Mbour 2012 saisie",
        skilled.model.hash,
        skilled.model.id,
        skilled.en.forecast,
    ):
        assert fact in text


def test_the_map_names_what_it_lacks(visit, skilled):
    page = visit(skilled.en)
    assert len(texts(page, "#map a path")) == 15
    assert texts(page, "#map .note") == ["Not on the map: Bambey."]
    assert skilled.en.unmapped_zones == ["Bambey"]


@pytest.mark.parametrize("case", ["skilled", "unskilled"])
def test_french_has_french_numbers_and_no_english(request, visit, case):
    page = visit(request.getfixturevalue(case).fr)
    text = page.execute_script(
        """document.querySelectorAll("script, style, pre, code, q").forEach((one) => one.remove());
        const labels = [...document.querySelectorAll("[title], [aria-label]")];
        const all = document.documentElement.textContent;
        return [all, ...labels.map((one) => one.title || one.ariaLabel)]"""
    )
    # A signing key is new in each run, and its hexadecimal digits can spell "be" or "bad".
    text = re.sub(r"\b[0-9a-f]{12}\b", "", " ".join(text).replace(SCRIPT, ""))

    def words(text):
        return set(re.findall(r"[^\W\d_]{2,}", re.sub(r"{\w+}|'[\w-]+':", "", text).lower()))

    english = words(str(Language("en").words)) - words(str(Language("fr").words))
    assert words(text) & {*english, "august", "september", "january", "millet"} == set()
    assert not re.search(r"\d\.\d|\d%", text)
    assert re.search(r"0,\d\d\xa0t/ha" if case == "skilled" else r"1\u202f\d{3}\xa0kg/ha", text)


@pytest.mark.parametrize("sight", ["protanopia", "deuteranopia", "tritanopia", "achromatopsia"])
def test_colours_stay_apart_for_colour_blind_readers(visit, skilled, sight):
    page = visit(skilled.en, height=2400)
    page.execute_cdp_cmd("Emulation.setEmulatedVisionDeficiency", {"type": sight})
    pixels = imread(io.BytesIO(page.get_screenshot_as_png()))
    page.execute_cdp_cmd("Emulation.setEmulatedVisionDeficiency", {"type": "none"})
    for legend in ("#ranking .legend i", "#trust .legend i", "#map .legend i[class^=risk]"):
        boxes = [swatch.rect for swatch in page.find_elements(By.CSS_SELECTOR, legend)]
        colours = [pixels[int(box["y"]) + 5, int(box["x"]) + 5] for box in boxes]
        assert min(math.dist(*pair) for pair in combinations(colours, 2)) > 0.15


def test_print_has_the_whole_table_on_a_few_pages(visit, skilled):
    page = visit(skilled.en, 700)
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    hidden = [c for c in page.find_elements(By.CSS_SELECTOR, "thead th") if not c.is_displayed()]
    limit = page.find_element(By.CLASS_NAME, "scroll").value_of_css_property("max-height")
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert (hidden, limit) == ([], "none")
    pages = re.findall(rb"/Type /Page\b", base64.b64decode(page.print_page()))
    assert 3 <= len(pages) <= 7
