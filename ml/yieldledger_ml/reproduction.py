"""`reproduce`: retrain a logged model on the versions that it cites, and compare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from yieldledger import (
    InputError,
    VerificationError,
    Workspace,
    facts,
    fetch_cited,
    load_model,
    model_hash,
)
from yieldledger_ml.data.verified import Provenance, Verified
from yieldledger_ml.forecasting import distrusting, parsed
from yieldledger_ml.libraries import libraries
from yieldledger_ml.model import FORMAT, TrainedModel, fit_model
from yieldledger_ml.parallel import Mapper, on_local_cores
from yieldledger_ml.training import claims


@dataclass(frozen=True)
class Mismatch:
    name: str
    logged: object
    found: object


@dataclass(frozen=True)
class Reproduction:
    """True if the model's files, and all that its entry claims, came out the same again."""

    model: str
    id: str
    reproduced: bool
    logged_hash: str
    retrained_hash: str
    files: list[str]
    """Those that differ."""
    claims: list[Mismatch]
    """What the entry says of the model, such as its scores or exclusions, and isn't so."""
    yields: list[Mismatch]
    """Zone-years whose yield in the model's own record is not the one in its inputs."""
    forecast_gap: float
    """The largest difference between the two models, over the zones, in the last year learnt."""
    unit: str | None
    environment: list[Mismatch]
    """Where the libraries and the machine that the entry names are not these."""
    provenance: Provenance
    checkpoint: str

    def __bool__(self) -> bool:
        return self.reproduced


def reproduce(
    model: str,
    *,
    forecaster: object = None,
    workspace: Workspace | None = None,
    mapper: Mapper = on_local_cores,
) -> Reproduction:
    """Retrain a model from its entry. `model` is `NAME`, `ORG/NAME` or the entry's id.

    `forecaster` is the analyst's estimator again, for a model that needs its code.
    """
    workspace = workspace or Workspace.open()
    stored = load_model(workspace, model)
    entry = stored.entry.body
    logged = parsed(stored, workspace, forecaster)
    if logged.format < FORMAT:
        release = entry.libraries.get("yieldledger", "0.2.0")
        raise InputError("model-of-earlier-release", model=stored.entry.subject, release=release)
    tables = fetch_cited(entry.inputs, workspace)
    try:
        data = Verified.of(tables, logged.task)
        retrained = fit_model(
            data.panel, logged.task, logged.forecaster, logged.settings, entry.through, mapper
        )
    except InputError as error:
        raise VerificationError(
            "model-not-from-inputs", model=stored.entry.subject, reason=error.problem
        ) from error

    with distrusting(stored):
        yields, gap = _other_yields(logged, retrained), _forecast_gap(logged, retrained, data)
    files = retrained.to_files()
    false_claims = list(
        _mismatches(msgspec.to_builtins(entry), _as_logged(claims(retrained, data)))
    )
    return Reproduction(
        model=stored.entry.subject,
        id=stored.entry.id,
        reproduced=model_hash(files) == entry.hash and not false_claims,
        logged_hash=entry.hash,
        retrained_hash=model_hash(files),
        files=[
            name
            for name in sorted(files | stored.files)
            if files.get(name) != stored.files.get(name)
        ],
        claims=false_claims,
        yields=yields,
        forecast_gap=gap,
        unit=retrained.unit,
        environment=list(_mismatches(entry.libraries, libraries())),
        provenance=data.provenance,
        checkpoint=stored.checkpoint,
    )


def _as_logged(claimed: Mapping[str, object]) -> dict[str, object]:
    written = {name: facts(v) if isinstance(v, Mapping) else v for name, v in claimed.items()}
    return dict(msgspec.to_builtins(written))


def _mismatches(logged: Mapping[str, object], found: Mapping[str, object]) -> Iterator[Mismatch]:
    for name, value in found.items():
        if logged.get(name) != value:
            yield Mismatch(name, logged.get(name), value)


def _other_yields(logged: TrainedModel, retrained: TrainedModel) -> list[Mismatch]:
    """No library computes these, so no change of version can explain them."""
    theirs, ours = (one.record.select("name", "year", "observed") for one in (logged, retrained))
    both = theirs.join(ours, ["name", "year"], "full", coalesce=True)
    differing = both.filter(pl.col("observed").ne_missing(pl.col("observed_right")))
    return [
        Mismatch(f"{zone} {year}", recorded, certified)
        for zone, year, recorded, certified in differing.sort("year", "name").iter_rows()
    ]


def _forecast_gap(logged: TrainedModel, retrained: TrainedModel, data: Verified) -> float:
    theirs, ours = (
        one.ensemble(data.panel, retrained.through).forecast() for one in (logged, retrained)
    )
    return float(np.abs(theirs - ours).max())
