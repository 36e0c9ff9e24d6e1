"""The bulletin as a reader meets it, in real browsers."""

import base64
import io
import json
import math
import re
import shutil
import subprocess
from functools import partial
from itertools import combinations

import pytest
from matplotlib.image import imread
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions

import yieldledger_ml
from tests.ml.reporting.conftest import SCRIPT, programs
from yieldledger_ml.reporting.language import Language

PHONE, DESKTOP = 390, 1280
EVERY_PAGE = pytest.mark.parametrize(
    ("case", "lang"), [(case, lang) for case in ("skilled", "unskilled") for lang in ("en", "fr")]
)


def opened(browser, file, width=DESKTOP, height=800):
    size = {"width": width, "height": height}
    browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=size)
    browser.get("about:blank")
    browser.get(file.as_uri())
    return browser


@pytest.fixture(params=["chromium", "firefox"])
def visit(request):
    """For layout and behaviour, in which browsers differ."""
    return partial(opened, request.getfixturevalue(request.param))


@pytest.fixture
def read(chromium):
    return partial(opened, chromium)


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
    return [" ".join(text.split()) for text in page.execute_script(script, selector)]


def boxes(page, selector):
    """Left, top, right and bottom in the window, of those that show."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .map((one) => one.getBoundingClientRect()).filter((box) => box.width)
        .map((box) => [box.left, box.top, box.right, box.bottom])"""
    return page.execute_script(script, selector)


def find(page, selector):
    return page.find_element(By.CSS_SELECTOR, selector)


def number(text):
    return float(re.search(r"[−+]?\d[\d,.]*", text)[0].replace("−", "-").replace(",", ""))


@EVERY_PAGE
def test_it_loads_nothing_and_logs_no_error(request, chromium, case, lang):
    file = getattr(request.getfixturevalue(case), lang)
    for log in ("browser", "performance"):
        chromium.get_log(log)
    page = opened(chromium, file)
    events = [json.loads(entry["message"])["message"] for entry in page.get_log("performance")]
    sent = [e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"]
    assert [one["url"] for one in sent] == [file.as_uri()]
    assert page.get_log("browser") == []
    targets = page.execute_script(
        """return [...document.querySelectorAll('[href^="#"]')]
            .map((one) => one.getAttribute("href")).filter((to) => !document.querySelector(to))"""
    )
    assert targets == []


@EVERY_PAGE
def test_nothing_overflows_at_any_width(request, visit, case, lang):
    for width in (340, PHONE, 768, DESKTOP):
        page = visit(getattr(request.getfixturevalue(case), lang), width)
        overflowing = page.execute_script(
            """return [...document.querySelectorAll("body *:not(svg *)")].filter((one) =>
                one.getBoundingClientRect().right > document.documentElement.clientWidth
                || (one.matches("td, th") && one.scrollWidth > one.clientWidth + 1)
            ).map((one) => one.outerHTML.slice(0, 80))"""
        )
        assert (width, overflowing) == (width, [])


def test_the_first_page_has_the_figures_of_the_files(read, skilled):
    page, table = read(skilled.en), skilled.outlook.table
    millet = table.filter(crop="millet", level="nation").row(0, named=True)
    assert texts(page, "h1") == ["The 2024 harvest is forecast below normal for millet."]
    assert texts(page, ".lead .caution")[0].startswith("Maize: This forecast has")
    assert number(texts(page, ".big")[0]) == round(millet["production_t"], -3)
    against = [number(text) / 100 for text in texts(page, ".tile .facts b")[:2]]
    expected = [millet["production_t"] / millet["production_normal"] - 1, millet["vs_last_year"]]
    assert against == pytest.approx(expected, abs=0.0051)
    chances = table.filter(level="zone").group_by("zone").max()["p_below_90"].sort(descending=True)
    shown = [number(text) / 100 for text in texts(page, "#ranking b")]
    assert shown == pytest.approx(chances[:8].to_list(), abs=0.0101)
    proven = table.filter(crop="millet", level="zone")["p_below_90"]
    assert f"likely in {(proven >= 0.5).sum()} of 15 zones" in texts(page, "h1 + p")[0]
    assert re.fullmatch(
        r'SAP "</style> \(research\)Issued on \d+ \w+ 20\d\dSeason up to 31 August',
        texts(page, ".issue")[0],
    )
    assert {"1 zone lacks some of this season’s data", "Millet: 1 open dispute on the data"} <= {
        *texts(page, ".caveats li")
    }
    assert "naive" not in find(page, "body").text.lower()


def test_a_crop_has_its_season_its_endings_and_its_record(read, skilled):
    page = read(skilled.en)
    assert texts(page, "#crop-1 .course b") == ["Rain", "Daily highs"]
    assert texts(page, "#crop-1 .course:first-child text:not(.tick)") == ["Jun", "Jul", "Aug"]
    assert len(texts(page, "#crop-1 .similar li")) == 3
    assert texts(page, "#crop-1 .endings li b")[1] == texts(page, ".big")[0]
    assert sum(map(number, texts(page, "#crop-1 .weights li b"))) == pytest.approx(100, abs=3)
    assert "bad" in texts(page, "#crop-1 .bad-years")[0]
    *regions, total = map(number, texts(page, "#crop-1 .regions td:nth-child(2)"))
    assert (len(regions), sum(regions)) == (2, pytest.approx(total, abs=1))


def test_a_report_is_the_same_page_for_one_crop(read, skilled):
    page = read(skilled.en)
    same = ".big, .opening, #crop-1 td, #crop-1 .endings"
    in_bulletin = texts(page, same)
    page = read(skilled.report.file)
    assert set(texts(page, same)) < set(in_bulletin)
    assert re.fullmatch(
        r"The 2024 harvest is forecast at \d{3},000 t, \d+% below normal.", texts(page, "h1")[0]
    )


def test_drivers_are_in_plain_words_and_lead_to_the_forecast(read, skilled):
    page = read(skilled.en)
    lines = texts(page, "#crop-1-zone-1 .drivers li")
    assert re.fullmatch(r"August rain \d\d% below normal −0\.\d\d t/ha", lines[1])
    for card in (f"#crop-1-zone-{place}" for place in range(1, 16)):
        forecast, *steps = map(number, texts(page, f"{card} p b, {card} .drivers b"))
        assert sum(steps) == pytest.approx(forecast)


def test_a_model_without_skill_says_so_first_and_gives_no_drivers(read, unskilled):
    page = read(unskilled.en)
    first, second = texts(page, ".lead > *")
    assert first.startswith("This forecast has not shown that it beats a rule of thumb")
    assert second.startswith("Nothing here is an all-clear")
    assert texts(page, ".drivers") == []
    assert texts(page, ".caveats li")[0].startswith("A rehearsal")
    assert texts(page, ".tile .note")[0].startswith("97.5% range")


def test_skill_from_history_alone_is_no_all_clear_either(read, blind):
    page = read(blind.en)
    assert texts(page, "p.verdict") == ["It has beaten every rule of thumb."]
    [caution] = texts(page, ".caution")
    assert "not shown that it can see a bad season coming. Nothing here is an all-clear" in caution
    assert texts(page, ".drivers") == []


def test_a_skilled_model_without_the_seasons_data_gives_no_all_clear(read, skilled, tmp_path):
    file = tmp_path / "early.html"
    yieldledger_ml.report("outlook_millet", 2025, file, workspace=skilled.workspace)
    assert "Nothing here is an all-clear" in texts(read(file), ".caution")[0]
    assert texts(read(skilled.report.file), ".caution") == []


def test_a_table_sorts_both_ways(visit, skilled):
    page = visit(skilled.fr)

    def sorted_by(column):
        find(page, f"#crop-1-zones thead th:nth-child({column}) button").click()
        return texts(page, f"#crop-1-zones tbody tr > :nth-child({column})")

    changes = [*map(number, sorted_by(4))]
    assert (changes == sorted(changes), changes[0] < -9) == (True, True)
    assert [*map(number, sorted_by(4))] == changes[::-1]
    assert sorted_by(1)[1:3] == ["Bambey Nord", "Diourbel Nord"]


def test_a_long_table_is_searched_and_shows_its_top_when_sorted(visit, long_table):
    page = visit(long_table.report.file)
    assert len(boxes(page, ".zones tbody tr")) == 50
    find(page, "label").click()
    assert len(boxes(page, ".zones tbody tr")) == 120
    page.execute_script("document.querySelector('.zones button').click()")
    assert boxes(page, ".zones tbody tr")[0][1] == pytest.approx(
        boxes(page, ".zones thead th")[0][3], abs=2
    )
    assert texts(page, ".zones tbody th")[:3] == ["Zone 0", "Zone 1", "Zone 2"]
    find(page, "[type=search]").send_keys("zoné 11")
    assert len(texts(page, ".zones tbody th")) == 11


def test_focus_never_hides_under_the_tables_head(visit, long_table):
    page = visit(long_table.report.file, height=400)
    page.execute_script("document.querySelectorAll('.zones a')[45].focus()")
    for _ in range(20):
        page.switch_to.active_element.send_keys(Keys.SHIFT, Keys.TAB)
        assert boxes(page, ".zones tbody a:focus")[0][1] >= boxes(page, ".zones thead th")[0][3]


def test_a_name_leads_to_its_card_and_back(visit, skilled):
    page = visit(skilled.en, PHONE)
    assert boxes(page, "#crop-1-zone-9") == []
    find(page, "#crop-1-row-9 a").click()
    assert 0 <= boxes(page, "#crop-1-zone-9")[0][1] < 200
    find(page, "#crop-1-zone-9 h4 a").click()
    assert 0 <= boxes(page, "#crop-1-row-9")[0][1] < 200


def test_a_phone_keeps_the_severe_chance_and_whole_names(visit, skilled):
    page = visit(skilled.fr, 360)
    assert find(page, "#crop-1-zones thead th:last-child").text == "Risque de déficit grave"
    broken = page.execute_script(
        """return [...document.querySelectorAll("tbody a")]
            .filter((one) => /^\\p{L}{1,20}$/u.test(one.text) && one.getClientRects().length > 1)"""
    )
    assert broken == []


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_on_senegals_map_each_zone_has_its_name_and_figure_and_none_overprints(
    visit, real_map, width
):
    page = visit(real_map.file, width)
    layer = ".narrow" if width == PHONE else ".wide"
    labels = boxes(page, ".labels circle, .labels text:not(.number)")
    told = " ".join(texts(page, f".labels{layer} tspan, .key{layer} span, .key{layer} b"))
    zones = set(texts(page, ".zones th a")) - set(real_map.unmapped_zones)
    assert (len(labels), told.count("%")) == (len(zones), len(zones))
    assert [zone for zone in zones if zone not in told] == []
    for one, other in combinations(labels, 2):
        across, down = (min(one[n + 2], other[n + 2]) - max(one[n], other[n]) for n in (0, 1))
        assert min(across, down) < 0.3 * (one[3] - one[1])


def test_the_map_says_what_it_measures_and_what_it_lacks(read, skilled):
    notes = texts(read(skilled.en), "#summary .map p.note")
    assert notes == ["Chance of a yield under 90% of normal:", "Not on the map: Bambey."]
    assert skilled.outlook.unmapped_zones == ["Bambey"]


def test_users_text_stays_text(read, skilled):
    page = read(skilled.en)
    assert page.title == 'Crop outlook 2024 · Sénégal "</style><img src=x>'
    assert len(page.find_elements(By.CSS_SELECTOR, "script, img, q *")) == 1
    for place in ("#ranking a", "tbody a", ".map title", "article h4", "#provenance dd"):
        assert any(SCRIPT in text for text in texts(page, place))


def test_provenance_tells_all_that_is_known_of_the_inputs(read, skilled):
    text = " ".join(find(read(skilled.en), "#provenance").text.split())
    for fact in (
        "Dataset statistics/mil, version 2",
        "Certified by weather",
        "<i>virgule</i> Kolda 2010 corrected",
        "2020, by research: <img src=x> Unanswered.",
        "Fatick 2019, by research: douteux Rejected: vérifié",
        "ten times too large or too small (yield): Mbour (2012)",
        "Mbour 2012 saisie",
        *(crop.forecast.id for crop in skilled.outlook.crops.values()),
    ):
        assert fact in text


@pytest.mark.parametrize(
    ("name", "shown"), [("août (2).html", '"août (2).html"'), ("$(reboot).html", "THIS_FILE")]
)
def test_the_commands_follow_a_renamed_file(visit, skilled, tmp_path, name, shown):
    shutil.copy(skilled.en, tmp_path / name)
    assert texts(visit(tmp_path / name), "pre")[0] == f"yieldledger trace {shown}"


@pytest.mark.parametrize("case", ["skilled", "unskilled"])
def test_french_has_french_numbers_and_no_english(request, read, case):
    page = read(request.getfixturevalue(case).fr)
    text = page.execute_script(
        """document.querySelectorAll("script, style, pre, code, q, title, header, [href^=http]")
            .forEach((one) => one.remove());
        const labels = [...document.querySelectorAll("[aria-label]")];
        return [document.documentElement.textContent, ...labels.map((one) => one.ariaLabel)]"""
    )
    # A signing key is new in each run, and its hexadecimal digits can spell "be" or "bad".
    text = re.sub(
        r"\b[0-9a-f]{12}\b|weather|\S*outlook_\w+", "", " ".join(text).replace(SCRIPT, "")
    )

    def words(text):
        return set(re.findall(r"[^\W\d_]{2,}", re.sub(r"{\w+}|'[\w-]+':", "", text).lower()))

    english = words(str(Language("en").words)) - words(str(Language("fr").words))
    assert words(text) & {*english, "august", "september", "january", "millet"} == set()
    assert not re.search(r"\d\.\d|\d%", text)
    assert re.search(r"0,\d\d\xa0t/ha" if case == "skilled" else r"\d\xa0\d{3}\xa0kg/ha", text)


@pytest.mark.parametrize("sight", ["protanopia", "deuteranopia", "tritanopia", "achromatopsia"])
def test_colours_stay_apart_for_colour_blind_readers(read, skilled, sight):
    page = read(skilled.en, height=1800)
    page.execute_cdp_cmd("Emulation.setEmulatedVisionDeficiency", {"type": sight})
    pixels = imread(io.BytesIO(page.get_screenshot_as_png()))
    page.execute_cdp_cmd("Emulation.setEmulatedVisionDeficiency", {"type": "none"})
    for legend in ("#ranking .legend i", "#summary .map .legend i[class^=risk]"):
        colours = [pixels[int(top) + 5, int(left) + 5] for left, top, *_ in boxes(page, legend)]
        assert min(math.dist(*pair) for pair in combinations(colours, 2)) > 0.15


def printed(page):
    """The text of each sheet of A4."""
    options = PrintOptions()
    options.page_width, options.page_height = 21, 29.7
    command = [*programs("pdftotext"), "-", "-"]
    pdf = base64.b64decode(page.print_page(options))
    text = subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()
    return [" ".join(sheet.split()) for sheet in text.split("\f")]


def test_in_print_the_first_sheet_stands_alone(visit, skilled, real_map):
    for file, issuer in ((skilled.en, "(research)"), (real_map.file, "research")):
        first, second, *_ = printed(visit(file))
        for part in (issuer, "Issued on", "Where the risk lies", "How far to trust it", "Data: "):
            assert part in first
        assert "What changed" in first
        assert ("All zones" in first, "is forecast at" in second or "forecast is" in second) == (
            False,
            True,
        )


def test_print_has_every_row_and_column(visit, long_table):
    text = " ".join(printed(visit(long_table.report.file, PHONE)))
    assert len(set(re.findall(r"Zone \d+", text))) == 120
    assert len(re.findall(r"\d\.\d\d – \d\.\d\d", text)) == 120
