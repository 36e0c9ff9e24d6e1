"""The command that starts the browser app or the public site."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from yieldledger.cli.options import OFFICERS
from yieldledger.cli.output import Json, say, show
from yieldledger.errors import InputError
from yieldledger.problems import words

app = typer.Typer(rich_help_panel=OFFICERS)

_LIBRARIES = ("babel", "flask", "flask_limiter", "platformdirs", "waitress")


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default="any free one", help="On 127.0.0.1.")
    ] = 0,
    folder: Annotated[
        Path | None, typer.Option(help="The workspace's folder, if not this one.")
    ] = None,
    browse: Annotated[bool, typer.Option("--open", help="Open it in your browser.")] = False,
    shortcut: Annotated[
        bool, typer.Option("--shortcut", help="Only put a shortcut to it on the desktop.")
    ] = False,
    public: Annotated[
        bool, typer.Option("--public", help="Serve the read-only site for everyone instead.")
    ] = False,
    site: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The address at which your proxy offers the public site."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Work in your browser. It prints an address that holds a secret, and runs until stopped.

    Example: yieldledger serve --open
    """
    if not all(map(find_spec, _LIBRARIES)):
        raise InputError("web-not-installed")
    if (site and not public) or (shortcut and public):
        raise InputError("web-options-clash")
    if shortcut:
        from yieldledger_web.shortcut import make_shortcut

        show(make_shortcut(folder), as_json, lambda made: [words("web-shortcut", **vars(made))])
        return

    import webbrowser

    from yieldledger_web.server import Server

    with Server(folder or Path(), port, public=public, site=site) as server:
        show({"address": server.address}, as_json, lambda _: [server.address])
        say([words("web-serving-public" if public else "web-serving")], err=True)
        if browse:
            webbrowser.open(server.address)
        server.run()
