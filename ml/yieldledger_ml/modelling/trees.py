"""The paper's four tree models, small enough to be fitted for every year."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import xgboost

from yieldledger_ml.arrays import Array

TREES = ("random_forest", "xgboost", "lightgbm", "catboost")

ROUNDS = 50
RATE = 0.06
DEPTH = 4
BINS = 32
MAX_ROWS = 20_000


@dataclass(frozen=True)
class Trees:
    """Each runs on one thread, so that its result doesn't depend on the machine's cores."""

    forest: lightgbm.Booster
    xgb: xgboost.Booster
    lgb: lightgbm.Booster
    cat: catboost.CatBoost

    @classmethod
    def fit(cls, inputs: Array, target: Array, seed: int) -> "Trees":
        rows = np.sort(np.random.default_rng(seed).permutation(len(target))[:MAX_ROWS])
        inputs, target = inputs[rows], target[rows]
        leaf = max(5, len(target) // 200)
        light = {
            "seed": seed,
            "num_threads": 1,
            "verbose": -1,
            "deterministic": True,
            "force_col_wise": True,
            "max_bin": BINS,
            "min_data_in_leaf": leaf,
            "feature_pre_filter": False,
        }
        forest = {
            "boosting": "rf",
            "bagging_freq": 1,
            "bagging_fraction": 0.63,
            "feature_fraction_bynode": 0.33,
        }
        boosted = {
            "learning_rate": RATE,
            "num_leaves": 8,
            "extra_trees": True,
            "feature_fraction": 0.4,
        }
        extreme = {
            "seed": seed,
            "nthread": 1,
            "eta": RATE,
            "max_depth": DEPTH - 1,
            "max_bin": BINS,
            "min_child_weight": leaf,
            "colsample_bytree": 0.4,
            "lambda": 10,
        }
        ordered = {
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
        binned = lightgbm.Dataset(inputs, target, params=light)
        return cls(
            lightgbm.train(light | forest, binned, ROUNDS),
            xgboost.train(extreme, xgboost.DMatrix(inputs, target, nthread=1), ROUNDS),
            lightgbm.train(light | boosted, binned, ROUNDS),
            catboost.CatBoost(ordered).fit(catboost.Pool(inputs, target, thread_count=1)),
        )

    def predict(self, inputs: Array) -> Array:
        """One column for each of `TREES`."""
        columns = (
            self.forest.predict(inputs, num_threads=1),
            self.xgb.inplace_predict(inputs),
            self.lgb.predict(inputs, num_threads=1),
            self.cat.predict(np.asfortranarray(inputs), thread_count=1),  # It reads by column.
        )
        return np.column_stack([np.asarray(column, np.float32) for column in columns])

    def to_files(self) -> dict[str, bytes]:
        """Each library's own data format."""
        with tempfile.TemporaryDirectory() as folder:
            self.cat.save_model(path := f"{folder}/catboost.json", format="json")
            cat = json.loads(Path(path).read_bytes())
        del cat["model_info"]  # It holds a random id and the time of training.
        return {
            "random_forest.txt": self.forest.model_to_string().encode(),
            "xgboost.json": bytes(self.xgb.save_raw("json")),
            "lightgbm.txt": self.lgb.model_to_string().encode(),
            "catboost.json": json.dumps(cat, sort_keys=True).encode(),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Trees":
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "catboost.json")).write_bytes(files["catboost.json"])
            cat = catboost.CatBoost().load_model(str(path), format="json")
        return cls(
            lightgbm.Booster(model_str=files["random_forest.txt"].decode()),
            xgboost.Booster({"nthread": 1}, model_file=bytearray(files["xgboost.json"])),
            lightgbm.Booster(model_str=files["lightgbm.txt"].decode()),
            cat,
        )
