"""A dataset as a ledger has it: versions, manifests and every record's revisions."""

from functools import cached_property

import polars as pl

from yieldledger.datasets.manifest import Manifest, Text, unpack
from yieldledger.errors import DatasetKeyError, VerificationError
from yieldledger.ledger.lookup import find_dataset
from yieldledger.ledger.view import View
from yieldledger.records.zones import zone_key
from yieldledger.storage.sealed import ObjectError, SealedStore
from yieldledger.trust.revisions import EVERYTHING, last_year, revisions
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Entry, Input, Scope, Version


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
    def objects(self) -> SealedStore:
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
            manifest = self.objects.load(version.heading.manifest, what, Manifest)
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
        content = self.objects.get(self.manifest(number).cells[page], what)
        frame = unpack(content, self.manifest().description, what)
        version = self.view.version(self.name, number).body
        for name in version.heading.awaited or ():
            if name in frame.columns and frame.filter(year=last_year(version))[name].count():
                raise VerificationError(f"The {what} hold {name}, which its owner called awaited.")
        return frame

    def reason(self, version: Version) -> str | None:
        seal, what = version.heading.reason, f"the reason for {self.name} version {version.number}"
        return self.objects.load(seal, what, Text).text if seal else None


def _require_true_names(manifest: Manifest, what: str) -> None:
    """Seals cover keys, and people read names: a false name would move records to another zone."""
    for key, name in manifest.names.items():
        if zone_key(name) != key:
            raise VerificationError(f"The records of {key} are moved to {name} by {what}.")
