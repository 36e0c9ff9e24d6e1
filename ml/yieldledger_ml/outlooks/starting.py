"""`start`: from a country's name and an empty folder to a recipe that `outlook` can run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import yieldledger
from yieldledger import Preview, ReadOptions, Workspace
from yieldledger_ml.data.season import Season
from yieldledger_ml.data.task import several
from yieldledger_ml.outlooks.recipe import Crop, Recipe


@dataclass(frozen=True)
class Started:
    recipe: Recipe
    file: Path
    written: bool
    """False where the file was there already. It may hold the user's work, so it is kept."""
    year: int
    """The harvest of the season that is under way, or else of the last one."""
    pulled: "yieldledger.Pulled"  # Not imported, or a missing [ml] would show as [sources].


def start(
    country: str,
    crops: str | Sequence[str],
    *,
    out: str | Path = "outlook.toml",
    yields: Sequence[str | Path] = (),
    reading: ReadOptions | None = None,
    months: str | None = None,
    season: str | None = None,
    sources: Sequence[str] | None = None,
    mirror: str | None = None,
    reason: str | None = None,
    org: str = "local",
    approve: Callable[[list[Preview]], bool] = lambda previews: True,
    workspace: Workspace | None = None,
) -> Started:
    """Pull and certify what the crops need, and write a recipe, with its map beside it.

    `yields` gives a file or a dataset for each crop, in place of HarvestStat's. Where there is no
    workspace, one is made for `org` in the current folder.
    """
    file, _ = Path(out), Season.parse(months)
    data = yieldledger.pull_country(
        country,
        several(crops),
        yields=yields,
        reading=reading,
        months=months,
        season=season,
        sources=sources,
        mirror=mirror,
        reason=reason,
        folder=file.parent,
        approve=approve,
        workspace=workspace or Workspace.find() or yieldledger.init(org),
    )
    usual = data.crops[0].months
    recipe = Recipe(
        title=data.country,
        crops={
            one.name: Crop(
                one.dataset, one.target, months=None if one.months == usual else one.months
            )
            for one in data.crops
        },
        months=usual,
        predictors=data.predictors,
        zones=data.zones,
        map=str(data.map) if data.map else None,
    )
    if written := not file.exists():
        recipe.write(file)
    return Started(recipe, file, written, _latest_harvest(Season.parse(usual)), data.pulled)


def _latest_harvest(season: Season) -> int:
    now = datetime.now(UTC)
    sown = now.year - (now.month <= season.first)
    return sown + (season.first > season.last)
