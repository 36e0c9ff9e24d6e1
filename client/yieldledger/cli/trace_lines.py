"""A trace as text: the verdict first, then the chain from the top down."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from yieldledger.cli.lines import (
    batch_details,
    cut_off,
    dispute_lines,
    entry_line,
    failure_lines,
    forecast_line,
    qualified,
    record_counts,
    section,
)
from yieldledger.cli.output import first
from yieldledger.problems import words

if TYPE_CHECKING:
    from yieldledger import (
        BatchTrace,
        DatasetRead,
        DatasetTrace,
        FederationTrace,
        ForecastTrace,
        ModelTrace,
        RevisedRecord,
        Trace,
    )

_ITEMS_SHOWN = 3
_BATCH_LINES_SHOWN = 60


def trace_lines(trace: "Trace") -> Iterator[str]:
    traces = [trace, *trace.also]
    yield from _verdict(trace, [dataset for each in traces for dataset in each.datasets])
    cautions = (str(caution) for each in traces for caution in each.cautions)
    yield from section(words("cautions-title"), dict.fromkeys(cautions))
    for each in traces:
        yield from _chain(each)
    yield from section(words("logged-again-title"), map(entry_line, trace.same_hash))
    gaps = (str(gap) for each in traces for gap in each.not_established)
    yield from section(words("not-established-title"), dict.fromkeys(gaps))
    yield f"Checkpoint: {trace.checkpoint}"


def _verdict(trace: "Trace", datasets: list["DatasetTrace"]) -> Iterator[str]:
    yield from failure_lines(trace.problems)
    if trace.ok:
        claim = words("trace-passed", kind=words(f"the-{trace.entry.kind}"))
        yield _capitalised(qualified(claim, trace.pinning))
    used = [r for d in datasets for read in d.reads for r in read.revised if r.used]
    records = len({(record.zone, record.year) for record in used})
    if any(record.changes for record in used):
        yield words("trace-out-of-date", records=records)
    elif used:
        yield words("trace-out-of-date-by-seals", records=records)
    elif trace.outside:
        yield words("trace-outside")
    elif trace.ok and trace.model:
        yield words("trace-up-to-date")
    unchecked = dict.fromkeys(each.dataset for each in datasets if not each.values_checked)
    if trace.ok and unchecked:
        yield words("trace-seals-only", datasets=list(unchecked))


def _chain(trace: "Trace") -> Iterator[str]:
    if (entry := trace.entry).kind not in ("forecast", "model", "round"):
        yield from ["", _capitalised(f"{words(f'the-{entry.kind}')} {entry.id}")]
        yield f"  {words('signed-by', by=str(entry))}"
    if trace.forecast:
        yield from _block(*_forecast(trace.forecast))
    if trace.model:
        yield from _block(*_model(trace.model, trace.outside))
    if trace.federation:
        yield from _block(*_federation(trace.federation))
    for dataset in trace.datasets:
        yield from _block(*_dataset(dataset))


def _forecast(forecast: "ForecastTrace") -> Iterator[str]:
    year, signed, batch = forecast.year, forecast.signed, forecast.harvest.batch
    standing = words(f"standing-{forecast.standing}")
    yield words("trace-forecast", id=signed.id, year=year, standing=standing)
    yield words("trace-hash", hash=forecast.hash)
    yield words("signed-by", by=str(signed))
    if forecast.settings:
        yield _claims(forecast.settings)
    yield from (words("published-by", by=str(each)) for each in forecast.publications)
    height = batch and batch.signature.height
    yield words(f"harvest-{forecast.harvest.order}", year=year, height=height)
    yield from first([words("trace-report", id=r.id[:12], by=str(r)) for r in forecast.reports])
    yield words("trace-rivals", org=signed.signature.org, others=len(forecast.others), year=year)
    yield from first(_indented(map(forecast_line, forecast.others)))


def _claims(facts: dict[str, str]) -> str:
    return words("trace-claims", scores=", ".join(f"{name} {fact}" for name, fact in facts.items()))


def _model(model: "ModelTrace", outside: bool) -> Iterator[str]:
    says, target = model.says, model.says.target
    yield words("trace-model", model=model.signed.subject, id=model.signed.id)
    yield words("trace-hash", hash=says.hash)
    yield words("signed-by", by=str(model.signed))
    yield words(
        "trace-scored-against" if outside else "trace-learns",
        attribute=target.attribute,
        dataset=target.dataset,
        through=says.through,
        cut_off=cut_off(says.until),
    )
    if says.scores:
        yield _claims(says.scores)
    yield from first([words("trace-excludes", zone=r.zone, year=r.year) for r in says.exclusions])
    yield from first([str(grant) for grant in model.grants])
    if model.replaced_by:
        yield words("trace-renamed", id=model.replaced_by[:12])


def _federation(federation: "FederationTrace") -> Iterator[str]:
    round = federation.round
    yield words("trace-federation", federation=round.subject, id=round.id)
    yield words("trace-hash", hash=federation.result)
    yield words("signed-by", by=str(round))
    yield from (words("trace-participation", by=str(each)) for each in federation.participations)
    yield from (words(f"absence-{each.cause}", org=each.org) for each in federation.absent)


def _dataset(dataset: "DatasetTrace") -> Iterator[str]:
    code = "trace-dataset-checked" if dataset.values_checked else "trace-dataset"
    yield words(code, dataset=dataset.dataset)
    for origin in {origin.producer: origin for origin in dataset.origins}.values():
        yield words("trace-origin", **structs.asdict(origin))
    for read in dataset.reads:
        heading, *details = _read(read)
        yield from [heading, *_indented(details)]
    newest = max(read.version for read in dataset.reads)
    for code, batches in [
        ("trace-version", dataset.batches[:newest][::-1]),
        ("trace-later-version", dataset.batches[newest:]),
    ]:
        yield from first([line for b in batches for line in _batch(b, code)], _BATCH_LINES_SHOWN)
    yield from first([line for dispute in dataset.disputes for line in dispute_lines(dispute)])
    yield from first([str(grant) for grant in dataset.grants])


def _read(read: "DatasetRead") -> Iterator[str]:
    scope = read.scope
    bounds = [
        words("scope-from", year=scope.first_year) if scope.first_year else "",
        words("scope-to", year=scope.last_year) if scope.last_year else "",
        "" if scope.zones is None else words("scope-zones", zones=len(scope.zones)),
    ]
    within, run = " ".join(filter(None, bounds)) or words("scope-all"), words(f"the-{read.by}")
    yield _capitalised(
        words("trace-cites", run=run, version=read.version, scope=within, records=read.records)
    )
    for cause in ("scope", "old-version", "withdrawn"):
        if found := [record for record in read.left_out if record.cause == cause]:
            zones = sorted({record.zone for record in found})
            many = len(zones) > _ITEMS_SHOWN
            yield words(
                "trace-left-out",
                cause=words(f"left-out-{cause}"),
                records=len(found),
                years=[record.year for record in found],
                zones=words("scope-zones", zones=len(zones)) if many else ", ".join(zones),
            )
    yield from first([_revised(r) for r in sorted(read.revised, key=lambda r: not r.used)])
    if read.extended:
        yield words("trace-extended", records=read.extended)


def _revised(record: "RevisedRecord") -> str:
    from yieldledger.records.cells import label

    name = label(record.zone, record.year)
    line = words(f"trace-{record.kind}", record=name, version=record.version)
    if record.changes and record.kind == "correct":
        line += ": " + "; ".join(first([str(cell) for cell in record.changes], _ITEMS_SHOWN))
    return line if record.used else words("trace-unused", change=line)


def _batch(batch: "BatchTrace", code: str) -> list[str]:
    counts = record_counts(batch.records)
    details = batch_details(str(batch.signed), batch.reason, batch.findings, batch.set_aside_by)
    heading = words(code, version=batch.version, id=batch.signed.id[:12], counts=counts)
    return [heading, *_indented(details)]


def _block(title: str, *lines: str) -> list[str]:
    return ["", title, *_indented(lines)]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _capitalised(line: str) -> str:
    return line[:1].upper() + line[1:]
