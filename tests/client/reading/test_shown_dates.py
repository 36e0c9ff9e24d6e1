"""A workbook's dates that are formatted as months or years."""

from datetime import date

import pytest
import xlsxwriter

import yieldledger
from tests.client.reading.support import cells, notes
from yieldledger.reading import ReadOptions

JUNE, JULY = date(2020, 6, 1), date(2020, 7, 1)
ACROSS = [["zone", "variable", JUNE, JULY], ["A", "rain_mm", 1, 2]]


def down(*days):
    return [["zone", "date", "rain_mm"], *(["A", day, 1] for day in days)]


def times(path, **options):
    return sorted((year, period) for _, year, period, _ in cells(path, **options))


@pytest.fixture
def shown(tmp_path):
    """Save rows as a workbook that shows every date in one format."""

    def save(rows, code="mmm-yy", **settings):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx", settings) as book:
            sheet, style = book.add_worksheet(), book.add_format({"num_format": code})
            for line, row in enumerate(rows):
                for column, cell in enumerate(row):
                    sheet.write(line, column, cell, style if isinstance(cell, date) else None)
        return tmp_path / "a.xlsx"

    return save


@pytest.mark.parametrize("code", [17, "mm/yyyy", "[$-40C]mmmm\\ yyyy;@", 'mmm" de "yyyy'])
@pytest.mark.parametrize("rows", [ACROSS, down(JUNE, JULY), down(date(2020, 6, 30), JULY)])
def test_a_date_shown_as_a_month_is_that_month(shown, rows, code):
    assert times(shown(rows, code)) == [(2020, "06"), (2020, "07")]
    assert "--exact-dates" in notes(shown(rows, code))


def test_a_workbook_that_counts_from_1904(shown):
    assert times(shown(ACROSS, date_1904=True)) == [(2020, "06"), (2020, "07")]


def test_a_month_is_not_taken_for_a_season(shown):
    assert times(shown([["zone", "variable", date(2004, 5, 1)], ["A", "x", 1]])) == [(2004, "05")]


def test_a_date_shown_as_a_year_is_that_year(shown):
    rows = [["zone", "variable", date(2019, 1, 1), date(2020, 1, 1)], ["A", "yield", 1, 2]]
    assert times(shown(rows, "yyyy")) == [(2019, ""), (2020, "")]


def test_days_stay_days(shown):
    firsts = [(2020, "06-01"), (2020, "07-01")]
    assert times(shown(ACROSS, "d-mmm-yy")) == firsts
    assert times(shown(ACROSS), exact_dates=True) == firsts
    assert times(shown(down(JUNE, date(2020, 6, 11)))) == [(2020, "06-01"), (2020, "06-11")]


@pytest.mark.parametrize("spelling", ["2020-0{}", "2020-0{}-01"], ids=["months", "first days"])
def test_a_dataset_takes_them_as_it_already_has_them(workspace, shown, file, spelling):
    text = f"zone,date,rain_mm\nA,{spelling.format(6)},1\nA,{spelling.format(7)},2\n"
    yieldledger.certify(file(text), "d")
    assert yieldledger.verify(shown(ACROSS), "d")
    assert yieldledger.certify(shown(ACROSS), "d").datasets[0].unchanged == 1


def test_months_stay_months_beside_daily_figures(workspace, shown, file):
    yieldledger.certify(file("zone,date,rain_mm\nA,2020-06-01,5\nA,2020-06-02,6\n"), "d")
    assert yieldledger.certify(shown(ACROSS), "d").datasets[0].revised == 0
    assert not yieldledger.verify(shown(ACROSS), "d", options=ReadOptions(exact_dates=True))
