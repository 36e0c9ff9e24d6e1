"""Pieces of text that the auditor's commands share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from yieldledger.cli.output import columns, first

if TYPE_CHECKING:
    from yieldledger.audit.forecasts import ForecastSummary
    from yieldledger.ledger.members import Member
    from yieldledger.trust.entries import SignedEntry


def section(title: str, items: Sequence[str]) -> list[str]:
    return ["", title, *first([f"  {one_line(item)}" for item in items])] if items else []


def one_line(text: object) -> str:
    """Keep a member's own words from posing as lines of a verdict."""
    return " ".join(str(text).split())


def qualified(pinning: str) -> str:
    """End a sentence so that no result on an unpinned ledger reads as a full pass."""
    return {
        "pinned": ".",
        "partly-pinned": ", but blocks lie past the checkpoint.",
        "unpinned": ", but no checkpoint was given, so this file's own word is all there is.",
    }[pinning]


def member_lines(members: Sequence["Member"]) -> list[str]:
    rows = ([m.org, "writes" if m.writer else "reads", " ".join(m.authorities)] for m in members)
    return columns(["member", "role", "fingerprint of its authority"], rows)


def entry_line(entry: "SignedEntry") -> str:
    return f"{entry.kind} {entry.id[:12]} of {entry.subject}, by {entry}"


def forecast_line(forecast: "ForecastSummary") -> str:
    signed, cut_off = forecast.signed, f" as of {forecast.until}" if forecast.until else ""
    return (
        f"{signed.id[:12]} ({forecast.standing}): {forecast.target.dataset} {forecast.year}"
        f"{cut_off}, model {signed.subject}, by {signed}"
    )
