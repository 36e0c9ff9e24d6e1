"""The versions and the machine that a model's bytes depend on."""

import platform
from importlib import metadata

import catboost
import lightgbm
import numpy as np
import polars as pl
import torch
import xgboost


def libraries() -> dict[str, str]:
    used = {m.__name__: str(m.__version__) for m in (catboost, lightgbm, np, pl, torch, xgboost)}
    machine = platform.system(), platform.machine(), torch.backends.cpu.get_cpu_capability()
    return used | {
        "yieldledger": metadata.version("yieldledger"),
        "python": platform.python_version(),
        "machine": " ".join(machine),
    }
