"""Forecasts from verified data.

    import yieldledger_ml

    yieldledger_ml.train(["millet", "weather/daily"], "yield_t_ha", "millet", months="05-10")
    yieldledger_ml.forecast("millet", 2016, out="forecast.csv")

Every function works in the current folder's workspace, or in the one given as `workspace`.
"""

import lazy_loader

from yieldledger import InputError

# `__init__.pyi` lists the public names. Each is imported on first use, so that help starts fast.
_import, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    try:
        return _import(name)
    except ModuleNotFoundError as error:
        if name.startswith("federate_"):
            raise InputError("federated-extra-missing", library=error.name) from error
        raise InputError("ml-extra-missing", library=error.name) from error
