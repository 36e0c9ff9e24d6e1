"""The bulletin as one HTML file. Everything is escaped, and the page may load nothing."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib import resources
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from yieldledger import Workspace, speaking
from yieldledger_ml.reporting.charts import Axes
from yieldledger_ml.reporting.crops import SHADES, CropPage, Risk
from yieldledger_ml.reporting.language import Language, Scale, capitalised
from yieldledger_ml.reporting.maps import FONT_SIZES, Label, Map
from yieldledger_ml.reporting.phrases import variable_words
from yieldledger_ml.reporting.season import Course
from yieldledger_ml.reporting.sources import Source
from yieldledger_ml.reporting.summary import Summary

if TYPE_CHECKING:
    from yieldledger_ml.outlines import Matched

ROWS_SHOWN = 50
"""Of a longer table, until the reader asks for all. That keeps sorting quick."""


@dataclass(frozen=True)
class Masthead:
    title: str
    issuer: str | None = None
    site: str | None = None


def render(
    masthead: Masthead,
    crops: list[CropPage],
    matched: "Matched | None",
    say: Language,
    workspace: Workspace,
) -> bytes:
    first, view = crops[0], workspace.ledger.local_view()
    tables = {table.input.dataset: table for crop in crops for table in crop.issued.data.tables}
    sources = [Source.of(tables[name], first.made.year, workspace) for name in sorted(tables)]
    latest = max(crops, key=lambda crop: crop.signature.height).signature
    # The last height that the page speaks of, so that making it again gives the same file.
    height = max(latest.height, *(source.height for source in sources))
    drawn = Map.of(matched) if matched else None
    page, script = _templates().get_template("bulletin.html"), _source("bulletin.js")
    with speaking(say.code):
        return page.render(
            say=say,
            title=masthead.title,
            issuer=f"{masthead.issuer} ({latest.org})" if masthead.issuer else latest.org,
            site=masthead.site,
            signature=latest,
            year=first.made.year,
            level=first.made.level,
            until=first.model_entry.body.until,
            summary=(summary := Summary(crops, sources, say)),
            synthetic=summary.synthetic,
            crops=crops,
            sources=sources,
            map=drawn,
            map_hash=matched and matched.sha256,
            unmapped=matched and matched.absent,
            labels_of=drawn and partial(_labels, drawn),
            readings=partial(_readings, say),
            checkpoint=view.at(height).checkpoint,
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        ).encode()


def _source(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text("utf-8")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"capitalised": capitalised, "css": _css_text}
    templates.globals |= {
        "Axes": Axes,
        "ROWS_SHOWN": ROWS_SHOWN,
        "font_sizes": FONT_SIZES,
        "shades": SHADES,
        "variable_words": variable_words,
        "by_name": lambda risks: {risk.zone: risk for risk in risks},
        "numbered": lambda values: list(enumerate(values)),
    }
    return templates


def _labels(drawn: Map, risks: Iterable[Risk]) -> dict[str, list[Label]]:
    zones = [risk.zone for risk in risks]
    return {screen: drawn.labels(zones, size) for screen, size in FONT_SIZES.items()}


def _readings(say: Language, course: Course) -> Scale:
    """A total such as rain needs no decimals, and a mean temperature needs one."""
    size = abs(course.usual) * (10 if course.predictor.aggregate == "sum" else 2)
    return Scale(say, course.predictor.unit, min(size, 9999))


def _css_text(text: str) -> str:
    return "".join(one if one.isalnum() else f"\\{ord(one):06x}" for one in text)
