"""Showing one record to an auditor, who checks it against its seal and learns no other value."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl
from msgspec.structs import replace

from yieldledger.audit.evidence import Pinning, evidence
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import rebuild
from yieldledger.errors import InputError, NoGrantError, VerificationError
from yieldledger.ledger.lookup import find_dataset
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.records.canonical import canonical_form, canonical_rows
from yieldledger.records.cells import record_name
from yieldledger.records.seals import seal
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import PRIVATE, reading, write_file
from yieldledger.trust.entries import SignedEntry
from yieldledger.trust.policy import data_problems, version_problems
from yieldledger.trust.revisions import REPLACING, revisions_of
from yieldledger.workspace import Workspace
from yieldledger.workspace.grants import may_publish
from yieldledger_chaincode.messages import Dataset as DatasetName
from yieldledger_chaincode.messages import Hash, Input, Part, Scope, Year

_PROOF_BYTES = 2**26
_REPLACED = {"correct": "proof-corrected", "withdraw": "proof-withdrawn"}


class _Proof(Part, frozen=True):
    type: Literal["yieldledger-disclosure"]
    format: Literal[1]
    record: str
    """The canonical form, as text, so that laying the proof out again can't change it."""
    revision: int
    key: Hash | None
    """The key of this one revision. A public dataset has none."""


class DisclosedRecord(Part, frozen=True):
    cells: dict[str, dict[str, float | str]]
    """By period, then attribute."""
    dataset: DatasetName
    format: Literal[1]
    year: Year | None
    zone: str


@dataclass(frozen=True)
class Disclosure:
    file: Path
    record: DisclosedRecord
    revision: int
    problems: list[Problem]
    """Why the record can't be relied on. Its proof is written all the same, for an inquiry."""
    checkpoint: str

    def __bool__(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class CheckedDisclosure:
    """A proof that matches its seal. It is `ok` if the record still stands."""

    ok: bool
    pinning: Pinning
    problems: list[Problem]
    not_established: list[Problem]
    record: DisclosedRecord
    revision: int
    version: int
    batch: SignedEntry
    extended_since: bool
    checkpoint: str

    def __bool__(self) -> bool:
        return self.ok


def disclose(
    dataset: str,
    zone: str,
    year: int | None,
    out: str | Path,
    *,
    as_of: int | None = None,
    workspace: Workspace | None = None,
) -> Disclosure:
    """Write the proof of one record, as it stands or stood at height `as_of`.

    A proof is for handing on, so it takes the right to publish the dataset's values.
    """
    workspace = workspace or Workspace.open()
    now, key = workspace.ledger.view(), zone_key(zone)
    found = Dataset.existing(workspace, now if as_of is None else now.at(as_of), dataset)
    history = revisions_of(found.view, found.name, key, year)
    if history.is_empty() or history["seal"][-1] is None:
        raise InputError("no-current-record", dataset=found.name, record=record_name(zone, year))
    rows = dict(canonical_rows(rebuild(found, history)))
    if not may_publish(now, workspace.org, found.name):
        owner, org = found.version.org, workspace.org
        raise NoGrantError("not-publishable", dataset=found.name, owner=owner, org=org)
    text = canonical_form(found.name, key, year, rows).decode()
    secret = found.key(history["version"][-1]).record_key(key, year, len(history))
    proof = _Proof(
        "yieldledger-disclosure", 1, text, len(history), secret.hex() if secret else None
    )
    write_file(Path(out), msgspec.json.format(msgspec.json.encode(proof)) + b"\n", PRIVATE)
    record = msgspec.json.decode(text, type=DisclosedRecord)
    problems = _record_problems(now, found.view, found.cited(), record)
    return Disclosure(Path(out), record, proof.revision, problems, str(found.view.checkpoint))


def check_disclosure(
    file: str | Path,
    *,
    as_of: int | None = None,
    audit: str | Path | None = None,
    checkpoint: str | None = None,
    workspace: Workspace | None = None,
) -> CheckedDisclosure:
    """Check a proof against a ledger, with no store. One that fails raises `VerificationError`."""
    proof, record = _read(Path(file))
    with evidence(audit, checkpoint, workspace) as found:
        view = found.view if as_of is None else found.view.at(as_of)
        history = revisions_of(view, record.dataset, record.zone, record.year)
        version = _sealed_in(view, history, proof, record)
        batch, later = view.version(record.dataset, version), history[proof.revision :]

        replaced = later.filter(pl.col("kind").is_in(REPLACING)).select("version", "kind")
        problems = [
            Problem.of(_REPLACED[kind], version=number) for number, kind in replaced.iter_rows()
        ]
        cited = Input(record.dataset, version, batch.id)
        problems += _record_problems(found.view, view, cited, record)
        return CheckedDisclosure(
            ok=not problems,
            pinning=found.pinning,
            problems=problems,
            not_established=found.not_established,
            record=record,
            revision=proof.revision,
            version=version,
            batch=SignedEntry.of(found.view, batch),
            extended_since="extend" in later["kind"],
            checkpoint=str(view.checkpoint),
        )


def _record_problems(now: View, then: View, cited: Input, record: DisclosedRecord) -> list[Problem]:
    """Return what spoils a record as a version sealed it, or its dataset as it stood `then`."""
    scope, head = Scope(record.year, record.year, (record.zone,)), find_dataset(then, cited.dataset)
    own = data_problems(now, replace(cited, scope=scope), only=[(record.zone, record.year)])
    return own or version_problems(now, Input(cited.dataset, head.body.number, head.id))


def _read(path: Path) -> tuple[_Proof, DisclosedRecord]:
    with reading(path) as file:
        content = file.read(_PROOF_BYTES)
    try:
        proof = msgspec.json.decode(content.decode("utf-8-sig"), type=_Proof)
        return proof, msgspec.json.decode(proof.record, type=DisclosedRecord)
    except (ValueError, RecursionError) as error:
        raise InputError("not-a-proof", file=path, reason=str(error)) from error


def _sealed_in(view: View, history: pl.DataFrame, proof: _Proof, record: DisclosedRecord) -> int:
    """Return the version that sealed a proof's record. The record itself says where to look."""
    name = record_name(record.zone, record.year)
    named = {"revision": proof.revision, "record": name, "dataset": record.dataset}
    if not 1 <= proof.revision <= len(history):
        raise VerificationError("no-such-revision", height=view.checkpoint.height, **named)
    sealed, version = history.select("seal", "version").row(proof.revision - 1)
    is_public = view.version(record.dataset, version).body.heading.key is None
    digest = hashlib.sha256(proof.record.encode()).digest()
    key = None if is_public else bytes.fromhex(proof.key or "")
    if seal(digest, key) != sealed:
        raise VerificationError("proof-differs", **named)
    return int(version)
