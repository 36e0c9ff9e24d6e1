"""A dataset as a ledger has it: versions, manifests and every record's revisions."""

from functools import cached_property

import polars as pl

from yieldledger.datasets.manifest import Manifest, Text, unpack
from yieldledger.errors import DatasetKeyError, VerificationError
from yieldledger.ledger.lookup import find_dataset
from yieldledger.ledger.view import View
from yieldledger.records.table import RECORD
from yieldledger.records.zones import zone_key
from yieldledger.storage.sealed import ObjectError, SealedStore
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Entry, Input, PageSummary, Scope, Version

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


class Dataset:
    """A dataset at the height of a view, and the way to its objects in the store."""

    def __init__(self, workspace: Workspace, view: View, name: str) -> None:
        self.view, self.name = view, name
        self.store = workspace.store(name.partition("/")[0])
        self.prefix = name.replace("/", "/datasets/")
        self.head = view.latest(Version, name)
        self._manifests: dict[int, Manifest] = {}
        if self.head and self.head.body.heading.ledger != view.checkpoint.ledger:
            raise VerificationError(f"The batches of {name} were signed for another ledger.")

    @classmethod
    def existing(cls, workspace: Workspace, view: View, name: str) -> "Dataset":
        return cls(workspace, view, find_dataset(view, workspace.qualify(name)).subject)

    @property
    def version(self) -> Entry[Version]:
        """The head of a dataset that must exist."""
        return self.head or find_dataset(self.view, self.name)

    @cached_property
    def shelf(self) -> SealedStore:
        return SealedStore.open(self.store, self.prefix, self.version.body.heading.key)

    def cited(self, scope: Scope = EVERYTHING) -> Input:
        return Input(self.name, self.version.body.number, self.version.id, scope)

    def revisions(self, scope: Scope = EVERYTHING) -> pl.DataFrame:
        return revisions(self.view, self.name, scope)

    def manifest(self, number: int | None = None) -> Manifest:
        number = number or self.version.body.number
        if number not in self._manifests:
            version = self.view.version(self.name, number).body
            what = f"the manifest of {self.name} version {number}"
            manifest = self.shelf.load(version.heading.manifest, what, Manifest)
            if len(manifest.cells) != len(version.pages):
                raise VerificationError(f"The pages in {what} differ from those on the ledger.")
            if number == self.version.body.number:
                _require_true_names(manifest, what)
            self._manifests[number] = manifest
        return self._manifests[number]

    def names(self) -> dict[str, str]:
        """Return zones' names by key, or none for a member who sees only seals."""
        try:
            return self.manifest().names
        except (DatasetKeyError, ObjectError):
            return {}

    def page_cells(self, number: int, page: int) -> pl.DataFrame:
        what = f"cells of {self.name} version {number}"
        content = self.shelf.get(self.manifest(number).cells[page], what)
        frame = unpack(content, self.manifest().description, what)
        version = self.view.version(self.name, number).body
        for name in version.heading.awaited or ():
            if name in frame.columns and frame.filter(year=last_year(version))[name].count():
                raise VerificationError(f"The {what} hold {name}, which its owner called awaited.")
        return frame

    def reason(self, version: Version) -> str | None:
        seal, what = version.heading.reason, f"the reason for {self.name} version {version.number}"
        return self.shelf.load(seal, what, Text).text if seal else None


def _require_true_names(manifest: Manifest, what: str) -> None:
    """Seals cover keys, and people read names: a false name would move records to another zone."""
    for key, name in manifest.names.items():
        if zone_key(name) != key:
            raise VerificationError(f"The records of {key} are moved to {name} by {what}.")


def _overlaps(page: PageSummary, scope: Scope) -> bool:
    first, last = page.first[0], page.last[0]
    return first == 0 or (last >= (scope.first_year or 0) and first <= (scope.last_year or first))
