"""The command that monitoring runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yieldledger.cli.output import Json, columns, conclude, show
from yieldledger.errors import UnreachableError
from yieldledger.problems import Problem, words
from yieldledger_network.cli.options import problem_lines, require_posix

if TYPE_CHECKING:
    from yieldledger_network.doctor import Checkup


def doctor(
    folder: Annotated[Path, typer.Option("--dir", help="A node's or workspace's folder.")] = Path(),
    warn_days: Annotated[int, typer.Option(min=0, help="Warn this long before an expiry.")] = 30,
    as_json: Json = False,
) -> None:
    """Check services, heights, clocks, stores and certificates. Exits with 4 for a warning.

    Example: yieldledger doctor --warn-days 60
    """
    require_posix()
    from yieldledger_network.doctor import doctor

    result = doctor(folder, warn_days)
    show(result, as_json, _lines)
    if result.state == "failed":
        raise typer.Exit(UnreachableError.exit_code)
    conclude(result.state != "altered", established=result.state == "ok")


def _lines(result: "Checkup") -> Iterator[str | Problem]:
    rows = (
        [
            words(f"doctor-state-{check.state}"),
            words(f"doctor-{check.kind}"),
            check.subject,
            None if check.value is None else words(f"doctor-{check.kind}-value", value=check.value),
        ]
        for check in result.checks
    )
    yield from columns(words("doctor-columns").split(", "), rows)
    yield from problem_lines(check.problem for check in result.checks if check.problem)
