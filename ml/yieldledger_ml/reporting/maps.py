"""Zones' outlines as SVG paths, and where their names can stand."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import shapely

from yieldledger_ml.arrays import Array
from yieldledger_ml.outlines import Matched

SIZE = 1000
"""The map's width. Points snap to its whole numbers, which keeps the page small."""
MAX_HEIGHT = 1100
MAX_LABELS = 60
"""A map of more zones labels only the first `FEW_LABELS`."""
FEW_LABELS = 20
FONT_SIZES = {"wide": 20, "narrow": 29}
"""For a desktop or a sheet of paper, and for a phone."""

_MARGIN = 30
"""Room for the numbers of small zones on the edge."""
_SMALLEST_AREA = 30
"""A zone that would be smaller is drawn as a dot."""
_TURNS = np.exp(2j * np.pi * np.arange(24) / 24)


class Label(NamedTuple):
    """A zone's name and figure where they fit inside it, or else its number in the map's key."""

    zone: str
    x: int
    y: int
    lines: tuple[str, ...] = ()
    number: int = 0
    anchor: tuple[int, int] | None = None
    """The point inside the zone that a line leads to, from a number that stands outside it."""


@dataclass(frozen=True)
class Map:
    height: int
    shapes: dict[str, shapely.Geometry]
    """By zone, in the map's units."""
    surroundings: str
    """The path of the areas that are not forecast."""

    @classmethod
    def of(cls, matched: Matched) -> Self:
        ours = np.array([*matched.zones.values()], object)
        frame = _Frame(ours, np.append(ours, matched.others))
        shapes = frame.place(ours)
        tiny = ~(shapely.area(shapes) >= _SMALLEST_AREA)
        middles = shapely.transform(shapely.point_on_surface(ours[tiny]), frame.project)
        shapes[tiny] = shapely.buffer(middles, 4, quad_segs=3)
        surroundings = "".join(map(_path, frame.place(matched.others)))
        return cls(frame.height, dict(zip(matched.zones, shapes, strict=True)), surroundings)

    @cached_property
    def paths(self) -> dict[str, str]:
        """The largest first, so that none hides a smaller one."""
        largest_first = sorted(self.shapes, key=lambda zone: -self.shapes[zone].area)
        return {zone: _path(self.shapes[zone]) for zone in largest_first}

    def labels(self, zones: Sequence[str], font_size: int) -> list[Label]:
        """Place `zones` so that no label touches another. Numbers follow their order."""
        drawn = [zone for zone in zones if zone in self.shapes]
        drawn = drawn if len(drawn) <= MAX_LABELS else drawn[:FEW_LABELS]
        radius = 0.72 * font_size
        taken: list[shapely.Geometry] = []
        labels = []
        # Names come first: they lie inside their own zones, and numbers can give way to them.
        for zone in drawn:
            if named := _name_inside(self.shapes[zone], zone, font_size):
                box, lines = named
                if not shapely.intersects(box, taken).any():
                    taken.append(box)
                    labels.append(Label(zone, *_middle(box), lines))
        inside = {label.zone for label in labels}
        poles = {zone: _pole(self.shapes[zone]) for zone in drawn if zone not in inside}
        numbers = {zone: number for number, zone in enumerate(poles, 1)}
        everything = shapely.union_all([*self.shapes.values()]) if poles else None
        for zone in sorted(poles, key=lambda zone: (-poles[zone][1], zone)):
            pole, room = poles[zone]
            others = [shapely.Point(point) for one, (point, _) in poles.items() if one != zone]
            spot = self._spot(pole, room, radius, [*taken, *others], everything)
            taken.append(shapely.Point(spot).buffer(radius))
            anchor = None
            if spot != pole:
                anchor = round(pole[0]), round(pole[1])
                taken.append(shapely.LineString([spot, pole]))
            labels.append(Label(zone, round(spot[0]), round(spot[1]), (), numbers[zone], anchor))
        return sorted(labels, key=lambda label: label.number)

    def _spot(
        self,
        pole: tuple[float, float],
        room: float,
        radius: float,
        obstacles: list[shapely.Geometry],
        land: shapely.Geometry | None,
    ) -> tuple[float, float]:
        """The nearest free place for a number, off the other zones if that is not much further."""
        reaches = np.repeat(radius * np.arange(1.6, 20, 0.5), len(_TURNS))
        offsets = np.append(0, reaches * np.resize(_TURNS, len(reaches)))
        x, y = pole[0] + offsets.real, pole[1] + offsets.imag
        points, tree = shapely.points(x, y), shapely.STRtree(obstacles)
        cost = np.abs(offsets) + 2.5 * radius * shapely.contains_xy(land, x, y)
        cost[0] = 0 if room >= 0.75 * radius else np.inf  # Or it would hide the zone's colour.
        leads = shapely.linestrings(np.stack([np.c_[x, y], np.broadcast_to(pole, (len(x), 2))], 1))
        np.add.at(cost, tree.query(leads, "dwithin", 2)[0], 3 * radius)
        cost[tree.query(points, "dwithin", radius + 2)[0]] += 1e6
        cost[(np.minimum(x, y) < radius) | (x > SIZE - radius) | (y > self.height - radius)] += 1e7
        return float(x[cost.argmin()]), float(y[cost.argmin()])


class _Frame:
    """An equirectangular view of the whole file, or of the zones if they would be lost in it."""

    def __init__(self, zones: Array, everything: Array) -> None:
        zones, everything = shapely.get_coordinates(zones), shapely.get_coordinates(everything)
        degrees = (np.abs(everything) <= (360, 90)).all()
        self._wraps = degrees and np.ptp(zones[:, 0] % 360) < np.ptp(zones[:, 0]) - 1
        self._stretch = (np.cos(np.radians(zones[:, 1].mean())) if degrees else 1, -1)
        zones, everything = self._flat(zones), self._flat(everything)
        span = np.ptp(zones, axis=0).max()
        shown, margin = (
            (everything, 0) if np.ptp(everything, axis=0).max() <= 2 * span else (zones, span / 8)
        )
        self._middle = (shown.min(0) + shown.max(0)) / 2
        extent = np.ptp(shown, axis=0) + 2 * margin
        self._scale = ((np.array([SIZE, MAX_HEIGHT]) - 2 * _MARGIN) / extent).min()
        self.height = max(round(extent[1] * self._scale) + 2 * _MARGIN, SIZE // 4)

    def project(self, points: Array) -> Array:
        placed = (self._flat(points) - self._middle) * self._scale
        return np.asarray(placed + np.array([SIZE, self.height]) / 2)

    def place(self, shapes: Array) -> Array:
        simple = shapely.simplify(shapely.transform(shapes, self.project), 0.4)
        valid = shapely.make_valid(simple, method="structure", keep_collapsed=False)
        return np.asarray(
            shapely.intersection(valid, shapely.box(-9, -9, SIZE + 9, self.height + 9))
        )

    def _flat(self, points: Array) -> Array:
        across = points[:, 0] % 360 if self._wraps else points[:, 0]
        return np.asarray(np.column_stack([across, points[:, 1]]) * self._stretch)


def _path(shape: shapely.Geometry) -> str:
    def closed(ring: shapely.Geometry) -> str:
        points = shapely.get_coordinates(ring).round().astype(int)
        steps = np.diff(points, axis=0)
        moves = " ".join(map(str, steps[steps.any(1)].ravel().tolist()))
        return f"M{points[0, 0]} {points[0, 1]}l{moves}z" if moves else ""

    return "".join(map(closed, shapely.get_rings(shapely.get_parts(shape))))


def _pole(shape: shapely.Geometry) -> tuple[tuple[float, float], float]:
    """The point of a shape that is furthest from its edge, and how far that is."""
    radius = shapely.maximum_inscribed_circle(shape.buffer(0), 0.5)
    return radius.coords[0], radius.length


def _name_inside(
    shape: shapely.Geometry, name: str, font_size: int
) -> tuple[shapely.Geometry, tuple[str, ...]] | None:
    """A box within the shape for the name, on one line or two, with a line for its figure."""
    for lines in _line_breaks(name):
        size = np.array([max(map(_ems, (*lines, ">99 %"))), 1.1 * (len(lines) + 1)]) * font_size
        # Scaled so that the box is a square, its best place is the middle of the widest circle.
        (x, y), _ = _pole(shapely.transform(shape, size.__rtruediv__))
        box = shapely.box(*(np.array([x, y]) - 0.5) * size, *(np.array([x, y]) + 0.5) * size)
        if shapely.intersection(shape, box).area >= 0.99 * box.area:
            return box, lines
    return None


def _line_breaks(name: str) -> Iterator[tuple[str, ...]]:
    yield (name,)
    if cuts := [at + 1 for at, character in enumerate(name[:-1]) if character in " -"]:
        cut = min(cuts, key=lambda at: abs(at - len(name) / 2))
        yield name[:cut].rstrip(), name[cut:]


def _ems(text: str) -> float:
    """A little over the width of text in the usual sans-serif fonts."""

    def width(character: str) -> float:
        if character in "mwMW%" or unicodedata.east_asian_width(character) in "WF":
            return 0.98
        return 0.32 if character in "fijlrtI '-." else 0.74 if character.isupper() else 0.58

    return sum(map(width, text))


def _middle(box: shapely.Geometry) -> tuple[int, int]:
    return round(box.centroid.x), round(box.centroid.y)
