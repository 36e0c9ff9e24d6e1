"""Two sums that differ by one member give its update away, so a member keeps track of its sums."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from yieldledger import InputError, View, Workspace
from yieldledger.storage.files import read_file, write_file
from yieldledger_chaincode.messages import Entry, Input, Participation, Round, Version

_FOLDER = "sums"


class _Sum(msgspec.Struct, frozen=True):
    participations: list[str]
    format: Literal[1] = 1


def remember_sum(workspace: Workspace, own: str, participations: list[str]) -> None:
    """Call it before helping to unmask: the coordinator may see a sum and never log it."""
    write_file(workspace.home / _FOLDER / f"{own}.json", msgspec.json.encode(_Sum(participations)))


def check_difference(
    workspace: Workspace, joined: Sequence[Entry[Participation]], coordinator: str
) -> None:
    """Refuse a sum over `joined` that differs from an earlier one by a single member."""
    view = workspace.ledger.view()
    for ids in (*(one.body.participations for one in view.all(Round)), *_remembered(workspace)):
        earlier = [view.get(Participation, id) for id in ids if view.find(id)]
        if earlier and len(differing := _differing(view, earlier, joined, coordinator)) == 1:
            raise InputError("sums-differ-by-one", org=min(differing), earlier=earlier[0].subject)


def _remembered(workspace: Workspace) -> Iterator[list[str]]:
    for file in sorted((workspace.home / _FOLDER).glob("*.json")):
        try:
            yield msgspec.json.decode(read_file(file), type=_Sum).participations
        except msgspec.DecodeError as error:
            raise InputError("sum-record-unusable", file=file, reason=str(error)) from error


def _differing(
    view: View,
    earlier: Sequence[Entry[Participation]],
    now: Sequence[Entry[Participation]],
    coordinator: str,
) -> set[str]:
    """The members that are in only one of two sums, or else those whose data changes first.

    A change hides no one in the years before it, since each year has its own sum.
    """
    before, after = (
        {(one.org, one.body.target): one.body.inputs for one in joined if one.org != coordinator}
        for joined in (earlier, now)
    )
    if keys := before.keys() ^ after.keys():
        return {org for org, _ in keys}
    changed = (key for key in after if before[key] != after[key])
    years = {key[0]: _first_change(view, before[key], after[key]) for key in changed}
    return {org for org, year in years.items() if year == min(years.values())}


def _first_change(view: View, before: Sequence[Input], after: Sequence[Input]) -> int:
    """The first year whose records differ between two lists of inputs, or 0 if any year's may."""
    if [(one.dataset, one.scope) for one in before] != [(one.dataset, one.scope) for one in after]:
        return 0
    years = (
        page.first[0]
        for old, new in zip(before, after, strict=True)
        for version in view.all(Version, new.dataset)
        if min(old.version, new.version) < version.body.number <= max(old.version, new.version)
        for page in version.body.pages
    )
    return min(years, default=0)
