"""The command that explains a forecast."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger_ml
from yieldledger.cli.output import Json, show
from yieldledger.problems import words
from yieldledger_ml.cli.lines import provenance, table
from yieldledger_ml.cli.options import Folder, ModelName, NamedAgain, Year

if TYPE_CHECKING:
    from yieldledger_ml.explaining.explanation import Explanation

app = typer.Typer()


@app.command()
def explain(
    model: ModelName,
    year: Year,
    out: Folder,
    zone: Annotated[
        str | None, typer.Option(help="The zone to plot alone. By default, the hardest hit.")
    ] = None,
    forecaster: NamedAgain = None,
    as_json: Json = False,
) -> None:
    """Show what drives each zone's forecast, by SHAP, LIME and gradients, and plot the errors.

    Example: yieldledger explain --model millet --year 2016 --out explained
    """
    show(
        yieldledger_ml.explain(model, year, out, zone=zone, forecaster=forecaster), as_json, _lines
    )


def _lines(done: "Explanation") -> Iterator[str]:
    yield from provenance(done.provenance)
    yield from done.verdict.sentences
    if done.effects.is_empty():
        yield words("no-drivers")
    else:
        if not done.drivers_matter:
            yield words("effects-may-be-noise")
        leading = done.importance.drop("model", "variable", "month").head(8)
        yield from table(
            words("main-drivers", unit=f" ({done.unit})" if done.unit else ""), leading
        )
        yield from table(words("methods-agreement"), done.agreement.drop("model"))
        yield from table(words("drivers-in-refits"), done.stability.drop("model"))
        fits = done.zones["lime_r2"].to_numpy()
        yield ""
        yield words("lime-fits", mean=fits.mean(), worst=fits.min())
    yield from (words("values-left-out", dataset=dataset) for dataset in done.withheld)
    yield words("wrote-explanation", folder=done.folder)
    yield f"Checkpoint: {done.checkpoint}"
