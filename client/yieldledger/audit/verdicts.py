"""What a trace concludes: what fails, what deserves a question, and what it can't tell."""

from collections.abc import Iterator, Sequence

from yieldledger.audit.chain import Chain
from yieldledger.audit.evidence import AuditSource
from yieldledger.audit.forecasts import ForecastTrace
from yieldledger.audit.inputs import DatasetRead, DatasetTrace, ZoneYear
from yieldledger.audit.stores import Stores
from yieldledger.ledger.thefts import is_stolen
from yieldledger.ledger.view import View
from yieldledger.records.cells import label
from yieldledger.trust.entries import suspect_description
from yieldledger_chaincode.messages import AnyBody, Entry, Forecast, Model, Report, kind_of

_NAMED = 5


def thefts(view: View, chain: Chain, datasets: Sequence[DatasetTrace]) -> Iterator[str]:
    cited = chain.citations()
    for entry in chain.entries:
        if is_stolen(view, entry):
            yield f"The {kind_of(type(entry.body))} was signed with a key reported stolen."
    for dataset in datasets:
        if suspect := list(dict.fromkeys(r for read in dataset.reads for r in read.suspect)):
            yield (
                f"Records of {dataset.dataset} were signed with a key reported stolen, and aren't"
                f" reaffirmed: {_some(suspect)}."
            )
        elif any(suspect_description(view, each.input) for each in cited[dataset.dataset]):
            yield f"The description of {dataset.dataset} was signed with a key reported stolen."


def cautions(
    chain: Chain, forecast: ForecastTrace | None, datasets: Sequence[DatasetTrace]
) -> Iterator[str]:
    if forecast and chain.forecast and chain.model:
        yield from _on_standing(forecast)
        yield from _on_timing(forecast, chain.model.body)
        yield from _on_links(chain.entry, chain.forecast, chain.model.body)
    if model := chain.model:
        if excluded := [ZoneYear(each.zone, each.year) for each in model.body.exclusions]:
            yield f"The model excludes certified records from training: {_some(excluded)}."
        for dataset in datasets:
            for read in dataset.reads:
                last_year = forecast.year - (read.by == "model") if forecast else model.body.through
                yield from _on_read(dataset.dataset, read, last_year)
    for dataset in datasets:
        if disputed := [ZoneYear(d.name, d.year) for d in dataset.disputes if not d.answers]:
            yield f"Disputes on {dataset.dataset} are unanswered: {_some(disputed)}."


def gaps(
    found: AuditSource, stores: Stores, chain: Chain, datasets: Sequence[DatasetTrace]
) -> Iterator[str]:
    yield from found.not_established
    if 0 < found.pinned_height < found.view.height_of(chain.entry):
        yield "That others hold this entry: it lies past the checkpoint."
    if found.workspace is None and datasets:
        yield "That stored values and files are as their signers say: an audit file holds none."
    yield from (
        f"That the store holds {what} as signed. {why}" for what, why in stores.unread.items()
    )
    for dataset in datasets:
        if not dataset.values_checked and any(read.extended for read in dataset.reads):
            yield f"That the later extensions of {dataset.dataset} changed no cell, as they claim."
    if chain.model:
        yield "That the model came from these inputs: `yieldledger reproduce` tests that."


def _on_standing(forecast: ForecastTrace) -> Iterator[str]:
    org, official = forecast.signed.signature.org, (forecast.official or "")[:12]
    if forecast.standing == "superseded":
        yield f"The forecast was official, and {official} has superseded it."
    elif forecast.standing == "unpublished" and official:
        yield f"The forecast isn't the official one: {official} is."
    elif forecast.standing == "unpublished" and forecast.others:
        logged = len(forecast.others) + 1
        yield f"{org} has logged {logged} forecasts for {forecast.year}, and this isn't official."
    if forecast.publications and forecast.publications[-1].stolen_key:
        yield "The forecast was published with a key reported stolen."


def _on_timing(forecast: ForecastTrace, model: Model) -> Iterator[str]:
    org, year, harvest = forecast.signed.signature.org, forecast.year, forecast.harvest
    published = max((each.signature.height for each in forecast.publications), default=0)
    if harvest.order == "after":
        yield f"The forecast was logged after a harvest figure for {year} was."
    elif harvest.order == "unknown":
        yield f"The forecast was logged after records of {year} that may hold its harvest figure."
    elif (
        harvest.order == "before" and harvest.batch and published >= harvest.batch.signature.height
    ):
        yield f"The forecast was logged before the harvest figures of {year}, but published after."
    if model.through >= year:
        yield f"The model was trained on harvests up to {model.through}, which covers {year}."
    if model.target.dataset.startswith(f"{org}/"):
        yield f"{org} certifies the harvest figures itself, so it chooses when they appear."


def _on_links(entry: Entry[AnyBody], forecast: Entry[Forecast], model: Model) -> Iterator[str]:
    if isinstance(entry.body, Report) and entry.org != forecast.org:
        yield f"The report was logged by {entry.org}, not by {forecast.org}, whose forecast it is."
    trained, read = ({each.dataset for each in run.inputs} for run in (model, forecast.body))
    if trained != read:
        yield f"Only one of the model and the forecast cites {', '.join(sorted(trained ^ read))}."


def _on_read(dataset: str, read: DatasetRead, last_year: int) -> Iterator[str]:
    if read.version < read.newest_then:
        yield (
            f"The {read.by} read version {read.version} of {dataset}, when version"
            f" {read.newest_then} was already on the ledger."
        )
    if read.redescribed:
        yield f"{dataset} was described anew after the {read.by}: {'; '.join(read.redescribed)}."
    earlier = [record for record in read.left_out if (record.year or 0) <= last_year]
    if skipped := [record for record in earlier if record.cause != "withdrawn"]:
        yield f"The {read.by} left out certified records of {dataset}: {_some(skipped)}."
    if withdrawn := [record for record in earlier if record.cause == "withdrawn"]:
        yield f"Records of {dataset} were withdrawn before the {read.by}: {_some(withdrawn)}."


def _some(records: Sequence[ZoneYear]) -> str:
    more = f" and {len(records) - _NAMED:,} more" if len(records) > _NAMED else ""
    return ", ".join(label(record.zone, record.year) for record in records[:_NAMED]) + more
