"""Showing one record to an auditor, who checks it against its seal and learns no other value."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from yieldledger.audit.evidence import Pinning, evidence
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import rebuild
from yieldledger.errors import InputError, VerificationError
from yieldledger.ledger.view import View
from yieldledger.records.canonical import canonical_form, canonical_rows
from yieldledger.records.cells import label
from yieldledger.records.seals import seal
from yieldledger.records.zones import zone_key
from yieldledger.storage.files import PRIVATE, reading, write_file
from yieldledger.trust.entries import SignedEntry
from yieldledger.trust.policy import suspect_records
from yieldledger.trust.revisions import REPLACING, revisions_of
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import Dataset as DatasetName
from yieldledger_chaincode.messages import Hash, Input, Part, Scope, Year

_PROOF_BYTES = 2**26
_PAST = {"correct": "corrected", "withdraw": "withdrew"}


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
    checkpoint: str


@dataclass(frozen=True)
class CheckedDisclosure:
    """A proof that matches its seal. It is `ok` if the record still stands."""

    ok: bool
    pinning: Pinning
    problems: list[str]
    not_established: list[str]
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
    """Write the proof of one record, as it stands or stood at height `as_of`."""
    workspace = workspace or Workspace.open()
    found, key = Dataset.existing(workspace, workspace.ledger.view(as_of), dataset), zone_key(zone)
    history = revisions_of(found.view, found.name, key, year)
    if history.is_empty() or history["seal"][-1] is None:
        raise InputError(f"{found.name} has no current record {label(zone, year)}.")
    rows = dict(canonical_rows(rebuild(found, history)))
    text = canonical_form(found.name, key, year, rows).decode()
    secret = found.objects.key.record_key(key, year, len(history))
    proof = _Proof(
        "yieldledger-disclosure", 1, text, len(history), secret.hex() if secret else None
    )
    write_file(Path(out), msgspec.json.format(msgspec.json.encode(proof)) + b"\n", PRIVATE)
    record = msgspec.json.decode(text, type=DisclosedRecord)
    return Disclosure(Path(out), record, proof.revision, str(found.view.checkpoint))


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

        replaced = later.filter(pl.col("kind").is_in(REPLACING))
        problems = [
            f"This is an old revision: version {number} {_PAST[kind]} the record."
            for number, kind in replaced.select("version", "kind").iter_rows()
        ]
        scope = Scope(record.year, record.year, (record.zone,))
        suspect = suspect_records(found.view, Input(record.dataset, version, batch.id, scope))
        if suspect["year"].eq_missing(record.year).any():
            problems.append("The record was signed with a key reported stolen.")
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


def _read(path: Path) -> tuple[_Proof, DisclosedRecord]:
    with reading(path) as file:
        content = file.read(_PROOF_BYTES)
    try:
        proof = msgspec.json.decode(content.decode("utf-8-sig"), type=_Proof)
        return proof, msgspec.json.decode(proof.record, type=DisclosedRecord)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} isn't a proof that this release reads: {error}.",
            "`yieldledger disclose` writes one.",
        ) from error


def _sealed_in(view: View, history: pl.DataFrame, proof: _Proof, record: DisclosedRecord) -> int:
    """Return the version that sealed a proof's record. The record itself says where to look."""
    named = f"revision {proof.revision} of {label(record.zone, record.year)} in {record.dataset}"
    if not 1 <= proof.revision <= len(history):
        raise VerificationError(f"The ledger has no {named} at height {view.checkpoint.height}.")
    sealed, version = history.select("seal", "version").row(proof.revision - 1)
    is_public = view.version(record.dataset, version).body.heading.key is None
    digest = hashlib.sha256(proof.record.encode()).digest()
    key = None if is_public else bytes.fromhex(proof.key or "")
    if seal(digest, key) != sealed:
        raise VerificationError(
            f"The proof doesn't match the seal of {named}: its values were changed, or the record"
            " was moved from another zone, year or dataset."
        )
    return int(version)
