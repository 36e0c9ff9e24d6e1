"""A trace as a verdict, and as rows of boxes from the file down to each signer."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from yieldledger import DatasetTrace, SignedEntry, Trace

Tone = Literal["good", "doubt", "bad"]


@dataclass(frozen=True)
class Box:
    subject: Any
    tone: Tone
    below: set[str] = field(default_factory=set)
    """The keys of what it rests on, in the next row."""


@dataclass(frozen=True)
class Layer:
    kind: str
    nodes: list[Box]
    links: list[tuple[float, float]]
    """Where each line to the next row starts and ends, in hundredths of the width."""


def verdict(trace: Trace) -> tuple[Tone, str]:
    """Return the gravest thing to say, as a tone and the code of its words."""
    forecasts = [each.forecast for each in (trace, *trace.also) if each.forecast]
    standings = {forecast.standing for forecast in forecasts}
    if not trace.ok:
        return "bad", "failed"
    doubts = {
        "unpinned": trace.pinning == "unpinned",
        "other-signer": any(f.signed.signature.org != trace.entry.signature.org for f in forecasts),
        "out-of-date": trace.out_of_date,
        "unchecked": not trace.established,
        "superseded": "superseded" in standings,
        "unpublished": "unpublished" in standings,
        "outside": trace.outside,
        "partly-pinned": trace.pinning == "partly-pinned",
    }
    doubt = next((code for code, holds in doubts.items() if holds), None)
    return ("doubt", doubt) if doubt else ("good", "genuine")


def layers(trace: Trace) -> list[Layer]:
    file = Box(trace.entry, "good" if trace.ok else "bad")
    rows: dict[str, dict[str, Box]] = {
        kind: {} for kind in ("file", "forecast", "model", "dataset", "signer")
    }
    rows["file"][""] = file

    def add(kind: str, key: str, above: Box, subject: object, tone: Tone) -> Box:
        above.below.add(key)
        held = rows[kind].get(key)
        if held is None or (held.tone == "good" and tone != "good"):
            rows[kind][key] = Box(subject, tone, held.below if held else set())
        return rows[kind][key]

    for each in (trace, *trace.also):
        above = file
        if forecast := each.forecast:
            is_late = forecast.harvest.order in ("after", "unknown")
            tone = _tone(forecast.signed.stolen_key, is_late or forecast.standing != "official")
            above = add("forecast", forecast.signed.id, above, forecast, tone)
        if model := each.model:
            tone = _tone(model.signed.stolen_key, each.outside)
            above = add("model", model.signed.id, above, model, tone)
        for dataset in each.datasets:
            suspect = any(read.suspect for read in dataset.reads)
            tone = _tone(suspect, bool(dataset.changed_records()))
            node = add("dataset", dataset.dataset, above, dataset, tone)
            for signed in _signers(dataset):
                add("signer", signed.signature.signing_key, node, signed, _tone(signed.stolen_key))
    filled = [(kind, nodes) for kind, nodes in rows.items() if nodes]
    return [
        Layer(kind, [*nodes.values()], _links(nodes, under))
        for (kind, nodes), (_, under) in pairwise([*filled, ("", {})])
    ]


def _signers(dataset: DatasetTrace) -> list[SignedEntry]:
    newest = max(read.version for read in dataset.reads)
    return [batch.signed for batch in dataset.batches if batch.version <= newest]


def _tone(is_bad: bool, is_doubtful: bool = False) -> Tone:
    return "bad" if is_bad else "doubt" if is_doubtful else "good"


def _links(upper: dict[str, Box], lower: dict[str, Box]) -> list[tuple[float, float]]:
    def centres(row: dict[str, Box]) -> dict[str, float]:
        return {key: round(100 * (at + 0.5) / len(row), 2) for at, key in enumerate(row)}

    starts, ends = centres(upper), centres(lower)
    return [(starts[key], ends[to]) for key in upper for to in ends if to in upper[key].below]
