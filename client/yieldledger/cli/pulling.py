"""The command that brings in public data."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
from yieldledger.cli.options import ANALYSTS, DatasetName, Yes
from yieldledger.cli.output import Json, show
from yieldledger.cli.preview import approval, preview_lines
from yieldledger.problems import Problem, words

if TYPE_CHECKING:
    from yieldledger.sources.pulling import Pulled

app = typer.Typer(rich_help_panel=ANALYSTS)

Country = Annotated[str, typer.Option(metavar="ISO3", help="Its code, such as SEN, or its name.")]
Mirror = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Replaces the scheme and host of every source's address."),
]
Consent = Annotated[
    str | None, typer.Option(help="Why you accept a history that a source has restated.")
]
CropSeason = Annotated[
    str | None, typer.Option(help="HarvestStat's name for it. By default, the largest.")
]


@app.command()
def pull(
    source: Annotated[
        str, typer.Argument(help="wfp-rain, wfp-ndvi, power, harveststat or boundaries.")
    ],
    country: Country,
    dataset: DatasetName,
    level: Annotated[
        int | None, typer.Option(min=1, max=2, help="1 for regions, 2 for their parts.")
    ] = None,
    crop: Annotated[
        str | None, typer.Option(help="For harveststat. By default, a dataset for each crop.")
    ] = None,
    season: CropSeason = None,
    release: Annotated[str | None, typer.Option(help="For harveststat: its tag.")] = None,
    yields: Annotated[
        list[str] | None,
        typer.Option(metavar="DATASET", help="For boundaries: join this dataset's zones."),
    ] = None,
    out: Annotated[Path, typer.Option(help="For boundaries: the folder for the map.")] = Path(),
    mirror: Mirror = None,
    reason: Consent = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change.")
    ] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Download public data, show what is new, and certify it as fetched.

    Example: yieldledger pull wfp-rain --country SEN --dataset rain
    """
    done = yieldledger.pull(
        source,
        country,
        dataset,
        level=level,
        crop=crop,
        season=season,
        release=release,
        yields=yields or (),
        mirror=mirror,
        reason=reason,
        folder=out,
        dry_run=dry_run,
        approve=approval(yes, as_json),
    )
    show(done, as_json, _dry_run_lines if dry_run else _done_lines)


def pulled_lines(pulled: "Pulled") -> Iterator[str | Problem]:
    for each in pulled.datasets:
        name, receipt = each.preview.dataset, each.preview.receipt
        if receipt:
            yield words("pulled", dataset=name, source=each.source, version=receipt.version)
        else:
            yield words("nothing-new-pulled", dataset=name, source=each.source)
    yield from (words("pull-wrote", file=file) for file in pulled.files)
    yield from _notes(pulled)


def _notes(pulled: "Pulled") -> Iterator[str | Problem]:
    for note in (*(one for each in pulled.datasets for one in each.notes), *pulled.notes):
        yield from filter(None, (note, note.advice))


def _done_lines(pulled: "Pulled") -> Iterator[str | Problem]:
    yield from pulled_lines(pulled)
    yield f"Checkpoint: {pulled.checkpoint}"


def _dry_run_lines(pulled: "Pulled") -> Iterator[str | Problem]:
    yield from preview_lines([each.preview for each in pulled.datasets])
    yield from _notes(pulled)
    yield words("pull-was-dry")
