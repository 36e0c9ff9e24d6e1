"""Results as text for people."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from yieldledger.cli.output import columns, first
from yieldledger.problems.wording import counted

if TYPE_CHECKING:
    import polars as pl

    from yieldledger_ml.data.task import Exclusion
    from yieldledger_ml.data.verified import Provenance
    from yieldledger_ml.evaluation.evaluate import Evaluation
    from yieldledger_ml.evaluation.verdict import PairedTest
    from yieldledger_ml.forecasting import Forecast
    from yieldledger_ml.pipeline import Run
    from yieldledger_ml.reporting.report import Report
    from yieldledger_ml.training import Training

SYNTHETIC = "The data is synthetic: these figures describe no real harvest."
_NAMES_SHOWN = 12


def run(done: Run) -> Iterator[str]:
    yield from _sources(done.forecast.provenance)
    yield from _fit(done.training)
    if done.held_out:
        yield (
            f"No later year has predictors, so {done.forecast.year} was held out: every zone is"
            " forecast without any of that year's yields."
        )
    yield from _outlook(done.forecast)
    yield from report(done.report)


def report(done: Report) -> Iterator[str]:
    if done.unmapped_zones:
        yield f"Zones that the map lacks: {_some(done.unmapped_zones)}"
    yield f"Wrote {done.file}, logged as report {done.id}"
    yield f"Checkpoint: {done.checkpoint}"


def training(done: Training) -> Iterator[str]:
    yield from provenance(done.provenance)
    yield from _fit(done)
    yield from done.verdict.sentences
    yield f"Checkpoint: {done.checkpoint}"


def forecast(done: Forecast) -> Iterator[str]:
    yield from provenance(done.provenance)
    yield from _outlook(done)
    yield f"Checkpoint: {done.checkpoint}"


def evaluation(done: Evaluation) -> Iterator[str]:
    yield from provenance(done.provenance)
    yield from _left_out(done.left_out)
    yield from table("Overall (skill is the share of the best naive RMSE saved)", done.overall)
    yield from _exclusions(done.exclusions, done.overall, done.without_exclusions)
    naive, worst = done.verdict.naive, ", ".join(map(str, done.worst_years))
    yield from table(f"In the worst years ({worst})", done.in_worst_years)
    yield from table("The stack, by year", _stack(done.by_year))
    yield from table("By zone, least skill first", _stack(done.by_zone).sort("skill"))
    if len(done.by_lead_time):
        yield from table("By lead time, with later months missing", _stack(done.by_lead_time))
    yield from table("Shortfalls", done.shortfalls)
    yield from table("National", done.national)
    yield ""
    yield f"The {done.level:.0%} intervals held {done.coverage:.0%} of the harvests."
    yield f"The stack's error minus that of `{naive.rival}`:"
    yield f"  by zone-year, as in the paper: {_test(naive.by_row)}"
    yield f"  by year, which decides:        {_test(naive.by_year)}"
    yield ""
    yield from done.verdict.sentences
    yield f"Checkpoint: {done.checkpoint}"


def provenance(read: Provenance) -> Iterator[str]:
    yield from _sources(read)
    if read.findings:
        yield f"{counted(len(read.findings), 'quality finding')} on these inputs:"
        yield from first([f"  {finding.message}" for finding in read.findings], 5)


def table(title: str, frame: pl.DataFrame) -> list[str]:
    rows = ([f"{c:.3f}" if isinstance(c, float) else c for c in row] for row in frame.iter_rows())
    return ["", title, *first([f"  {line}" for line in columns(frame.columns, rows)], 25)]


def _sources(read: Provenance) -> Iterator[str]:
    joining = read.joining
    cited = ", ".join(f"{one.dataset} version {one.version}" for one in read.inputs)
    yield f"Verified {counted(read.records, 'record')} of {cited}."
    if joining.synthetic:
        yield SYNTHETIC
    for dataset, zones in joining.without_predictors.items():
        yield f"Zones with yields that are not in {dataset}: {_some(zones)}"
    for dataset, zones in joining.without_yields.items():
        yield f"Zones in {dataset} that have no yields: {_some(zones)}"
    if joining.unlisted:
        yield f"Zones that are not in the zone table: {_some(joining.unlisted)}"
    yield from _left_out(joining.left_out)
    if read.disputes:
        yield f"{counted(len(read.disputes), 'open dispute')} on these inputs:"
        yield from first([f"  {dispute}" for dispute in read.disputes])


def _fit(done: Training) -> Iterator[str]:
    yield from _left_out(done.left_out)
    yield from _exclusions(done.exclusions, done.scores, done.without_exclusions)
    predictors = counted(len(done.predictors), "predictor")
    yield f"Trained {done.model} through {done.through} on {predictors}."
    yield f"Model hash: {done.hash}"


def _outlook(done: Forecast) -> Iterator[str]:
    if done.stale:
        yield f"Stale data in {counted(len(done.stale), 'zone')}. What is missing counts as normal:"
        by_gaps = _grouped({zone: _some(missing) for zone, missing in done.stale.items()})
        yield from first([f"  {_some(zones)}: no {gaps}" for gaps, zones in by_gaps.items()])
        yield "For a season under way, train with --until set to the last day that the data covers."
    if done.new_zones:
        yield f"New zones, with wide intervals and no normal yet: {_some(done.new_zones)}"
    if done.lapsed_zones:
        yield f"Not forecast, for want of any recent data: {_some(done.lapsed_zones)}"
    whole, unit = done.national, f" {done.unit}" if done.unit else ""
    yield (
        f"{done.year}, over {counted(whole.zones, 'zone')} weighted"
        f" {'by area' if whole.weighted_by_area else 'equally'}: {whole.forecast:.2f}{unit}"
        f" ({done.level:.0%} interval {whole.lower:.2f} to {whole.upper:.2f};"
        f" normal is {whole.normal:.2f})."
    )
    yield from done.verdict.sentences
    yield f"Wrote {done.file}, logged as forecast {done.id}"


def _exclusions(
    exclusions: Sequence[Exclusion], overall: pl.DataFrame, without: pl.DataFrame | None
) -> Iterator[str]:
    yield from (f"Excluded from training: {zone} {year} ({why})" for zone, year, why in exclusions)
    if without is not None:
        yield from table("The stack, scored with the excluded yields", _stack(overall))
        yield from table("Scored without them", _stack(without))
    elif exclusions:
        yield "None of them falls in a scored year, so the scores are the same with and without."


def _left_out(reasons: Mapping[str, str]) -> list[str]:
    return [f"Left out ({why}): {_some(names)}" for why, names in _grouped(reasons).items()]


def _test(test: PairedTest) -> str:
    if test.p is None:
        return f"{test.difference:+.3f}, n = {test.pairs}"
    interval = f"95% interval {test.lower:+.3f} to {test.upper:+.3f}"
    return (
        f"{test.difference:+.3f} ({interval}), t = {test.t:.2f}, p = {test.p:.2g}, n = {test.pairs}"
    )


def _stack(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.filter(model="stack").drop("model")


def _grouped(labels: Mapping[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, label in labels.items():
        groups[label].append(name)
    return groups


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
