"""Checking an audit file, with no network, no workspace and nobody's word."""

from dataclasses import dataclass
from pathlib import Path

from yieldledger.audit.evidence import Pinning, block_format, offline
from yieldledger.audit.file import Kind
from yieldledger.ledger.members import Member
from yieldledger.ledger.quarantine import Quarantine, quarantines
from yieldledger.ledger.rulings import Ruling, rulings
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.trust.entries import SignedEntry
from yieldledger_chaincode.messages import Forecast, Model, Theft, Version


@dataclass(frozen=True)
class AuditedDataset:
    dataset: str
    versions: int
    revisions: int
    """Of records, summed over its versions."""


@dataclass(frozen=True)
class StolenKey:
    signing_key: str
    from_height: int
    report: SignedEntry


@dataclass(frozen=True)
class Audit:
    """A file whose every block passed. It is true only if a checkpoint pinned all of them."""

    verdict: Pinning
    not_established: list[Problem]
    ledger: Kind
    height: int
    pinned_height: int
    members: list[Member]
    datasets: list[AuditedDataset]
    models: int
    forecasts: int
    stolen_keys: list[StolenKey]
    quarantines: list[Quarantine]
    """Writes that Fabric counts and that fail the replay. Nothing above includes them."""
    rulings: list[Ruling]
    checkpoint: str
    """Where the file ends. Passing this back as the pin would prove nothing."""

    def __bool__(self) -> bool:
        return self.verdict == "pinned"


def audit_check(file: str | Path, *, checkpoint: str | None = None) -> Audit:
    """Check the hash chain and every signature, and replay the contract.

    `checkpoint` must come from someone other than the file's maker. A block that fails, or a chain
    that doesn't extend the checkpoint, raises `VerificationError`.
    """
    with offline(Path(file), checkpoint) as (kind, found):
        view = found.view
        return Audit(
            verdict=found.pinning,
            not_established=found.not_established,
            ledger=kind,
            height=view.checkpoint.height,
            pinned_height=found.pinned_height,
            members=block_format(kind).members(view.state),
            datasets=[_summary(view, head.subject) for head in view.heads(Version)],
            models=sum(1 for _ in view.all(Model)),
            forecasts=sum(1 for _ in view.all(Forecast)),
            stolen_keys=[
                StolenKey(theft.body.signing_key, theft.body.height, SignedEntry.of(view, theft))
                for theft in view.in_order(Theft)
            ],
            quarantines=quarantines(view.state),
            rulings=rulings(view.state),
            checkpoint=str(view.checkpoint),
        )


def _summary(view: View, dataset: str) -> AuditedDataset:
    versions = [entry.body for entry in view.all(Version, dataset)]
    revisions = sum(sum(version.kinds.values()) for version in versions)
    return AuditedDataset(dataset, len(versions), revisions)
