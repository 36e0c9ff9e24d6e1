"""Options that several commands take, and the groups under which help lists commands."""

from typing import Annotated

import typer

OFFICERS = "For those who hold the figures"
ANALYSTS = "For analysts"
AUDITORS = "For auditors"
ADMINISTRATORS = "For administrators"
"""Give one as `rich_help_panel`, to a command or to the `Typer` that holds several."""

DatasetName = Annotated[
    str, typer.Option("--dataset", help="NAME for your own dataset, ORG/NAME for another's.")
]
Reason = Annotated[str, typer.Option(help="Why. Kept in the store, with its seal on the ledger.")]
AsOf = Annotated[
    int | None, typer.Option(metavar="HEIGHT", help="Use the ledger as it stood at this height.")
]
Zones = Annotated[list[str] | None, typer.Option("--zone", help="A zone. Repeat it for more.")]
Years = Annotated[
    list[int] | None, typer.Option("--year", min=1, max=9999, help="A year. Repeat it for more.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask before going on.")]
