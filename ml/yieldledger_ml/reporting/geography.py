"""The zones' outlines as SVG paths."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.reporting.outlines import Outlines

SIZE = 1000
"""The longer side of the map. Points snap to its whole numbers, which keeps the page small."""
_ROOM_FOR_A_NAME = 60**2


@dataclass(frozen=True)
class Map:
    width: int
    height: int
    paths: dict[str, str]
    """By the zone's key."""
    labels: dict[str, tuple[int, int]]
    """Where a zone's name can stand, for the zones that have room for one."""
    surroundings: str
    """The path of the areas that are not forecast."""
    sha256: str

    @classmethod
    def of(cls, outlines: Outlines, zones: Iterable[str]) -> "Map":
        """Draw the zones with these keys, and what lies around them."""
        owners = outlines.owners(list(zones))
        ours = np.vstack(
            [r for z, area in zip(owners, outlines.areas, strict=True) if z for r in area]
        )
        frame = _Frame(ours, np.vstack([ring for area in outlines.areas for ring in area]))
        rings: dict[str, list[Array]] = defaultdict(list)
        for zone, area in zip(owners, outlines.areas, strict=True):
            rings[zone] += map(frame.place, area)
        surroundings = _path(rings.pop("", []))
        paths = {zone: _path(own) for zone, own in rings.items()}
        labels = {zone: middle for zone, own in rings.items() if (middle := _middle(own))}
        return cls(frame.width, frame.height, paths, labels, surroundings, outlines.sha256)


class _Frame:
    """An equirectangular view of the whole file, or of the zones if they would be lost in it."""

    def __init__(self, zones: Array, everything: Array) -> None:
        degrees = (np.abs(everything) <= (360, 90)).all()
        self._wraps = degrees and np.ptp(zones[:, 0] % 360) < np.ptp(zones[:, 0]) - 1
        self._stretch = (np.cos(np.radians(zones[:, 1].mean())) if degrees else 1, -1)
        zones, everything = self._flat(zones), self._flat(everything)
        span = np.ptp(zones, axis=0).max()
        shown, margin = (
            (everything, 0) if np.ptp(everything, axis=0).max() <= 2 * span else (zones, span / 8)
        )
        self._corner, extent = shown.min(0) - margin, np.ptp(shown, axis=0) + 2 * margin
        self._scale = SIZE / (extent.max() or 1)
        self.width, self.height = (max(round(side * self._scale), 1) for side in extent)

    def place(self, ring: Array) -> Array:
        points = ((self._flat(ring) - self._corner) * self._scale).round()
        return np.asarray(points.clip(-9, (self.width + 9, self.height + 9)), int)

    def _flat(self, points: Array) -> Array:
        across = points[:, 0] % 360 if self._wraps else points[:, 0]
        return np.asarray(np.column_stack([across, points[:, 1]]) * self._stretch)


def _path(rings: list[Array]) -> str:
    def closed(points: Array) -> str:
        steps = np.diff(points, axis=0)
        moves = " ".join(map(str, steps[steps.any(1)].ravel().tolist()))
        return f"M{points[0, 0]} {points[0, 1]}l{moves}z" if moves else ""

    return "".join(map(closed, rings))


def _middle(rings: list[Array]) -> tuple[int, int] | None:
    """The centroid of the largest ring, by the shoelace formula, if a name fits in it."""

    def triangles(ring: Array) -> Array:
        return np.asarray((ring[:-1, 0] * ring[1:, 1] - ring[1:, 0] * ring[:-1, 1]) / 2)

    ring = max(rings, key=lambda ring: abs(triangles(ring).sum()))
    if abs(triangles(ring).sum()) < _ROOM_FOR_A_NAME:
        return None
    x, y = np.average((ring[:-1] + ring[1:]) / 3, 0, triangles(ring))
    return round(x), round(y)
