"""One crop and season to a dataset: choosing among a file's, or splitting it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from textwrap import shorten

from yieldledger.description import Description
from yieldledger.errors import InputError
from yieldledger.reading import limits
from yieldledger.reading.options import Context
from yieldledger.reading.pieces import Piece
from yieldledger.reading.roles import split_keys
from yieldledger.reading.vocabulary import HARVEST, crops_in, label_key, quantity, slug

KINDS = ("crop", "season")
_LONGEST_PART = 40


def split(pieces: list[Piece], context: Context) -> dict[str, list[Piece]]:
    """Group the pieces by the part of the file that they belong to; "" where it isn't split."""
    keys = split_keys(context)
    for key in keys:
        if context.given.split_by and not any(key in piece.labels for piece in pieces):
            raise InputError(f"{pieces[0].grid.source} has no {key} to split by.")
    for kind in KINDS:
        pieces = _chosen(pieces, kind, context)
    parts = defaultdict(list)
    for piece in pieces:
        parts[part_name(piece, keys)].append(piece)
    limits.PARTS.check(len(parts), pieces[0].grid.source)
    return dict(sorted(parts.items()))


def part_name(piece: Piece, keys: Iterable[str]) -> str:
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
        by = ",".join([*split_keys(context), kind])
        raise InputError(
            f"{source} holds {len(found)} {kind}s, and a dataset holds one: "
            f"{shorten(', '.join(found), 100)}.",
            f"Make a dataset of each with --split-by {by}, or choose one with --{kind} NAME.",
        )
    certified: str | None = getattr(known, kind, None)
    stated: str | None = getattr(context.given, kind)
    label = found[0] if found else stated
    if certified and label and label_key(label) != label_key(certified):
        raise InputError(
            f"{source} holds the {kind} {label}, but the dataset holds {certified}.",
            "Certify it as another dataset.",
        )
    return certified or label


def with_mentioned_crop(crop: str | None, pieces: list[Piece], context: Context) -> str | None:
    """Heed the crop in the name, title or headers of a harvest file that has no column for it."""
    harvest = [piece for piece in pieces if quantity(piece.attribute) in HARVEST]
    if context.given.crop or _labels(pieces, "crop"):
        return crop
    texts = {text for one in harvest for text in (one.grid.stem, one.grid.preamble, one.attribute)}
    mentioned = {name for text in texts for name in crops_in(text)}
    if len(mentioned) != 1:
        return crop
    (name,) = mentioned
    if crop and crops_in(crop) and name not in crops_in(crop):
        raise InputError(
            f"By its name, title or headers, {pieces[0].grid.source} holds the crop {name}, "
            f"but the dataset holds {crop}.",
            f"Certify it as another dataset. If it does hold {crop}, give --crop {crop}.",
        )
    return crop or name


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
