"""The studies' results as text for people."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from yieldledger.problems.wording import counted, spans
from yieldledger.records.vocabulary import quantity
from yieldledger_ml.cli.lines import SYNTHETIC, provenance, table

if TYPE_CHECKING:
    from yieldledger_ml.studies.ablation import Ablation
    from yieldledger_ml.studies.description import DatasetSummary
    from yieldledger_ml.studies.pruning import Pruning
    from yieldledger_ml.studies.stressing import Stress
    from yieldledger_ml.studies.trials import Study
    from yieldledger_ml.studies.tuning import Tuning

_DETAILS = ("nrmse", "difference")


def summary(done: DatasetSummary) -> Iterator[str]:
    years = f", {done.first_year} to {done.last_year}" if done.first_year else ""
    cited, zones = done.input, counted(done.zones, "zone")
    yield f"Verified {cited.dataset} version {cited.version}: {zones}{years}."
    if done.synthetic:
        yield SYNTHETIC
    yield from table("Statistics (missing is a share of the full grid)", done.statistics)
    for by, gaps in (("year", done.missing_by_year), ("zone", done.missing_by_zone)):
        worst = (
            gaps.drop("attribute").group_by(by).mean().sort("missing", by, descending=[True, False])
        )
        if shown := [f"{where} {share:.0%}" for where, share in worst.head(5).rows() if share]:
            yield f"Most is missing by {by} in: {', '.join(shown)}"
    if series := done.national.partition_by("attribute"):
        main = min(series, key=lambda one: quantity(one["attribute"][0]) != "yield")
        latest_first = main.drop("attribute").reverse()
        yield from table(f"National series of {main['attribute'][0]}", latest_first)
    yield from _ending(done.files, done.checkpoint)


def ablation(done: Ablation) -> Iterator[str]:
    title = "Each variant (lower and upper bound its RMSE minus LSTM + Transformer's)"
    naive = f"  The best naive forecast's RMSE is {done.naive_rmse:.3f}."
    return _study(done, [*table(title, done.scores.drop(_DETAILS)), naive])


def tuning(done: Tuning) -> Iterator[str]:
    best = done.trials.sort("rmse", "trial").cast({"learning_rate": str}).head(5)
    searched = table(f"The best trials, on {spans(done.search_years)}", best)
    return _study(done, [*searched, *table("On the test years", done.scores.drop(_DETAILS))])


def pruning(done: Pruning) -> Iterator[str]:
    title = "Accuracy (lower and upper bound the RMSE minus the whole network's)"
    return _study(done, [*table("Size", done.sizes), *table(title, done.scores.drop(_DETAILS))])


def stress(done: Stress) -> Iterator[str]:
    groups = done.scores.partition_by("shift", as_dict=True, include_key=False)
    tables = (
        table(f"Shift: {shift}", rows.sort("rmse", descending=True) if shift == "sensor" else rows)
        for (shift,), rows in groups.items()
    )
    return _study(done, (line for lines in tables for line in lines))


def _study(done: Study, tables: Iterable[str]) -> Iterator[str]:
    yield from provenance(done.provenance)
    unit = f" Errors are in {done.unit}." if done.unit else ""
    yield f"Tested on {spans(done.years)}, each from the years before it.{unit}"
    yield from tables
    yield ""
    yield from done.sentences
    yield from _ending(done.files, done.checkpoint)


def _ending(files: list[Path], checkpoint: str) -> Iterator[str]:
    if files:
        yield f"Wrote {', '.join(file.name for file in files)} to {files[0].parent}"
    yield f"Checkpoint: {checkpoint}"
