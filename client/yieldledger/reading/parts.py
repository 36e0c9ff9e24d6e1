"""One crop and season to a dataset: choosing among a file's, or splitting it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from textwrap import shorten

from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.options import Context
from yieldledger.reading.pieces import Piece
from yieldledger.reading.roles import split_keys
from yieldledger.records.description import Description
from yieldledger.records.vocabulary import HARVEST, crops_in, label_key, quantity, slug

KINDS = ("crop", "season")
_LONGEST_PART = 40


def split(
    pieces: list[Piece], certified: Iterable[str], context: Context
) -> dict[str, list[Piece]]:
    """Group the pieces by the part of the file that they belong to; "" where it isn't split."""
    keys = split_keys(context)
    for key in keys:
        if not any(key in piece.labels for piece in pieces):
            part = context.dataset.layout.get("part") if context.dataset else None
            raise InputError(
                f"{pieces[0].grid.source} has no {key} to split by.",
                part and f"Name the one dataset that it is for, such as that ending in -{part}.",
            )
    _check_sheets(pieces)
    for kind in KINDS:
        pieces = _chosen(pieces, kind, context)
    # `Mil` one season and `Millet` the next are one part.
    names = {_part_key(name): name for name in certified} if keys else {}
    parts = defaultdict(list)
    for piece in pieces:
        name = _part_name(piece, keys)
        parts[names.setdefault(_part_key(name), name)].append(piece)
    limits.PARTS.check(len(parts), pieces[0].grid.source)
    shared = _shared(parts.pop("", []), pieces, keys) if len(parts) > 1 else []
    return {name: parts[name] + shared for name in sorted(parts)}


def _shared(unlabelled: list[Piece], pieces: list[Piece], keys: list[str]) -> list[Piece]:
    """Give every part the columns that belong to none, such as a region beside the crops."""
    labelled = {id(piece.grid) for piece in pieces if _part_name(piece, keys)}
    for piece in unlabelled:
        if id(piece.grid) not in labelled or quantity(piece.attribute) in HARVEST:
            raise _unlabelled(piece, keys[0])
    return [replace(piece, aside=True) for piece in unlabelled]


def _check_sheets(pieces: list[Piece]) -> None:
    """Beside a sheet named after a crop, a harvest on another sheet may be any crop's."""
    if any(piece.grid.sheet and piece.grid.sheet == piece.labels.get("crop") for piece in pieces):
        for piece in pieces:
            if "crop" not in piece.labels and quantity(piece.attribute) in HARVEST:
                raise _unlabelled(piece, "crop")


def _unlabelled(piece: Piece, key: str) -> InputError:
    by_sheet = f" If each sheet is one, give --column {key}=sheet." if piece.grid.sheet else ""
    return InputError(
        f"{piece.grid.source} names no {key} for the values under {piece.header!r}.",
        f"Name it, or leave the column out with --ignore HEADER.{by_sheet}",
    )


def _part_key(name: str) -> tuple[str, ...]:
    return tuple(map(label_key, name.split("-")))


def _part_name(piece: Piece, keys: Iterable[str]) -> str:
    name = "-".join(slug(piece.labels[key]) for key in keys if key in piece.labels)
    if name.isascii() and len(name) <= _LONGEST_PART:
        return name.strip("-")
    start = re.sub("[^a-z0-9_-]", "", name)[: _LONGEST_PART - 9]
    return f"{start}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("_-")


def the_one(
    kind: str, pieces: list[Piece], known: Description | None, context: Context
) -> str | None:
    """Give a part's one crop or season, which must be its dataset's."""
    source = pieces[0].grid.source.partition(", sheet ")[0]
    found = list(_labels(pieces, kind).values())
    if len(found) > 1:
        by = ",".join(dict.fromkeys([*split_keys(context), kind]))
        raise InputError(
            f"{source} holds {len(found)} {kind}s, and a dataset holds one: "
            f"{shorten(', '.join(found), 100)}.",
            f"Make a dataset of each with --split-by {by}, or choose one with --{kind} NAME.",
        )
    certified: str | None = getattr(known, kind, None)
    stated: str | None = getattr(context.given, kind)
    label = found[0] if found else stated
    if known and certified and label and label_key(label) != label_key(certified):
        if stated and known.layout.get("guessed") == kind and kind not in known.layout:
            return label  # Certifying asks for a reason, as for any change of description.
        raise InputError(
            f"{source} holds the {kind} {label}, but the dataset holds {certified}.",
            "Certify it as another dataset.",
        )
    return certified or label


def mentioned_crop(pieces: list[Piece], context: Context) -> str | None:
    """Give the crop in the name, title or headers of a harvest file, where nothing states one."""
    if context.given.crop or _labels(pieces, "crop"):
        return None
    harvest = [piece for piece in pieces if quantity(piece.attribute) in HARVEST]
    texts = {text for one in harvest for text in (one.grid.stem, one.grid.preamble, one.attribute)}
    mentioned = {name for text in texts for name in crops_in(text)}
    return mentioned.pop() if len(mentioned) == 1 else None


def _chosen(pieces: list[Piece], kind: str, context: Context) -> list[Piece]:
    wanted = getattr(context.options, kind)
    found = _labels(pieces, kind)
    if (
        not wanted
        or not found
        or (kind in split_keys(context) and not getattr(context.given, kind))
    ):
        return pieces
    key = label_key(wanted)
    if key not in found:
        if getattr(context.given, kind):
            raise InputError(
                f"{pieces[0].grid.source} holds no {kind} {wanted!r}, "
                f"only {', '.join(list(found.values())[:30])}."
            )
        return pieces
    if others := [label for other, label in found.items() if other != key]:
        context.note(f"Left out the other {kind}s: {', '.join(others)}.")
    return [piece for piece in pieces if label_key(piece.labels.get(kind, wanted)) == key]


def _labels(pieces: list[Piece], kind: str) -> dict[str, str]:
    labels = sorted({piece.labels[kind] for piece in pieces if kind in piece.labels})
    return {label_key(label): label for label in labels}
