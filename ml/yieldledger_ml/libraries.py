"""The versions and the machine that a model's bytes depend on."""

import platform
from importlib import metadata

import numpy as np

_LIBRARIES = ("catboost", "lightgbm", "numpy", "polars", "scikit-learn", "scipy", "skops", "torch")


def libraries() -> dict[str, str]:
    """From what is installed, since importing them all takes seconds."""
    installed = {
        name.removesuffix("-cpu"): found.version
        for name in (*_LIBRARIES, "xgboost", "xgboost-cpu", "yieldledger")
        for found in metadata.distributions(name=name)
    }
    vectors = np.show_config("dicts")["SIMD Extensions"].get("found", [])[-1:]
    machine = platform.system(), platform.machine(), *vectors
    return installed | {"python": platform.python_version(), "machine": " ".join(machine)}
