"""From a report, a forecast, a model or an id, down to the batches and who signed them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from yieldledger.audit import caveats, file_claims
from yieldledger.audit.chain import Chain
from yieldledger.audit.evidence import AuditEvidence, Pinning, evidence
from yieldledger.audit.forecasts import ForecastTrace, trace_forecast
from yieldledger.audit.inputs import DatasetTrace, trace_dataset
from yieldledger.audit.stores import StoreChecks
from yieldledger.ledger.lookup import UnloggedError, as_file, look_up
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.records.cells import name_some
from yieldledger.runs import artifacts as runs
from yieldledger.runs.publishing import forecast_id, logged_together
from yieldledger.trust.entries import SignedEntry
from yieldledger.trust.policy import distinct, entry_problems
from yieldledger.trust.revisions import REPLACING
from yieldledger.workspace import Workspace
from yieldledger.workspace.grants import GrantRecord, grant_history
from yieldledger_chaincode.messages import (
    Absence,
    AnyBody,
    Entry,
    Forecast,
    Input,
    Model,
    Round,
    Version,
)


@dataclass(frozen=True)
class ModelTrace:
    signed: SignedEntry
    says: Model
    replaced_by: str | None
    """The entry that holds its name now, if that is another."""
    grants: list[GrantRecord]
    """Who was let read the models of its name, and when that ended."""


@dataclass(frozen=True)
class FederationTrace:
    round: SignedEntry
    result: str
    participations: list[SignedEntry]
    """What each member read is among the trace's datasets."""
    absent: list[Absence]


@dataclass(frozen=True)
class Trace:
    ok: bool
    """False if there are `problems`. It means no more than `established` allows."""
    established: bool
    """False if no checkpoint was given, if it is out of date, or if a store was out of reach."""
    pinning: Pinning
    out_of_date: bool
    """Whether a cell that the runs used has changed or, without the store, may have."""
    outside: bool
    """Whether it was made elsewhere and only logged here, so that its data is unknown."""
    problems: list[Problem]
    cautions: list[Problem]
    """What breaks no rule, and an auditor should ask about."""
    not_established: list[Problem]
    entry: SignedEntry
    same_hash: list[SignedEntry]
    """Later entries for the same file."""
    forecast: ForecastTrace | None
    model: ModelTrace | None
    datasets: list[DatasetTrace]
    checkpoint: str
    also: list["Trace"] = field(default_factory=list)
    """The other forecasts of the same report. The verdict and `problems` above cover them too."""
    federation: FederationTrace | None = None

    def __bool__(self) -> bool:
        return self.ok


def trace(
    what: str | Path,
    *,
    audit: str | Path | None = None,
    checkpoint: str | None = None,
    seals_only: bool = False,
    workspace: Workspace | None = None,
) -> Trace:
    """Trace a report, a forecast file, a model's name or hash, or any id.

    With `audit`, it reads that file and nothing else. A file that the ledger doesn't know raises
    `VerificationError`, unless it is an edited report: that is traced by the forecasts it names.
    With `seals_only`, it opens no store, and so gives no more than an audit file would.
    """
    with evidence(audit, checkpoint, workspace) as opened:
        found = replace(opened, workspace=None) if seals_only else opened
        file = as_file(what)
        content = file_claims.opening(file) if file else b""
        entries, same, problems = _entries(found, what, content)
        traces = [_trace(found, entry, content) for entry in entries]
        problems = distinct([*problems, *(problem for each in traces for problem in each.problems)])
        return replace(
            traces[0],
            ok=not problems,
            established=all(each.established for each in traces),
            out_of_date=any(each.out_of_date for each in traces),
            outside=any(each.outside for each in traces),
            problems=problems,
            same_hash=[SignedEntry.of(found.view, other) for other in same],
            also=traces[1:],
        )


def out_of_date(workspace: Workspace, run: Entry[Model | Forecast | Round]) -> list[Problem]:
    """Return, for each dataset, the records in which a cell that a run used has changed since."""
    with evidence(None, None, workspace) as found:
        chain = Chain.below(found.view, run)
        stores = StoreChecks(found, chain)
        datasets = [
            trace_dataset(found, stores, name, citations)
            for name, citations in chain.citations().items()
            if any(_is_revised_since(found.view, each.input) for each in citations)
        ]
    return [
        Problem.of("used-cells-changed", dataset=each.dataset, records=name_some(changed))
        for each in datasets
        if (changed := each.changed_records())
    ]


def _is_revised_since(view: View, cited: Input) -> bool:
    """Whether a later version may have replaced a cell. If none has, no cell need be read."""
    versions = (entry.body for entry in view.all(Version, cited.dataset))
    return any(each.kinds.keys() & REPLACING for each in versions if each.number > cited.version)


def _entries(
    found: AuditEvidence, what: str | Path, content: bytes
) -> tuple[Sequence[Entry[AnyBody]], list[Entry[AnyBody]], list[Problem]]:
    """Return the entries to trace, the others with the same hash, and what the file belies."""
    try:
        logged = look_up(found.view, what, found.workspace.org if found.workspace else None)
    except UnloggedError:
        named = map(found.view.find, dict.fromkeys(file_claims.named_forecasts(content)))
        forecasts = [entry for entry in named if entry and isinstance(entry.body, Forecast)]
        if not forecasts:
            raise
        return forecasts, [], [Problem.of("report-edited", file=str(what), id=forecasts[0].id[:12])]
    entries = logged_together(found.view, logged)
    problems = file_claims.misfiled_report(content, set(map(forecast_id, entries)))
    return entries, [entry for entry in logged if entry not in entries], problems


def _trace(found: AuditEvidence, entry: Entry[AnyBody], content: bytes) -> Trace:
    view, chain = found.view, Chain.below(found.view, entry)
    stores = StoreChecks(found, chain)
    _check_files(stores, chain, content)
    forecast = trace_forecast(found, stores, chain.forecast) if chain.forecast else None
    datasets = [trace_dataset(found, stores, *cited) for cited in chain.citations().items()]
    signers = [problem for each in chain.entries for problem in entry_problems(view, each)]
    problems = distinct([*signers, *stores.problems])
    changed = any(dataset.changed_records() for dataset in datasets)
    return Trace(
        ok=not problems,
        established=found.pinning != "unpinned" and not changed and not stores.out_of_reach,
        pinning=found.pinning,
        out_of_date=changed,
        outside=chain.outside,
        problems=problems,
        cautions=list(caveats.cautions(chain, forecast, datasets)),
        not_established=list(caveats.gaps(found, stores, chain, datasets)),
        entry=SignedEntry.of(view, entry),
        same_hash=[],
        forecast=forecast,
        model=_model(found, chain.model) if chain.model else None,
        datasets=datasets,
        checkpoint=str(view.checkpoint),
        federation=_federation(view, chain),
    )


def _check_files(stores: StoreChecks, chain: Chain, content: bytes) -> None:
    """Check the stored model and forecast, and that the forecast was logged for its own year."""
    if model := chain.model:
        what = Problem.of("the-model-files")
        stores.attempt(model.org, what, lambda at: runs.model_files(at, model))
    if forecast := chain.forecast:
        what = Problem.of("the-forecast-file")
        stored = stores.attempt(forecast.org, what, lambda at: runs.load_forecast(at, forecast))
        stores.problems += file_claims.misfiled_forecast(stored or content, forecast)


def _model(found: AuditEvidence, model: Entry[Model]) -> ModelTrace:
    latest = found.view.latest(Model, model.subject)
    replaced_by = latest.id if latest and latest != model else None
    grants = grant_history(found.view, "model", model.subject)
    return ModelTrace(SignedEntry.of(found.view, model), model.body, replaced_by, grants)


def _federation(view: View, chain: Chain) -> FederationTrace | None:
    if not (round := chain.round):
        return None
    joined = [SignedEntry.of(view, entry) for entry in chain.participations]
    return FederationTrace(
        SignedEntry.of(view, round), round.body.result, joined, round.body.absent
    )
