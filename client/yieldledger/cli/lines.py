"""Pieces of text that several commands share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from yieldledger.cli.output import columns, first
from yieldledger.problems import Problem, words

if TYPE_CHECKING:
    from yieldledger import DisputeRecord, ForecastSummary, Member, SignedEntry


def section(title: str, items: Iterable[object]) -> list[str]:
    lines = [f"  {item}" for item in items]
    return ["", title, *first(lines)] if lines else []


def failure_lines(problems: Iterable[Problem], code: str = "failed-line") -> list[str]:
    lines = []
    for problem in problems:
        lines.append(words(code, problem=problem))
        lines += [f"  {problem.advice}"] if problem.advice else []
    return lines


def qualified(claim: str, pinning: str) -> str:
    """End a sentence so that no result on an unpinned ledger reads as a full pass."""
    return words(f"claim-{pinning}", claim=claim)


def member_lines(members: Sequence["Member"]) -> list[str]:
    rows = (
        [m.org, words("role-writes" if m.writer else "role-reads"), " ".join(m.authorities)]
        for m in members
    )
    return columns(words("members-header").split(";"), rows)


def entry_line(entry: "SignedEntry") -> str:
    kind = words(f"the-{entry.kind}")
    return words("entry-line", kind=kind, id=entry.id[:12], subject=entry.subject, by=str(entry))


def forecast_line(forecast: "ForecastSummary") -> str:
    return words(
        "forecast-line",
        id=forecast.signed.id[:12],
        standing=words(f"standing-{forecast.standing}"),
        dataset=forecast.target.dataset,
        year=forecast.year,
        cut_off=cut_off(forecast.until),
        model=forecast.signed.subject,
        by=str(forecast.signed),
    )


def cut_off(until: str | None) -> str:
    return f" {words('as-of-day', day=until)}" if until else ""


def record_counts(kinds: Mapping[str, int]) -> str:
    """Say what a batch did to its records."""
    counts = (words(f"count-{kind}", count=count) for kind, count in kinds.items())
    return ", ".join(counts) or words("description-only")


def batch_details(
    signed_by: str, reason: str | None, findings: Mapping[str, int], set_aside_by: int | None
) -> list[str]:
    counts = [f"{count} {code}" for code, count in findings.items()]
    lines = [
        words("signed-by", by=signed_by),
        reason and words("reason-line", reason=reason),
        words("findings-line", findings=counts) if counts else None,
        words("set-aside-line", version=set_aside_by) if set_aside_by else None,
    ]
    return [line for line in lines if line]


def dispute_lines(dispute: "DisputeRecord") -> list[str]:
    return [str(dispute), *(f"  {answer}" for answer in dispute.answers)]
