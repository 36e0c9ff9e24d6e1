"""The forecasters that have a name."""

from yieldledger import InputError
from yieldledger_ml.forecasters.base import Forecaster
from yieldledger_ml.forecasters.hierarchical import LEVEL
from yieldledger_ml.forecasters.pool import pool
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings


def named(name: str, settings: Settings = DEFAULTS) -> Forecaster:
    """`pool`, `paper`, or any of their members."""
    if name == "paper":
        from yieldledger_ml.forecasters.paper import paper  # It imports torch.

        return paper(settings)
    known = {one.name: one for one in (LEVEL, *with_members(pool(settings)))}
    if name not in known:
        others = sorted(known.keys() - {"pool"})
        raise InputError("no-such-forecaster", name=name, choices=["pool", "paper", *others])
    return known[name]


def with_members(forecaster: Forecaster) -> list[Forecaster]:
    """Everything that it is built on, each after its own members, and last the forecaster."""
    below = (one for member in forecaster.members for one in with_members(member))
    return [*dict.fromkeys(below), forecaster]
