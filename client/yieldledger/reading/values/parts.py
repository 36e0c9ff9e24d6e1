"""One crop and season to a dataset: choosing among a file's, or splitting it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from yieldledger.errors import InputError
from yieldledger.problems import Problem
from yieldledger.reading import limits
from yieldledger.reading.context import ReadContext
from yieldledger.reading.layouts.labels import SYSTEM, qualifiers
from yieldledger.reading.layouts.roles import SHEET, role_choice, split_keys
from yieldledger.reading.layouts.slices import Slice
from yieldledger.reading.options import Choice, as_role, leave_out, only_rows
from yieldledger.reading.times import is_season
from yieldledger.records.description import Description
from yieldledger.records.vocabulary import HARVEST, crops_in, label_key, quantity, slug

KINDS = ("crop", "season")
_LONGEST_PART = 40
_LISTED = 12


def split(
    slices: list[Slice], certified: Iterable[str], context: ReadContext
) -> dict[str, list[Slice]]:
    """Group the slices by the part of the file that they belong to; "" where it isn't split."""
    keys = split_keys(context)
    for key in keys:
        if not any(key in one.labels for one in slices):
            part = context.dataset.layout.get("part") if context.dataset else None
            if part:
                raise InputError("split-dataset", file=slices[0].grid.file, key=key, part=part)
            raise InputError("nothing-to-split-by", file=slices[0].grid.file, key=key)
    _check_sheets(slices)
    for kind in KINDS:
        slices = _chosen(slices, kind, context)
    # `Mil` one season and `Millet` the next are one part.
    names = {_part_key(name): name for name in certified} if keys else {}
    parts = defaultdict(list)
    for one in slices:
        name = _part_name(one, keys)
        parts[names.setdefault(_part_key(name), name)].append(one)
    limits.PARTS.check(len(parts), slices[0].grid.place())
    shared = _shared(parts.pop("", []), slices, keys) if len(parts) > 1 else []
    return {name: parts[name] + shared for name in sorted(parts)}


def _shared(unlabelled: list[Slice], slices: list[Slice], keys: list[str]) -> list[Slice]:
    """Give every part the columns that belong to none, such as a region beside the crops."""
    labelled = {id(one.grid) for one in slices if _part_name(one, keys)}
    for one in unlabelled:
        if id(one.grid) not in labelled or quantity(one.attribute) in HARVEST:
            raise _unlabelled(one, keys[0])
    return [replace(one, aside=True) for one in unlabelled]


def _check_sheets(slices: list[Slice]) -> None:
    """Beside a sheet named after a crop, a harvest on another sheet may be any crop's."""
    if any(one.grid.sheet and one.grid.sheet == one.labels.get("crop") for one in slices):
        for one in slices:
            if "crop" not in one.labels and quantity(one.attribute) in HARVEST:
                raise _unlabelled(one, "crop")


def _unlabelled(one: Slice, key: str) -> InputError:
    choices = [leave_out(one.header)]
    if one.grid.sheet and key in KINDS:
        choices.insert(0, Choice("columns", SHEET, key, as_role(one.grid.sheet, key)))
    place = one.grid.place()
    return InputError("values-without-part", **place, key=key, header=one.header, choices=choices)


def _part_key(name: str) -> tuple[str, ...]:
    return tuple(map(label_key, name.split("-")))


def _part_name(one: Slice, keys: Iterable[str]) -> str:
    name = "-".join(slug(one.labels[key]) for key in keys if key in one.labels)
    if name.isascii() and len(name) <= _LONGEST_PART:
        return name.strip("-")
    start = re.sub("[^a-z0-9_-]", "", name)[: _LONGEST_PART - 9]
    return f"{start}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("_-")


def the_one(
    kind: str, slices: list[Slice], known: Description | None, context: ReadContext
) -> str | None:
    """Give a part's one crop or season, which must be its dataset's."""
    file = slices[0].grid.file
    found = list(_labels(slices, kind).values())
    if len(found) > 1:
        by = ",".join(dict.fromkeys([*split_keys(context), kind]))
        choices = [Choice("split_by", by, gives=Problem("gives-datasets"))]
        choices += [Choice(kind, label, gives=Problem("gives-some-rows")) for label in found[:2]]
        grid, roles, *_ = slices[0].layout
        if kind in roles.keys and all(map(is_season, found)):
            choices = [role_choice("year", grid, roles.keys[kind])]
        count, labels = len(found), found[:_LISTED]
        raise InputError(f"several-{kind}s", file=file, count=count, labels=labels, choices=choices)
    certified: str | None = getattr(known, kind, None)
    stated: str | None = getattr(context.given, kind)
    label = found[0] if found else stated
    if known and certified and label and label_key(label) != label_key(certified):
        if stated and known.layout.get("guessed") == kind and kind not in known.layout:
            return label  # Certifying asks for a reason, as for any change of description.
        raise InputError(f"{kind}-unlike-dataset", file=file, label=label, held=certified)
    return certified or label


def check_one_system(slices: list[Slice]) -> None:
    """Refuse irrigated and rainfed figures, say, in one series."""
    for key in sorted({key for one in slices for key in one.labels if key.startswith(SYSTEM)}):
        if len(found := list(_labels(slices, key).values())) > 1:
            grid, roles, *_ = next(one.layout for one in slices if key in one.labels)
            header = grid.header[qualifiers(grid, roles)[key]]
            choices = only_rows(header, found[:4])
            place, labels = grid.place(header=header), found[:_LISTED]
            raise InputError("several-systems", **place, labels=labels, choices=choices)


def mentioned_crop(slices: list[Slice], context: ReadContext) -> str | None:
    """Give the crop in the name, title or headers of a harvest file, where nothing states one."""
    if context.given.crop or _labels(slices, "crop"):
        return None
    harvest = [one for one in slices if quantity(one.attribute) in HARVEST]
    texts = {text for one in harvest for text in (one.grid.stem, one.grid.preamble, one.attribute)}
    mentioned = {name for text in texts for name in crops_in(text)}
    return mentioned.pop() if len(mentioned) == 1 else None


def _chosen(slices: list[Slice], kind: str, context: ReadContext) -> list[Slice]:
    wanted = getattr(context.options, kind)
    found = _labels(slices, kind)
    if (
        not wanted
        or not found
        or (kind in split_keys(context) and not getattr(context.given, kind))
    ):
        return slices
    key = label_key(wanted)
    if key not in found:
        if getattr(context.given, kind):
            file, labels = slices[0].grid.file, list(found.values())[:30]
            raise InputError(f"no-such-{kind}", file=file, label=wanted, labels=labels)
        return slices
    if others := [label for other, label in found.items() if other != key]:
        context.note(Problem.of(f"left-out-{kind}s", count=len(others), labels=others[:_LISTED]))
    return [one for one in slices if label_key(one.labels.get(kind, wanted)) == key]


def _labels(slices: list[Slice], kind: str) -> dict[str, str]:
    labels = sorted({one.labels[kind] for one in slices if kind in one.labels})
    return {label_key(label): label for label in labels}
