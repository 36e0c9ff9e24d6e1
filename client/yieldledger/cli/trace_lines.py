"""A trace as text: the verdict first, then the chain from the top down."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from yieldledger.cli.audit_lines import forecast_line, one_line, qualified, section
from yieldledger.cli.output import first
from yieldledger.problems.wording import counted, spans

if TYPE_CHECKING:
    from yieldledger.audit.forecasts import ForecastTrace
    from yieldledger.audit.inputs import BatchTrace, DatasetRead, DatasetTrace, RevisedRecord
    from yieldledger.audit.trace import ModelTrace, Trace

_CELLS_SHOWN = 3
_HARVEST = {
    "before": "Logged before any harvest figure for {year} (height {height} at the earliest)",
    "after": "Logged AFTER the first harvest figure for {year} (height {height})",
    "pending": "Logged before the harvest: no figure for {year} is on the ledger yet",
    "unknown": "Logged AFTER records of {year} that may hold its harvest figure (height {height})",
}
_LEFT_OUT = {
    "scope": "outside its scope",
    "old-version": "certified after the version that it read",
    "withdrawn": "withdrawn by their owner",
}


def trace_lines(trace: "Trace") -> Iterator[str]:
    yield from _verdict(trace)
    yield from section("Ask about:", trace.cautions)
    if trace.entry.kind not in ("forecast", "model"):
        yield from ["", f"{trace.entry.kind.capitalize()} {trace.entry.id}"]
        yield f"  Signed by {trace.entry}"
    if trace.forecast:
        yield from _forecast(trace.forecast)
    if trace.model:
        yield from _model(trace.model)
    for dataset in trace.datasets:
        yield from _dataset(dataset)
    again = [f"{entry.kind} {entry.id[:12]}, by {entry}" for entry in trace.same_hash]
    yield from section("The same file was logged again as:", again)
    yield from section("Not established:", trace.not_established)
    yield f"Checkpoint: {trace.checkpoint}"


def _verdict(trace: "Trace") -> Iterator[str]:
    yield from (f"FAILED: {one_line(problem)}" for problem in trace.problems)
    if trace.ok:
        yield f"This {trace.entry.kind} is on the ledger as signed{qualified(trace.pinning)}"
    used = [r for d in trace.datasets for read in d.reads for r in read.revised if r.used]
    records = counted(len({(record.zone, record.year) for record in used}), "record")
    if any(record.changes for record in used):
        yield f"OUT OF DATE: cells that it used have changed since, in {records}."
    elif used:
        yield f"OUT OF DATE, as far as seals show: it read {records} revised since."
    elif trace.ok and trace.model:
        yield "No cell that it used has been corrected or withdrawn since."


def _forecast(forecast: "ForecastTrace") -> Iterator[str]:
    yield from ["", f"Forecast {forecast.signed.id}, for {forecast.year} ({forecast.standing})"]
    yield f"  File hash {forecast.hash}"
    yield f"  Signed by {forecast.signed}"
    yield from (f"  Published by {publication}" for publication in forecast.publications)
    batch = forecast.harvest.batch
    height = batch and batch.signature.height
    yield "  " + _HARVEST[forecast.harvest.order].format(year=forecast.year, height=height)
    yield from first([f"  Report {report.id[:12]}, by {report}" for report in forecast.reports])
    others = counted(len(forecast.others), "other forecast")
    yield f"  {forecast.signed.signature.org} has logged {others} for {forecast.year}"
    yield from first([f"    {forecast_line(other)}" for other in forecast.others])


def _model(model: "ModelTrace") -> Iterator[str]:
    says, target = model.says, model.says.target
    yield from ["", f"Model {model.signed.subject}, entry {model.signed.id}"]
    yield f"  Hash {says.hash}"
    yield f"  Signed by {model.signed}"
    cut_off = f", cut off at {says.until}" if says.until else ""
    yield f"  Learns {target.attribute} of {target.dataset} through {says.through}{cut_off}"
    if says.scores:
        yield f"  Claims {', '.join(f'{name} {score}' for name, score in says.scores.items())}"
    yield from first([f"  Excludes {record.zone} {record.year}" for record in says.exclusions])
    if model.replaced_by:
        yield f"  Its name has since gone to entry {model.replaced_by[:12]}"


def _dataset(dataset: "DatasetTrace") -> Iterator[str]:
    checked = " (stored values match their seals)" if dataset.values_checked else ""
    yield from ["", f"Dataset {dataset.dataset}{checked}"]
    for read in dataset.reads:
        yield from _read(read)
    newest = max(read.version for read in dataset.reads)
    yield from first(
        [x for b in reversed(dataset.batches[:newest]) for x in _batch(b, "Version")], 60
    )
    yield from first([x for b in dataset.batches[newest:] for x in _batch(b, "Later: version")], 60)
    yield from first([f"  {one_line(dispute)}" for dispute in dataset.disputes])


def _read(read: "DatasetRead") -> Iterator[str]:
    scope = read.scope
    bounds = [
        scope.first_year and f"from {scope.first_year}",
        scope.last_year and f"to {scope.last_year}",
        scope.zones is not None and f"in {counted(len(scope.zones), 'zone')}",
    ]
    within = " ".join(str(bound) for bound in bounds if bound) or "all of it"
    records = counted(read.records, "record")
    yield f"  The {read.by} cites version {read.version}, {within}: {records}"
    for cause, words in _LEFT_OUT.items():
        if found := [record for record in read.left_out if record.cause == cause]:
            zones = sorted({record.zone for record in found})
            where = ", ".join(zones) if len(zones) <= _CELLS_SHOWN else counted(len(zones), "zone")
            years = spans(record.year for record in found)
            yield f"    Left out, {words}: {counted(len(found), 'record')} ({years}; {where})"
    yield from first([_revised(r) for r in sorted(read.revised, key=lambda r: not r.used)])
    if read.extended:
        yield f"    Extended since with new cells: {counted(read.extended, 'record')}"


def _revised(record: "RevisedRecord") -> str:
    verb = "withdrawn" if record.kind == "withdraw" else "corrected"
    line = f"    {record.zone} {record.year or '(static)'} was {verb} in version {record.version}"
    if record.changes and record.kind == "correct":
        line += ": " + "; ".join(first([str(cell) for cell in record.changes], _CELLS_SHOWN))
    return line if record.used else f"{line} (no cell that it used differs)"


def _batch(batch: "BatchTrace", label: str) -> list[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in batch.records.items())
    findings = ", ".join(f"{count} {code}" for code, count in batch.findings.items())
    lines = [
        f"  {label} {batch.version}, batch {batch.signed.id[:12]}: {kinds or 'description only'}",
        f"Signed by {batch.signed}",
        batch.reason and f"Reason: {one_line(batch.reason)}",
        findings and f"Findings: {findings}",
    ]
    return [lines[0], *(f"    {line}" for line in lines[1:] if line)]
