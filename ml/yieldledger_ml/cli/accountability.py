"""Commands that hold a model to its inputs, and a forecaster to what was published."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import yieldledger_ml
from yieldledger.cli.output import Json, first, show
from yieldledger.errors import VerificationError
from yieldledger.problems.wording import counted
from yieldledger_ml.cli.lines import provenance, table

if TYPE_CHECKING:
    from yieldledger_ml.reproduction import Reproduction
    from yieldledger_ml.scorecards import Scorecard

app = typer.Typer()

_MARKS = {
    "logged_late": "logged after the harvest figure",
    "published_late": "published after the harvest figure",
    "superseded": "superseded",
    "stolen_key": "signed with a key reported stolen",
}


@app.command()
def reproduce(
    model: Annotated[str, typer.Option(metavar="NAME", help="NAME, ORG/NAME or its entry's id.")],
    as_json: Json = False,
) -> None:
    """Retrain a logged model on the versions that it cites, and compare. Exits 1 if it differs.

    Example: yieldledger reproduce --model research/millet
    """
    done = yieldledger_ml.reproduce(model)
    show(done, as_json, _reproduction_lines)
    if not done:
        raise typer.Exit(VerificationError.exit_code)


@app.command()
def scorecard(
    dataset: Annotated[str | None, typer.Option(help="Only forecasts of these yields.")] = None,
    org: Annotated[str | None, typer.Option(help="Only this organisation's forecasts.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each forecast's scores as CSV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score published forecasts by lead time, against the first and the latest harvest figures.

    Example: yieldledger scorecard --dataset statistics/millet
    """
    done = yieldledger_ml.scorecard(dataset=dataset, org=org, out=out)
    show(done, as_json, _scorecard_lines)
    if done.unreadable:
        raise typer.Exit(VerificationError.exit_code)


def _reproduction_lines(done: "Reproduction") -> Iterator[str]:
    yield from provenance(done.provenance)
    yield f"Logged hash:    {done.logged_hash}"
    yield f"Retrained hash: {done.retrained_hash}"
    for one in done.environment:
        yield f"Its entry names {one.name} {one.logged}, and this is {one.found}."
    for one in done.claims:
        yield f"Its entry gives {one.name} as {one.logged}, and retraining gives {one.found}."
    if done.files:
        gap = f"{done.forecast_gap:.2g} {done.unit or ''}".strip()
        yield f"These files differ: {', '.join(done.files)}"
        yield f"The two models' forecasts differ by up to {gap}."
    if done.yields:
        yield f"The model's own record has {counted(len(done.yields), 'yield')} unlike its inputs':"
        yield from first([f"  {one.name}: {one.logged}, not {one.found}" for one in done.yields])
    yield _conclusion(done)
    yield f"Checkpoint: {done.checkpoint}"


def _conclusion(done: "Reproduction") -> str:
    if done:
        return f"Reproduced: {done.model} is what its cited inputs give, byte for byte."
    if not done.files:
        return "Not reproduced: the model is what its inputs give, but its entry misdescribes it."
    if done.environment and not done.yields:
        return (
            "Not reproduced. Other libraries or another machine can change a model, and the entry's"
            " word on those is no proof: run this again with the ones that it names."
        )
    return f"Not reproduced: {done.model} is not what its cited inputs give."


def _scorecard_lines(done: "Scorecard") -> Iterator[str]:
    import polars as pl

    series = ("org", "dataset", "attribute")
    for rows in done.forecasts.partition_by(series) if len(done.forecasts) else []:
        key = {name: rows[name][0] for name in series}
        yield "{org}'s forecasts of {attribute} in {dataset}".format(**key)
        notes = [_notes(row) for row in rows.iter_rows(named=True)]
        listed = rows.with_columns(id=rows["forecast_id"].str.head(8))
        listed = listed.select("year", "until", "id", "against", "zones", "rmse", "bias", "skill")
        listed = pl.DataFrame(listed.to_dict() | {"notes": notes})
        yield from table("Each publication, latest first", listed.reverse())
        title = "By lead time, counting those that were official when the first figure came"
        if len(counting := done.by_lead_time.filter(**key).drop(series)):
            yield from table(title, counting)
        yield ""
    for id, problem in done.unreadable.items():
        yield f"Forecast {id[:8]} can't be scored. {problem}"
    if not len(done.forecasts) and not done.unreadable:
        yield "No such forecast is published. `yieldledger publish` makes one official."
    yield f"Checkpoint: {done.checkpoint}"


def _notes(row: dict[str, object]) -> str:
    notes = [words for mark, words in _MARKS.items() if row[mark]]
    if row["against"] is None:
        notes.append("no harvest figure yet")
    if row["not_forecast"]:
        notes.append(f"leaves out {row['not_forecast']} of the harvested zones")
    return "; ".join(notes)
