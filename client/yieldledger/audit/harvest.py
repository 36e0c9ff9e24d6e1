"""When a year's harvest figures reached the ledger, and whether a forecast came first."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from yieldledger.audit.evidence import Evidence
from yieldledger.audit.signed import Signed
from yieldledger.audit.stores import Stores
from yieldledger.datasets import cells
from yieldledger.datasets.dataset import Dataset, revisions
from yieldledger.datasets.rebuild import steps
from yieldledger_chaincode.messages import Entry, Forecast, Scope, Target

Order = Literal["before", "after", "pending", "unknown"]


@dataclass(frozen=True)
class Timing:
    order: Order
    """Where the forecast stands to the first harvest figure. `pending`: there is none yet."""
    batch: Signed | None
    """The batch with that figure or, without the store, the first with a record of that year."""


def first_figures(dataset: Dataset, attribute: str, year: int) -> pl.DataFrame:
    """Return each `zone`'s first `value` of an attribute in a year, and its `version`."""
    found = [pl.DataFrame(schema={"zone": pl.String, "version": pl.Int64, "value": pl.Float64})]
    for step in steps(dataset, dataset.revisions(Scope(year, year)).filter(year=year)):
        if attribute in step.after.columns:
            figures = step.after.select("zone", "year", value=pl.col(attribute)).drop_nulls()
            found.append(cells.beside(figures, step.revisions).select("zone", "version", "value"))
    return pl.concat(found, how="vertical_relaxed").unique(
        "zone", keep="first", maintain_order=True
    )


def timing(found: Evidence, stores: Stores, forecast: Entry[Forecast], target: Target) -> Timing:
    view, year = found.view, forecast.body.year
    versions = revisions(view, target.dataset, Scope(year, year)).filter(year=year)["version"]
    figures = stores.read(target.dataset, lambda d: first_figures(d, target.attribute, year))
    if figures is not None:
        versions = figures["version"]
    if versions.is_empty():
        return Timing("pending", None)
    batch = view.version(target.dataset, min(versions))
    if view.position(forecast) < view.position(batch):
        return Timing("before", Signed.of(view, batch))
    # A record may hold that year's rain and no yield yet, and its seal doesn't say which.
    return Timing("unknown" if figures is None else "after", Signed.of(view, batch))
