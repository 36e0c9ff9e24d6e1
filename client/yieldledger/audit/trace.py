"""From a report, a forecast, a model or an id, down to the batches and who signed them."""

from dataclasses import dataclass
from pathlib import Path

from yieldledger.audit import handed, verdicts
from yieldledger.audit.chain import Chain
from yieldledger.audit.evidence import AuditSource, Pinning, evidence
from yieldledger.audit.forecasts import ForecastTrace, trace_forecast
from yieldledger.audit.inputs import DatasetTrace, trace_dataset
from yieldledger.audit.stores import Stores
from yieldledger.ledger.lookup import UnloggedError, as_file, look_up
from yieldledger.runs import artifacts as runs
from yieldledger.trust.entries import SignedEntry
from yieldledger.workspace import Workspace
from yieldledger_chaincode.messages import AnyBody, Entry, Forecast, Model


@dataclass(frozen=True)
class ModelTrace:
    signed: SignedEntry
    says: Model
    replaced_by: str | None
    """The entry that holds its name now, if that is another."""


@dataclass(frozen=True)
class Trace:
    ok: bool
    """False if there are `problems`. It means no more than `pinning` allows."""
    pinning: Pinning
    out_of_date: bool
    """Whether a cell that the runs used has changed or, without the store, may have."""
    problems: list[str]
    cautions: list[str]
    """What breaks no rule, and an auditor should ask about."""
    not_established: list[str]
    entry: SignedEntry
    same_hash: list[SignedEntry]
    """Later entries for the same file."""
    forecast: ForecastTrace | None
    model: ModelTrace | None
    datasets: list[DatasetTrace]
    checkpoint: str

    def __bool__(self) -> bool:
        return self.ok


def trace(
    what: str | Path,
    *,
    audit: str | Path | None = None,
    checkpoint: str | None = None,
    workspace: Workspace | None = None,
) -> Trace:
    """Trace a report, a forecast file, a model's name or hash, or any id.

    With `audit`, it reads that file and nothing else. A file that the ledger doesn't know raises
    `VerificationError`, unless it is an edited report: that is traced by the forecast it names.
    """
    with evidence(audit, checkpoint, workspace) as found:
        view, file, stores = found.view, as_file(what), Stores(found)
        content = handed.opening(file) if file else None
        entry, *same = _entries(found, stores, what, content)
        chain = Chain.below(view, entry)
        _check_files(stores, chain, content)

        forecast = trace_forecast(found, stores, chain.forecast) if chain.forecast else None
        datasets = [trace_dataset(found, stores, *cited) for cited in chain.citations().items()]
        problems = [*dict.fromkeys(stores.problems), *verdicts.thefts(view, chain, datasets)]
        return Trace(
            ok=not problems,
            pinning=found.pinning,
            out_of_date=any(r.used for d in datasets for read in d.reads for r in read.revised),
            problems=problems,
            cautions=list(verdicts.cautions(chain, forecast, datasets)),
            not_established=list(verdicts.gaps(found, stores, chain, datasets)),
            entry=SignedEntry.of(view, entry),
            same_hash=[SignedEntry.of(view, other) for other in same],
            forecast=forecast,
            model=_model(found, chain.model) if chain.model else None,
            datasets=datasets,
            checkpoint=str(view.checkpoint),
        )


def _entries(
    found: AuditSource, stores: Stores, what: str | Path, content: bytes | None
) -> list[Entry[AnyBody]]:
    try:
        return look_up(found.view, what, found.workspace.org if found.workspace else None)
    except UnloggedError:
        named = handed.named_forecast(content or b"")
        entry = found.view.find(named) if named else None
        if entry is None or not isinstance(entry.body, Forecast):
            raise
        stores.problems.append(
            f"{what} was edited: it names forecast {entry.id[:12]}, but no report on the ledger has"
            " its hash. What follows is about that forecast, and vouches for nothing in this file."
        )
        return [entry]


def _check_files(stores: Stores, chain: Chain, content: bytes | None) -> None:
    """Check the stored model and forecast, and that the file in hand was logged for what it is."""
    model, forecast = chain.model, chain.forecast
    if model:
        stores.attempt("the model's files", lambda ws: runs.model_files(ws, model))
    if forecast:
        stored = stores.attempt("the forecast file", lambda ws: runs.load_forecast(ws, forecast))
        stores.problems += handed.misfiled_forecast(stored or content or b"", forecast)
    stores.problems += handed.misfiled_report(content or b"", forecast)


def _model(found: AuditSource, model: Entry[Model]) -> ModelTrace:
    latest = found.view.latest(Model, model.subject)
    replaced_by = latest.id if latest and latest != model else None
    return ModelTrace(SignedEntry.of(found.view, model), model.body, replaced_by)
