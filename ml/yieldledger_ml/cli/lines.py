"""Results as text for people."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from yieldledger.cli.output import columns, first
from yieldledger.problems import words

if TYPE_CHECKING:
    import polars as pl

    from yieldledger_ml.data.task import Exclusion
    from yieldledger_ml.data.verified import Provenance
    from yieldledger_ml.evaluation.evaluate import Evaluation
    from yieldledger_ml.evaluation.verdict import PairedTest
    from yieldledger_ml.forecasting import LoggedForecast
    from yieldledger_ml.outside import OutsideForecast
    from yieldledger_ml.pipeline import Run
    from yieldledger_ml.reporting.report import WrittenReport
    from yieldledger_ml.training import Training

_NAMES_SHOWN = 12


def run(done: Run) -> Iterator[str]:
    yield from _sources(done.forecast.provenance)
    yield from _fit(done.training)
    if done.held_out:
        yield words("year-held-out", year=done.forecast.year)
    yield from _prediction(done.forecast)
    yield from report(done.report)


def report(done: WrittenReport) -> Iterator[str]:
    if done.unmapped_zones:
        yield words("zones-not-on-map", zones=_some(done.unmapped_zones))
    yield words("wrote-report", file=done.file, id=done.id)
    yield f"Checkpoint: {done.checkpoint}"


def training(done: Training) -> Iterator[str]:
    yield from provenance(done.provenance)
    yield from _fit(done)
    yield from done.verdict.sentences
    yield f"Checkpoint: {done.checkpoint}"


def forecast(done: LoggedForecast) -> Iterator[str]:
    yield from provenance(done.provenance)
    yield from _prediction(done)
    yield f"Checkpoint: {done.checkpoint}"


def outside(done: OutsideForecast) -> Iterator[str]:
    target = done.provenance.joining.target
    figures = {"zones": len(done.zones), "year": done.year, "column": target.attribute}
    yield words("outside-logged", dataset=target.dataset, **figures)
    yield words("wrote-forecast", file=done.file, id=done.id)
    yield words("outside-next-step", file=done.file)
    yield f"Checkpoint: {done.checkpoint}"


def evaluation(done: Evaluation) -> Iterator[str]:
    yield from provenance(done.provenance)
    yield from _left_out(done.left_out)
    yield from table(words("scores-overall", forecaster=done.forecaster), done.overall)
    yield from _exclusions(done.exclusions, done.overall, done.without_exclusions)
    if len(done.weights):
        years = done.weights.with_columns(done.weights["weight"].round(2).cast(str))
        yield from table(words("weights-by-year"), years.pivot("year", values="weight"))
    yield from table(words("scores-worst-years", years=done.worst_years), done.in_worst_years)
    yield from table(words("scores-by-year"), _stack(done.by_year))
    yield from table(words("scores-by-zone"), _stack(done.by_zone).sort("skill"))
    if len(done.by_lead_time):
        yield from table(words("scores-by-lead-time"), _stack(done.by_lead_time))
    yield from table(words("scores-shortfalls"), done.shortfalls)
    yield from table(words("scores-national"), done.national)
    if len(done.bad_years):
        yield from table(words("scores-bad-years"), done.bad_years)
    yield ""
    yield _bad_years(done)
    yield words("intervals-held", percent=100 * done.level, coverage=done.coverage)
    naive = done.verdict.naive
    yield words("error-against-rival", rival=naive.rival)
    yield "  " + words("test-by-zone-year", test=_test(naive.by_row))
    yield "  " + words("test-by-year", test=_test(naive.by_year))
    yield ""
    yield from done.verdict.sentences
    if done.withheld:
        yield words("values-left-out", dataset=done.withheld)
    yield f"Checkpoint: {done.checkpoint}"


def provenance(read: Provenance) -> Iterator[str]:
    yield from _sources(read)
    if read.findings:
        yield words("findings-on-inputs", count=len(read.findings))
        yield from first([f"  {finding.message}" for finding in read.findings], 5)


def table(title: str, frame: pl.DataFrame) -> list[str]:
    rows = ([f"{c:.3f}" if isinstance(c, float) else c for c in row] for row in frame.iter_rows())
    return ["", title, *first([f"  {line}" for line in columns(frame.columns, rows)], 25)]


def _sources(read: Provenance) -> Iterator[str]:
    joining = read.joining
    cited = [words("cited-version", dataset=i.dataset, version=i.version) for i in read.inputs]
    yield words("verified-inputs", records=read.records, cited=cited)
    if joining.synthetic:
        yield words("data-is-synthetic")
    for dataset, zones in joining.without_predictors.items():
        yield words("zones-without-predictors", dataset=dataset, zones=_some(zones))
    for dataset, zones in joining.without_yields.items():
        yield words("zones-without-yields", dataset=dataset, zones=_some(zones))
    if joining.unlisted:
        yield words("zones-unlisted", zones=_some(joining.unlisted))
    yield from _left_out(joining.left_out)
    yield from first([caveat.text for caveat in joining.caveats])
    if read.disputes:
        yield words("disputes-on-inputs", count=len(read.disputes))
        yield from first([f"  {dispute}" for dispute in read.disputes])


def _fit(done: Training) -> Iterator[str]:
    yield from _left_out(done.left_out)
    yield from _exclusions(done.exclusions, done.scores, done.without_exclusions)
    figures = {"through": done.through, "predictors": len(done.predictors)}
    yield words("trained-model", model=done.model, forecaster=done.forecaster, **figures)
    heaviest = sorted(done.weights.items(), key=lambda member: -member[1])
    if shown := [f"{name} {weight:.0%}" for name, weight in heaviest if weight >= 0.005]:
        yield words("member-weights", weights=shown)
    yield words("model-hash", hash=done.hash)


def _prediction(done: LoggedForecast) -> Iterator[str]:
    if done.stale:
        yield words("stale-zones", count=len(done.stale))
        by_gaps = _grouped({zone: _some(missing) for zone, missing in done.stale.items()})
        lacks = (
            words("zones-lack", zones=_some(some), gaps=gaps) for gaps, some in by_gaps.items()
        )
        yield from first([f"  {line}" for line in lacks])
        yield words("stale-back-tests")
    if done.new_zones:
        yield words("new-zones", zones=_some(done.new_zones))
    if done.lapsed_zones:
        yield words("lapsed-zones", zones=_some(done.lapsed_zones))
    whole = done.national
    weighted = "national-by-area" if whole.weighted_by_area else "national-equally"
    yield words(
        "national-summed" if whole.summed else weighted,
        year=done.year,
        unit=f" {done.unit}" if done.unit else "",
        percent=100 * done.level,
        **{
            name: getattr(whole, name) for name in ("zones", "forecast", "lower", "upper", "normal")
        },
    )
    if whole.production_t is not None and not whole.summed:
        ends = {"lower": whole.production_lower, "upper": whole.production_upper}
        yield words("national-tonnes", tonnes=whole.production_t, **ends)
    yield from done.verdict.sentences
    yield words("wrote-forecast", file=done.file, id=done.id)


def _bad_years(done: Evaluation) -> str:
    if not done.bad_drop:
        return words("no-bad-year")
    share = done.bad_foreseen / done.bad_drop
    code = "bad-years-foreseen" if share > 0 else "bad-years-missed"
    return words(code, count=len(done.bad_years), share=share)


def _exclusions(
    exclusions: Sequence[Exclusion], overall: pl.DataFrame, without: pl.DataFrame | None
) -> Iterator[str]:
    for zone, year, reason in exclusions:
        yield words("excluded-yield", zone=zone, year=year, reason=reason)
    if without is not None:
        yield from table(words("scores-with-exclusions"), _stack(overall))
        yield from table(words("scores-without-exclusions"), _stack(without))
    elif exclusions:
        yield words("exclusions-unscored")


def _left_out(reasons: Mapping[str, str]) -> Iterator[str]:
    for code, names in _grouped(reasons).items():
        yield words("predictors-left-out", reason=words(code), names=_some(names))


def _test(test: PairedTest) -> str:
    if test.p is None:
        return f"{test.difference:+.3f}, n = {test.pairs}"
    return words("paired-test", **{name: getattr(test, name) for name in test.__struct_fields__})


def _stack(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.filter(model="stack").drop("model")


def _grouped(labels: Mapping[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, label in labels.items():
        groups[label].append(name)
    return groups


def _some(names: Sequence[str]) -> str:
    if len(names) <= _NAMES_SHOWN:
        return ", ".join(names)
    return words("names-and-more", names=names[:_NAMES_SHOWN], more=len(names) - _NAMES_SHOWN)
