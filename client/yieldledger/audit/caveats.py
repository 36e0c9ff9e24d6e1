"""What a trace says short of a failure: what deserves a question, and what it can't tell."""

from collections.abc import Iterator, Sequence

from yieldledger.audit.chain import Chain
from yieldledger.audit.evidence import AuditEvidence
from yieldledger.audit.forecasts import ForecastTrace
from yieldledger.audit.inputs import DatasetRead, DatasetTrace
from yieldledger.audit.stores import StoreChecks
from yieldledger.problems import Problem
from yieldledger.records.cells import name_some
from yieldledger.trust.entries import the_kind
from yieldledger_chaincode.messages import AnyBody, Entry, Forecast, Model, Report


def cautions(
    chain: Chain, forecast: ForecastTrace | None, datasets: Sequence[DatasetTrace]
) -> Iterator[Problem]:
    if forecast and chain.forecast and chain.model:
        yield from _on_standing(forecast)
        yield from _on_timing(forecast, chain.model.body)
        yield from _on_links(chain.entry, chain.forecast, chain.model.body)
    if model := chain.model:
        if excluded := [(each.zone, each.year) for each in model.body.exclusions]:
            yield Problem.of("records-excluded", records=name_some(excluded))
        for dataset in datasets:
            for read in dataset.reads:
                last_year = forecast.year - (read.by == "model") if forecast else model.body.through
                if read.by == "participation":
                    last_year = chain.last_shared_harvest
                yield from _on_read(dataset.dataset, read, last_year)
    for dataset in datasets:
        name = dataset.dataset
        if disputed := [(d.name, d.year) for d in dataset.disputes if not d.answers]:
            yield Problem.of("disputes-unanswered", dataset=name, records=name_some(disputed))
        if aside := [batch.version for batch in dataset.batches if batch.set_aside_by]:
            yield Problem.of("versions-set-aside", dataset=name, versions=aside)


def gaps(
    found: AuditEvidence, stores: StoreChecks, chain: Chain, datasets: Sequence[DatasetTrace]
) -> Iterator[Problem]:
    yield from found.not_established
    if 0 < found.pinned_height < found.view.height_of(chain.entry):
        yield Problem.of("gap-entry-past-checkpoint")
    if found.workspace is None and datasets:
        yield Problem.of("gap-no-store")
    yield from stores.unread.values()
    for dataset in datasets:
        if not dataset.values_checked and any(read.extended for read in dataset.reads):
            yield Problem.of("gap-extensions", dataset=dataset.dataset)
    if chain.model:
        yield Problem.of("gap-outside" if chain.outside else "gap-reproduction")


def _on_standing(forecast: ForecastTrace) -> Iterator[Problem]:
    org, official = forecast.signed.signature.org, (forecast.official or "")[:12]
    if forecast.standing == "superseded":
        yield Problem.of("forecast-superseded", official=official)
    elif forecast.standing == "unpublished" and official:
        yield Problem.of("forecast-unofficial", official=official)
    elif forecast.standing == "unpublished" and forecast.others:
        logged = len(forecast.others) + 1
        yield Problem.of("forecast-one-of-many", org=org, logged=logged, year=forecast.year)
    if forecast.publications and forecast.publications[-1].stolen_key:
        yield Problem.of("published-with-stolen-key")


def _on_timing(forecast: ForecastTrace, model: Model) -> Iterator[Problem]:
    org, year, harvest = forecast.signed.signature.org, forecast.year, forecast.harvest
    published = max((each.signature.height for each in forecast.publications), default=0)
    if harvest.order == "after":
        yield Problem.of("logged-after-harvest", year=year)
    elif harvest.order == "unknown":
        yield Problem.of("logged-after-records", year=year)
    elif harvest.batch and published >= harvest.batch.signature.height:
        yield Problem.of("published-after-harvest", year=year)
    if model.through >= year:
        yield Problem.of("trained-on-its-year", through=model.through, year=year)
    if model.target.dataset.startswith(f"{org}/"):
        yield Problem.of("forecaster-certifies-harvest", org=org)


def _on_links(entry: Entry[AnyBody], forecast: Entry[Forecast], model: Model) -> Iterator[Problem]:
    if isinstance(entry.body, Report) and entry.org != forecast.org:
        yield Problem.of("report-by-another", org=entry.org, owner=forecast.org)
    trained, read = ({each.dataset for each in run.inputs} for run in (model, forecast.body))
    if trained != read:
        yield Problem.of("citations-differ", datasets=sorted(trained ^ read))


def _on_read(dataset: str, read: DatasetRead, last_year: int) -> Iterator[Problem]:
    run = the_kind(read.by)
    if read.version < read.newest_then:
        versions = {"version": read.version, "newest": read.newest_then}
        yield Problem.of("old-version-read", run=run, dataset=dataset, **versions)
    if read.redescribed:
        yield Problem.of("described-anew", dataset=dataset, run=run, changes=read.redescribed)
    earlier = [record for record in read.left_out if (record.year or 0) <= last_year]
    if skipped := [(r.zone, r.year) for r in earlier if r.cause != "withdrawn"]:
        yield Problem.of("records-left-out", run=run, dataset=dataset, records=name_some(skipped))
    if gone := [(r.zone, r.year) for r in earlier if r.cause == "withdrawn"]:
        yield Problem.of("withdrawn-before-run", run=run, dataset=dataset, records=name_some(gone))
