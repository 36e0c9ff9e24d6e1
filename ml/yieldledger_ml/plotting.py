"""The one look of every plot, and the way it reaches a PNG file."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from yieldledger.storage.files import write_file

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, SKY, GREY = "#0072b2", "#d55e00", "#009e73", "#56b4e9", "#8a9199"
INK = "#1c2430"


@contextmanager
def chart(
    path: Path,
    title: str,
    *,
    columns: int = 1,
    rows: int = 1,
    size: tuple[float, float] = (8, 4.5),
    synthetic: bool = False,
    share_x: bool = False,
    share_y: bool = False,
) -> Iterator[list[Axes]]:
    """Give axes to draw on, row by row, and write `path` at the end. `size` is in inches."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A zone may be named in any script.
        _set_style()
        figure = Figure(size, layout="constrained")
        note = " (synthetic data)" if synthetic else ""
        # Matplotlib's own wrapping reads a `$` in a user's name as a formula, whatever the style.
        lines = (textwrap.fill(line, int(10 * size[0])) for line in (title + note).split("\n"))
        figure.suptitle("\n".join(lines), x=0.01, ha="left", weight="bold")
        grid = figure.subplots(rows, columns, sharex=share_x, sharey=share_y, squeeze=False)
        yield list(grid.flat)
        figure.savefig(image := BytesIO(), format="png", dpi=120, metadata={"Software": None})
    write_file(path, image.getvalue())


def figure_text(value: float, signed: bool = False) -> str:
    """Three significant figures and never an exponent, whether yields are in t/ha or kg/ha."""
    return np.format_float_positional(value, 3, fractional=False, trim="-", sign=signed)


def _set_style() -> None:
    matplotlib.rcdefaults()
    matplotlib.rc("text", color=INK, parse_math=False)  # A `$` in a user's name is no formula.
    matplotlib.rc("font", size=9.5)
    matplotlib.rc("axes", edgecolor=GREY, labelcolor=INK, axisbelow=True, grid=True)
    matplotlib.rc("axes", titlesize=10, titlelocation="left", titley=1)  # Not searched for.
    matplotlib.rc("axes", prop_cycle=cycler(color=[BLUE, ORANGE, GREEN, SKY, GREY]))
    matplotlib.rc("axes.spines", top=False, right=False)
    matplotlib.rc("xtick", color=GREY, labelcolor=INK)
    matplotlib.rc("ytick", color=GREY, labelcolor=INK)
    matplotlib.rc("grid", color="#e8eaed")
    matplotlib.rc("legend", frameon=False)
