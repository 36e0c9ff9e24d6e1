"""A model as files of plain data. The same model always gives the same bytes."""

from collections.abc import Mapping

import msgspec
import numpy as np
import polars as pl
import safetensors.torch
from msgspec import Struct

from yieldledger.errors import InputError
from yieldledger_ml.data.guards import Selection
from yieldledger_ml.data.task import Task
from yieldledger_ml.modelling.linear import Linear
from yieldledger_ml.modelling.model import Model
from yieldledger_ml.modelling.network import Network
from yieldledger_ml.modelling.settings import Settings
from yieldledger_ml.modelling.shares import Shares
from yieldledger_ml.modelling.stack import Stack
from yieldledger_ml.modelling.trees import Trees

FORMAT = 1


class _Header(Struct):
    format: int


class _Manifest(_Header):
    task: Task
    settings: Settings
    through: int
    unit: str | None
    selection: Selection
    weights: list[float]
    trend: float
    shares: Shares
    trees: bool


def to_files(model: Model) -> dict[str, bytes]:
    stack = model.stack
    manifest = _Manifest(
        FORMAT,
        model.task,
        model.settings,
        model.through,
        model.unit,
        stack.selection,
        stack.linear.weights.tolist(),
        stack.linear.trend,
        stack.shares,
        stack.trees is not None,
    )
    return {
        "model.json": msgspec.json.encode(manifest),
        "record.json": msgspec.json.encode(model.record.to_dict(as_series=False)),
        "network.safetensors": safetensors.torch.save(stack.network.state_dict()),
        **(stack.trees.to_files() if stack.trees else {}),
    }


def from_files(files: Mapping[str, bytes]) -> Model:
    """Parse files whose hash has been checked."""
    found = msgspec.json.decode(files["model.json"], type=_Header).format
    if found != FORMAT:
        raise InputError(f"This model has format {found}.", "Upgrade yieldledger to read it.")
    manifest = msgspec.json.decode(files["model.json"], type=_Manifest)
    network = Network(1 + len(manifest.weights), manifest.settings)
    network.load_state_dict(safetensors.torch.load(files["network.safetensors"]))
    stack = Stack(
        manifest.selection,
        Linear(np.array(manifest.weights), manifest.trend),
        Trees.from_files(files) if manifest.trees else None,
        network.eval(),
        manifest.shares,
    )
    record = pl.DataFrame(msgspec.json.decode(files["record.json"]))
    record = record.with_columns(pl.selectors.by_dtype(pl.Null).cast(pl.Float64))
    return Model(manifest.task, manifest.settings, manifest.through, manifest.unit, stack, record)
