"""Commands run in the test's own process, since a new one spends three seconds on imports."""

from contextlib import chdir

from typer.testing import CliRunner

from yieldledger.cli.main import build


def printed_by(*arguments, folder=".", code=0):
    """What the command prints. An error of ours is raised, where the program would print it."""
    with chdir(folder):
        done = CliRunner().invoke(build(), [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.stdout
