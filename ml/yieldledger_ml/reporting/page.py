"""Filling the templates. Everything is escaped, and the page may load nothing."""

import base64
import hashlib
from importlib import resources

import jinja2
from markupsafe import Markup

from yieldledger_ml.reporting import sketch
from yieldledger_ml.reporting.phrases import variable_words


def render(**facts: object) -> bytes:
    folder = resources.files(__package__) / "templates"
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = (folder / "sort.js").read_text("utf-8")
    page = templates.get_template("report.html").render(
        facts,
        frame=sketch,
        variable_words=variable_words,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode()
