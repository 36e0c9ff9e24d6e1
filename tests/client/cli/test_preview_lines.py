"""The preview shows what will be signed and what was guessed, on one screen."""

import pytest

from tests.support import invoke


@pytest.fixture
def shown(workspace, tmp_path):
    def preview(text, *options):
        (tmp_path / "a.csv").write_text(text, "utf-8")
        command = "certify", "a.csv", "--dataset", "d", "--dry-run", *options
        return invoke(tmp_path, *command).stdout.splitlines()

    return preview


RAIN = "zone,date,rain (0.1 mm),cumul\nThiès,2020-07-01,TR,0\nThiès,2020-07-02,35,35\n"


def test_rows_units_aggregates_and_guesses(shown):
    lines = shown(RAIN)
    assert lines[1] == "Attributes: cumul (no unit, last), rain_0_1_mm (0.1 mm, sum)"
    assert [line.split() for line in lines[2:5]] == [
        ["zone", "year", "period", "cumul", "rain_0_1_mm"],
        ["Thiès", "2020", "07-01", "0.0", "0.0"],
        ["Thiès", "2020", "07-02", "35.0", "35.0"],
    ]
    assert lines[5] == "Guessed, so please check:"
    assert "  rain_0_1_mm: 1 trace counts as 0." in lines


def test_in_french(shown):
    assert "  rain_0_1_mm : 1 trace compte pour 0." in shown(RAIN, "--lang", "fr")


def test_many_crops_and_findings_fit_one_screen_with_the_worst_first(shown):
    rows = [
        f"Z{zone},{year},crop{crop},{0 if year < 2004 else -2 - zone if crop == 11 else -99}\n"
        for crop in range(12)
        for zone in range(4)
        for year in range(2001, 2006)
    ]
    lines = shown("zone,year,crop,yield\n" + "".join(rows), "--split-by", "crop")
    assert len(lines) <= 36
    assert [line for line in lines if "quality findings" in line] == [
        "8 quality findings (impossible), such as:",
        "144 quality findings (zero-yield), such as:",
    ]
    assert ["yield: 88 marked" in line for line in lines if "missing, and" in line] == [True]


def test_the_yield_is_shown_however_many_columns_there_are(shown):
    lines = shown("zone,year,a,b,c,d,e,yield_t_ha\nThiès,2020,1,2,3,4,5,0.8\n")
    assert ["zone", "year", "yield_t_ha", "a", "b", "c", "d"] in [line.split() for line in lines]
