"""Commands that end in a bulletin of several crops."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger
import yieldledger_ml
from yieldledger.cli.output import Json, builtins, say, show
from yieldledger.cli.preview import approval
from yieldledger.cli.pulling import Mirror, pulled_lines
from yieldledger.problems import Problem, words
from yieldledger.problems.wording import shell_word
from yieldledger_ml.cli import lines
from yieldledger_ml.cli.options import Folder, ReportLanguage, Year

if TYPE_CHECKING:
    from yieldledger_ml.outlooks.issuing import Outlook

app = typer.Typer()


@app.command()
def outlook(
    recipe: Annotated[Path, typer.Argument(help="A TOML file that names the crops and datasets.")],
    year: Year,
    out: Folder,
    until: Annotated[
        str | None,
        typer.Option(metavar="MM-DD", help="Use only what is known by this day of each season."),
    ] = None,
    pull: Annotated[
        bool, typer.Option("--pull", help="First bring the recipe's public data up to date.")
    ] = False,
    mirror: Mirror = None,
    lang: ReportLanguage = "en",
    as_json: Json = False,
) -> None:
    """Forecast every crop of a recipe, in tonnes by region and nation, and write one bulletin.

    Example: yieldledger outlook outlook.toml --year 2016 --until 08-31 --out august
    """
    if mirror and not pull:
        raise yieldledger.InputError("mirror-needs-pull")
    pulled = None
    if pull:
        datasets = yieldledger_ml.Recipe.read(recipe).datasets
        pulled = yieldledger.refresh(datasets, mirror=mirror, approve=approval(True, as_json))
        say(pulled_lines(pulled), err=as_json)
    done = yieldledger_ml.outlook(recipe, year, out, until=until, lang=lang)
    shown = builtins(done) | {"pulled": pulled} if pulled and as_json else done
    show(shown, as_json, outlook_lines)


@app.command()
def demo(out: Folder, lang: ReportLanguage = "en", as_json: Json = False) -> None:
    """Do the whole job for three synthetic crops, in a workspace of its own.

    Example: yieldledger demo --out demo
    """
    show(yieldledger_ml.demo(out, lang=lang), as_json, demo_lines)


def demo_lines(done: Outlook) -> Iterator[str | Problem]:
    yield from outlook_lines(done)
    yield ""
    # The program as it was started, since `make demo` doesn't put it on the PATH.
    program = "yieldledger" if shutil.which("yieldledger") else shell_word(sys.argv[0])
    folder = shell_word(str(done.bulletin.parent))
    yield words("demo-bulletin", bulletin=done.bulletin)
    yield words("demo-app", command=f"{program} serve --open --folder {folder}")


def outlook_lines(done: Outlook) -> Iterator[str | Problem]:
    said: set[str] = set()
    for key, crop in done.crops.items():
        yield words("outlook-crop", crop=key)
        for line in lines.provenance(crop.forecast.provenance):
            yield from [] if str(line) in said else [f"  {line}"]
            said.add(str(line))
        yield from (f"  {line}" for line in (*crop.summary, *crop.forecast.verdict.sentences))
    yield ""
    if done.unmapped_zones:
        yield words("zones-not-on-map", zones=", ".join(done.unmapped_zones))
    yield words("outlook-written", files=done.files, bulletin=done.bulletin)
    yield f"Checkpoint: {done.checkpoint}"
