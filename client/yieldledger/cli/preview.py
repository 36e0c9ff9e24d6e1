"""Showing on one screen what a file would change, and asking whether to certify it."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import typer

from yieldledger.cli.options import at_terminal
from yieldledger.cli.output import columns, first, say
from yieldledger.problems import Problem, words
from yieldledger.problems.wording import spans

if TYPE_CHECKING:
    from yieldledger import Finding, Preview
    from yieldledger.records.description import Attribute

_WIDTH = 100
_EXAMPLES = 8
"""Findings shown in all. Every kind gets at least one."""
_SAMPLE_COLUMNS, _SAMPLE_CELL = 5, 24
_LISTED = 40
_COUNTS = ("new", "extended", "revised", "unchanged")
_SUBJECTS = ("name", "zone", "sheet", "file")
_INCIDENTAL = (*_SUBJECTS, "where", "line", "count", "total", "lost", "cell", "figure", "period")


def approval(yes: bool, as_json: bool) -> Callable[[list["Preview"]], bool]:
    """Show what is about to be certified and, at a terminal, ask whether to go on."""

    def approve(previews: list["Preview"]) -> bool:
        asking = not yes and at_terminal() and any(p.changes_ledger for p in previews)
        if asking or not as_json:
            say(preview_lines(previews), err=as_json)
        return not asking or typer.confirm(words("preview-question"), err=True)

    return approve


def preview_lines(previews: Sequence["Preview"]) -> Iterator[str]:
    """Describe the datasets of one file. What they have in common is said once."""
    one, *others = previews
    yield from _dataset_table(previews) if others else [_title(one)]
    attributes = {name: a for p in previews for name, a in p.description.attributes.items()}
    yield from _attribute_lines(attributes)
    yield from _sample_lines(one.sample)
    yield from _grouped(preview.notes for preview in previews)
    if guesses := list(_grouped(preview.guesses for preview in previews)):
        yield words("preview-guesses")
        yield from (f"  {line}" for line in guesses)
    if not others:
        yield words("preview-records", **dict(zip(_COUNTS, _counts(one), strict=True)))

    def of(preview: "Preview") -> str:
        return f"{preview.dataset.partition('/')[2]}: " if others else ""

    yield from first([line for p in previews for line in _change_lines(p, of(p))])
    labels = {id(finding): of(p) for p in previews for finding in p.findings}
    yield from finding_lines([finding for p in previews for finding in p.findings], labels)


def finding_lines(findings: list["Finding"], labels: Mapping[int, str] = {}) -> Iterator[str]:
    """Show some findings of every kind, the worst first, so that a common kind hides no other."""
    from yieldledger.quality import GRAVITY

    kinds = {code: [f for f in findings if f.code == code] for code in GRAVITY}
    kinds = {code: own for code, own in kinds.items() if own}
    most = max(_EXAMPLES // max(len(kinds), 1), 1)
    for code, own in kinds.items():
        title = "preview-findings-cut" if len(own) > most else "preview-findings"
        yield words(title, count=len(own), kind=code)
        for finding in own[:most]:
            advice = finding is own[0] and finding.problem and finding.problem.advice
            yield f"  {labels.get(id(finding), '')}{finding.text} {advice or ''}".rstrip()
    if any(len(own) > most for own in kinds.values()):
        yield Problem("preview-all-findings").advice or ""


def _counts(preview: "Preview") -> list[int]:
    return [getattr(preview, name) for name in _COUNTS]


def _traits(preview: "Preview") -> list[str]:
    synthetic = [words("described-synthetic")] * preview.description.synthetic
    return [words("preview-public" if preview.public else "preview-private"), *synthetic]


def _years(preview: "Preview") -> str:
    years = preview.years
    return spans(range(years[0], years[1] + 1)) if years else words("preview-no-year")


def _title(preview: "Preview") -> str:
    privacy, *rest = _traits(preview)
    traits = [privacy, *filter(None, (preview.description.crop, preview.description.season)), *rest]
    return words(
        "preview-title",
        dataset=preview.dataset,
        traits=traits,
        zones=preview.zones,
        years=_years(preview),
    )


def _dataset_table(previews: Sequence["Preview"]) -> Iterator[str]:
    traits = dict.fromkeys(trait for preview in previews for trait in _traits(preview))
    yield words("preview-count", count=len(previews), traits=traits)
    rows = ([p.dataset, p.zones, _years(p), *_counts(p)] for p in previews)
    yield from (f"  {line}" for line in columns(words("preview-datasets").split(","), rows))


def _attribute_lines(attributes: Mapping[str, "Attribute"]) -> list[str]:
    def traits(attribute: "Attribute") -> str:
        if attribute.type == "text":
            return words("preview-text")
        unit = attribute.unit or words("preview-no-unit")
        return f"{unit}, {words(f'aggregate-{attribute.aggregate}')}"

    # No line breaks within an attribute.
    named = [f"{name} ({traits(one)})".replace(" ", "\u00a0") for name, one in attributes.items()]
    line = words("preview-attributes", attributes=_some(named))
    lines = textwrap.wrap(
        line, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\u00a0", " ") for line in lines]


def _sample_lines(sample: list[dict[str, Any]]) -> list[str]:
    from yieldledger.records.cells import spelt
    from yieldledger.records.table import ROW
    from yieldledger.records.vocabulary import HARVEST, quantity

    if not sample:
        return []
    keys = dict(zip(ROW, words("preview-keys").split(","), strict=True))
    filled = [name for name in sample[0] if any(row[name] not in (None, "") for row in sample)]

    def rank(name: str) -> tuple[bool, bool, str]:
        """Only some columns fit: the harvest's figures come first, and words last."""
        is_text = any(isinstance(row[name], str) for row in sample)
        return is_text, quantity(name) not in HARVEST, name

    names = sorted(set(filled) - set(ROW), key=rank)
    shown = [*(key for key in ROW if key in filled), *names[:_SAMPLE_COLUMNS]]

    def cell(name: str, value: Any) -> Any:
        if isinstance(value, str) and len(value) > _SAMPLE_CELL:
            value = value[: _SAMPLE_CELL - 3] + "..."
        return value if name in ROW or value is None else spelt(value)

    rows = ([cell(name, row[name]) for name in shown] for row in sample)
    return [f"  {line}" for line in columns([keys.get(name, name) for name in shown], rows)]


def _change_lines(preview: "Preview", label: str) -> Iterator[str]:
    from yieldledger.records import cells

    yield from (f"  {label}{cells.label(c.zone, c.year)}, {c}" for c in preview.changes)
    yield from (f"  {label}{change}" for change in preview.redescribed)


def _grouped(notes_of_each: Iterable[Iterable[Problem]]) -> Iterator[str]:
    """Give one line for notes that differ only in the attribute, zone, sheet or file they name.

    A note that all of a file's datasets share is said once. Counts of cells are added up.
    """
    groups: dict[tuple[str, ...], dict[str, Problem]] = defaultdict(dict)
    for note in chain.from_iterable(notes_of_each):
        facts = note.place | note.values
        subject = next((facts[key] for key in _SUBJECTS if key in facts), None)
        rest = (f"{key}={facts[key]}" for key in facts if not subject or key not in _INCIDENTAL)
        group = groups[note.code, *rest]
        if (earlier := group.get(str(subject))) and "name" in facts and "count" in facts:
            sums = {
                key: earlier.values[key] + facts[key] for key in ("count", "total") if key in facts
            }
            note = Problem(note.code, note.place, note.values | sums)
        group[str(subject)] = note
    for group in groups.values():
        first_subject, *others = group
        note = group[first_subject]
        line = f"{note.text} {note.advice or ''}".strip()
        yield words("preview-likewise", line=line, others=_some(others)) if others else line


def _some(names: list[str]) -> list[str]:
    more = len(names) - _LISTED
    return [*names[:_LISTED], words("preview-more", count=more)] if more > 1 else names
