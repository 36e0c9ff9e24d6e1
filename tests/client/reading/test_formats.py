"""Encodings, old workbooks, uploads, folders, and files that hold no table."""

import re
import zipfile
from datetime import date

import pytest
import xlsxwriter
import xlwt

from tests.client.reading.support import cells, notes, offered, refusal, table_of, values, workbook
from yieldledger import Upload

THIES = "zone;year;x\r\nThiès;2019;1,5\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_excels_encodings_need_no_option(file, encoding):
    path = file(THIES.encode(encoding))
    assert cells(path) == {("Thiès", 2019, "", "x"): 1.5}
    assert ('"Thiès"' in notes(path)) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-16-le", "mac-roman", "cp850"])
def test_another_encoding_is_asked_about(file, encoding):
    path = file(THIES.encode(encoding))
    assert f"--encoding {encoding}" in offered(path)
    assert list(cells(path, encoding=encoding)) == [("Thiès", 2019, "", "x")]
    assert "not the name of a text encoding" in refusal(path, encoding="klingon")


def test_columns_aligned_with_spaces(file):
    assert values(file("year  doy  rain\n2020   60   1.5\n", "a.txt"), zone="A") == [1.5]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.dta", b"r\x02\x01\x00", "Stata"),
        ("a.odt", b"PK\x03\x04", "OpenDocument"),
        ("a.ods", b"PK\x03\x04", "damaged"),
        ("a.xls", b"<html><table>", "HTML"),
        ("a.zip", b"PK\x03\x04", "archive"),
        ("a.bin", b"a\x00\x01\x02\x00", "not plain text"),
    ],
)
def test_a_file_of_another_kind_is_named(file, name, content, said):
    assert said in refusal(file(content, name))


def test_an_old_workbook(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for at, name in enumerate(["zone", "date", "x"]):
        sheet.write(0, at, name)
    sheet.write_merge(1, 2, 0, 0, "Thiès")
    for row, figure in ((1, 0.1 + 0.2), (2, 7)):
        sheet.write(row, 1, date(2020, 3, row), xlwt.easyxf(num_format_str="dd/mm/yy"))
        sheet.write(row, 2, figure)
    book.save(tmp_path / "a.xls")
    assert cells(tmp_path / "a.xls") == {
        ("Thiès", 2020, "03-01", "x"): 0.1 + 0.2,
        ("Thiès", 2020, "03-02", "x"): 7,
    }
    sheet.write(3, 0, "Kolda")
    sheet.write(3, 1, "2020-03-01")
    sheet.row(3).set_cell_error(2, "#DIV/0!")
    book.save(tmp_path / "a.xls")
    assert 'row 4, column "x": "#DIV/0!" is a formula error' in refusal(tmp_path / "a.xls")


def test_plain_numbers_as_dates_follow_the_workbooks_system(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["zone", "date", "x"])
        sheet.write_row(1, 0, ["A", 42551, 1])
    assert list(cells(tmp_path / "a.xlsx")) == [("A", 2020, "07-01", "x")]


@pytest.mark.parametrize("prefixed", [False, True])
def test_a_formula_that_was_stored_as_zero_but_never_calculated(tmp_path, prefixed):
    rows = [["zone", "year", "x"], ["A", 2019, 0], ["B", 2019, "=1/2"]]
    plain, path = workbook(tmp_path / "plain.xlsx", Data=rows), tmp_path / "a.xlsx"
    with zipfile.ZipFile(plain) as original, zipfile.ZipFile(path, "w") as copy:
        for name in original.namelist():
            part = original.read(name)
            if prefixed and "worksheets" in name:
                part = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", part).replace(b"xmlns=", b"xmlns:x=")
            copy.writestr(name, part)
    assert 'row 3, column "x": the formula was never calculated' in refusal(path)


def test_a_source_line_under_a_sheet_named_for_its_crop(tmp_path):
    rows = [["region", "district", "year", "x"], ["R", "A", 2020, 1], [], ["Source : survey"]]
    assert values(workbook(tmp_path / "a.xlsx", Mil=rows)) == ["R", 1]


def test_outlines_of_any_size_are_left_out(file):
    outline = '"{""type"":""Polygon"",""coordinates"":[' + "[1.5,2.5]," * 20_000 + ']}"'
    path = file(f"date,ndvi,geo\n2020-07-11,0.4,{outline}\n")
    assert offered(path) == ["--zone NAME"]
    assert values(path, zone="A") == [0.4]


def test_row_numbers_that_pandas_wrote_twice(file):
    assert values(file(",Unnamed: 0,zone,year,x\n0,5,A,2020,1.5\n")) == [1.5]


def uploads(*names):
    return [Upload(name, b"month,2020\nJun,%d\n" % at) for at, name in enumerate(names)]


def test_the_names_of_a_folders_files_give_zones_and_attributes():
    files = uploads("saint_louis_rain_mm.csv", "saint_louis_ndvi.csv", "Thiès_ndvi.csv")
    assert cells(files) == {
        ("saint louis", 2020, "06", "rain_mm"): 0,
        ("saint louis", 2020, "06", "ndvi"): 1,
        ("Thiès", 2020, "06", "ndvi"): 2,
    }
    assert "by the file's name" in notes(files)
    assert list(table_of(uploads("rain_kolda.csv", "rain_louga.csv")).names) == ["kolda", "louga"]


def test_other_names_are_read_only_as_the_user_says():
    assert offered(uploads("daily_rain.csv", "monthly_ndvi.csv")) == ["--zone NAME"]
    assert '--file-names "{zone}"' in offered(uploads("kolda.csv", "louga.csv"))
    files = uploads("2020 kolda-wind.csv", "2020 louga-wind.csv")
    assert ("louga", 2020, "06", "wind") in cells(files, file_names="* {zone}_{attribute}")


@pytest.mark.parametrize("zone", ["A°±§¤¦", "Ã©", "Ñ", "東京", "ÉÈÊË", "encoding: cp1252 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_unicode_is_never_taken_for_another_encoding_however_odd_its_text(file, zone, encoding):
    path = file(f"zone;year;x\n{zone};2019;1\n".encode(encoding))
    assert list(cells(path)) == [(zone, 2019, "", "x")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_late_accent_settles_the_encoding(file, encoding):
    rows = "".join(f"Z{at};2019;1\n" for at in range(2000))
    assert ("Thiès", 2019, "", "x") in cells(
        file(f"zone;year;x\n{rows}Thiès;2019;1\n".encode(encoding))
    )


@pytest.mark.parametrize("zone", ["Thiès", "Şanlıurfa", "Plzeň", "Київ"])
def test_one_bad_byte_in_utf8_is_refused_at_its_own_line(file, zone):
    content = f"zone,year,x\n{zone},2019,1\n".encode() + "Kédougou,2019,1\n".encode("cp1252")
    assert "line 3: the file is in UTF-8" in refusal(file(content))


def test_a_quote_left_open_at_the_end_of_a_long_file_is_refused(file):
    rows = "".join(f"Z{at},2019,a\n" for at in range(500))
    assert "line 502" in refusal(file(f'zone,year,note\n{rows}A,2019,",""'))


@pytest.mark.parametrize("cell", ['"1"2"3"', '""12""', '"1" "2"'])
def test_quotes_inside_a_cell_of_a_long_file_join_no_digits(file, cell):
    rows = "".join(f'Z{at},2019,"{at}"\n' for at in range(500))
    message = refusal(file(f"zone,year,rain_mm\n{rows}A,2019,{cell}\n"))
    assert "line 502: a quote opens" in message


def test_a_line_under_an_aligned_header_is_not_cut_within_a_word(file):
    text = "year   month   etp      ndvi\n{}\n2019   1       5.0      0.31\n"
    assert "line 2" in refusal(file(text.format(" " * 15 + "mm/day")), zone="A")
    assert list(cells(file(text.format("#" + "-" * 27)), zone="A").values()) == [5, 0.31]


def test_an_aligned_table_may_have_a_title_with_commas_and_a_row_of_units(file):
    text = (
        "Alder, on the plain\n"
        "A star after a figure says that it was estimated from others\n"
        "  yyyy  month   tmax    rain\n"
        "                degC      mm\n"
        "  2020      7   31.5    62.8\n"
        "  2020      8    ---   129.3*\n"
        "  2020      9   33.0    40.1\n"
    )
    assert cells(file(text), zone="Alder") == {
        ("Alder", 2020, "07", "tmax_c"): 31.5,
        ("Alder", 2020, "07", "rain_mm"): 62.8,
        ("Alder", 2020, "08", "rain_mm"): 129.3,
        ("Alder", 2020, "09", "tmax_c"): 33,
        ("Alder", 2020, "09", "rain_mm"): 40.1,
    }


def test_a_telephone_number_in_a_footnote_does_not_make_a_table_aligned(file):
    assert values(file("zone,year,x\nA,2020,1\n\nTel. 33 800 00 00\n")) == [1]
