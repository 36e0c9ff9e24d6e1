"""Showing what a file would change, and asking whether to certify it."""

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import typer

from yieldledger.cli.output import first, say
from yieldledger.problems.wording import counted, spans

if TYPE_CHECKING:
    from yieldledger.datasets.planning import Preview
    from yieldledger.quality import Finding

_FINDINGS_SHOWN = 12


def approval(yes: bool, as_json: bool) -> Callable[[list["Preview"]], bool]:
    """Show what is about to be certified and, at a terminal, ask whether to go on."""

    def approve(previews: list["Preview"]) -> bool:
        asking = not yes and sys.stdin.isatty() and any(p.changes_ledger for p in previews)
        if asking or not as_json:
            say((line for preview in previews for line in preview_lines(preview)), err=as_json)
        return not asking or typer.confirm("Certify this? It stays on the ledger.", err=True)

    return approve


def preview_lines(preview: "Preview") -> Iterator[str]:
    from yieldledger.records.cells import label

    described = preview.description
    traits = ["public" if preview.public else "private", described.crop, described.season]
    traits.append("synthetic" if described.synthetic else None)
    years = (
        "no year" if preview.years is None else spans(range(preview.years[0], preview.years[1] + 1))
    )
    zones = counted(preview.zones, "zone")
    yield f"{preview.dataset} ({', '.join(filter(None, traits))}): {zones}, {years}"
    named = (f"{name} ({a.unit})" if a.unit else name for name, a in described.attributes.items())
    yield f"Attributes: {', '.join(named)}"
    yield from map(str, preview.notes)
    yield (
        f"Records: {preview.new:,} new, {preview.extended:,} extended,"
        f" {preview.revised:,} revised, {preview.unchanged:,} unchanged"
    )
    yield from first([f"  {label(c.zone, c.year)}, {c}" for c in preview.changes])
    yield from (f"  {change}" for change in preview.redescribed)
    yield from finding_lines(preview.findings)


def finding_lines(findings: list["Finding"]) -> Iterator[str]:
    """Show some findings of every kind, so that a common kind hides no other."""
    for code in dict.fromkeys(finding.code for finding in findings):
        messages = [f"  {finding.message}" for finding in findings if finding.code == code]
        yield f"{counted(len(messages), 'quality finding')} ({code}):"
        yield from first(messages, _FINDINGS_SHOWN)
