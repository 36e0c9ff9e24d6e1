"""The forecasters that have a name."""

from yieldledger import InputError
from yieldledger_ml.forecasters.base import Forecaster
from yieldledger_ml.forecasters.federated import Federated, with_federation
from yieldledger_ml.forecasters.hierarchical import LEVEL
from yieldledger_ml.forecasters.pool import pool
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings


def named(name: str, settings: Settings = DEFAULTS, shared: bytes | None = None) -> Forecaster:
    """`pool`, `paper`, or any of their members. A federation's `shared` model joins the pool."""
    if name == "paper":
        from yieldledger_ml.forecasters.paper import paper  # It imports torch.

        return paper(settings)
    top = with_federation(pool(settings), shared) if shared else pool(settings)
    known = {one.name: one for one in (LEVEL, *with_members(top))}
    if name not in known:
        others = sorted(known.keys() - {"pool"})
        raise InputError("no-such-forecaster", name=name, choices=["pool", "paper", *others])
    return known[name]


def with_members(forecaster: Forecaster) -> list[Forecaster]:
    """Everything that it is built on, each after its own members, and last the forecaster."""
    below = (one for member in forecaster.members for one in with_members(member))
    return [*dict.fromkeys(below), forecaster]


def shared_model(forecaster: Forecaster) -> bytes | None:
    """The result of the federation that it is built on, if there is one."""
    found = (one.shared for one in with_members(forecaster) if isinstance(one, Federated))
    return next(found, None)
