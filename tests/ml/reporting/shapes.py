"""Synthetic GeoJSON."""

import json


def square(west, south, side=1):
    corners = [(0, 0), (side, 0), (side, side), (0, side), (0, 0)]
    return {"type": "Polygon", "coordinates": [[[west + x, south + y] for x, y in corners]]}


def feature(geometry, **properties):
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def saved(file, features):
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8")
    return file


def chessboard(file, names):
    squares = (square(-17 + index % 4, 16 - index // 4) for index in range(len(names)))
    return saved(file, [feature(one, name=name) for one, name in zip(squares, names, strict=True)])
