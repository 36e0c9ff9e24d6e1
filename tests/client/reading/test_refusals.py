"""No silent misread: a file that can't be read for certain is refused, with its place and cause."""

import zipfile

import polars as pl
import pytest
import xlsxwriter

from tests.client.reading.support import notes, offered, refusal, values, workbook
from yieldledger.reading import limits
from yieldledger.reading.formats import text as delimited

GOOD = "zone,year,yield\nA,2019,1\n"
MANY = "".join(f"Z{number},2019,1\n" for number in range(300))


@pytest.mark.parametrize("before", ["", MANY], ids=["near the top", "far down"])
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('"B,2019,1\nC,2019,1\n', "a quote opens"),
        ('"B,2019,1\n"C",2019,1\n', "a quote opens"),
        ('"B,2019,1\nC",2019,1\n', "a quote opens"),
        ('B",2019,1\nC,2019,1\n', "unbalanced quote"),
        ('B,2019,"1', "a quote opens"),
        ("B,2019\nC,2019,1\n", "has 2 cells"),
        ("B,2019,0,85\nC,2019,1\n", "has 4 cells"),
        ("B,2019,1,\nC,2019\n", "has 4 cells"),
        ("B,2019,1,2,3,4,5,6\n", "has 8 cells"),
        ("B,20", "cut off"),
        ("Kol", "cut off"),
        ("B,2019,#DIV/0!\n", "formula error"),
        ("B,2019,#N/A\n", "formula error"),
        ("#REF!,2019,1\n", "formula error"),
        ("B,2019,inf\n", "infinite"),
        ("B,2019,-Infinity\n", "infinite"),
        ("B,2019,1e999\n", "infinite"),
        ("B,2019,9007199254740993\n", "more digits"),
        ("B,2019,O.85\n", "not a number"),
        ("B,2019,0.85¹\n", "not a number"),
        ("B,2019,1.2.3\n", "not a number"),
        ("B,2019,12 t\n", "not a number"),
        ("B,219,1\n", "not a year"),
        ("B,,1\n", "no year"),
        (",2019,1\n", "no zone"),
        ("\x1b[0mB,2019,1\n", "control character"),
        ("B\0,2019,1\n", "NUL"),
        ("a,2019,2\n", "given twice"),
        ("A,2019,1\n", "given twice"),
    ],
)
def test_a_bad_row(file, before, rows, cause):
    message = refusal(file(GOOD + before + rows))
    assert f"data.csv, line {3 + before.count(chr(10))}" in message
    assert cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\ufeff\n \n", "is empty"),
        ("zone,year,yield\n", "no rows"),
        ("zone,year,yield\nA,2019,NA\n", "no values"),
        ("zone,year\nA,2019\n", "no column of values"),
        ("zone,year,yield,Yield\nA,2019,1,2\n", 'two columns with the header "Yield"'),
        ("zone,year,yield\nA,2019,0,85\nB,2019,0,95\n", "no header"),
        ("zone,year,13\nA,2019,1\n", "names no attribute"),
        ("zone,date,x\nA,2023-02-29,1\n", "not a date"),
        ("zone,year,doy,x\nA,2023,366,1\n", "day that doesn't exist"),
        ("zone,month,day,x_2023,x_2024\nA,2,29,1,1\n", "day that doesn't exist"),
        ("zone,year,date,x\nA,2023,2024-01-01,1\n", "disagrees"),
        ("zone,year,crop,x\nA,2019,mil,1\nB,2019,,1\nA,2019,riz,1\n", "this cell is empty"),
        ("zone,year,yield,unit\nA,2019,1,t/ha\nB,2019,900,kg/ha\n", "one unit"),
        ("zone,year,yield_t_ha,unit\nA,2019,900,kg/ha\n", "one unit"),
        (b"PK\x03\x04 cut", "damaged"),
        (b"PAR1 cut", "damaged"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
    ],
)
def test_a_bad_file(file, content, cause):
    message = refusal(file(content))
    assert "data.csv" in message
    assert cause in message


def test_sources_that_are_no_table(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.csv")
    assert "holds no .csv" in refusal(tmp_path)
    assert "data frame" in refusal([1])
    assert "holds List" in refusal(pl.DataFrame({"zone": ["A"], "x": [[1]]}))
    assert "more digits" in refusal(pl.DataFrame({"zone": ["A"], "x": [2**53 + 1]}))
    assert "infinite" in refusal(pl.DataFrame({"zone": ["A"], "x": [float("inf")]}))


def test_a_last_value_that_may_be_cut_short_is_pointed_out(file):
    assert "no final line end" in notes(file(GOOD + "B,2019,0.8"))


def test_two_rows_for_one_record_and_what_settles_them(file):
    path = file("zone,year,system,yield\nA,2019,rainfed,1\nA,2019,all,3\n")
    assert offered(path) == ["--only system=rainfed", "--only system=all", "--split-by system"]
    assert values(path, only={"System": "ALL"}) == [3]
    assert values(path, keep="first") == ["rainfed", 1]
    assert 'no values where "system=none"' in refusal(path, only={"system": "none"})
    assert 'no column "sistem"' in refusal(path, only={"sistem": "all"})


@pytest.mark.parametrize("result", ["#DIV/0!", "#N/A", ""])
def test_a_formula_with_no_good_result(tmp_path, result):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet("Data")
        for index, row in enumerate([["zone", "year", "x"], ["A", 2019, 1], ["B", 2019]]):
            sheet.write_row(index, 0, row)
        sheet.write_formula(2, 2, "=1/0", None, result)
    message = refusal(tmp_path / "a.xlsx")
    assert 'a.xlsx, sheet "Data", row 3, column "x"' in message
    assert "formula" in message
    assert values(tmp_path / "a.xlsx", missing={"*": (result or "#UNCALCULATED",)}) == [1]


def test_limits_on_columns_and_cells(file):
    assert "5,000 columns" in refusal(file("zone,year" + ",x" * 5_000 + "\n"))
    for size in (10_001, 200_000):
        assert "characters in a cell" in refusal(file(f"{GOOD}B,2019,{'x' * size}\n"))
    assert "characters in the name" in refusal(file(f"{GOOD}{'B' * 201},2019,1\n"))


def test_limit_on_rows(file, tmp_path):
    assert "10,000,000 rows" in refusal(file(GOOD + "\n" * limits.ROWS.most))
    tall = pl.select(zone=pl.zeros(limits.ROWS.most + 1, pl.Int8))
    tall.write_parquet(tmp_path / "a.parquet")
    assert "10,000,000 rows" in refusal(tmp_path / "a.parquet")


def test_a_small_workbook_that_would_fill_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "zone")
        sheet.write(1_000_000, 4_000, 1)
    assert "EWW1000001" in refusal(tmp_path / "far.xlsx")
    path = workbook(tmp_path / "packed.xlsx", Data=[["zone", "x"], ["A", 1]])
    packed = zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1)
    with packed, packed.open("xl/padding.xml", "w") as padding:
        for _ in range(51):
            padding.write(bytes(10_000_000))
    assert "unpacked workbook" in refusal(path)


@pytest.mark.parametrize("block", range(1, 14))
def test_where_a_block_ends_makes_no_difference(file, monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    text = 'zone,year,yield\nA,2019,1\n\n"B\nC",2019,2\nD,2019,3\n,,\nChecked\n\nE,2019,4\n'
    assert values(file(text)) == [1, 2, 3, 4]
    assert "line 11 has 1 cells" in refusal(file(text + "F\n"))
    assert 'line 11, column "yield"' in refusal(file(text + "F,2019,x\n"))
