"""A dataset as a ledger has it: versions, manifests and every record's revisions."""

import polars as pl

from yieldledger.datasets.manifest import Manifest, Text, unpack
from yieldledger.errors import DatasetKeyError, VerificationError
from yieldledger.ledger.lookup import find_dataset
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.records.seals import SealKey
from yieldledger.records.zones import zone_key
from yieldledger.storage.sealed import ObjectError, SealedStore
from yieldledger.trust.policy import quarantine_problems, require
from yieldledger.trust.revisions import EVERYTHING, last_year, revisions
from yieldledger.workspace import Workspace
from yieldledger.workspace.objects import dataset_writer, shared_keys
from yieldledger_chaincode.messages import Entry, Input, Scope, Version


class Dataset:
    """A dataset at the height of a view, and the way to its objects in the store."""

    def __init__(self, workspace: Workspace, view: View, name: str) -> None:
        self.workspace, self.view, self.name = workspace, view, name
        self.head = view.latest(Version, name)
        self._keys = shared_keys(workspace, "dataset", name)
        self._bodies: dict[int, Version] = {}
        self._version_keys: dict[int, SealKey] = {}
        self._manifests: dict[int, Manifest] = {}

    @classmethod
    def existing(cls, workspace: Workspace, view: View, name: str) -> "Dataset":
        found = cls(workspace, view, workspace.qualify(name))
        if found.head is None:
            require(quarantine_problems(view, "dataset", found.name))
            find_dataset(view, found.name)
        return found

    def at(self, number: int) -> "Dataset":
        """Return the dataset as it stood when a version had just been added."""
        height = self.view.height_of(self.view.version(self.name, number))
        return Dataset(self.workspace, self.view.at(height), self.name)

    @property
    def version(self) -> Entry[Version]:
        """The head of a dataset that must exist."""
        return self.head or find_dataset(self.view, self.name)

    def body(self, number: int) -> Version:
        if number not in self._bodies:
            self._bodies[number] = self.view.version(self.name, number).body
        return self._bodies[number]

    def key(self, number: int) -> SealKey:
        """Return the key of one version. It changes when those who may read do."""
        if number not in self._version_keys:
            self._version_keys[number] = self._keys.get(self.body(number).heading.key)
        return self._version_keys[number]

    def objects(self, number: int) -> SealedStore:
        return SealedStore(self._keys, self.key(number))

    def objects_under(self, fingerprint: str | None) -> SealedStore:
        return SealedStore(self._keys, self._keys.get(fingerprint))

    def etags(self) -> dict[str, str]:
        return self._keys.etags()

    def next_objects(self, now: View, public: bool = False) -> SealedStore:
        """Open the store for the next version, which is for those who may read `now`."""
        is_public = self.head.body.heading.key is None if self.head else public
        return (
            SealedStore(self._keys) if is_public else dataset_writer(self.workspace, now, self.name)
        )

    def cited(self, scope: Scope = EVERYTHING) -> Input:
        return Input(self.name, self.version.body.number, self.version.id, scope)

    def revisions(self, scope: Scope = EVERYTHING) -> pl.DataFrame:
        return revisions(self.view, self.name, scope)

    def manifest(self, number: int | None = None) -> Manifest:
        number = number or self.version.body.number
        if number not in self._manifests:
            version = self.body(number)
            what = self._what("manifest", number)
            manifest = self.objects(number).load(version.heading.manifest, what, Manifest)
            if len(manifest.cells) != len(version.pages):
                raise VerificationError("pages-differ", what=what)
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

    @property
    def set_aside(self) -> dict[int, int]:
        """Each version that its owner has set aside, and the later one that did it."""
        return dict(self.manifest().set_aside or ())

    def page_cells(self, number: int, page: int) -> pl.DataFrame:
        what = self._what("cells", number)
        content = self.objects(number).get(self.manifest(number).cells[page], what)
        frame = unpack(content, self.manifest().description, what)
        version = self.body(number)
        for name in version.heading.awaited or ():
            if name in frame.columns and frame.filter(year=last_year(version))[name].count():
                raise VerificationError("awaited-is-there", what=what, attribute=name)
        return frame

    def reason(self, version: Version) -> str | None:
        seal, what = version.heading.reason, self._what("reason", version.number)
        return self.objects(version.number).load(seal, what, Text).text if seal else None

    def damage(self) -> dict[int, Problem]:
        """Read every object, and return the first that is missing or altered in each version."""
        try:
            set_aside = self.set_aside
        except VerificationError:
            set_aside = {}
        found = {}
        for entry in self.view.all(Version, self.name):
            number = entry.body.number
            try:
                if number not in set_aside:
                    for seal in self.manifest(number).cells:
                        self.objects(number).get(seal, self._what("cells", number))
                    self.reason(entry.body)
            except VerificationError as error:
                found[number] = error.problem
        return found

    def _what(self, kind: str, number: int) -> Problem:
        return Problem.of(f"{kind}-of-version", dataset=self.name, version=number)


def _require_true_names(manifest: Manifest, what: Problem) -> None:
    """Seals cover keys, and people read names: a false name would move records to another zone."""
    for key, name in manifest.names.items():
        if zone_key(name) != key:
            raise VerificationError("zone-misnamed", key=key, name=name, what=what)
