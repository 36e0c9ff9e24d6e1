"""Rules for what analysts log: models, forecasts, reports, and which forecast is official."""

from yieldledger_chaincode.context import Context, Refusal
from yieldledger_chaincode.entries import (
    Entries,
    add,
    advance,
    latest_key,
    official_slot,
    require_owner,
)
from yieldledger_chaincode.messages import (
    Entry,
    Forecast,
    Input,
    Model,
    Participation,
    Publication,
    Report,
    Round,
)


def log_model(context: Context, model: Model) -> Entry[Model]:
    check_citations(context, model)
    if model.round:
        if model.rules < 2:
            raise Refusal.of("early-rules", function="LogModel", since=2)
        Entries(context.state).get(Round, model.round)
    entry = add(context, f"{context.caller.org}/{model.name}", model)
    advance(context, latest_key(Model, entry.subject), model.previous, entry)
    return entry


def log_forecast(context: Context, forecast: Forecast) -> Entry[Forecast]:
    """Any member may forecast with any model that it can read."""
    _cited_datasets(context, forecast.inputs)
    return add(context, Entries(context.state).get(Model, forecast.model).subject, forecast)


def log_report(context: Context, report: Report) -> Entry[Report]:
    return add(context, Entries(context.state).get(Forecast, report.forecast).subject, report)


def publish(context: Context, publication: Publication) -> Entry[Publication]:
    entries = Entries(context.state)
    forecast = entries.get(Forecast, publication.forecast)
    require_owner(context, f"{forecast.org}/{forecast.id}")
    slot = official_slot(entries.get(Model, forecast.body.model).body, forecast.body.year)
    entry = add(context, forecast.subject, publication)
    advance(context, latest_key(Publication, forecast.org, slot), publication.supersedes, entry)
    return entry


def check_citations(context: Context, run: Model | Participation) -> None:
    cited = _cited_datasets(context, run.inputs)
    if not {run.target.dataset, *(record.dataset for record in run.exclusions)} <= cited:
        raise Refusal.of("uncited")


def _cited_datasets(context: Context, inputs: list[Input]) -> set[str]:
    for cited in inputs:
        if Entries(context.state).version(cited.dataset, cited.version).id != cited.batch:
            raise Refusal.of(
                "other-batch", version=cited.version, dataset=cited.dataset, batch=cited.batch
            )
    datasets = {cited.dataset for cited in inputs}
    if len(datasets) < len(inputs):
        raise Refusal.of("cited-twice")
    return datasets
