"""How results show in a notebook. Users' text stays text."""

import base64
import html
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from yieldledger.storage.files import read_file

ROWS_SHOWN = 30


def framed(page: Path) -> str:
    """A bulletin, in a frame that keeps its style and script apart from the notebook's."""
    # Without a base of its own, a frame's links would lead to the notebook's address.
    own = read_file(page).decode().replace("<head>", '<head><base href="about:srcdoc">', 1)
    style = "width: 100%; height: 52rem; border: 0; background: #fff"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(own)}"></iframe>'


def sheet(sentences: list[str], tables: Mapping[str, pl.DataFrame], plot: str = "") -> str:
    """Sentences, a plot, and tables under their titles."""
    parts = [f"<p>{html.escape(' '.join(sentences))}</p>", plot]
    with pl.Config(
        tbl_rows=ROWS_SHOWN, tbl_cols=-1, tbl_hide_column_data_types=True, float_precision=3
    ):
        for title, table in tables.items():
            parts += [f"<h4>{html.escape(title)}</h4>", table._repr_html_()] * bool(len(table))
    return "".join(parts)


def ranges(rows: pl.DataFrame, label: str, title: str, synthetic: bool) -> str:
    """A plot of each row's `forecast`, `lower` and `upper`, and `observed` where there is one."""
    from yieldledger_ml.plotting import BLUE, INK, SKY, chart

    rows = rows.head(ROWS_SHOWN).reverse()
    with TemporaryDirectory() as folder:
        file, size = Path(folder, "plot.png"), (6.5, 1.3 + 0.2 * len(rows))
        with chart(file, title, size=size, synthetic=synthetic) as [axes]:
            names = rows[label].cast(pl.String).to_list()
            axes.hlines(names, rows["lower"], rows["upper"], SKY, linewidth=7, label="range")
            axes.plot(rows["forecast"], names, "o", color=BLUE, label="forecast")
            if "observed" in rows:
                axes.plot(rows["observed"], names, "x", color=INK, label="harvest")
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        image = base64.b64encode(file.read_bytes()).decode()
    return f'<img alt="{html.escape(title)}" src="data:image/png;base64,{image}">'
