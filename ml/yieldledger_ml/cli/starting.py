"""The command that sets up a country's outlook."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger_ml
from yieldledger import Problem, ReadOptions
from yieldledger.cli.options import Yes
from yieldledger.cli.output import Json, show
from yieldledger.cli.preview import approval
from yieldledger.cli.pulling import Consent, Country, CropSeason, Mirror, pulled_lines
from yieldledger.cli.reading import reads_files
from yieldledger.problems import words
from yieldledger.problems.wording import shell_word

if TYPE_CHECKING:
    from yieldledger_ml.outlooks.starting import Started

app = typer.Typer()


@app.command()
@reads_files
def start(
    country: Country,
    crop: Annotated[list[str], typer.Option(help="Such as millet. Repeat it for more.")],
    options: ReadOptions,
    more_crops: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    yields: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE|DATASET", help="Your own, in place of HarvestStat's: one for each crop."
        ),
    ] = None,
    months: Annotated[
        str | None, typer.Option(metavar="MM-MM", help="The season. By default, HarvestStat's.")
    ] = None,
    season: CropSeason = None,
    source: Annotated[
        list[str] | None,
        typer.Option(help="wfp-rain, wfp-ndvi or power. Repeat it for more. By default, all."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The recipe to write.")] = Path("outlook.toml"),
    org: Annotated[str, typer.Option(help="Your organisation, for a new workspace.")] = "local",
    mirror: Mirror = None,
    reason: Consent = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Pull a country's yields, rain, greenness, weather and map, and write a recipe for `outlook`.

    Example: yieldledger start --country SEN --crop millet
    """
    done = yieldledger_ml.start(
        country,
        [*crop, *(more_crops or ())],
        out=out,
        yields=yields or (),
        reading=options,
        months=months,
        season=season,
        sources=source,
        mirror=mirror,
        reason=reason,
        org=org,
        approve=approval(yes, as_json),
    )
    show(done, as_json, _lines)


def _lines(done: "Started") -> Iterator[str | Problem]:
    yield from pulled_lines(done.pulled)
    for name, crop in done.recipe.crops.items():
        yield words("crop-season", crop=name, months=crop.months or done.recipe.months)
    yield words("pull-wrote" if done.written else "recipe-kept", file=done.file)
    yield f"Checkpoint: {done.pulled.checkpoint}"
    yield words("after-start", file=shell_word(str(done.file)), year=done.year)
