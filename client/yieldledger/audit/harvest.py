"""When a year's harvest figures reached the ledger, and whether a forecast came first."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from yieldledger.audit.evidence import AuditEvidence
from yieldledger.audit.stores import StoreChecks
from yieldledger.datasets.dataset import Dataset
from yieldledger.datasets.rebuild import in_force, replay
from yieldledger.ledger.view import View
from yieldledger.trust.entries import SignedEntry
from yieldledger.trust.revisions import last_year, revisions
from yieldledger_chaincode.messages import Entry, Forecast, Scope, Target


@dataclass(frozen=True)
class HarvestTiming:
    order: Literal["before", "after", "pending", "unknown"]
    """Where the forecast stands to the first harvest figure. `pending`: there is none yet."""
    batch: SignedEntry | None
    """The batch with that figure or, without the store, the first that may have it."""


def first_figures(dataset: Dataset, attribute: str, year: int) -> pl.DataFrame:
    """Return each `zone`'s first `value` of an attribute in a year, and its `version`.

    A version that was set aside counts as the first if it may have held the figure, or setting it
    aside would make a late forecast early.
    """
    history = dataset.revisions(Scope(year, year)).filter(year=year)
    done = replay(dataset, history)
    values = done.rows.get_column(attribute, default=pl.lit(None, pl.Float64))
    figures = done.rows.select("zone", version=done.by["version"], value=values).drop_nulls()
    figures = figures.sort("version", maintain_order=True).unique("zone", keep="first")
    void = history.join(in_force(dataset, history), ["zone", "revision"], "anti")
    if void.is_empty():
        return figures
    void = void.filter(
        pl.col("version").is_in(_may_hold(dataset.view, dataset.name, attribute, year))
    )
    figures = figures.join(void.group_by("zone").agg(void=pl.min("version")), "zone", "left")
    return figures.select("zone", pl.min_horizontal("version", "void").alias("version"), "value")


def timing(
    found: AuditEvidence, stores: StoreChecks, forecast: Entry[Forecast], target: Target
) -> HarvestTiming:
    view, year = found.view, forecast.body.year
    versions = _may_hold(view, target.dataset, target.attribute, year)

    def first_versions(dataset: Dataset) -> list[int] | None:
        if dataset.set_aside.keys() & versions:  # What such a version held can't be known.
            return None
        return first_figures(dataset, target.attribute, year)["version"].to_list()

    known = stores.read(target.dataset, first_versions)
    versions = versions if known is None else known
    if not versions:
        return HarvestTiming("pending", None)
    batch = view.version(target.dataset, min(versions))
    if view.position(forecast) < view.position(batch):
        return HarvestTiming("before", SignedEntry.of(view, batch))
    return HarvestTiming("unknown" if known is None else "after", SignedEntry.of(view, batch))


def _may_hold(view: View, dataset: str, attribute: str, year: int) -> list[int]:
    """Return the versions that brought cells of a year, unless they called an attribute awaited."""
    found = revisions(view, dataset, Scope(year, year)).filter(year=year)
    numbers = found.filter(pl.col("kind").is_in(["extend", "correct"]))["version"].unique()
    versions = (view.version(dataset, number).body for number in numbers)
    return [
        version.number
        for version in versions
        if last_year(version) != year or attribute not in (version.heading.awaited or ())
    ]
