"""The `yieldledger` program: its commands, its language, and how errors become exit codes."""

import atexit
import gc
import locale
import os
import sys
from collections.abc import Iterator, Sequence
from copy import copy
from importlib import import_module
from typing import Annotated, Any

import msgspec
import typer
from typer.core import TyperGroup

from yieldledger.cli.options import ADMINISTRATORS, ANALYSTS, AUDITORS, OFFICERS
from yieldledger.cli.output import builtins, say
from yieldledger.errors import YieldLedgerError
from yieldledger.problems import LANGUAGES, language, speaking, words

_MODULES = (
    "workspaces",
    "certifying",
    "pulling",
    "checking",
    "sharing",
    "tracing",
    "auditing",
    "identities",
    "backups",
)
_GROUPS = (OFFICERS, ANALYSTS, AUDITORS, ADMINISTRATORS)


def main() -> None:
    # Libraries make millions of lasting objects as they load. Searching those for cycles, then and
    # again at exit, would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Let polars' threads reuse what each other frees, and hand the rest back to the system sooner.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:100,muzzy_decay_ms:0")
    run(build(*sys.argv[1:2]), sys.argv[1:])


def build(only: str | None = None) -> typer.Typer:
    """Gather this package's commands and those that the packages above it add.

    Loading them all is a fifth of a short command's time, so it stops at the one named `only`.
    """
    app = typer.Typer(
        cls=_Program, no_args_is_help=True, pretty_exceptions_enable=False, callback=_program
    )
    parts = []
    for commands in _all_commands():
        if only and only in _names(commands):
            parts = [commands]
            break
        parts.append(commands)
    for commands in parts:
        _hand_down_group(commands, None)
        app.add_typer(commands)
    return app


def run(app: typer.Typer, arguments: Sequence[str]) -> None:
    """Run one command line, and exit."""
    chosen = {"language": language()}
    try:
        app(arguments, prog_name="yieldledger", obj=chosen)
    except YieldLedgerError as error:
        with speaking(chosen["language"]):
            say(f"{words('error-prefix')} {error}".split("\n"), err=True)
            if "--json" in arguments:
                worded = {"error": error.message, "advice": error.advice}
                typer.echo(msgspec.json.encode(worded | builtins(error.problem)))
        sys.exit(error.exit_code)


class _Program(TyperGroup):
    """Lists commands by who uses them, and lets `--lang` follow any command's name too."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        [option] = (option for option in self.params if option.name == "lang")
        _add_language(self, option)

    def list_commands(self, ctx: Any) -> list[str]:
        groups = {name: getattr(c, "rich_help_panel", None) for name, c in self.commands.items()}
        order: dict[str | None, int] = {group: place for place, group in enumerate(_GROUPS)}
        return sorted(groups, key=lambda name: order.get(groups[name], len(order)))


def _all_commands() -> Iterator[typer.Typer]:
    yield from (import_module(f"yieldledger.cli.{name}").app for name in _MODULES)
    from importlib.metadata import entry_points  # It is slow to import.

    yield from (plugin.load() for plugin in entry_points(group="yieldledger.commands"))


def _names(app: typer.Typer) -> Iterator[str]:
    for command in app.registered_commands:
        yield command.name or getattr(command.callback, "__name__", "").replace("_", "-")
    for part in app.registered_groups:
        if part.name:
            yield part.name
        elif part.typer_instance:
            yield from _names(part.typer_instance)


def _hand_down_group(app: typer.Typer, group: str | None) -> None:
    """Typer forgets the `rich_help_panel` of a `Typer` whose commands it merges into another."""
    group = app.rich_help_panel or group
    for command in app.registered_commands:
        command.rich_help_panel = command.rich_help_panel or group
    for part in app.registered_groups:
        if part.name:
            part.rich_help_panel = part.rich_help_panel or group
        elif part.typer_instance:
            _hand_down_group(part.typer_instance, group)


def _add_language(group: TyperGroup, option: Any) -> None:
    """A command that has a parameter `lang` is given the language in it."""
    for command in group.commands.values():
        others = [other for other in command.params if other.name != option.name]
        own = copy(option)
        own.expose_value = len(others) < len(command.params)
        command.params = [*others, own]
        if isinstance(command, TyperGroup):
            _add_language(command, option)


def _choose_language(context: typer.Context, wanted: str | None) -> str:
    if wanted is not None and wanted not in LANGUAGES:
        raise typer.BadParameter(f"Choose {' or '.join(LANGUAGES)}.")
    wanted = wanted or (language() if context.parent else _locale_language())
    context.find_root().with_resource(speaking(wanted))
    context.ensure_object(dict)["language"] = wanted
    return wanted


def _locale_language() -> str:
    """The variables count even where their locale isn't installed. Windows says `French_Mali`."""
    named = (os.environ.get(name) for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    code = (next(filter(None, named), None) or locale.setlocale(locale.LC_CTYPE))[:2].lower()
    return code if code in LANGUAGES else "en"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say([f"yieldledger {version('yieldledger')}"])
        raise typer.Exit


def _program(
    lang: Annotated[
        str | None,
        typer.Option(
            metavar="|".join(LANGUAGES),
            callback=_choose_language,
            is_eager=True,
            help="The language of messages and reports. By default, your locale's.",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Crop-yield forecasts that anyone can trace to signed data.

    Exit codes: 0 fine, 1 verification failed, 2 bad input, 3 out of reach, 4 not established.
    """
