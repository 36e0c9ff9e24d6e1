"""OpenDocument sheets, with the cells that LibreOffice and OpenOffice write."""

import io
import zipfile

import pytest

from tests.client.reading.support import cells, refusal
from yieldledger import Upload


def cell(attributes, shown=""):
    return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"


def text(words, more=""):
    return cell(f'office:value-type="string" {more}', words)


def number(figure, more=""):
    return cell(f'office:value-type="float" office:value="{figure}" {more}', "rounded")


def empty(columns=1, tag="table-cell"):
    return f'<table:{tag} table:number-columns-repeated="{columns}"/>'


def row(*own, repeats=1):
    repeated = f'table:number-rows-repeated="{repeats}"'
    return f"<table:table-row {repeated}>{''.join(own)}</table:table-row>"


def ods(*rows):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        file.writestr(
            "content.xml",
            "<office:document-content><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet1">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return Upload("data.ods", packed.getvalue())


HEADER = row(text("zone"), text("year"), text("x"), empty(1021))
FORMULA = 'table:formula="of:=[.A1]/[.B1]"'


def test_values_dates_and_merged_labels():
    def day(iso):
        return cell(f'office:value-type="date" office:date-value="{iso}"', "01/07/20")

    sheet = ods(
        row(text("zone"), text("date"), text("x"), text("y")),
        row(
            text("Thiès", 'table:number-rows-spanned="2"'),
            day("2020-07-01"),
            number(0.123456789012, 'table:number-columns-repeated="2"'),
        ),
        row(empty(tag="covered-table-cell"), day("2020-07-02"), empty(), number(3, FORMULA)),
        row(empty(1024), repeats=1_048_573),
    )
    assert cells(sheet) == {
        ("Thiès", 2020, "07-01", "x"): 0.123456789012,
        ("Thiès", 2020, "07-01", "y"): 0.123456789012,
        ("Thiès", 2020, "07-02", "y"): 3,
    }


def test_a_merged_year_is_repeated_and_a_figure_is_not():
    down = 'table:number-rows-spanned="%d"'
    sheet = ods(
        HEADER,
        row(text("A"), number(2020, down % 3), number(1950, down % 2)),
        row(text("B"), empty(2, tag="covered-table-cell")),
        row(text("C"), empty(tag="covered-table-cell"), number(5)),
    )
    assert cells(sheet) == {("A", 2020, "", "x"): 1950, ("C", 2020, "", "x"): 5}


@pytest.mark.parametrize(
    ("failed", "said"),
    [
        (
            cell(f'{FORMULA} office:value-type="string" office:string-value=""', "#DIV/0!"),
            "#DIV/0!",
        ),
        (cell(f'{FORMULA} office:value-type="float" office:value="0"', "Err:502"), "Err:502"),
        (f"<table:table-cell {FORMULA}/>", "never calculated"),
    ],
)
def test_a_formula_without_a_figure_stops(failed, said):
    rows = row(text("A"), number(2020), number(1)), row(text("B"), number(2020), failed)
    message = refusal(ods(row(empty(), repeats=2), HEADER, *rows))
    assert 'row 5, column "x"' in message
    assert said in message


def test_a_stray_cell_is_named():
    rows = row(text("A"), number(2020), number(1)), row(empty(), repeats=1_000_000)
    assert "AB1000003" in refusal(ods(HEADER, *rows, row(empty(27), number(1))))


def test_labels_that_are_merged_side_by_side_are_each_repeated():
    down = 'table:number-rows-spanned="2"'
    sheet = ods(
        row(text("zone"), text("year"), text("month"), text("x")),
        row(text("A", down), number(2020, down), number(6), number(1)),
        row(empty(2, "covered-table-cell"), number(7), number(2)),
    )
    assert cells(sheet) == {("A", 2020, "06", "x"): 1, ("A", 2020, "07", "x"): 2}


def test_a_comment_on_a_formula_is_not_its_error():
    comment = "<office:annotation><text:p>#2 checked</text:p></office:annotation><text:p>"
    figure = number(3, FORMULA).replace("<text:p>", comment)
    assert cells(ods(HEADER, row(text("A"), number(2020), figure))) == {("A", 2020, "", "x"): 3}
