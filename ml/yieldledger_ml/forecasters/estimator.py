"""An analyst's own scikit-learn regressor or pipeline as a forecaster, stored with skops."""

import hashlib
import json
import pkgutil
import sys
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import skops.io
from sklearn.base import clone
from sklearn.dummy import DummyRegressor

from yieldledger import InputError
from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.base import Files, Fitted, Forecaster, Forecasts, TrainingData
from yieldledger_ml.forecasters.hierarchical import LEVEL
from yieldledger_ml.parallel import one_thread

_UNFITTED, _FITTED = "estimator.skops", "fitted.skops"


@dataclass(frozen=True)
class Estimator(Forecaster):
    """The regressor learns each yield's departure from its zone's level, from the anomalies."""

    name: str = "estimator"
    members: tuple[Forecaster, ...] = (LEVEL,)
    regressor: Any = None
    seed: int = 0
    trusted: frozenset[str] | None = None
    """The types that its files may hold. None stands for those of the regressor, once fitted."""

    @classmethod
    def of(cls, given: object, seed: int = 0) -> Self:
        """From a regressor, something that makes one when called, or `MODULE:OBJECT` for either."""
        found = _imported(given) if isinstance(given, str) else given
        label = given if isinstance(given, str) else type(given).__name__
        try:
            makes_one = isinstance(found, type) or not hasattr(found, "fit")
            regressor = clone(found() if makes_one and callable(found) else found)
            regressor.predict  # noqa: B018  A transformer has none.
        except Exception as error:
            raise InputError("not-a-regressor", name=label, reason=str(error)) from error
        return cls(regressor=regressor, seed=seed)

    @classmethod
    def stored(cls, files: Files, seed: int, own: bool) -> Self:
        """From a model's files alone, where that needs no code that they name.

        skops can't vouch for the content of scikit-learn's trees and other helpers, so those are
        loaded only from files that the reader's `own` organisation signed.
        """
        types = {one for name in (_UNFITTED, _FITTED) for one in _unvouched(files[name])}
        trusted = frozenset(filter(_is_loaded_from_sklearn, types) if own else ())
        if foreign := sorted(types - trusted):
            raise InputError("estimator-must-be-named", types=foreign)
        return cls(regressor=_loads(files[_UNFITTED], trusted), seed=seed, trusted=trusted)

    def fit(self, data: TrainingData, record: Forecasts) -> "_FittedEstimator":
        shocks = LEVEL.fit(data, {}).shocks[:, :-1] / data.swings[:, None]
        seen = ~np.isnan(shocks.T)  # By year, so that a search's folds are runs of years.
        inputs = _frame(data.anomalies.earlier.swapaxes(0, 1)[seen], data)
        regressor = self._seeded() if data.anomalies.features else DummyRegressor()
        with _blamed(data.year), one_thread("openmp"):  # That limit is for each thread.
            regressor.fit(inputs, shocks.T[seen])
        # A search also keeps how long its fits took, which no two runs agree on.
        return _FittedEstimator(self, getattr(regressor, "best_estimator_", regressor), data)

    def from_files(self, files: Files, data: TrainingData) -> Fitted:
        trusted = self.trusted
        if trusted is None:
            trusted = frozenset(_unvouched(files[_FITTED]))
            if trusted and (foreign := trusted - self._types(data)):
                raise InputError("estimator-differs", types=sorted(foreign))
        return _FittedEstimator(self, _loads(files[_FITTED], trusted), data)

    def _types(self, data: TrainingData) -> set[str]:
        return set(_unvouched(_dumps(self.fit(data, {}).regressor)))

    def _seeded(self) -> Any:
        """A fresh copy, which gives the same result every time. Years already run side by side."""
        regressor = clone(self.regressor)
        for name, value in regressor.get_params().items():
            if name.endswith("random_state") and value is None:
                regressor.set_params(**{name: self.seed})
            elif name.endswith("n_jobs") and value is not None:
                regressor.set_params(**{name: 1})
        return regressor


@dataclass(frozen=True)
class _FittedEstimator(Fitted):
    forecaster: Estimator
    regressor: Any
    data: TrainingData

    @property
    def needs(self) -> Collection[str]:
        return (LEVEL.name,)

    def predict(self, readings: Array, members: Forecasts) -> Array:
        inputs = _frame(np.concatenate(self.data.anomalies.transform(readings)), self.data)
        with _blamed(self.data.year):
            departures = np.asarray_chkfinite(self.regressor.predict(inputs), float)
            departures = departures.reshape(readings.shape[:2])
        return np.asarray(members[LEVEL.name] + self.data.swings * departures)

    def to_files(self) -> Files:
        try:
            files = {_UNFITTED: _dumps(self.forecaster.regressor), _FITTED: _dumps(self.regressor)}
            for content in files.values():  # A lambda, for one, is saved and can't be loaded.
                _loads(content, _unvouched(content))
        except Exception as error:
            raise InputError("estimator-not-storable", reason=str(error)) from error
        return files


def _frame(rows: Array, data: TrainingData) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[feature.name for feature in data.anomalies.features])


def _imported(name: str) -> object:
    """The current folder is searched too, as it would be by `python -m`."""
    sys.path.append(folder := str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:  # Importing runs the analyst's code.
        raise InputError("estimator-not-found", name=name, reason=repr(error)) from error
    finally:
        sys.path.remove(folder)


@contextmanager
def _blamed(year: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError("estimator-failed", year=year, reason=repr(error)) from error


def _unvouched(content: bytes) -> list[str]:
    """The types in a file that skops doesn't trust by itself. Listing them imports nothing."""
    return list(skops.io.get_untrusted_types(data=content))


def _is_loaded_from_sklearn(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    found = vars(sys.modules[module]).get(attribute) if module in sys.modules else None
    return module.startswith("sklearn.") and getattr(found, "__module__", None) == module


def _loads(content: bytes, trusted: Collection[str]) -> Any:
    return skops.io.loads(content, trusted=sorted(trusted))


def _dumps(regressor: object) -> bytes:
    """As skops writes it, less the memory addresses and times, so that its hash can be repeated."""
    written, members = zipfile.ZipFile(BytesIO(skops.io.dumps(regressor))), {}

    def settled(node: dict[str, Any]) -> dict[str, Any]:
        if "__loader__" in node:
            node.pop("__id__", None)
            if "file" in node:
                content = written.read(node["file"])
                node["file"] = hashlib.sha256(content).hexdigest()
                members[node["file"]] = content
            if node["__loader__"] == "SetNode":
                node["content"].sort(key=json.dumps)
        return node

    schema = json.loads(written.read("schema.json"), object_hook=settled)
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        for name, content in sorted(
            (members | {"schema.json": json.dumps(schema).encode()}).items()
        ):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()
