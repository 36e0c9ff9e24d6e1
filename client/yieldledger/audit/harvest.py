"""When a year's harvest figures reached the ledger, and whether a forecast came first."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from yieldledger.audit.evidence import AuditSource
from yieldledger.audit.stores import Stores
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import replay
from yieldledger.ledger.view import View
from yieldledger.trust.entries import SignedEntry
from yieldledger.trust.revisions import last_year, revisions
from yieldledger_chaincode.messages import Entry, Forecast, Scope, Target

Order = Literal["before", "after", "pending", "unknown"]


@dataclass(frozen=True)
class HarvestTiming:
    order: Order
    """Where the forecast stands to the first harvest figure. `pending`: there is none yet."""
    batch: SignedEntry | None
    """The batch with that figure or, without the store, the first that may have it."""


def first_figures(dataset: Dataset, attribute: str, year: int) -> pl.DataFrame:
    """Return each `zone`'s first `value` of an attribute in a year, and its `version`."""
    done = replay(dataset, dataset.revisions(Scope(year, year)).filter(year=year))
    values = done.rows.get_column(attribute, default=pl.lit(None, pl.Float64))
    figures = done.rows.select("zone", version=done.by["version"], value=values).drop_nulls()
    return figures.sort("version", maintain_order=True).unique("zone", keep="first")


def timing(
    found: AuditSource, stores: Stores, forecast: Entry[Forecast], target: Target
) -> HarvestTiming:
    view, year = found.view, forecast.body.year
    figures = stores.read(target.dataset, lambda d: first_figures(d, target.attribute, year))
    versions = _may_hold(view, target, year) if figures is None else figures["version"].to_list()
    if not versions:
        return HarvestTiming("pending", None)
    batch = view.version(target.dataset, min(versions))
    if view.position(forecast) < view.position(batch):
        return HarvestTiming("before", SignedEntry.of(view, batch))
    return HarvestTiming("unknown" if figures is None else "after", SignedEntry.of(view, batch))


def _may_hold(view: View, target: Target, year: int) -> list[int]:
    """Return the versions that brought cells of a year, unless they called the target awaited."""
    found = revisions(view, target.dataset, Scope(year, year)).filter(year=year)
    numbers = found.filter(pl.col("kind").is_in(["extend", "correct"]))["version"].unique()
    versions = (view.version(target.dataset, number).body for number in numbers)
    return [
        version.number
        for version in versions
        if last_year(version) != year or target.attribute not in (version.heading.awaited or ())
    ]
