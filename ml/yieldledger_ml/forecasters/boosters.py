"""The paper's four tree models, each behind the same three calls.

Each library is imported on first use, and runs on one thread, so that its result doesn't depend
on the machine's cores.
"""

import json
import tempfile
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from yieldledger_ml.arrays import Array

ROUNDS = 50
RATE = 0.06
DEPTH = 4
BINS = 32

_CATBOOST = threading.Lock()
"""A fit sets and clears a handler for the whole process, so two at once can crash it."""


@dataclass(frozen=True)
class Booster(ABC):
    file: ClassVar[str]
    model: Any

    @classmethod
    @abstractmethod
    def fit(cls, inputs: Array, target: Array, seed: int) -> Self: ...

    @abstractmethod
    def predict(self, inputs: Array) -> Array: ...

    @abstractmethod
    def to_bytes(self) -> bytes:
        """In the library's own data format."""

    @classmethod
    @abstractmethod
    def from_bytes(cls, content: bytes) -> Self: ...


class LightGBM(Booster):
    file = "lightgbm.txt"
    kind: ClassVar[dict[str, object]] = {
        "learning_rate": RATE,
        "num_leaves": 8,
        "extra_trees": True,
        "feature_fraction": 0.4,
    }

    @classmethod
    def fit(cls, inputs: Array, target: Array, seed: int) -> Self:
        import lightgbm

        settings = cls.kind | {
            "seed": seed,
            "num_threads": 1,
            "verbose": -1,
            "deterministic": True,
            "force_col_wise": True,
            "max_bin": BINS,
            "min_data_in_leaf": _leaf(target),
            "feature_pre_filter": False,
        }
        return cls(lightgbm.train(settings, lightgbm.Dataset(inputs, target), ROUNDS))

    def predict(self, inputs: Array) -> Array:
        return np.asarray(self.model.predict(inputs, num_threads=1))

    def to_bytes(self) -> bytes:
        return str(self.model.model_to_string()).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=content.decode()))


class RandomForest(LightGBM):
    """LightGBM's forest mode, whose file is data."""

    file = "random_forest.txt"
    kind: ClassVar[dict[str, object]] = {
        "boosting": "rf",
        "bagging_freq": 1,
        "bagging_fraction": 0.63,
        "feature_fraction_bynode": 0.33,
    }


class XGBoost(Booster):
    file = "xgboost.json"

    @classmethod
    def fit(cls, inputs: Array, target: Array, seed: int) -> Self:
        import xgboost

        settings = {
            "seed": seed,
            "nthread": 1,
            "eta": RATE,
            "max_depth": DEPTH - 1,
            "max_bin": BINS,
            "min_child_weight": _leaf(target),
            "colsample_bytree": 0.4,
            "lambda": 10,
        }
        return cls(xgboost.train(settings, xgboost.DMatrix(inputs, target, nthread=1), ROUNDS))

    def predict(self, inputs: Array) -> Array:
        return np.asarray(self.model.inplace_predict(inputs))

    def to_bytes(self) -> bytes:
        return bytes(self.model.save_raw("json"))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        import xgboost

        return cls(xgboost.Booster({"nthread": 1}, model_file=bytearray(content)))


class CatBoost(Booster):
    file = "catboost.json"

    @classmethod
    def fit(cls, inputs: Array, target: Array, seed: int) -> Self:
        import catboost

        settings = {
            "random_seed": seed,
            "thread_count": 1,
            "iterations": ROUNDS,
            "learning_rate": 1.5 * RATE,
            "depth": DEPTH,
            "border_count": BINS,
            "rsm": 0.4,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
        with _CATBOOST:
            pool = catboost.Pool(inputs, target, thread_count=1)
            return cls(catboost.CatBoost(settings).fit(pool))

    def predict(self, inputs: Array) -> Array:
        by_column = np.asfortranarray(inputs)  # That is how it reads them.
        return np.asarray(self.model.predict(by_column, thread_count=1))

    def to_bytes(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_model(str(path := Path(folder, self.file)), format="json")
            model = json.loads(path.read_bytes())
        model.pop("model_info", None)  # It holds a random id and the time of training.
        return json.dumps(model, sort_keys=True).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        import catboost

        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, cls.file)).write_bytes(content)
            return cls(catboost.CatBoost().load_model(str(path), format="json"))


BOOSTERS: dict[str, type[Booster]] = {
    "random_forest": RandomForest,
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "catboost": CatBoost,
}


def _leaf(target: Array) -> int:
    return max(5, len(target) // 200)
