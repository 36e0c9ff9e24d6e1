"""Keeping and logging what analysts make: models, forecasts and reports.

These are handed on, and a stranger must be able to match one to the ledger with no key. So the
ledger holds their bare hashes, which are safe because such files are too large to guess.
In the store they are encrypted, until a forecast is published.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal

import msgspec

from yieldledger.errors import VerificationError
from yieldledger.ledger.lookup import find_model
from yieldledger.ledger.view import View
from yieldledger.problems import Problem
from yieldledger.storage.sealed import SealedStore
from yieldledger.trust.policy import quarantine_problems, require, run_problems
from yieldledger.workspace import Workspace
from yieldledger.workspace.objects import forecast_keys, model_writer, private_writer, shared_keys
from yieldledger_chaincode.entries import B
from yieldledger_chaincode.messages import (
    B_co,
    Entry,
    Forecast,
    Input,
    Model,
    RecordName,
    Report,
    Round,
    Target,
    encode,
    entry_id,
)

SHARED_MODEL = "federation.json"
"""The file of a model that holds a federation's result."""


class _FileList(msgspec.Struct, frozen=True):
    """The SHA-256 of each of a model's files. Its own SHA-256 is the model's hash."""

    files: dict[str, str]
    format: Literal[1] = 1

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "_FileList":
        return cls({name: hashlib.sha256(content).hexdigest() for name, content in files.items()})


@dataclass(frozen=True)
class Logged(Generic[B_co]):
    entry: Entry[B_co]
    checkpoint: str


@dataclass(frozen=True)
class StoredModel(Logged[Model]):
    files: dict[str, bytes]
    """The bytes that were checked against the entry's hash. Parse these, and no others."""


def model_hash(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(encode(_FileList.of(files))).hexdigest()


def log_model(
    workspace: Workspace,
    name: str,
    files: Mapping[str, bytes],
    *,
    target: Target,
    inputs: Sequence[Input],
    through: int,
    until: str | None = None,
    months: Sequence[int] | None = None,
    unused: Sequence[Target] = (),
    exclusions: Sequence[RecordName] = (),
    settings: Mapping[str, object],
    seed: int,
    libraries: Mapping[str, str],
    scores: Mapping[str, object],
) -> Logged[Model]:
    """Keep a model's files, and make it the one that `name` stands for.

    Settings and scores go on the ledger as text. Free text, such as reasons, belongs in `files`.
    If they hold a federation's result, the entry cites the round that gave it.
    """
    subject = workspace.own(name)
    view = workspace.ledger.view()
    objects = model_writer(workspace, view, subject, model_hash(files), inputs)
    for content in (*files.values(), encode(_FileList.of(files))):
        objects.put(content)
    latest = view.latest(Model, subject)
    model = Model(
        name=subject.partition("/")[2],
        previous=latest.id if latest else None,
        hash=model_hash(files),
        target=target,
        inputs=list(inputs),
        through=through,
        until=until,
        months=None if months is None else list(months),
        unused=list(unused),
        exclusions=list(exclusions),
        settings=facts(settings),
        seed=seed,
        libraries=facts(libraries),
        scores=facts(scores),
    )
    if SHARED_MODEL in files:
        model = msgspec.structs.replace(model, round=_round(view, files[SHARED_MODEL]), rules=2)
    same = latest and msgspec.structs.replace(latest.body, previous=latest.id) == model
    if latest and same and not view.is_stolen(latest):
        return Logged(latest, str(view.checkpoint))
    return _log(workspace, model, view)


def load_model(workspace: Workspace, name: str) -> StoredModel:
    """Return a model's checked files. `name` is `NAME`, `ORG/NAME`, or its id or hash."""
    view = workspace.ledger.view()
    require(quarantine_problems(view, "model", name if "/" in name else f"{workspace.org}/{name}"))
    entry = find_model(view, name, workspace.org)
    require(run_problems(view, entry))
    return StoredModel(entry, str(view.checkpoint), model_files(workspace, entry))


def model_files(workspace: Workspace, entry: Entry[Model]) -> dict[str, bytes]:
    objects = SealedStore(shared_keys(workspace, "model", entry.subject))
    listing = objects.load(
        entry.body.hash, Problem.of("files-of-model", model=entry.subject), _FileList
    )
    round = entry.body.round and workspace.ledger.local_view().get(Round, entry.body.round)
    if listing.files.get(SHARED_MODEL) != (round.body.result if round else None):
        raise VerificationError("model-of-other-round", model=entry.subject)
    return {
        file: objects.get(hash, Problem.of("file-of-model", name=file, model=entry.subject))
        for file, hash in listing.files.items()
    }


def log_forecast(
    workspace: Workspace,
    model: Entry[Model],
    year: int,
    content: bytes,
    inputs: Sequence[Input],
    settings: Mapping[str, object],
) -> Logged[Forecast]:
    """Keep a forecast file and log its hash. Log it before handing it to anyone."""
    view = workspace.ledger.view()
    hash = private_writer(workspace, view, forecast_keys(workspace, workspace.org)).put(content)
    forecast = Forecast(model.id, year, hash, list(inputs), facts(settings))
    return _log(workspace, forecast, view)


def load_forecast(workspace: Workspace, forecast: Entry[Forecast]) -> bytes:
    objects = SealedStore(forecast_keys(workspace, forecast.org))
    return objects.get(forecast.body.hash, Problem.of("file-of-forecast", id=forecast.id))


def open_forecast(workspace: Workspace, content: bytes) -> None:
    """Let every member read one of this organisation's forecast files."""
    SealedStore(forecast_keys(workspace, workspace.org)).put(content)


def log_report(workspace: Workspace, forecast: Entry[Forecast], content: bytes) -> Logged[Report]:
    return log_reports(workspace, [forecast], [content])[0]


def log_reports(
    workspace: Workspace, forecasts: Sequence[Entry[Forecast]], contents: Sequence[bytes]
) -> list[Logged[Report]]:
    """Log each file as a report of each forecast, all in one submission."""
    hashes = [hashlib.sha256(content).hexdigest() for content in contents]
    reports = [Report(forecast.id, hash) for hash in hashes for forecast in forecasts]
    view = workspace.ledger.view()
    if new := [report for report in reports if not view.find(entry_id(workspace.org, report))]:
        workspace.ledger.submit(*dict.fromkeys(new))
        view = workspace.ledger.view()
    return [_log(workspace, report, view) for report in reports]


def facts(values: Mapping[str, object]) -> dict[str, str]:
    """Write values as text that `msgspec.convert(..., strict=False)` reads back."""
    plain = msgspec.to_builtins(dict(values), enc_hook=lambda number: number.item())
    return {name: v if isinstance(v, str) else encode(v).decode() for name, v in plain.items()}


def _round(view: View, result: bytes) -> str:
    """Whoever has a result could log its hash again, so the first round to log it counts."""
    for round in view.in_order(Round):
        if round.body.gave(result):
            return round.id
    raise VerificationError("result-not-logged", federation=SHARED_MODEL)


def _log(workspace: Workspace, body: B, view: View) -> Logged[B]:
    entry, view = workspace.ledger.add(body, view)
    return Logged(entry, str(view.checkpoint))
