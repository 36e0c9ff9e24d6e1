"""What the ledger says that each version did to each record. It needs no store."""

import polars as pl

from yieldledger.ledger.view import View
from yieldledger.records.table import RECORD
from yieldledger_chaincode.messages import PageSummary, Scope, Version

EVERYTHING = Scope()

REPLACING = ("correct", "withdraw")
"""The kinds of revision after which a record's earlier cells may no longer stand."""

_PAGE_SCHEMA = {"zone": pl.String, "year": pl.Int32, "kind": pl.String, "seal": pl.String}


def revisions(view: View, name: str, scope: Scope = EVERYTHING) -> pl.DataFrame:
    """Return what a dataset's versions did to the records in a scope, oldest first.

    The columns are `zone`, `year`, `kind`, `seal`, `version`, `page` and `revision`.
    """

    def read(content: bytes, version: int, page: int) -> pl.DataFrame:
        records = pl.read_json(content, schema=_PAGE_SCHEMA)
        return records.with_columns(version=pl.lit(version), page=pl.lit(page))

    pages = [
        read(view.page(name, page.hash), entry.body.number, index)
        for entry in view.all(Version, name)
        for index, page in enumerate(entry.body.pages)
        if _overlaps(page, scope)
    ]
    found = pl.concat(pages or [read(b"[]", 0, 0)]).filter(in_scope(scope))
    return found.with_columns(revision=pl.int_range(1, pl.len() + 1).over(RECORD))


def revisions_of(view: View, dataset: str, zone: str, year: int | None) -> pl.DataFrame:
    return revisions(view, dataset, Scope(year, year, (zone,))).filter(
        pl.col("year").eq_missing(year)
    )


def current(revisions: pl.DataFrame) -> pl.DataFrame:
    """Return each record's last revision. Its seal is null if it is withdrawn."""
    return revisions.unique(RECORD, keep="last", maintain_order=True)


def last_year(version: Version) -> int:
    """Return the year of a batch's last record, or 0 if it has none with a year."""
    return version.pages[-1].last[0] if version.pages else 0


def in_scope(scope: Scope) -> pl.Expr:
    years = pl.col("year").is_between(scope.first_year or 1, scope.last_year or 9999)
    zones = pl.lit(True) if scope.zones is None else pl.col("zone").is_in(list(scope.zones))
    return years.fill_null(True) & zones


def _overlaps(page: PageSummary, scope: Scope) -> bool:
    first, last = page.first[0], page.last[0]
    return first == 0 or (last >= (scope.first_year or 0) and first <= (scope.last_year or first))
