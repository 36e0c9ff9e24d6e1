"""Train together with other members, while each one's yields stay at home."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

import yieldledger_ml
from yieldledger.cli.output import Json, say, show
from yieldledger.problems import words
from yieldledger_ml.cli.options import Datasets, TargetColumn, fits_models

if TYPE_CHECKING:
    from yieldledger_ml import FederationResult

app = typer.Typer(no_args_is_help=True)

Address = Annotated[
    str, typer.Option(metavar="HOST:PORT", help="Where members reach the proposer's machine.")
]
AllowDifference = Annotated[
    bool,
    typer.Option(
        "--allow-difference", help="Go on though an earlier sum differs by a single member."
    ),
]


@app.command()
@fits_models
def propose(
    name: Annotated[str, typer.Argument(help="The federation's name.")],
    datasets: Datasets,
    target: TargetColumn,
    members: Annotated[
        list[str], typer.Option("--with", metavar="ORG", help="A member. Invite two or more.")
    ],
    address: Address,
    task: dict[str, Any],
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where to listen, if not at --address.")
    ] = None,
    wait: Annotated[int, typer.Option(min=1, help="Seconds to wait for members to join.")] = 3600,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds that a step may take.")] = 600,
    allow_difference: AllowDifference = False,
    as_json: Json = False,
) -> None:
    """Invite members to a task, wait for them, and train together.

    Example: yieldledger federate propose millet --dataset millet --target yield_t_ha --with mali
    --with niger --address stats.example.org:9092
    """
    done = yieldledger_ml.federate_propose(
        name,
        datasets,
        target,
        members=members,
        address=address,
        listen=listen,
        wait=wait,
        timeout=timeout,
        allow_difference=allow_difference,
        tell=lambda news: say([news], err=True),
        **task,
    )
    show(done, as_json, _lines)


@app.command()
@fits_models
def join(
    federation: Annotated[str, typer.Argument(metavar="ORG/NAME", help="The federation.")],
    datasets: Datasets,
    target: TargetColumn,
    address: Address,
    own_task: dict[str, Any],
    allow_difference: AllowDifference = False,
    as_json: Json = False,
) -> None:
    """Verify your datasets, take part in a federation, and keep its result.

    Example: yieldledger federate join senegal/millet --dataset millet --target yield_t_ha
    --address stats.example.org:9092
    """
    done = yieldledger_ml.federate_join(
        federation, datasets, target, address=address, allow_difference=allow_difference, **own_task
    )
    show(done, as_json, _lines)


def _lines(done: "FederationResult") -> Iterator[str]:
    yield words("federation-done", federation=done.federation, members=done.members)
    yield from (words(f"absence-{one.cause}", org=one.org) for one in done.absent)
    yield from (words("federation-unreached", org=org) for org in done.unreached)
    yield words("federation-learnt", predictors=len(done.predictors), years=done.years)
    if done.dropped:
        yield words("federation-dropped", names=done.dropped)
    yield words("federation-use", federation=done.federation)
    yield f"Checkpoint: {done.checkpoint}"
