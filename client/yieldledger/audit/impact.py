"""The other way from a trace: the models and forecasts that rest on a record, batch or key."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from yieldledger.audit.chain import is_outside
from yieldledger.audit.evidence import AuditEvidence, Pinning, evidence
from yieldledger.audit.forecasts import ForecastSummary, reports_of
from yieldledger.datasets.history import chosen_records, named_revisions
from yieldledger.errors import InputError
from yieldledger.ledger.lookup import entries_signed, find_dataset, find_key
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.records.table import RECORD
from yieldledger.trust.entries import SignedEntry, inputs_of, lineage
from yieldledger.trust.policy import (
    data_problems,
    distinct,
    entry_problems,
    quarantine_problems,
    require,
    run_problems,
)
from yieldledger.trust.revisions import in_scope, revisions
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import AnyBody, Entry, Forecast, Input, Model, Version


@dataclass(frozen=True)
class Impact:
    of: Problem
    signed: list[SignedEntry]
    """The batches that wrote the records, the batch itself, or all that the key signed."""
    models: list[SignedEntry]
    forecasts: list[ForecastSummary]
    reports: list[SignedEntry]
    pinning: Pinning
    problems: list[Problem]
    """Why some of these runs, or the records that were asked about, can't be relied on."""
    not_established: list[Problem]
    checkpoint: str


@dataclass(frozen=True)
class _Source:
    name: Problem
    entries: list[Entry[AnyBody]]
    revisions: dict[str, pl.DataFrame]
    """What those entries did to records, by dataset."""
    descriptions: set[str]
    """The batches among them that wrote a description and nothing else."""
    problems: list[Problem]

    def reaches(self, run: Entry[AnyBody], model: Model) -> bool:
        inputs = [] if is_outside(model) else inputs_of(run)
        return any(run.id == entry.id for entry in self.entries) or any(map(self._is_read, inputs))

    def _is_read(self, cited: Input) -> bool:
        if cited.batch in self.descriptions:
            return True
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

    A key is its hash or its certificate's file. A forecast rests on all that its model does, and a
    model on all that its federation's members read.
    """
    if (batch_or_key is None) == (dataset is None) or (batch_or_key and (zone or year)):
        raise InputError("impact-of-what")
    with evidence(audit, checkpoint, workspace) as found:
        view = found.view
        if batch_or_key is None:
            source = _records(found, dataset or "", zone, year)
        else:
            source = _batch_or_key(view, batch_or_key)
        models = {
            entry.id: entry
            for entry in view.in_order(Model)
            if any(source.reaches(below, entry.body) for below in lineage(view, entry))
        }
        forecasts = [
            entry
            for entry in view.in_order(Forecast)
            if entry.body.model in models
            or source.reaches(entry, view.get(Model, entry.body.model).body)
        ]
        runs: list[Entry[Model | Forecast]] = [*models.values(), *forecasts]
        problems = [problem for run in runs for problem in run_problems(view, run)]
        return Impact(
            of=source.name,
            signed=[SignedEntry.of(view, entry) for entry in source.entries],
            models=[SignedEntry.of(view, entry) for entry in models.values()],
            forecasts=[ForecastSummary.of(view, entry) for entry in forecasts],
            reports=[report for entry in forecasts for report in reports_of(view, entry)],
            pinning=found.pinning,
            problems=distinct(source.problems + problems),
            not_established=found.not_established,
            checkpoint=str(view.checkpoint),
        )


def _records(found: AuditEvidence, dataset: str, zone: str | None, year: int | None) -> _Source:
    name = found.workspace.qualify(dataset) if found.workspace else dataset
    if found.view.latest(Version, name) is None:
        require(quarantine_problems(found.view, "dataset", name))
    head = find_dataset(found.view, name)
    chosen = named_revisions(found.view, name, zone, year)
    named = Problem.of("records-of", dataset=name, records=chosen_records(zone, year))
    batches = [found.view.version(name, number) for number in chosen["version"].unique().sort()]
    cited = Input(name, head.body.number, head.id)
    problems = data_problems(found.view, cited, only=set(chosen[RECORD].iter_rows()))
    return _Source(named, [*batches], {name: chosen}, set(), problems)


def _batch_or_key(view: View, named: str | Path) -> _Source:
    if entry := view.resolve(str(named).strip().lower()):
        name, entries = Problem.of("entry-of", id=entry.id[:12], subject=entry.subject), [entry]
    else:
        key = find_key(view, named)
        name, entries = Problem.of("the-key", key=key), entries_signed(view, key)
        if not entries:
            raise InputError("no-entry-or-key", named=str(named))
    numbers: dict[str, list[int]] = {}
    for entry in entries:
        if isinstance(entry.body, Version):
            numbers.setdefault(entry.subject, []).append(entry.body.number)
    done = {d: revisions(view, d).filter(pl.col("version").is_in(n)) for d, n in numbers.items()}
    descriptions = {e.id for e in entries if isinstance(e.body, Version) and not e.body.pages}
    problems = [problem for each in entries for problem in entry_problems(view, each)]
    return _Source(name, entries, done, descriptions, problems)
