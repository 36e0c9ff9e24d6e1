import io

import polars as pl
import pytest

from tests.client.reading.support import cells_of, table_of
from yieldledger.errors import InputError
from yieldledger.records.boundaries import Boundaries, is_zone_table

ZONES = """zone,code,aliases,parent,valid_from,valid_to,successors
Old Kolda,001,Kolda,,,2008,Kolda|002
Kolda,003,,,2009,,
Medina Yoro Foulah,002,MYF; Medina Yoro Foula,,2009,,
Kaffrine,004,,,,,
Koungheul,005,,Kaffrine,2007,,
"""


def table(text):
    return table_of(pl.read_csv(io.StringIO(text), infer_schema=False))


def yields(*rows):
    return table("\n".join(["zone,year,yield", *rows]))


def figures(table, name="yield"):
    return {key[:2]: value for key, value in cells_of(table).items() if key[3] == name}


@pytest.fixture(scope="module")
def zones():
    return Boundaries(table(ZONES))


def test_a_zone_table_is_told_from_other_datasets():
    assert is_zone_table(table(ZONES))
    assert is_zone_table(table("nom,code\nKolda,3"))
    assert not is_zone_table(table("zone,code,clay\nKolda,3,20"))
    assert not is_zone_table(table("zone,year,parent\nKolda,2020,A"))


def test_codes_and_aliases_join_on_one_zone(zones):
    sent = yields("002,2010,1", "myf,2011,2", "Kolda,2008,3", "Kolda,2009,4", "Dakar,2009,5")
    assert zones.unlisted(sent) == ["Dakar"]
    assert figures(zones.align(sent)) == {
        ("Medina Yoro Foulah", 2010): 1,
        ("Medina Yoro Foulah", 2011): 2,
        ("Old Kolda", 2008): 3,
        ("Kolda", 2009): 4,
        ("Dakar", 2009): 5,
    }


def test_two_names_of_one_zone_must_agree(zones):
    assert len(figures(zones.align(yields("002,2010,1", "MYF,2010,1")))) == 1
    with pytest.raises(InputError, match="Medina Yoro Foulah 2010 has different values"):
        zones.align(yields("002,2010,1", "MYF,2010,2"))


def test_a_new_zone_inherits_yields_but_not_areas(zones):
    sent = table(
        "zone,year,yield,area\nKaffrine,2005,1,9\nKaffrine,2006,2,9\nKaffrine,2007,3,5\n005,2005,7,"
    )
    inherited = zones.inherit(zones.align(sent))
    own = {year: value for (zone, year), value in figures(inherited).items() if zone == "Koungheul"}
    assert own == {2005: 7, 2006: 2}
    assert {zone for zone, _ in figures(inherited, "area")} == {"Kaffrine"}
    assert zones.borrowed(inherited, "yield").rows() == [("koungheul", 2006)]


def test_figures_copied_back_count_once(zones):
    sent = zones.align(yields("Kolda,2008,1", "MYF,2008,1", "Kolda,2009,2", "MYF,2009,2"))
    assert sorted(zones.borrowed(zones.inherit(sent), "yield").rows()) == [
        ("kolda", 2008),
        ("medina yoro foulah", 2008),
    ]
    without_parent = zones.align(yields("003,2008,1", "002,2008,1"))
    assert zones.borrowed(without_parent, "yield").height == 1


def test_history_passes_down_generations_and_through_mergers():
    zones = Boundaries(
        table("zone,valid_from,valid_to,successors\nA,,2001,C\nB,,2001,C\nC,2002,2004,D\nD,2005,,")
    )
    inherited = zones.inherit(zones.align(yields("A,2000,1", "B,2000,2")))
    assert figures(inherited)["D", 2000] == 1.5
    assert sorted(zones.borrowed(inherited, "yield")["zone"]) == ["c", "d"]
    assert [key for key, zone in zones.zones.items() if zone.exists_in(2003)] == ["c"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("zone,parent\nA,B\nB,A", "come out of each other"),
        ("zone,aliases\nA,X\nB,X", "could be any of A, B"),
        ("zone,valid_from\nA,soon", "must be a year"),
    ],
)
def test_a_zone_table_that_contradicts_itself(text, cause):
    with pytest.raises(InputError, match=cause):
        Boundaries(table(text)).align(yields("X,2000,1"))


def test_a_column_of_the_zones_own_codes_joins_whatever_its_header():
    header = ["Département", "Code département", "Code région"]
    rows = [["A", "01", "R1"], ["B", "02", "R1"]]
    zones = Boundaries(table_of(pl.DataFrame(rows, header, orient="row")))
    assert [zones.resolve(code, 2020) for code in ("02", "r1")] == ["b", "r1"]


def test_a_mistyped_parent_is_named():
    mistyped = Boundaries(table(ZONES.replace(",,Kaffrine,", ",,Kafrine,")))
    assert mistyped.unlisted(yields("Koungheul,2010,1")) == ["kafrine"]
