"""The other way from a trace: the models and forecasts that rest on a record, batch or key."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger.audit.evidence import AuditSource, Pinning, evidence
from yieldledger.audit.forecasts import ForecastSummary, reports_of
from yieldledger.datasets.history import named_revisions
from yieldledger.errors import InputError
from yieldledger.ledger.lookup import entries_signed, find_dataset, find_key
from yieldledger.ledger.view import View
from yieldledger.trust.entries import SignedEntry
from yieldledger.trust.revisions import in_scope, revisions
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import AnyBody, Entry, Forecast, Input, Model, Version


@dataclass(frozen=True)
class Impact:
    of: str
    signed: list[SignedEntry]
    """The batches that wrote the records, the batch itself, or all that the key signed."""
    models: list[SignedEntry]
    forecasts: list[ForecastSummary]
    reports: list[SignedEntry]
    pinning: Pinning
    not_established: list[str]
    checkpoint: str


@dataclass(frozen=True)
class _Source:
    name: str
    entries: list[Entry[AnyBody]]
    revisions: dict[str, pl.DataFrame]
    """What those entries did to records, by dataset."""

    def reaches(self, run: Entry[Model | Forecast]) -> bool:
        return any(run.id == entry.id for entry in self.entries) or any(
            map(self._is_read, run.body.inputs)
        )

    def _is_read(self, cited: Input) -> bool:
        found = self.revisions.get(cited.dataset)
        read = pl.col("version") <= cited.version, in_scope(cited.scope)
        return found is not None and not found.filter(read).is_empty()


def impact(
    batch_or_key: str | Path | None = None,
    *,
    dataset: str | None = None,
    zone: str | None = None,
    year: int | None = None,
    audit: str | Path | None = None,
    checkpoint: str | None = None,
    workspace: Workspace | None = None,
) -> Impact:
    """List the runs that read a batch, a key's signatures, or some records of a `dataset`.

    A key is its hash or its certificate's file. A forecast rests on all that its model does.
    """
    if (batch_or_key is None) == (dataset is None) or (batch_or_key and (zone or year)):
        raise InputError(
            "Name a batch or a key, or else records with --dataset, --zone and --year."
        )
    with evidence(audit, checkpoint, workspace) as found:
        view = found.view
        if batch_or_key is None:
            source = _records(found, dataset or "", zone, year)
        else:
            source = _batch_or_key(view, batch_or_key)
        models = {entry.id: entry for entry in view.in_order(Model) if source.reaches(entry)}
        forecasts = [
            entry
            for entry in view.in_order(Forecast)
            if entry.body.model in models or source.reaches(entry)
        ]
        return Impact(
            of=source.name,
            signed=[SignedEntry.of(view, entry) for entry in source.entries],
            models=[SignedEntry.of(view, entry) for entry in models.values()],
            forecasts=[ForecastSummary.of(view, entry) for entry in forecasts],
            reports=[report for entry in forecasts for report in reports_of(view, entry)],
            pinning=found.pinning,
            not_established=found.not_established,
            checkpoint=str(view.checkpoint),
        )


def _records(found: AuditSource, dataset: str, zone: str | None, year: int | None) -> _Source:
    name = found.workspace.qualify(dataset) if found.workspace else dataset
    find_dataset(found.view, name)
    chosen = named_revisions(found.view, name, zone, year)
    named = f"{name}, {zone or 'every zone'} in {year or 'every year'}"
    batches = [found.view.version(name, number) for number in chosen["version"].unique().sort()]
    return _Source(named, [*batches], {name: chosen})


def _batch_or_key(view: View, named: str | Path) -> _Source:
    if entry := view.resolve(str(named).strip().lower()):
        name, entries = f"entry {entry.id[:12]} of {entry.subject}", [entry]
    else:
        key = find_key(view, named)
        name, entries = f"key {key}", entries_signed(view, key)
        if not entries:
            raise InputError(f"{named} is no entry's id, and no key that has signed an entry.")
    numbers: dict[str, list[int]] = {}
    for entry in entries:
        if isinstance(entry.body, Version):
            numbers.setdefault(entry.subject, []).append(entry.body.number)
    done = {d: revisions(view, d).filter(pl.col("version").is_in(n)) for d, n in numbers.items()}
    return _Source(name, entries, done)
