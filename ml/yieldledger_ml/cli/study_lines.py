"""The studies' results as text for people."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from yieldledger.problems import words
from yieldledger.records.vocabulary import quantity
from yieldledger_ml.cli.lines import provenance, table

if TYPE_CHECKING:
    from yieldledger_ml.studies.ablation import Ablation
    from yieldledger_ml.studies.description import DatasetSummary
    from yieldledger_ml.studies.pruning import Pruning
    from yieldledger_ml.studies.stressing import Stress
    from yieldledger_ml.studies.trials import Study
    from yieldledger_ml.studies.tuning import Tuning

_DETAILS = ("nrmse", "difference")


def summary(done: DatasetSummary) -> Iterator[str]:
    cited = words("cited-version", dataset=done.input.dataset, version=done.input.version)
    years = {"first": done.first_year, "last": done.last_year}
    code = "described-years" if done.first_year else "described-static"
    yield words(code, cited=cited, zones=done.zones, **years)
    if done.synthetic:
        yield words("data-is-synthetic")
    if done.totals:
        yield words("totals-are-no-zones", count=len(done.totals), names=done.totals)
    yield from table(words("described-statistics"), done.statistics)
    for by, gaps in (("year", done.missing_by_year), ("zone", done.missing_by_zone)):
        worst = (
            gaps.drop("attribute").group_by(by).mean().sort("missing", by, descending=[True, False])
        )
        if shown := [f"{where} {share:.0%}" for where, share in worst.head(5).rows() if share]:
            yield words(f"most-missing-by-{by}", places=shown)
    if series := done.national.partition_by("attribute"):
        main = min(series, key=lambda one: quantity(one["attribute"][0]) != "yield")
        latest_first = main.drop("attribute").reverse()
        yield from table(words("national-series", column=main["attribute"][0]), latest_first)
    if done.withheld:
        yield words("values-left-out", dataset=done.withheld)
    yield from _ending(done.files, done.checkpoint)


def ablation(done: Ablation) -> Iterator[str]:
    title = words("ablation-table")
    naive = "  " + words("naive-rmse", rmse=done.naive_rmse)
    return _study(done, [*table(title, done.scores.drop(_DETAILS)), naive])


def tuning(done: Tuning) -> Iterator[str]:
    best = done.trials.sort("rmse", "trial").cast({"learning_rate": str}).head(5)
    searched = table(words("tuning-trials", years=done.search_years), best)
    return _study(done, [*searched, *table(words("tuning-table"), done.scores.drop(_DETAILS))])


def pruning(done: Pruning) -> Iterator[str]:
    title = words("pruning-table")
    return _study(
        done,
        [*table(words("pruning-sizes"), done.sizes), *table(title, done.scores.drop(_DETAILS))],
    )


def stress(done: Stress) -> Iterator[str]:
    groups = done.scores.partition_by("shift", as_dict=True, include_key=False)
    tables = (
        table(
            words(f"shift-{shift.replace(' ', '-')}"),
            rows.sort("rmse", descending=True) if shift == "sensor" else rows,
        )
        for (shift,), rows in groups.items()
    )
    return _study(done, (line for lines in tables for line in lines))


def _study(done: Study, tables: Iterable[str]) -> Iterator[str]:
    yield from provenance(done.provenance)
    yield words("study-years", years=done.years)
    if done.unit:
        yield words("study-unit", unit=done.unit)
    yield from tables
    yield ""
    yield from done.sentences
    yield from _ending(done.files, done.checkpoint)


def _ending(files: list[Path], checkpoint: str) -> Iterator[str]:
    if files:
        yield words("wrote-study", files=[file.name for file in files], folder=files[0].parent)
    yield f"Checkpoint: {checkpoint}"
